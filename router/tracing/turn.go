package tracing

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/sdk"
)

// Agent is the agent whose turns the router's are.
const Agent = "router"

// Turn is the spans of one task or ATL call. One goroutine uses it, and nothing is exported until End.
type Turn struct {
	*Tracer
	ctx      context.Context
	instance string
	traceID  trace.TraceID
	root     sdk.Span
	endRoot  func(sdk.Outcome, error)
	ownsRoot bool
	// content is set when the spans may quote the task.
	content bool
	spans   []sdktrace.ReadOnlySpan
	// attempts holds the index in spans of each attempt's, and delivered the number of the one whose answer is the result.
	attempts  []int
	delivered int
}

// Call says whose turn it is.
type Call struct {
	Instance string
	ID       task.ID
	Door     string
	Turn     task.Turn
	Options  *task.Options
}

// Start begins a turn, or a step of the caller's.
func (t *Tracer) Start(call Call) *Turn {
	turn := &Turn{Tracer: t, instance: call.Instance, content: t.privatePipeline || !call.Options.IsPrivate()}
	turn.traceID, _ = trace.TraceIDFromHex(call.Turn.TraceID)
	ctx := context.WithValue(context.Background(), turnKey{}, turn)
	if !turn.content {
		ctx = sdk.WithoutContent(ctx)
	}
	id := call.ID.String()
	about := trace.WithAttributes(
		attribute.String("router.task.id", id), attribute.String("router.call", call.Door), attribute.String("router.mode", string(call.Options.Mode)),
		attribute.Bool(dialect.PrivateKey, call.Options.IsPrivate()),
	)
	if parent, err := trace.SpanIDFromHex(call.Turn.Parent); err == nil {
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: turn.traceID, SpanID: parent}))
		var step sdk.Step
		turn.ctx, step = t.recorder.StartStep(ctx, "router "+call.Door, about, trace.WithAttributes(attribute.Bool(dialect.GuestKey, true)))
		turn.root, turn.endRoot = step.Span, func(_ sdk.Outcome, err error) { step.End(err) }
		return turn
	}
	var root sdk.TurnSpan
	turn.ctx, root = t.recorder.StartTurn(ctx, sdk.Turn{Agent: Agent, Session: id}, about)
	turn.root, turn.endRoot = root.Span, root.EndAs
	turn.ownsRoot = true
	return turn
}

// fault is an error as a span shows it.
type fault struct{ kind, detail string }

func (f fault) Error() string     { return f.detail }
func (f fault) ErrorType() string { return f.kind }

// Note records, as JSON, something that the caller sent. It is kept as a step's input, so that it
// is masked and expires as content does.
func (t *Turn) Note(name string, value any) {
	_, span := t.recorder.StartToolCall(t.ctx, sdk.ToolCall{Name: name, Arguments: string(task.Encode(value))})
	span.End("", nil)
}

// Decision records a placement.
func (t *Turn) Decision(placement *task.Placement) {
	_, step := t.recorder.StartStep(t.ctx, "decide", trace.WithTimestamp(placement.DecidedAt), trace.WithAttributes(
		attribute.String("router.selected", placement.Selected), attribute.StringSlice("router.reasons", placement.Reasons),
		attribute.String("router.candidates", string(task.Encode(placement.Candidates))),
	))
	step.End(nil)
}

// Fetch starts the fetch of a page, and returns what ends it.
func (t *Turn) Fetch(url string) func(error) {
	_, span := t.recorder.StartToolCall(t.ctx, sdk.ToolCall{Name: "fetch", Arguments: url})
	return func(err error) {
		if err != nil {
			err = fault{task.CodeFetch, err.Error()}
		}
		span.End("", err)
	}
}

// Attempt starts a call to a backend, and returns what ends it once it is settled.
func (t *Turn) Attempt(b *backend.Info, request backend.Request) func(*task.Attempt, *backend.Reply) {
	about := trace.WithAttributes(attribute.String("router.backend", b.ID))
	t.attempts = append(t.attempts, len(t.spans))
	switch {
	case b.Model != "":
		return t.modelCall(b, request, about)
	case request.Spec.Capability == intent.Search:
		_, span := t.recorder.StartRetrieval(t.ctx, sdk.Retrieval{Source: b.ID, Query: request.Spec.Query}, about)
		return func(a *task.Attempt, reply *backend.Reply) {
			span.SetAttributes(charge(a)...)
			span.End(t.documents(reply), failure(a))
		}
	default:
		_, span := t.recorder.StartToolCall(t.ctx, sdk.ToolCall{Name: b.ID, Arguments: request.Spec.Text}, about)
		return func(a *task.Attempt, reply *backend.Reply) {
			span.SetAttributes(charge(a)...)
			span.End(reply.Text, failure(a))
		}
	}
}

func (t *Turn) modelCall(b *backend.Info, request backend.Request, about trace.SpanStartOption) func(*task.Attempt, *backend.Reply) {
	system, user := backend.Prompt(request.Spec)
	_, span := t.recorder.StartModelCall(t.ctx, sdk.ModelCall{
		Provider: b.Type, Model: b.Model, MaxTokens: request.MaxTokens,
		Messages: []sdk.Message{{Role: "system", Text: system}, {Role: "user", Text: user}},
	}, about)
	return func(a *task.Attempt, reply *backend.Reply) {
		out := sdk.Reply{Text: reply.Text, FinishReason: reply.FinishReason, CostUSD: new(a.Cost.USD())}
		if a.Usage != nil {
			out.Usage = sdk.Usage(*a.Usage)
		}
		span.End(out, failure(a))
	}
}

// Lost records an attempt whose process ended before it could, so that the turn's cost and tokens are the
// task's. Its backend is nil if it is no longer configured.
func (t *Turn) Lost(a *task.Attempt, b *backend.Backend) {
	t.attempts = append(t.attempts, len(t.spans))
	about := []trace.SpanStartOption{trace.WithTimestamp(a.StartedAt), trace.WithAttributes(attribute.String("router.backend", a.Backend))}
	if a.Usage == nil && (b == nil || b.Model == "") {
		_, step := t.recorder.StartStep(t.ctx, "attempt before restart", append(about, trace.WithAttributes(charge(a)...))...)
		step.End(failure(a))
		return
	}
	call := sdk.ModelCall{Model: a.Backend}
	if b != nil {
		call = sdk.ModelCall{Provider: b.Type, Model: b.Model}
	}
	_, span := t.recorder.StartModelCall(t.ctx, call, about...)
	span.End(sdk.Reply{Text: a.Answer, CostUSD: new(a.Cost.USD()), Usage: sdk.Usage(*cmp.Or(a.Usage, &task.Usage{}))}, failure(a))
}

// Deliver marks the attempt, from 1, whose answer is the result. Among several, that need not be the last.
func (t *Turn) Deliver(attempt int, backend string) {
	if t.delivered = attempt; len(t.attempts) > 1 {
		_, step := t.recorder.StartStep(t.ctx, "deliver the answer of "+backend)
		step.End(nil)
	}
}

// charge is the cost of a span that is not a model call. A free one has none, since a span with a cost
// is counted among its turn's calls.
func charge(a *task.Attempt) []attribute.KeyValue {
	if a.Cost == 0 {
		return nil
	}
	return []attribute.KeyValue{attribute.Float64("gen_ai.usage.cost", a.Cost.USD())}
}

// failure is the error of an attempt that got no reply. Abstaining is none.
func failure(a *task.Attempt) error {
	if slices.Contains([]task.Status{task.Unavailable, task.Refused, task.Interrupted}, a.Status) {
		return fault{string(a.Status), a.Detail}
	}
	return nil
}

func (t *Turn) documents(reply *backend.Reply) []sdk.Document {
	documents := make([]sdk.Document, len(reply.Hits))
	for i, hit := range reply.Hits {
		documents[i] = sdk.Document{ID: hit.URL, Text: hit.Snippet, Score: hit.Score}
		if !t.content {
			// An address tells what was searched for.
			documents[i].ID = strconv.Itoa(i + 1)
		}
	}
	return documents
}

// Checks records what an answer went through.
func (t *Turn) Checks(checks task.Checks) {
	passed := make([]string, 0, len(checks.Checked))
	var err error
	for _, check := range checks.Checked {
		if check.Passed {
			passed = append(passed, check.Name)
		} else {
			err = fault{check.Name, check.Detail}
		}
	}
	_, step := t.recorder.StartStep(t.ctx, "verify", trace.WithAttributes(
		attribute.StringSlice("router.checks.passed", passed), attribute.StringSlice("router.checks.not_checked", checks.NotChecked),
	))
	step.End(err)
}

var outcomes = map[string]sdk.Outcome{task.CodeTimeout: sdk.Timeout, task.CodeBudget: sdk.Refused, task.CodeNoMatch: sdk.Refused}

// End ends the turn, and returns once the pipeline has it or has taken too long. failure may be nil.
func (t *Turn) End(input, output string, state task.State, failure *task.Error) {
	t.quote("gen_ai.input.messages", "user", input)
	t.quote("gen_ai.output.messages", "assistant", output)
	switch {
	case failure != nil:
		t.endRoot(cmp.Or(outcomes[failure.Code], sdk.Failed), fault{failure.Code, failure.Detail})
	case state == task.Cancelled:
		t.endRoot(sdk.Abandoned, nil)
	default:
		t.endRoot(sdk.Completed, nil)
	}
	spans := toSpans(t.spans)
	if t.delivered > 0 && failure == nil {
		spans.At(t.attempts[t.delivered-1]).Attributes().PutBool("router.delivered", true)
	}
	t.exporter.export(t.instance, spans, len(input)+len(output))()
}

// quote gives the turn its preview. A turn of the caller's keeps its own.
func (t *Turn) quote(key, role, text string) {
	if t.content && t.ownsRoot && text != "" {
		t.root.SetAttributes(attribute.String(key, `[{"role":"`+role+`","parts":[{"type":"text","content":`+string(task.Encode(text))+`}]}]`))
	}
}
