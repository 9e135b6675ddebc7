package tracing

import (
	"cmp"
	"encoding/hex"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/sdk"
)

// Origin says whose model call it is, and where its spans go.
type Origin struct {
	Instance string
	// Turn is a new one, or with a Parent the caller's own. See NewTurn and TurnFor.
	Turn                 task.Turn
	Agent, Session, User string
	// Key is the id of the caller's key, if it has one.
	Key string
	// Labels become attributes.
	Labels map[string]string
	// Private keeps the call from external backends, and its content from a pipeline that leaves the operator.
	Private bool
	// NoContent keeps its prompt and its reply out of its spans.
	NoContent bool
}

// ModelCall is a finished model call. It is written straight as the pipeline's spans, since the gateway
// makes thousands a second.
type ModelCall struct {
	*Origin
	Request    *llm.Request
	Start, End time.Time
	// Tools holds the results that the request brought.
	Tools    []ToolResult
	Attempts []ModelAttempt
	Outcome  sdk.Outcome
	// Error is nil unless the call failed.
	Error *llm.Problem
}

// ToolResult is a call that the agent made between two model calls.
type ToolResult struct {
	ID, Name, Arguments, Result string
	// Start is when the reply that asked for it ended, or zero if that is not known.
	Start time.Time
}

// ModelAttempt is one call to a backend, or the replay of one.
type ModelAttempt struct {
	// Backend is nil for a replay, and ReplayOf then names the recorded session.
	Backend                *backend.Backend
	ReplayOf               string
	Start, FirstToken, End time.Time
	MaxTokens              int64
	// Reply may be nil, or a part of one.
	Reply *llm.Reply
	Cost  task.Money
	// Assumed is set when the provider gave no usage, so that Cost is the most that it can have been.
	Assumed bool
	Failure *backend.Failure
}

// Record hands a call to the pipeline, and returns what waits until it is stored or has taken too long.
func (t *Tracer) Record(call *ModelCall) (wait func()) {
	w := callWriter{ModelCall: call, spans: ptrace.NewSpanSlice(), content: !call.NoContent && (t.privatePipeline || !call.Private)}
	_, _ = hex.Decode(w.traceID[:], []byte(call.Turn.TraceID))
	_, _ = hex.Decode(w.parent[:], []byte(call.Turn.Parent))
	// A call that went to one backend, as most do, needs no span around it.
	alone := len(call.Attempts) == 1 && len(call.Tools) == 0
	if !alone {
		start := call.Start
		if len(call.Tools) > 0 {
			start = cmp.Or(call.Tools[0].Start, start)
		}
		around := w.add("gateway "+strings.TrimPrefix(string(call.Request.API), "/"), ptrace.SpanKindInternal, start, call.End)
		w.identify(around)
		if w.parent = around.SpanID(); call.Error != nil {
			w.fail(around, call.Error.Code, call.Error.Message)
		}
	}
	for i := range call.Tools {
		w.tool(&call.Tools[i])
	}
	for i := range call.Attempts {
		if span := w.attempt(&call.Attempts[i]); alone {
			w.identify(span)
		}
	}
	return t.exporter.export(call.Instance, w.spans, w.bytes)
}

type callWriter struct {
	*ModelCall
	spans   ptrace.SpanSlice
	traceID pcommon.TraceID
	parent  pcommon.SpanID
	content bool
	bytes   int
}

func (w *callWriter) add(name string, kind ptrace.SpanKind, start, end time.Time) ptrace.Span {
	span := w.spans.AppendEmpty()
	span.SetTraceID(w.traceID)
	span.SetSpanID(pcommon.SpanID(newSpanID()))
	span.SetParentSpanID(w.parent)
	span.SetName(name)
	span.SetKind(kind)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(end))
	return span
}

func putText(span ptrace.Span, key, value string) {
	if value != "" {
		span.Attributes().PutStr(key, value)
	}
}

func putCount(span ptrace.Span, key string, value int64) {
	if value != 0 {
		span.Attributes().PutInt(key, value)
	}
}

func (w *callWriter) putContent(span ptrace.Span, key, value string) {
	if !w.content {
		return
	}
	if !utf8.ValidString(value) { // many times quicker than the repair
		value = strings.ToValidUTF8(value, "\ufffd")
	}
	putText(span, key, value)
	w.bytes += len(value)
}

// identify marks the outermost span. In the caller's own turn it is a guest, and the caller's names come first.
func (w *callWriter) identify(span ptrace.Span) {
	for name, value := range w.Labels {
		if _, own := span.Attributes().Get(name); !own {
			putText(span, name, value)
		}
	}
	putText(span, "gen_ai.agent.name", w.Agent)
	putText(span, "gen_ai.conversation.id", w.Session)
	putText(span, "user.id", w.User)
	if w.Private {
		span.Attributes().PutBool(dialect.PrivateKey, true)
	}
	if w.Turn.Parent != "" {
		span.Attributes().PutBool(dialect.GuestKey, true)
	} else {
		putText(span, "iris.turn.outcome", string(w.Outcome))
	}
}

func (w *callWriter) fail(span ptrace.Span, kind, detail string) {
	putText(span, "error.type", kind)
	if span.Status().SetCode(ptrace.StatusCodeError); w.content {
		// A provider's words may quote the prompt.
		span.Status().SetMessage(detail)
	}
}

func (w *callWriter) tool(result *ToolResult) {
	span := w.add("execute_tool "+result.Name, ptrace.SpanKindInternal, cmp.Or(result.Start, w.Start), w.Start)
	putText(span, "gen_ai.operation.name", "execute_tool")
	putText(span, "gen_ai.tool.name", result.Name)
	putText(span, "gen_ai.tool.call.id", result.ID)
	w.putContent(span, "gen_ai.tool.call.arguments", result.Arguments)
	w.putContent(span, "gen_ai.tool.call.result", result.Result)
}

func (w *callWriter) attempt(a *ModelAttempt) ptrace.Span {
	r, operation := w.Request, "chat"
	if r.API == llm.Embeddings {
		operation = "embeddings"
	}
	model := r.Model
	if a.Backend != nil {
		model = a.Backend.Model
	}
	span := w.add(operation+" "+model, ptrace.SpanKindClient, a.Start, a.End)
	attributes := span.Attributes()
	attributes.EnsureCapacity(20)
	putText(span, "gen_ai.operation.name", operation)
	putText(span, "gen_ai.request.model", model)
	putCount(span, "gen_ai.request.max_tokens", a.MaxTokens)
	for _, name := range [...]string{"temperature", "top_p"} {
		if value, given := r.Number(name); given {
			attributes.PutDouble("gen_ai.request."+name, value)
		}
	}
	if a.Backend != nil {
		putText(span, "gen_ai.provider.name", a.Backend.Type)
		putText(span, "server.address", a.Backend.Client.Base.Hostname())
		putText(span, "router.backend", a.Backend.ID)
	}
	putText(span, "router.replay_of", a.ReplayOf)
	putText(span, dialect.GatewayKeyAttribute, w.Key)
	if attributes.PutDouble("gen_ai.usage.cost", a.Cost.USD()); a.Assumed {
		attributes.PutBool("router.cost_assumed", true)
	}
	if !a.FirstToken.IsZero() {
		attributes.PutDouble("gen_ai.response.time_to_first_chunk", a.FirstToken.Sub(a.Start).Seconds())
	}
	messages, instructions := r.Prompt()
	w.putContent(span, "gen_ai.system_instructions", dialect.PlainText(instructions))
	w.putContent(span, "gen_ai.tool.definitions", r.JSON("tools"))
	w.putContent(span, "gen_ai.input.messages", messages)
	if a.Reply != nil {
		w.reply(span, a.Reply)
	}
	if a.Failure != nil {
		w.fail(span, string(a.Failure.Status), a.Failure.Detail)
	}
	return span
}

func (w *callWriter) reply(span ptrace.Span, reply *llm.Reply) {
	putText(span, "gen_ai.response.model", reply.Model)
	putText(span, "gen_ai.response.id", reply.ID)
	if reply.Finish != "" {
		span.Attributes().PutEmptySlice("gen_ai.response.finish_reasons").AppendEmpty().SetStr(reply.Finish)
	}
	if u := reply.Usage; u != nil {
		putCount(span, "gen_ai.usage.input_tokens", u.Input)
		putCount(span, "gen_ai.usage.output_tokens", u.Output)
		putCount(span, "gen_ai.usage.cache_read.input_tokens", u.CacheRead)
		putCount(span, "gen_ai.usage.cache_creation.input_tokens", u.CacheWrite)
		putCount(span, "gen_ai.usage.reasoning.output_tokens", u.Reasoning)
		putText(span, "gen_ai.response.service_tier", u.Tier)
	}
	if len(reply.Parts) > 0 && w.content {
		w.putContent(span, "gen_ai.output.messages", string(dialect.AppendMessages(nil, []dialect.Message{reply.Message()})))
	}
}
