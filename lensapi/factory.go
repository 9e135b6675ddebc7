// Package lensapi is the collector extension that serves the Lens API, /api/v1, MCP and the web UI.
// It checks keys and requests and writes replies; the answers come from internal/query.
package lensapi

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/extension"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// NewFactory returns the factory of the lensapi extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(component.MustNewType("lensapi"), defaultConfig, create, component.StabilityLevelBeta)
}

func defaultConfig() component.Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr.Endpoint = "127.0.0.1:4319"
	server.ReadHeaderTimeout = 10 * time.Second
	server.ReadTimeout = 30 * time.Second
	server.MaxRequestBodySize = limits.RequestBytes
	server.WriteTimeout = time.Minute
	return &Config{Server: server, Store: component.MustNewID("lensstore"), OTLPEndpoint: "http://127.0.0.1:4318"}
}

func create(_ context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
	return &server{config: config.(*Config), settings: settings, imports: make(chan struct{}, limits.ImportsAtOnce)}, nil
}
