package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lenscol/lenscol/router/learn"
)

// Overview is the backends, and what an instance has learned of them.
type Overview struct {
	Backends []BackendOverview `json:"backends"`
	// Cascade is absent until enough comparisons have been judged.
	Cascade *learn.Cascade `json:"cascade,omitzero"`
}

// BackendOverview describes a backend, without its address or key.
type BackendOverview struct {
	ID           string    `json:"id"`
	Type         string    `json:"type"`
	Model        string    `json:"model,omitzero"`
	Private      bool      `json:"private"`
	Capabilities []string  `json:"capabilities"`
	Input        float64   `json:"input_per_mtok"`
	Output       float64   `json:"output_per_mtok"`
	PerCall      float64   `json:"per_call"`
	BreakerOpen  bool      `json:"breaker_open"`
	Learned      []Learned `json:"learned"`
}

// Learned is a backend's record on one kind of task. A figure that was never observed is absent.
type Learned struct {
	Kind     string   `json:"kind"`
	Calls    int64    `json:"calls"`
	Verdicts int64    `json:"outcomes"`
	Replied  *float64 `json:"replied_rate,omitzero"`
	Passed   *float64 `json:"passed_rate,omitzero"`
	Agreed   *float64 `json:"agreed_rate,omitzero"`
	Right    *float64 `json:"right_rate,omitzero"`
	Millis   *float64 `json:"latency_ms,omitzero"`
	Cost     *float64 `json:"cost_usd,omitzero"`
}

// Overview describes the backends to an instance.
func (e *Engine) Overview(ctx context.Context, instance string) (Overview, error) {
	in := e.instance(instance)
	if _, _, err := e.knowledge(ctx, in, ""); err != nil {
		return Overview{}, err
	}
	observed := func(mean learn.Mean) *float64 {
		if mean.Weight == 0 {
			return nil
		}
		return new(mean.Or(0))
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	overview := Overview{Cascade: in.cascade}
	for _, b := range e.Backends {
		rates := b.Price.Rates(time.Now())
		shown := BackendOverview{
			ID: b.ID, Type: b.Type, Model: b.Model, Private: b.Private, Capabilities: b.Capabilities,
			Input: rates.InputPerMTok, Output: rates.OutputPerMTok, PerCall: rates.PerCall, BreakerOpen: b.Tripped(),
		}
		for _, kind := range slices.Sorted(maps.Keys(in.known.Kinds)) {
			if f, ok := in.known.Kinds[kind][b.ID]; ok {
				shown.Learned = append(shown.Learned, Learned{
					Kind: kind, Calls: f.Calls, Verdicts: f.Verdicts, Replied: observed(f.Replied), Passed: observed(f.Passed),
					Agreed: observed(f.Agreed), Right: observed(f.Right), Millis: observed(f.Millis), Cost: observed(f.Cost),
				})
			}
		}
		overview.Backends = append(overview.Backends, shown)
	}
	return overview, nil
}
