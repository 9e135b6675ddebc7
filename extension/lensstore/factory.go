// Package lensstore is the collector extension that opens the store once, for the components that name it.
package lensstore

import (
	"context"
	"fmt"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
)

// DefaultID is the store that a component uses unless its config names another.
var DefaultID = component.MustNewID("lensstore")

// NewFactory returns the factory of the extension "lensstore".
func NewFactory() extension.Factory {
	return extension.NewFactory(DefaultID.Type(),
		func() component.Config { return &Config{Directory: DefaultDirectory} },
		func(_ context.Context, set extension.Settings, cfg component.Config) (extension.Extension, error) {
			return &Store{id: set.ID, config: cfg.(*Config), telemetry: set.TelemetrySettings}, nil
		}, component.StabilityLevelBeta)
}

// From finds a store among a collector's extensions. Call it in Start.
func From(host component.Host, id component.ID) (*Store, error) {
	s, ok := host.GetExtensions()[id].(*Store)
	if !ok {
		return nil, fmt.Errorf("there is no store %q: define it under extensions, and list it under service::extensions", id)
	}
	return s, nil
}
