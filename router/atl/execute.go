package atl

import (
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/task"
)

// completion is the answer of atl_complete_task and atl_execute.
type completion struct {
	OK              bool             `json:"ok"`
	Stage           string           `json:"stage"`
	Capability      string           `json:"capability"`
	ExecutionStatus string           `json:"execution_status"`
	FallbackUsed    bool             `json:"fallback_used"`
	Result          string           `json:"result"`
	Decision        evidence         `json:"decision"`
	Execution       *task.Execution  `json:"execution"`
	Validation      *task.Validation `json:"result_validation"`
}

// evidence is a task's first placement, and those that followed it.
type evidence struct {
	TaskID string `json:"task_id"`
	*task.Placement
	Later []task.Placement `json:"later,omitempty"`
	Error *task.Error      `json:"error,omitzero"`
	Turn  task.TurnLink    `json:"turn"`
}

func (d door) completeTask(ctx context.Context, caller engine.Caller, arguments []byte) (any, error) {
	var in struct {
		Task       string  `json:"task"`
		Capability *string `json:"required_capability"`
	}
	if err := engine.DecodeRequest(arguments, &in); err != nil {
		return nil, err
	}
	options := task.Options{Mode: task.Balanced, Budget: d.engine.Budget}
	if in.Capability != nil {
		if options.Capability = *in.Capability; options.Capability == intent.General || !slices.Contains(intent.Capabilities, options.Capability) {
			return nil, invalid("required_capability", "must be search, extract, summarize, translate or classify")
		}
	}
	ticket, err := d.engine.Submit(engine.Request{Caller: caller, Text: in.Task, Options: options})
	if err != nil {
		return nil, err
	}
	return d.complete(ctx, ticket)
}

func (d door) execute(ctx context.Context, caller engine.Caller, arguments []byte) (any, error) {
	var in struct {
		reference
		Input  string `json:"input"`
		Tenant string `json:"tenant_scope"`
	}
	if err := engine.DecodeRequest(arguments, &in); err != nil {
		return nil, err
	}
	if in.Tenant != "" && in.Tenant != caller.Instance && in.Tenant != task.ProjectID(caller.Instance) {
		return nil, invalid("tenant_scope", "is not the instance or project of this key")
	}
	ticket, err := d.engine.Execute(ctx, caller, in.parse(), in.Input)
	if err != nil {
		return nil, err
	}
	return d.complete(ctx, ticket)
}

func (d door) complete(ctx context.Context, ticket engine.Ticket) (*completion, error) {
	record, err := d.engine.Wait(ctx, ticket)
	if err != nil || !record.State.Ended() {
		return nil, cmp.Or(err, ctx.Err())
	}
	out := &completion{
		Stage: "decision", Capability: record.Capability, ExecutionStatus: executionStatus(record), FallbackUsed: record.FallbackUsed(),
		Validation: record.Validation,
		Decision:   evidence{TaskID: record.ID.String(), Error: record.Error, Turn: record.Turn.Link(record.Instance, record.ID)},
	}
	if len(record.Placements) > 0 {
		out.Decision.Placement, out.Decision.Later = &record.Placements[0], record.Placements[1:]
	}
	if len(record.Attempts) > 0 && out.ExecutionStatus != noMatch {
		out.Stage, out.Execution = "execution", new(record.Execution())
		out.Execution.Validation = nil
	}
	if result := record.Result(); result != nil {
		out.OK, out.Stage, out.Result = record.Validation.Passed, "complete", result.Answer
	}
	return out, nil
}

const noMatch = "NO_MATCH"

func executionStatus(record *task.Record) string {
	if record.State == task.Cancelled {
		return "CANCELLED"
	}
	return statusOf(record.Error, "EXECUTED")
}

// statusOf names a failure, or returns otherwise if a backend replied.
func statusOf(failure *task.Error, otherwise string) string {
	switch {
	case failure == nil, failure.Code == task.CodeCheckFailed:
		return otherwise
	case failure.Code == task.CodeNoMatch:
		return noMatch
	case failure.Code == task.CodeBudget:
		return "BUDGET_EXCEEDED"
	}
	return "FAILED"
}
