// Package router is a collector receiver that runs tasks within hard budgets, and traces them into its
// pipeline. Its doors are ATL over MCP, /v1/tasks, and the gateway for model calls.
package router

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/task"
)

// DefaultEndpoint is where the router serves unless it is told otherwise.
const DefaultEndpoint = "127.0.0.1:4320"

// NewFactory returns the factory of the receiver "router", for a traces pipeline.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(component.MustNewType("router"), defaultConfig, receiver.WithTraces(create, component.StabilityLevelBeta))
}

func defaultConfig() component.Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr.Endpoint = DefaultEndpoint
	server.ReadHeaderTimeout = 10 * time.Second
	server.ReadTimeout = 30 * time.Second
	server.MaxRequestBodySize = limits.GatewayRequestBytes
	// A reply may wait for its task.
	server.WriteTimeout = 15 * time.Minute
	return &Config{Server: server, Store: lensstore.DefaultID, Settings: Settings{
		Builtin: true, Budget: Budget{PerTask: 1, PerDay: 10, PerMonth: task.Unlimited.USD()},
		TaskTimeout: 5 * time.Minute, DecisionTTL: 15 * time.Minute, StopTimeout: time.Minute,
	}}
}

func create(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Traces) (receiver.Traces, error) {
	return &server{config: config.(*Config), settings: settings, next: next}, nil
}
