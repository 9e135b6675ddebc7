package mask

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// said is in every piece of prose, and in nothing else.
const said = "SAID"

var anyKey = rapid.OneOf(
	rapid.StringMatching(`x[a-z]{1,6}([._][a-z0-9]{1,6}){0,3}`),
	rapid.SampledFrom([]string{
		"exception.message", "exception.stacktrace", "metadata", "usage", "gen_ai.tool.description", "gen_ai.usage.input_tokens", "error.type",
		"input.value", "output.value", "gen_ai.output.messages", "llm.invocation_parameters", "llm.input_messages.0.message.name", "user.name",
		"tags", "langfuse.trace.tags", "langsmith.span.tags", "metadata.tags", "a key that she " + said, "metadata.她" + said,
	}),
)

func prose(t *rapid.T) string {
	return rapid.SampledFrom([]string{
		"she " + said, said + "\nagain", "她" + said + "了", "?q=" + said, said + strings.Repeat("A", 100), "[MASKED] " + said, "[EXPIRED] " + said,
		`{"tokens": 1} ` + said, `{"tokens": 1, "cut": "` + said, `{'tokens': 1, 'text': 'a ` + said + `'}`, `"she ` + said + `"`,
	}).Draw(t, "prose")
}

// proseValue has prose as a string, as bytes, in a list, in a map or its keys, or in JSON.
func proseValue(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, min(6, 1+depth*5)).Draw(t, "shape") {
	case 0:
		return prose(t)
	case 1:
		return []byte(prose(t))
	case 2:
		return []any{"id-1", proseValue(t, depth-1)}
	case 3:
		return map[string]any{anyKey.Draw(t, "member"): proseValue(t, depth-1), "tokens": 3}
	case 4:
		return map[string]any{prose(t): 1}
	default:
		encoded, err := json.Marshal(proseValue(t, depth-1))
		require.NoError(t, err)
		return string(encoded)
	}
}

func withProseEverywhere(t *rapid.T) (records []otlp.Record) {
	fill := func(places ...pcommon.Map) {
		for _, place := range places {
			require.NoError(t, place.FromRaw(map[string]any{anyKey.Draw(t, "key"): proseValue(t, 3), "request.ref": "r-17"}))
		}
	}
	add := func(signal otlp.Signal, request []byte, err error) {
		require.NoError(t, err)
		parsed, err := new(otlp.Parser).Request(signal, request)
		require.NoError(t, err)
		records = append(records, parsed...)
	}
	sentence := "Tell me all that was " + said + " in that room"

	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	scope := resource.ScopeSpans().AppendEmpty()
	span := scope.Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	span.SetName(sentence)
	span.TraceState().FromRaw("ot=th:8,note=" + prose(t))
	span.Status().SetMessage(prose(t))
	event := span.Events().AppendEmpty()
	event.SetName(sentence)
	link := span.Links().AppendEmpty()
	link.TraceState().FromRaw(prose(t))
	fill(resource.Resource().Attributes(), scope.Scope().Attributes(), span.Attributes(), event.Attributes(), link.Attributes())
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	add(otlp.Traces, request, err)

	logs := plog.NewLogs()
	log := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	log.SetTraceID(pcommon.TraceID{1})
	require.NoError(t, log.Body().FromRaw(proseValue(t, 3)))
	fill(log.Attributes())
	request, err = new(plog.ProtoMarshaler).MarshalLogs(logs)
	add(otlp.Logs, request, err)
	return records
}

func TestTagsAndKeysThatAreNoProseStay(t *testing.T) {
	edit := dialect.Removal{Keep: []string{"span name"}}.Edit(dialect.MarkerNotCaptured)
	for _, c := range [][3]string{
		{"tags", "beta", "beta"},
		{"langfuse.trace.tags", `["beta", "my card was declined", "v1.2"]`, `["beta","v1.2"]`},
		{"langsmith.span.tags", "beta, seq:step:1,call me back", "beta, seq:step:1"},
		{"release", "Spring 2026", "Spring 2026"},
		{"release", "what she said when we met in that room", dialect.MarkerNotCaptured},
		{otlp.TraceStateKey, "ot=th:8;rv:1a, dd=s:1", "ot=th:8;rv:1a, dd=s:1"},
		{otlp.AttributeKey, "items[0].$ref", "items[0].$ref"},
		{otlp.AttributeKey, "span name", "span name"},
	} {
		kept := c[1]
		if value, changed := edit(c[0], otlp.StringValue(c[1])); changed {
			kept = value.Str()
		}
		require.Equal(t, c[2], kept)
	}
}

func TestNoProseOutlastsTheRemovalOfContent(t *testing.T) {
	m := masker(t, Config{NoContent: true})
	rapid.Check(t, func(t *rapid.T) {
		records := withProseEverywhere(t)
		var left []*otlp.Record
		for i := range records {
			left = append(left, new(*m.Removal().Record(&records[i], dialect.MarkerExpired)), &records[i])
		}
		m.Apply(records)
		for _, r := range left {
			require.NotContains(t, string(otlp.AppendRequest(nil, r)), said)
			require.Equal(t, "r-17", r.Attrs.Get("request.ref").Str())
			require.Same(t, r, m.Removal().Record(r, dialect.MarkerExpired), "a second removal")
		}
	})
}
