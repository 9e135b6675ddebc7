package turn_test

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

var traceID = otlp.TraceID{1}

// attrs alternates keys and values, which keeps their order.
type attrs []any

func (a attrs) with(more ...any) attrs { return slices.Concat(a, more) }

func (a attrs) put(into pcommon.Map) {
	for i := 0; i < len(a); i += 2 {
		if err := into.PutEmpty(a[i].(string)).FromRaw(a[i+1]); err != nil {
			panic(err)
		}
	}
}

// span describes one. Without times it starts at its id and takes a moment. With an event it is a log
// record about its parent.
type span struct {
	id, parent  int
	start, end  int64
	name, scope string
	event       string
	kind        ptrace.SpanKind
	failed      bool
	dropped     uint32
	attrs       attrs
	resource    attrs
}

func spanID(n int) (id otlp.SpanID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func (s span) record() *stored {
	if s.start == 0 {
		s.start, s.end = int64(s.id)*10, int64(s.id)*10+5
	}
	if s.event != "" {
		return s.logRecord()
	}
	traces := ptrace.NewTraces()
	group := traces.ResourceSpans().AppendEmpty()
	s.resource.put(group.Resource().Attributes())
	scope := group.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(s.scope)
	made := scope.Spans().AppendEmpty()
	made.SetTraceID(pcommon.TraceID(traceID))
	made.SetSpanID(pcommon.SpanID(spanID(s.id)))
	made.SetParentSpanID(pcommon.SpanID(spanID(s.parent)))
	made.SetName(s.name)
	made.SetKind(s.kind)
	made.SetStartTimestamp(pcommon.Timestamp(s.start))
	made.SetEndTimestamp(pcommon.Timestamp(s.end))
	made.SetDroppedAttributesCount(s.dropped)
	if s.failed {
		made.Status().SetCode(ptrace.StatusCodeError)
	}
	s.attrs.put(made.Attributes())
	request, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	return parse(otlp.Traces, request)[0]
}

func (s span) logRecord() *stored {
	logs := plog.NewLogs()
	made := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	made.SetTraceID(pcommon.TraceID(traceID))
	made.SetSpanID(pcommon.SpanID(spanID(s.parent)))
	made.SetEventName(s.event)
	made.SetTimestamp(pcommon.Timestamp(s.start))
	s.attrs.put(made.Attributes())
	request, _ := new(plog.ProtoMarshaler).MarshalLogs(logs)
	record := parse(otlp.Logs, request)[0]
	record.id = spanID(s.id)
	return record
}

// stored counts its loads.
type stored struct {
	*otlp.Record
	id    otlp.SpanID
	loads int
}

func (s *stored) Load() (*otlp.Record, error) {
	s.loads++
	return s.Record, nil
}

func (s *stored) addTo(tally *turn.Tally) {
	facts := dialect.Extract(s.Record)
	tally.Add(s.id, &facts, s)
}

func parse(signal otlp.Signal, request []byte) (all []*stored) {
	records, err := new(otlp.Parser).Request(signal, request)
	if err != nil {
		panic(err)
	}
	for i := range records {
		all = append(all, &stored{Record: &records[i], id: records[i].SpanID})
	}
	return all
}

func records(spans ...span) (all []*stored) {
	for _, s := range spans {
		all = append(all, s.record())
	}
	return all
}

func asStored(records []*stored) (all []turn.Stored) {
	for _, r := range records {
		all = append(all, r)
	}
	return all
}

// assemble also checks that a tally gives the same summary when it is fed backwards and read after each record.
func assemble(t testing.TB, spans ...span) *turn.Turn {
	t.Helper()
	return assembleRecords(t, traceID, records(spans...))
}

func assembleRecords(t testing.TB, id otlp.TraceID, all []*stored) *turn.Turn {
	t.Helper()
	whole, err := turn.Assemble(id, asStored(all))
	require.NoError(t, err)
	var tally turn.Tally
	var summary turn.Summary
	for _, r := range slices.Backward(all) {
		r.addTo(&tally)
		summary, _, err = tally.Summary(id)
		require.NoError(t, err)
	}
	require.Equal(t, whole.Summary, summary)
	return whole
}

func operation(name string) attrs { return attrs{"gen_ai.operation.name", name} }

func usage(input, output int) attrs {
	return attrs{"gen_ai.usage.input_tokens", input, "gen_ai.usage.output_tokens", output}
}

func chat(input, output int) attrs {
	return operation("chat").with("gen_ai.request.model", "m").with(usage(input, output)...)
}

func tool(name, arguments string) attrs {
	return operation("execute_tool").with("gen_ai.tool.name", name, "gen_ai.tool.call.arguments", arguments)
}

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// messages alternates roles and texts.
func messages(pairs ...string) string {
	var all []dialect.Message
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, dialect.Message{Role: pair[0], Parts: []dialect.Part{{Type: dialect.PartText, Text: pair[1]}}})
	}
	return string(dialect.AppendMessages(nil, all))
}

func prompt(pairs ...string) attrs {
	return chat(1, 1).with("gen_ai.input.messages", messages(pairs...))
}

func retrieval(documents ...any) attrs {
	return operation("retrieval").with("gen_ai.data_source.id", "notes", "gen_ai.retrieval.documents", toJSON(append([]any{}, documents...)))
}

type object = map[string]any
