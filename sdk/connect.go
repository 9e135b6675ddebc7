package sdk

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	localEndpoint = "http://127.0.0.1:4318"
	// With long prompts, the SDK's usual 512 spans a request would pass the 64 MiB that lenscol takes.
	spansPerRequest = 64
	queuedSpans     = 16384
)

// Config says where Connect sends spans. The zero value suits `lenscol serve` on the same machine.
type Config struct {
	// Endpoint is the OTLP/HTTP base URL. It defaults to OpenTelemetry's environment variables, and
	// then to http://127.0.0.1:4318.
	Endpoint string
	// Key needs the scope ingest or full. A server on loopback needs none.
	Key string
	// Service is the resource's service.name.
	Service string
}

// Connect returns a Recorder that exports over OTLP/HTTP in the background. Call shutdown before the
// program exits, to send what is still queued.
func Connect(ctx context.Context, config Config) (recorder *Recorder, shutdown func(context.Context) error, err error) {
	options, err := config.exporterOptions()
	if err != nil {
		return nil, nil, err
	}
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, nil, fmt.Errorf("set up the OTLP exporter: %w", err)
	}
	described := resource.DefaultWithContext(ctx).Attributes()
	if config.Service != "" {
		described = append(described, attribute.String("service.name", config.Service))
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(resource.NewSchemaless(described...)),
		sdktrace.WithBatcher(exporter, sdktrace.WithMaxExportBatchSize(spansPerRequest), sdktrace.WithMaxQueueSize(queuedSpans)),
	)
	return New(provider), func(ctx context.Context) error {
		// Shutdown only logs a failed export, where ForceFlush returns it.
		return errors.Join(provider.ForceFlush(ctx), provider.Shutdown(ctx))
	}, nil
}

func (c Config) exporterOptions() ([]otlptracehttp.Option, error) {
	var options []otlptracehttp.Option
	if c.Endpoint == "" && os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" && os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		c.Endpoint = localEndpoint
	}
	if c.Endpoint != "" {
		base, err := url.Parse(c.Endpoint)
		if err != nil || (base.Scheme != "http" && base.Scheme != "https") {
			return nil, fmt.Errorf("the endpoint %q is not a URL like %s", c.Endpoint, localEndpoint)
		}
		options = append(options, otlptracehttp.WithEndpointURL(base.JoinPath("v1", "traces").String()))
	}
	if c.Key != "" {
		options = append(options, otlptracehttp.WithHeaders(map[string]string{"Authorization": "Bearer " + c.Key}))
	}
	return options, nil
}
