package main

import (
	"errors"
	"runtime/debug"

	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/filterprocessor"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/exporter/debugexporter"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor/memorylimiterprocessor"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"

	"github.com/lenscol/lenscol/exporter/lensexporter"
	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/lensapi"
	"github.com/lenscol/lenscol/receiver/lensreceiver"
	"github.com/lenscol/lenscol/router"
)

// factories are the components of builder-config.yaml.
func factories() (f otelcol.Factories, err error) {
	var errs [4]error
	f.Telemetry = otelconftelemetry.NewFactory()
	f.Extensions, errs[0] = otelcol.MakeFactoryMap(lensstore.NewFactory(), lensapi.NewFactory())
	f.Receivers, errs[1] = otelcol.MakeFactoryMap(lensreceiver.NewFactory(), router.NewFactory(), otlpreceiver.NewFactory())
	f.Processors, errs[2] = otelcol.MakeFactoryMap(memorylimiterprocessor.NewFactory(), filterprocessor.NewFactory())
	f.Exporters, errs[3] = otelcol.MakeFactoryMap(lensexporter.NewFactory(), otlpexporter.NewFactory(),
		otlphttpexporter.NewFactory(), debugexporter.NewFactory())
	return f, errors.Join(errs[:]...)
}

func collectorSettings() otelcol.CollectorSettings {
	return otelcol.CollectorSettings{
		BuildInfo: component.BuildInfo{Command: "lenscol", Description: "lenscol", Version: version()},
		Factories: factories,
		// A signal ends the context instead. Given both, the collector could stop with one that has ended, and drain nothing.
		DisableGracefulShutdown: true,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			ProviderFactories: []confmap.ProviderFactory{fileprovider.NewFactory(), envprovider.NewFactory(), yamlprovider.NewFactory()},
		}},
	}
}

// version is the tag or commit that the Go tool stamped on the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
