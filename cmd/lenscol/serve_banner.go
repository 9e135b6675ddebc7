package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/extension"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/receiver/lensreceiver"
)

var bannerType = component.MustNewType("banner")

// banner is an extension because only those learn that every port serves, and can reach the store.
type banner struct {
	component.ShutdownFunc
	options *serveOptions
	out     io.Writer
	store   *lensstore.Store
}

func bannerFactories(o *serveOptions, out io.Writer) map[component.Type]extension.Factory {
	return map[component.Type]extension.Factory{bannerType: extension.NewFactory(bannerType,
		func() component.Config { return &struct{}{} },
		func(context.Context, extension.Settings, component.Config) (extension.Extension, error) {
			return &banner{options: o, out: out}, nil
		}, component.StabilityLevelStable)}
}

// addBanner lists the banner in the final config, so that the printed one runs under --config as it is.
var addBanner = confmap.NewConverterFactory(func(confmap.ConverterSettings) confmap.Converter { return bannerConverter{} })

type bannerConverter struct{}

func (bannerConverter) Convert(_ context.Context, conf *confmap.Conf) error {
	listed, _ := conf.Get("service::extensions").([]any)
	return conf.Merge(confmap.NewFromStringMap(section{
		"extensions": section{bannerType.String(): nil},
		"service":    section{"extensions": append(listed, bannerType.String())},
	}))
}

func (b *banner) Start(_ context.Context, host component.Host) (err error) {
	b.store, err = lensstore.From(host, lensstore.DefaultID)
	return err
}

func (b *banner) NotReady() error { return nil }

func (b *banner) Ready() error {
	o := b.options
	var text strings.Builder
	row := func(name, value string) { fmt.Fprintf(&text, "  %-12s %s\n", name, value) }

	fmt.Fprintf(&text, "lenscol %s is ready.\n\n", version())
	// A store that takes no writes can still be read, by signing in with a key.
	if token, err := b.store.Keyring.NewSignIn(context.Background()); err == nil {
		row("Open", o.url(o.api)+"/signin?token="+token)
		row("", fmt.Sprintf("(signs you in once, within %.0f minutes)", auth.SignInFor.Minutes()))
	}
	row("API and UI", o.url(o.api))
	row("OTLP/HTTP", o.url(o.otlpHTTP))
	row("OTLP/gRPC", o.url(o.otlpGRPC))
	row("Router", o.url(o.routerHTTP))
	if o.metrics != "" {
		row("Metrics", "http://"+reachable(o.metrics)+"/metrics")
	}
	if o.mongodb == "" {
		row("Data", absolute(o.data))
	} else {
		row("Data", "MongoDB")
	}
	if file := b.store.OwnerKeyFile; file != "" {
		row("Owner's key", "in "+absolute(file))
	} else {
		row("Owner's key", "from $"+auth.OwnerKeyEnv)
	}

	fmt.Fprintf(&text, "\nPoint an OpenTelemetry SDK at it:\n\n  export OTEL_EXPORTER_OTLP_ENDPOINT=%s OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n", o.url(o.otlpHTTP))
	if !lensreceiver.IsLoopback(o.otlpHTTP) {
		text.WriteString("  export OTEL_EXPORTER_OTLP_HEADERS=x-api-key=KEY   # from: lenscol keys create --scope ingest\n")
	}
	_, err := fmt.Fprintln(b.out, text.String())
	return err
}

func (o *serveOptions) url(address string) string {
	if o.tlsCert != "" {
		return "https://" + reachable(address)
	}
	return "http://" + reachable(address)
}

// reachable turns an address that stands for every interface into one that a client can use.
func reachable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}

func absolute(path string) string {
	full, _ := filepath.Abs(path) // empty without a working directory
	return cmp.Or(full, path)
}
