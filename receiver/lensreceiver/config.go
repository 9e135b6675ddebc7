package lensreceiver

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/base/limits"
)

// The addresses that the receiver listens on unless it is told otherwise.
const (
	DefaultGRPCEndpoint = "127.0.0.1:4317"
	DefaultHTTPEndpoint = "127.0.0.1:4318"
)

// Config is the receiver's settings.
type Config struct {
	// Store names the lensstore extension that holds the keys.
	Store     component.ID `mapstructure:"store"`
	Protocols Protocols    `mapstructure:"protocols"`
	// Direct hands requests to the store as they arrived, without decoding them for the pipeline.
	// It has no effect on a pipeline that has a processor or another exporter.
	Direct bool `mapstructure:"direct"`
	// MaxInFlightMiB bounds the memory of the requests being read or stored.
	MaxInFlightMiB int `mapstructure:"max_in_flight_mib"`
	// RequestTimeout bounds the time that a sender may take over one request.
	RequestTimeout time.Duration `mapstructure:"request_timeout"`
}

// Protocols are laid out as the stock OTLP receiver's are. One that is not named is off.
type Protocols struct {
	GRPC configoptional.Optional[configgrpc.ServerConfig] `mapstructure:"grpc"`
	HTTP configoptional.Optional[confighttp.ServerConfig] `mapstructure:"http"`
}

func defaultConfig() component.Config {
	grpc := configgrpc.NewDefaultServerConfig()
	grpc.NetAddr.Endpoint = DefaultGRPCEndpoint
	grpc.MaxRecvMsgSizeMiB = limits.RequestBytes >> 20
	grpc.MaxConcurrentStreams = limits.WaitingRequests
	grpc.ReadBufferSize = 64 << 10

	http := confighttp.NewDefaultServerConfig()
	http.NetAddr.Endpoint = DefaultHTTPEndpoint
	http.MaxRequestBodySize = limits.RequestBytes
	// RequestTimeout bounds reading a request, and writing its reply.
	http.ReadHeaderTimeout, http.WriteTimeout = 0, 0
	// Go's clients drop an idle connection after 90 seconds. A server that does so first can cut off a POST.
	http.Keepalive.Get().IdleTimeout = 2 * time.Minute

	return &Config{
		Store:          lensstore.DefaultID,
		Protocols:      Protocols{GRPC: configoptional.Default(grpc), HTTP: configoptional.Default(http)},
		MaxInFlightMiB: limits.BytesInFlight >> 20,
		RequestTimeout: limits.RequestTime,
	}
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	const limitMiB = limits.RequestBytes >> 20
	grpc, http := c.Protocols.GRPC.Get(), c.Protocols.HTTP.Get()
	switch {
	case grpc == nil && http == nil:
		return errors.New("name grpc, http or both under protocols")
	case grpc != nil && (grpc.MaxRecvMsgSizeMiB <= 0 || grpc.MaxRecvMsgSizeMiB > limitMiB):
		return fmt.Errorf("max_recv_msg_size_mib must be from 1 to %d", limitMiB)
	case http != nil && (http.MaxRequestBodySize <= 0 || http.MaxRequestBodySize > limits.RequestBytes):
		return fmt.Errorf("max_request_body_size must be from 1 to %d", limits.RequestBytes)
	case c.MaxInFlightMiB <= 0:
		return errors.New("max_in_flight_mib must be at least 1")
	case c.RequestTimeout <= 0:
		return errors.New("request_timeout must be a duration above zero, such as 30s")
	}
	return nil
}
