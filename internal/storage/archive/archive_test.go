package archive_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
)

// call is a model call, as a test sends it.
type call struct {
	turn    otlp.TraceID
	id      otlp.SpanID
	session string
	prompt  string
	tokens  int64
}

func request(calls ...call) []byte {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, c := range calls {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID(c.turn))
		span.SetSpanID(pcommon.SpanID(c.id))
		span.SetParentSpanID([8]byte{0xff})
		span.SetStartTimestamp(pcommon.Timestamp(1e18 + c.tokens))
		span.SetEndTimestamp(pcommon.Timestamp(1e18 + 2*c.tokens))
		attrs := span.Attributes()
		attrs.PutStr("gen_ai.operation.name", "chat")
		attrs.PutStr("session.id", c.session)
		attrs.PutStr("gen_ai.input.messages", c.prompt)
		attrs.PutInt("gen_ai.usage.input_tokens", c.tokens)
	}
	body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	return body
}

func TestInstancesShareNothing(t *testing.T) {
	a := archivetest.New(t)
	id := otlp.TraceID{1}
	archivetest.Send(t, a.Instance("one"), otlp.Traces, request(call{turn: id, id: otlp.SpanID{1}, prompt: "a private word"}))
	_, err := a.Instance("two").Turn(t.Context(), id)
	require.ErrorIs(t, err, archive.ErrNotFound)
	for instance, want := range map[string]int{"one": 1, "two": 0} {
		candidates, err := a.Instance(instance).Candidates(t.Context(), "private")
		require.NoError(t, err)
		refs, _ := candidates.Refs()
		require.Len(t, refs, want)
	}
}
