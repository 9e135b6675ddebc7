package lensapi

import (
	"errors"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
)

// Config is the extension's settings.
type Config struct {
	// Server's write timeout bounds a whole read, and each write of a stream.
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Store names the lensstore extension to read.
	Store component.ID `mapstructure:"store"`
	// AllowedHosts are the names under which a proxy serves a loopback endpoint to browsers.
	AllowedHosts []string `mapstructure:"allowed_hosts"`
	// OTLPEndpoint is the URL that the UI tells people to send traces to.
	OTLPEndpoint string `mapstructure:"otlp_endpoint"`
}

// Validate checks the settings before anything starts.
func (c *Config) Validate() error {
	if c.Server.NetAddr.Endpoint == "" {
		return errors.New("set endpoint to the address to serve on, such as 127.0.0.1:4319")
	}
	return nil
}
