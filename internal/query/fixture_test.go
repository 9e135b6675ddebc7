package query

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

// newService has a real archive and real scores, without the collector around them.
func newService(t testing.TB, prices *price.Table) *Service {
	db, aliases := records.New(enginetest.Badger(t)), func(id string) []string { return []string{id, "masked-" + id} }
	a := archivetest.NewWith(t, archive.Options{Manual: true, Amend: scores.Amend(db)})
	kept := &scores.Keeper{Records: db, Archive: a, Masker: must(mask.New(mask.Config{KeepCredentials: true})), Aliases: aliases, Now: time.Now}
	return New(Sources{Archive: a, Prices: prices, Aliases: aliases, Scores: kept})
}

func (f *fixture) ingest(instance string, signal otlp.Signal, request []byte) archive.Rejected {
	kept := f.service.store.Scores
	in := intake.Intake{Masker: kept.Masker, Archive: kept.Archive, Scores: kept, Diagnostics: &diagnostics.Board{}}
	return must(in.Ingest(f.ctx, instance, signal, request)).Rejected
}

func (f *fixture) score(turn int, feedback scores.Feedback) error {
	return f.service.store.Scores.ScoreTurn(f.ctx, auth.Principal{Instance: f.id}, traceID(turn), feedback)
}

type fixture struct {
	*Instance
	t   testing.TB
	ctx context.Context
}

// noon is the time in these tests.
var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func newFixture(t testing.TB) *fixture {
	prices, err := price.New(map[string]price.Price{"priced": {InputPerMTok: 2, OutputPerMTok: 10, CacheReadPerMTok: 1}})
	if err != nil {
		t.Fatal(err)
	}
	service := newService(t, prices)
	service.now = func() time.Time { return noon }
	return &fixture{service.Instance("default"), t, t.Context()}
}

func (f *fixture) eraseSession(session string) {
	var ids []otlp.TraceID
	for _, ref := range must(must(f.archive.Catalog(f.ctx)).SessionRefs(f.ctx, session)) {
		ids = append(ids, ref.ID)
	}
	f.same("erasing", f.archive.Erase(f.ctx, ids), nil)
}

// must unwraps a result. A panic fails the test with the line that caused it.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) same(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Fatalf("%s:\n got %s\nwant %s", what, must(json.Marshal(got)), must(json.Marshal(want)))
	}
}

// said is a message. An assistant's may call a tool, and a tool's answers one.
type said struct {
	role, text           string
	callID, tool, params string
}

func user(text string) said      { return said{role: "user", text: text} }
func assistant(text string) said { return said{role: "assistant", text: text} }
func system(text string) said    { return said{role: "system", text: text} }

// span is a step of a test's agent. It is a model call if it has a model, a tool call if it has a
// tool, a search if it has documents, and else the root.
type span struct {
	turn, id, parent     int
	session, agent, user string
	start                time.Time
	took                 time.Duration
	failed               bool
	attrs                map[string]any

	model                 string
	flattened             bool
	prompt                []said
	reply                 said
	input, output, cached int64

	tool, callID, params, result string
	documents                    []string
}

func traceID(turn int) string { return fmt.Sprintf("%032x", turn) }
func spanID(id int) string    { return fmt.Sprintf("%016x", id) }

const rootID = 1

func (s *span) attributes() map[string]any {
	attrs := map[string]any{"gen_ai.conversation.id": s.session, "user.id": s.user}
	switch {
	case s.model != "" && s.flattened:
		attrs["openinference.span.kind"], attrs["llm.model_name"] = "LLM", s.model
		attrs["llm.token_count.prompt"], attrs["llm.token_count.completion"] = s.input, s.output
		attrs["llm.token_count.prompt_details.cache_read"] = s.cached
		flatten(attrs, "llm.input_messages", s.prompt...)
		flatten(attrs, "llm.output_messages", s.reply)
	case s.model != "":
		attrs["gen_ai.operation.name"], attrs["gen_ai.request.model"] = "chat", s.model
		attrs["gen_ai.usage.input_tokens"], attrs["gen_ai.usage.output_tokens"] = s.input, s.output
		attrs["gen_ai.usage.cache_read.input_tokens"] = s.cached
		attrs["gen_ai.input.messages"], attrs["gen_ai.output.messages"] = genAI(s.prompt...), genAI(s.reply)
	case s.tool != "":
		attrs["gen_ai.operation.name"], attrs["gen_ai.tool.name"], attrs["gen_ai.tool.call.id"] = "execute_tool", s.tool, s.callID
		attrs["gen_ai.tool.call.arguments"], attrs["gen_ai.tool.call.result"] = s.params, s.result
	case s.documents != nil:
		var documents []map[string]string
		for i, text := range s.documents {
			documents = append(documents, map[string]string{"id": fmt.Sprint(i), "content": text})
		}
		attrs["gen_ai.operation.name"], attrs["gen_ai.data_source.id"] = "retrieval", "docs"
		attrs["gen_ai.retrieval.documents"] = string(must(json.Marshal(documents)))
	default:
		attrs["gen_ai.operation.name"] = "invoke_agent"
	}
	maps.Copy(attrs, s.attrs)
	return attrs
}

func genAI(messages ...said) string {
	var all []map[string]any
	for _, m := range messages {
		var parts []map[string]string
		if m.role == "tool" {
			parts = append(parts, map[string]string{"type": "tool_call_response", "id": m.callID, "response": m.text})
		} else if m.text != "" {
			parts = append(parts, map[string]string{"type": "text", "content": m.text})
		}
		if m.tool != "" {
			parts = append(parts, map[string]string{"type": "tool_call", "id": m.callID, "name": m.tool, "arguments": m.params})
		}
		all = append(all, map[string]any{"role": m.role, "parts": parts})
	}
	return string(must(json.Marshal(all)))
}

func flatten(attrs map[string]any, prefix string, messages ...said) {
	for i, m := range messages {
		key := fmt.Sprintf("%s.%d.message.", prefix, i)
		attrs[key+"role"], attrs[key+"content"] = m.role, m.text
		if m.role == "tool" {
			attrs[key+"tool_call_id"] = m.callID
		} else if m.tool != "" {
			key += "tool_calls.0.tool_call."
			attrs[key+"id"], attrs[key+"function.name"], attrs[key+"function.arguments"] = m.callID, m.tool, m.params
		}
	}
}

func (f *fixture) send(spans ...span) {
	f.t.Helper()
	traces := ptrace.NewTraces()
	for _, s := range spans {
		resource := traces.ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", cmp.Or(s.agent, "agent"))
		out := resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		trace, _ := otlp.ParseTraceID(traceID(s.turn))
		id, _ := otlp.ParseSpanID(spanID(s.id))
		out.SetTraceID(pcommon.TraceID(trace))
		if out.SetSpanID(pcommon.SpanID(id)); s.id != rootID {
			out.SetParentSpanID(pcommon.SpanID{7: byte(cmp.Or(s.parent, rootID))})
		}
		out.SetName(cmp.Or(s.model, s.tool, "step"))
		out.SetStartTimestamp(pcommon.NewTimestampFromTime(s.start))
		out.SetEndTimestamp(pcommon.NewTimestampFromTime(s.start.Add(s.took)))
		if s.failed {
			out.Status().SetCode(ptrace.StatusCodeError)
			out.Status().SetMessage("it broke")
		}
		attrs := s.attributes()
		for _, key := range slices.Sorted(maps.Keys(attrs)) {
			if attrs[key] != "" {
				f.same("an attribute's error", out.Attributes().PutEmpty(key).FromRaw(attrs[key]), nil)
			}
		}
	}
	rejected := f.ingest(f.id, otlp.Traces, must(new(ptrace.ProtoMarshaler).MarshalTraces(traces)))
	f.same("rejected", rejected, archive.Rejected{})
}

// chat sends a turn of one model call, some minutes before noon.
func (f *fixture) chat(turn int, session string, minutes int, messages ...said) {
	f.t.Helper()
	last := len(messages) - 1
	f.send(span{
		turn: turn, id: rootID, session: session, start: noon.Add(-time.Duration(minutes) * time.Minute), took: time.Second,
		model: "priced", prompt: messages[:last], reply: messages[last], input: 1000, output: 100,
	})
}

// search reads every page.
func (f *fixture) search(parameters string) (items []TurnItem) {
	search := must(ParseSearch(must(url.ParseQuery(parameters))))
	for {
		list := must(f.Search(f.ctx, search))
		if items, search.Cursor = append(items, list.Items...), list.NextCursor; search.Cursor == "" {
			return items
		}
	}
}

func (f *fixture) finds(parameters string, turns ...int) {
	f.t.Helper()
	var got, want []string
	for _, item := range f.search(parameters) {
		got = append(got, item.TraceID)
	}
	for _, turn := range turns {
		want = append(want, traceID(turn))
	}
	f.same(parameters, got, want)
}

func (f *fixture) stats(parameters string) Stats {
	return must(f.Stats(f.ctx, must(ParseStats(must(url.ParseQuery(parameters))))))
}
