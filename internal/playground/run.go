package playground

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/modelcall"
	"github.com/lenscol/lenscol/router/tracing"
)

// A run is a turn of this agent and this experiment, which keeps it out of live figures.
const (
	Agent      = "lenscol-playground"
	Experiment = "playground"
)

// Delta is more of one part of a reply. Its Text goes on from where the part's last delta ended.
type Delta struct {
	Index int `json:"index"`
	query.Part
}

// Result is how a run ended.
type Result struct {
	// TurnID is absent if no model was called.
	TurnID string       `json:"turnId,omitempty"`
	Model  string       `json:"model,omitempty"`
	Parts  []query.Part `json:"parts,omitempty"`
	Finish string       `json:"finishReason,omitempty"`
	Error  string       `json:"error,omitempty"`

	InputTokens  int64   `json:"inputTokens,omitzero"`
	OutputTokens int64   `json:"outputTokens,omitzero"`
	CostUSD      float64 `json:"costUsd"`
	DurationMs   int64   `json:"durationMs"`
	FirstTokenMs *int64  `json:"firstTokenMs,omitzero"`
}

// Send hands on an event of a run: each "delta", and at last the "result".
type Send func(event string, value any) error

// Run calls the variant's model, and no other, within the router's budget. A call that fails has a result too.
func (s *Service) Run(ctx context.Context, instance string, v *Variant, send Send) error {
	call, errSettings := v.Settings.Call()
	from, errOrigin := s.originOf(ctx, instance, v)
	messages, err := s.filled(ctx, instance, v)
	if err = cmp.Or(errSettings, errOrigin, err); err != nil {
		return err
	}
	calls := s.Evals.Router()
	if call.Messages = messages; call.Model == "" {
		return refusal.Invalid("choose a model")
	} else if err := s.Evals.Router.Has(call.Model); err != nil || calls == nil {
		return err
	}
	caller := modelcall.Caller{Models: []string{call.Model}, Origin: tracing.Origin{
		Instance: instance, Turn: tracing.NewTurn(), Agent: Agent, Private: from.source.Private, Labels: map[string]string{dialect.ExperimentKey: Experiment},
	}}
	if from.isUnchanged(v) {
		maps.Copy(caller.Labels, from.version.Ref().Attributes())
	}
	if err := s.noteCopy(ctx, instance, caller.Turn.TraceID, from.source); err != nil {
		return err
	}

	var result Result
	var sent []int
	began := time.Now()
	reply, err := calls.Ask(ctx, caller, call, func(reply *llm.Reply) {
		for i := range reply.Parts {
			delta := Delta{i, query.Part(reply.Parts[i].Part)}
			if i == len(sent) {
				sent = append(sent, 0)
			} else if len(delta.Text) <= sent[i] {
				continue
			}
			delta.Text, sent[i] = delta.Text[sent[i]:], len(delta.Text)
			result.FirstTokenMs = cmp.Or(result.FirstTokenMs, new(time.Since(began).Milliseconds()))
			_ = send("delta", delta) // a reader who has left ends ctx, and so the call
		}
	})
	result.Model, result.Finish, result.CostUSD, result.DurationMs = reply.Model, reply.Finish, reply.Cost.USD(), time.Since(began).Milliseconds()
	for _, part := range reply.Parts {
		result.Parts = append(result.Parts, query.Part(part.Part))
	}
	if reply.Usage != nil {
		result.InputTokens, result.OutputTokens = reply.Usage.Input, reply.Usage.Output
	}
	if err != nil {
		result.Error = err.Error()
	}
	if err == nil || reply.Backend != "" {
		result.TurnID = reply.Turn
	}
	return send("result", result)
}

// isUnchanged reports that a variant is the version that it began as, with at most a conversation after it.
func (o origin) isUnchanged(v *Variant) bool {
	if o.version == nil {
		return false
	}
	own := messagesOf(o.version.Template)
	return len(v.Messages) >= len(own) && reflect.DeepEqual(v.Messages[:len(own)], own) &&
		!slices.ContainsFunc(v.Messages[len(own):], func(m Message) bool { return m.sent().IsInstruction() })
}
