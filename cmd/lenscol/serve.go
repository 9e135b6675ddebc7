package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/otelcol"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/openid"
	"github.com/lenscol/lenscol/receiver/lensreceiver"
	"github.com/lenscol/lenscol/router"
)

// mongoEnv keeps a URI's password out of the list of processes.
const mongoEnv = "LENS_MONGODB_URI"

// oidcSecretEnv does the same for the client's secret.
const oidcSecretEnv = "LENS_OIDC_CLIENT_SECRET"

type serveOptions struct {
	data, mongodb                                string
	otlpHTTP, otlpGRPC, api, routerHTTP, metrics string
	routerFile                                   string
	retention, contentRetention, maxSize         string
	publicURL                                    string
	allowHosts                                   []string
	oidc                                         openid.Config
	tlsCert, tlsKey                              string
	masking                                      mask.Config
	logLevel                                     string
	overrides                                    []string
	printConfig, yes                             bool
}

func newServeCommand() *cobra.Command {
	o := &serveOptions{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Receive OTLP, and serve the API, the UI and the router",
		Long:  "Receive OTLP, and serve the API, the UI and the router.\n\nAn address is HOST:PORT, or a port alone for 127.0.0.1. Port 0 takes any free one.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if !o.yes && terminal.Is(cmd.InOrStdin()) {
				ctx = deletion.WithConfirm(ctx, func(question string) error { return confirm(cmd.Context(), cmd, question) })
			}
			return o.run(ctx, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.data, "data", lensstore.DefaultDirectory, "the `folder` of the store and the owner's key")
	flags.StringVar(&o.mongodb, "mongodb", "", "store in MongoDB at this `URI`, or at $"+mongoEnv)
	flags.StringVar(&o.otlpHTTP, "otlp-http", lensreceiver.DefaultHTTPEndpoint, "the `address` of OTLP over HTTP")
	flags.StringVar(&o.otlpGRPC, "otlp-grpc", lensreceiver.DefaultGRPCEndpoint, "the `address` of OTLP over gRPC")
	flags.StringVar(&o.api, "http", apiclient.DefaultEndpoint, "the `address` of the API, the UI and MCP")
	flags.StringVar(&o.routerHTTP, "router-http", router.DefaultEndpoint, "the `address` of the router")
	flags.StringVar(&o.routerFile, "router", "", "the router's `file` of backends and budgets")
	flags.StringVar(&o.retention, "retention", "", "delete turns this `period` after they arrive, as in 30d (default never)")
	flags.StringVar(&o.contentRetention, "content-retention", "", "delete their content after this shorter `period`")
	flags.StringVar(&o.maxSize, "max-size", "", "delete an instance's oldest turns beyond this `size`, as in 10GB")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask at a terminal before a changed retention deletes anything")
	flags.StringSliceVar(&o.masking.Rules, "mask", nil, "mask text by these `rules`: "+strings.Join(mask.RuleNames(), ", "))
	flags.StringArrayVar(&o.masking.Patterns, "mask-pattern", nil, "mask the matches of a `regexp`; may be repeated")
	flags.StringSliceVar(&o.masking.Attributes, "mask-attribute", nil, "mask the whole values of these `keys`, in which * matches any part")
	flags.BoolVar(&o.masking.NoContent, "no-content", false, "keep no text but names and short identifiers")
	flags.StringSliceVar(&o.masking.KeepAttributes, "keep-attribute", nil, "keep the values of these `keys` when content is removed")
	flags.StringVar(&o.tlsCert, "tls-cert", "", "serve TLS on every port but that of the metrics, with this certificate `file`")
	flags.StringVar(&o.tlsKey, "tls-key", "", "the certificate's key `file`")
	flags.StringVar(&o.publicURL, "public-url", "", "the `URL` at which browsers reach the UI, if it is not that of --http")
	flags.StringSliceVar(&o.allowHosts, "allow-host", nil, "let alerts' notices reach these `hosts` or ranges, though they are not public")
	flags.StringVar(&o.oidc.Issuer, "oidc-issuer", "", "let people sign in through the OpenID Connect provider at this `URL`")
	flags.StringVar(&o.oidc.ClientID, "oidc-client-id", "", "the client's `id` there; its secret is in $"+oidcSecretEnv)
	flags.StringSliceVar(&o.oidc.AllowedDomains, "oidc-domain", nil, "admit only addresses at these `domains`, with no invitation")
	flags.StringSliceVar(&o.oidc.AllowedGroups, "oidc-group", nil, "admit only those in these `groups`, with no invitation")
	flags.StringVar(&o.oidc.Role, "oidc-role", "", "the `role` in which they join (default viewer)")
	flags.StringVar(&o.metrics, "metrics", "", "serve Prometheus metrics at this `address`")
	flags.StringVar(&o.logLevel, "log-level", "warn", "log from this `level`: debug, info, warn or error")
	flags.StringArrayVar(&o.overrides, "config", nil, "merge a collector config `file` over the one that these flags make")
	flags.BoolVar(&o.printConfig, "print-config", false, "print the collector config that these flags make, and exit")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (o *serveOptions) run(ctx context.Context, out io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	if o.printConfig {
		_, err := io.WriteString(out, o.collectorConfig())
		return err
	}
	if err := o.claimPorts(ctx); err != nil {
		return err
	}

	settings := collectorSettings()
	resolver := &settings.ConfigProviderSettings.ResolverSettings
	resolver.DefaultScheme = "env"
	resolver.URIs = append([]string{"yaml:" + o.collectorConfig()}, o.overrides...)
	resolver.ConverterFactories = append(resolver.ConverterFactories, addBanner)
	settings.Factories = func() (otelcol.Factories, error) {
		all, err := factories()
		maps.Copy(all.Extensions, bannerFactories(o, out))
		return all, err
	}
	settings.LoggingOptions = []zap.Option{zap.WrapCore(func(core zapcore.Core) zapcore.Core { return quietStart{core} })}
	collector, err := otelcol.NewCollector(settings)
	if err == nil {
		err = collector.Run(ctx)
	}
	if err != nil {
		return errors.New(startPreamble.ReplaceAllString(err.Error(), ""))
	}
	return nil
}

// address is a flag that names something to listen on.
type address struct {
	flag  string
	value *string
}

func (o *serveOptions) addresses() []address {
	all := []address{{"--otlp-http", &o.otlpHTTP}, {"--otlp-grpc", &o.otlpGRPC}, {"--http", &o.api}, {"--router-http", &o.routerHTTP}}
	if o.metrics != "" {
		all = append(all, address{"--metrics", &o.metrics})
	}
	return all
}

// check names a mistake by its flag, where the collector would name a path in a config that the user never saw.
func (o *serveOptions) check() error {
	o.mongodb = cmp.Or(o.mongodb, os.Getenv(mongoEnv))
	for _, a := range o.addresses() {
		if _, err := strconv.Atoi(*a.value); err == nil {
			*a.value = "127.0.0.1:" + *a.value
		}
		_, port, _ := net.SplitHostPort(*a.value)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("%s: %q is not an address: write HOST:PORT, as in 127.0.0.1:4318", a.flag, *a.value)
		}
	}
	config := lensstore.Config{Directory: o.data}
	var err error
	parse := func(flag, member, text string) {
		if failure := config.Retention.Set(member, text); failure != nil {
			err = fmt.Errorf("%s %w", flag, failure)
		}
	}
	parse("--retention", "turns", o.retention)
	parse("--content-retention", "content", o.contentRetention)
	parse("--max-size", "max_size", o.maxSize)
	return cmp.Or(err, config.Validate(), o.masking.Validate(), o.oidc.Validate())
}

// claimPorts tries each address before the store is opened, and turns port 0 into a free one.
func (o *serveOptions) claimPorts(ctx context.Context) error {
	for _, a := range o.addresses() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *a.value)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("%s is already in use: stop what listens there, or give %s another address", *a.value, a.flag)
		} else if err != nil {
			return fmt.Errorf("%s: %w", a.flag, err)
		}
		defer listener.Close()
		host, _, _ := net.SplitHostPort(*a.value)
		*a.value = net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return nil
}

// startPreamble is what the collector puts before a component's own account of why it cannot start.
var startPreamble = regexp.MustCompile(`^(cannot start pipelines: |failed to start (extensions|"[^"]+" \w+): |invalid configuration: )+`)

// quietStart drops the collector's log of a failed start, which repeats the error that ends the command.
type quietStart struct{ zapcore.Core }

func (q quietStart) With(fields []zapcore.Field) zapcore.Core { return quietStart{q.Core.With(fields)} }

func (q quietStart) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if strings.HasPrefix(entry.Message, "Failed to start ") {
		return checked
	}
	return q.Core.Check(entry, checked)
}
