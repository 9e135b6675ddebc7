package lensstore

import (
	"context"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"
	"go.opentelemetry.io/collector/pipeline"
)

// wiring is the part of the collector's config that says where received data goes.
type wiring struct {
	Exporters map[component.ID]struct {
		Store any `mapstructure:"store"`
	} `mapstructure:"exporters"`
	Service struct {
		Pipelines map[pipeline.ID]struct {
			Receivers  []component.ID `mapstructure:"receivers"`
			Processors []component.ID `mapstructure:"processors"`
			Exporters  []component.ID `mapstructure:"exporters"`
		} `mapstructure:"pipelines"`
	} `mapstructure:"service"`
}

// NotifyConfigSnapshot is called before any receiver starts. Only extensions are shown the whole config.
func (s *Store) NotifyConfigSnapshot(_ context.Context, snapshot extensioncapabilities.ConfigSnapshot) error {
	return snapshot.Effective().Unmarshal(&s.wiring, confmap.WithIgnoreUnused())
}

// IsAllThatFollows reports that a receiver's pipelines of a signal do nothing but export to this
// store, so that the receiver loses nothing by skipping them.
func (s *Store) IsAllThatFollows(receiver component.ID, signal pipeline.Signal) bool {
	elsewhere := func(exporter component.ID) bool {
		return exporter.Type().String() != "lens" || s.wiring.Exporters[exporter].Store != s.id.String()
	}
	found := false
	for id, p := range s.wiring.Service.Pipelines {
		if id.Signal() == signal && slices.Contains(p.Receivers, receiver) {
			if len(p.Processors) > 0 || slices.ContainsFunc(p.Exporters, elsewhere) {
				return false
			}
			found = true
		}
	}
	return found
}
