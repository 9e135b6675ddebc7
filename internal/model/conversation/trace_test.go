package conversation_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// span is a step of a test's trace. It failed if it has a reason.
type span struct {
	name       string
	id, parent int
	start, end int
	attrs      object
	reason     string
}

// eventsKey holds a span's events among its attributes.
const eventsKey = "events of the span"

type event struct{ name, content string }

// trace is a turn while it is written.
type trace struct {
	spans []*span
	clock int
}

// begin starts a span below another, which may be nil. It lasts one tick unless it is ended later.
func (tr *trace) begin(parent *span, name string, attrs object) *span {
	tr.clock += 2
	s := &span{name: name, id: len(tr.spans) + 1, start: tr.clock - 1, end: tr.clock, attrs: attrs}
	if parent != nil {
		s.parent = parent.id
	}
	tr.spans = append(tr.spans, s)
	return s
}

func (tr *trace) end(s *span) {
	tr.clock++
	s.end = tr.clock
}

type loaded struct{ *otlp.Record }

func (l loaded) Load() (*otlp.Record, error) { return l.Record, nil }

func (tr *trace) turn(t require.TestingT) *turn.Turn {
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, s := range tr.spans {
		out := spans.AppendEmpty()
		out.SetTraceID(pcommon.TraceID{1})
		out.SetSpanID(pcommon.SpanID{6: byte(s.id >> 8), 7: byte(s.id)})
		out.SetParentSpanID(pcommon.SpanID{6: byte(s.parent >> 8), 7: byte(s.parent)})
		out.SetName(s.name)
		out.SetStartTimestamp(pcommon.Timestamp(1.7e18 + s.start*1e6))
		out.SetEndTimestamp(pcommon.Timestamp(1.7e18 + s.end*1e6))
		if s.reason != "" {
			out.Status().SetCode(ptrace.StatusCodeError)
			out.Status().SetMessage(s.reason)
		}
		for _, key := range slices.Sorted(maps.Keys(s.attrs)) {
			events, _ := s.attrs[key].([]event)
			for _, e := range events {
				added := out.Events().AppendEmpty()
				added.SetName(e.name)
				added.Attributes().PutStr("gen_ai.event.content", e.content)
			}
			if text, _ := s.attrs[key].(string); text != "" {
				out.Attributes().PutStr(key, text)
			}
		}
	}
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	records, err := new(otlp.Parser).Request(otlp.Traces, request)
	require.NoError(t, err)
	var stored []turn.Stored
	for i := range records {
		stored = append(stored, loaded{&records[i]})
	}
	read, err := turn.Skim(otlp.TraceID{1}, stored)
	require.NoError(t, err)
	return read
}

// session reads turns one after another.
type session struct{ earlier []*conversation.Transcript }

// read returns a turn's transcript, and a line for each thing that is new in it. A call's line has its result.
func (s *session) read(t require.TestingT, tr *trace) (*conversation.Transcript, []string) {
	written := tr.turn(t)
	transcript, err := conversation.Read(written)
	require.NoError(t, err)
	gist, err := conversation.GistOf(written)
	require.NoError(t, err)
	require.Equal(t, transcript.Gist, gist)
	messages, err := transcript.Messages(func(yield func(*conversation.Transcript, error) bool) {
		for _, before := range slices.Backward(s.earlier) {
			if !yield(before, nil) {
				return
			}
		}
	})
	require.NoError(t, err)
	s.earlier = append(s.earlier, transcript)

	var lines []string
	calls := map[string]int{}
	for _, m := range messages {
		prefix, failure := "", ""
		if m.Aside != nil {
			prefix = "(" + string(m.Aside.Kind) + ") "
		}
		if m.Failed {
			failure = " FAILED " + m.Error
		}
		if len(m.Parts) == 0 {
			lines = append(lines, prefix+m.Role+":"+failure)
		}
		for _, p := range m.Parts {
			switch at, called := calls[p.ID]; {
			case p.Type == dialect.PartToolCall:
				require.False(t, called, "two calls have the id %s", p.ID)
				calls[p.ID], lines = len(lines), append(lines, fmt.Sprint(prefix, "call: ", p.Name, " ", strings.ReplaceAll(p.Text, " ", "")))
			case p.Type == dialect.PartToolResult && called:
				lines[at] += " → " + p.Text + failure + strings.TrimSuffix(" given as "+m.Given, " given as ")
			default:
				lines = append(lines, prefix+m.Role+": "+p.Text+failure)
			}
		}
	}
	return transcript, lines
}
