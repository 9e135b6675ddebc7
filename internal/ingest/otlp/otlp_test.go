package otlp_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func request(t *testing.T, fill func(ptrace.ResourceSpans, ptrace.Span)) []byte {
	t.Helper()
	traces := ptrace.NewTraces()
	group := traces.ResourceSpans().AppendEmpty()
	span := group.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID([16]byte{1})
	span.SetSpanID([8]byte{2})
	fill(group, span)
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	return body
}

func TestValues(t *testing.T) {
	records, err := new(otlp.Parser).Request(otlp.Traces, request(t, func(_ ptrace.ResourceSpans, span ptrace.Span) {
		span.Attributes().PutStr("count", " 12 ")
		span.Attributes().PutStr("nan", "NaN")
		members := span.Attributes().PutEmptyMap("map")
		require.NoError(t, members.PutEmptySlice("list").FromRaw([]any{1, 2.5, true, nil, "a\xff", []byte("hi")}))
		members.PutEmptyMap("empty")
	}))
	require.NoError(t, err)
	attrs := records[0].Attrs
	count, ok := attrs.Get("count").Int()
	require.True(t, ok)
	require.EqualValues(t, 12, count)
	_, ok = attrs.Get("nan").Float()
	require.False(t, ok)
	require.JSONEq(t, `{"list":[1,2.5,true,null,"a\ufffd","aGk="],"empty":{}}`, attrs.Get("map").Text())
}

func TestNestingStopsWhereTheCollectorCanStillRead(t *testing.T) {
	nested := func(depth int) []byte {
		return request(t, func(_ ptrace.ResourceSpans, span ptrace.Span) {
			members := span.Events().AppendEmpty().Attributes()
			for range depth {
				members = members.PutEmptyMap("in")
			}
			members.PutInt("last", 1)
		})
	}
	_, err := new(otlp.Parser).Request(otlp.Traces, nested(limits.ValueDepth))
	require.NoError(t, err)
	_, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(nested(limits.ValueDepth))
	require.NoError(t, err)
	_, err = new(otlp.Parser).Request(otlp.Traces, nested(limits.ValueDepth+1))
	require.ErrorIs(t, err, otlp.ErrTooDeep)
}

func TestTooManyRecords(t *testing.T) {
	empty := &otlp.Record{Origin: &otlp.Origin{}}
	records := make([]*otlp.Record, limits.RequestRecords+1)
	for i := range records {
		records[i] = empty
	}
	_, err := new(otlp.Parser).Request(otlp.Traces, otlp.AppendRequest(nil, records...))
	require.ErrorIs(t, err, otlp.ErrTooMany)
}

func TestRewriteReachesEveryText(t *testing.T) {
	spelled := func(text string) []byte {
		return request(t, func(group ptrace.ResourceSpans, span ptrace.Span) {
			span.SetName(text)
			span.Status().SetMessage(text)
			event := span.Events().AppendEmpty()
			event.SetName(text)
			for _, attrs := range []pcommon.Map{
				group.Resource().Attributes(), group.ScopeSpans().At(0).Scope().Attributes(),
				span.Attributes(), event.Attributes(), span.Links().AppendEmpty().Attributes(),
			} {
				attrs.PutStr("kept", "as it is")
				attrs.PutEmptyMap("map").PutEmptySlice("list").AppendEmpty().SetStr(text)
			}
		})
	}
	long := strings.Repeat("long ", 100)
	edit := func(_ string, value otlp.Value) (otlp.Value, bool) {
		return otlp.StringValue(long), value.Str() == "secret"
	}
	records, err := new(otlp.Parser).Request(otlp.Traces, spelled("secret"))
	require.NoError(t, err)
	rewritten := otlp.Rewrite(&records[0], edit)
	rewritten.Origin = otlp.RewriteOrigin(rewritten.Origin, edit)
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(otlp.AppendRequest(nil, rewritten))
	require.NoError(t, err)
	got, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	require.True(t, bytes.Equal(spelled(long), got))
	require.Same(t, rewritten, otlp.Rewrite(rewritten, edit))
}

// FuzzRequest checks that whatever is accepted can be exported, and read by the collector's own decoder.
func FuzzRequest(f *testing.F) {
	seeds, err := filepath.Glob("../../../testdata/cases/*/00[12].*.pb")
	require.NoError(f, err)
	require.NotEmpty(f, seeds)
	for _, path := range seeds {
		body, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(strings.Contains(path, ".logs."), body)
	}
	f.Fuzz(func(t *testing.T, logs bool, body []byte) {
		signal := otlp.Traces
		if logs {
			signal = otlp.Logs
		}
		records, err := new(otlp.Parser).Request(signal, body)
		for i := 0; err == nil && i < len(records); i++ {
			if records[i].Fault != "" {
				continue
			}
			exported := otlp.AppendRequest(nil, &records[i])
			require.True(t, bytes.Contains(exported, records[i].Raw))
			if logs {
				_, err = new(plog.ProtoUnmarshaler).UnmarshalLogs(exported)
			} else {
				_, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(exported)
			}
			require.NoError(t, err)
			require.NotNil(t, otlp.Rewrite(&records[i], func(_ string, value otlp.Value) (otlp.Value, bool) {
				return otlp.StringValue(value.Text()), value.Type != otlp.TypeMap
			}))
		}
	})
}
