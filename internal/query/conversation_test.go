package query

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

const conversationsDir = "../../testdata/conversations"

var rewrite = flag.Bool("rewrite-transcripts", false, "write what is read into testdata/conversations, to be reviewed as a diff")

// load stores the requests in some files: one in protobuf, one in JSON, or one in each line.
func (f *fixture) load(pattern string) {
	files := must(filepath.Glob(pattern))
	require.NotEmpty(f.t, files)
	for _, file := range files {
		requests := [][]byte{must(os.ReadFile(file))}
		if strings.HasSuffix(file, ".jsonl") {
			requests = bytes.Split(bytes.TrimSpace(requests[0]), []byte("\n"))
		}
		for _, request := range requests {
			signal := otlp.Traces
			if strings.Contains(file, ".logs.") || bytes.Contains(request, []byte(`"resourceLogs"`)) {
				signal = otlp.Logs
			}
			if !strings.HasSuffix(file, ".pb") {
				converted, _, err := otlpjson.ToProto(nil, signal, request)
				request = must(converted, err)
			}
			f.ingest(f.id, signal, request)
		}
	}
}

// script prints what every turn asked, said and answered.
func (f *fixture) script() string {
	var out strings.Builder
	short := func(text string) string { return fmt.Sprintf("%q", dialect.Clip(text, 120)) }
	for _, item := range f.search("sort=oldest") {
		o := must(f.Outline(f.ctx, item.TraceID))
		e := must(f.Conversation(f.ctx, ConversationRequest{SessionID: item.SessionID, TurnID: item.TraceID, Limit: 1})).Turns[0]
		f.same("the turn read alone", must(f.Exchange(f.ctx, item.SessionID, item.TraceID)), e)
		fmt.Fprintln(&out, strings.Join(strings.Fields(fmt.Sprint("turn ", e.Outcome, " ", e.Missing)), " ")+":", short(o.Prompt.Text), "→", short(o.Response.Text))
		for _, m := range e.Messages {
			line := "  " + m.Role
			if m.Aside != nil {
				line = fmt.Sprintf("    (%s) %s", strings.TrimSpace(string(m.Aside.Kind)+" "+m.Aside.Name), m.Role)
			}
			for _, p := range m.Parts {
				if p.Type != dialect.PartText {
					line += " " + strings.Join(strings.Fields(strings.Join([]string{string(p.Type), p.ID, p.Name, dialect.Clip(p.URL, 40)}, " ")), " ")
				}
				line += " " + short(p.Text)
			}
			if m.Call != nil {
				line += " for the earlier " + short(m.Call.Text)
			}
			if m.Given != "" {
				line += " given as " + short(m.Given)
			}
			if m.Failed {
				line += " FAILED " + short(m.Error)
			}
			fmt.Fprintln(&out, line)
		}
	}
	return out.String()
}

// Each text file holds the conversation of the requests beside it, or of the case of its name.
func TestRecordedConversations(t *testing.T) {
	base := newFixture(t)
	for _, file := range must(filepath.Glob(conversationsDir + "/*.txt")) {
		name := strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(name, func(t *testing.T) {
			f := &fixture{base.service.Instance(name), t, t.Context()}
			if _, err := os.Stat(conversationsDir + "/" + name + ".jsonl"); err == nil {
				f.load(conversationsDir + "/" + name + ".jsonl")
			} else {
				f.load("../../testdata/cases/" + name + "/[0-9]*")
			}
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(f.script()), 0o600))
			}
			require.Equal(t, string(must(os.ReadFile(file))), f.script())
		})
	}
}

func TestATurnReadAloneFindsItsHistoryFarBack(t *testing.T) {
	f := newFixture(t)
	f.chat(1, "s", 60, user("first"), assistant("one"))
	for turn := 2; turn < 5*lookBack; turn++ {
		f.send(span{
			turn: turn, id: rootID, session: "s", agent: "other", start: noon.Add(time.Duration(turn-60) * time.Minute),
			model: "priced", prompt: []said{user("a title")}, reply: assistant("titled"),
		})
	}
	f.chat(99, "s", 1, user("first"), assistant("one"), user("second"), assistant("two"))
	f.same("what is new", spoken(must(f.Exchange(f.ctx, "s", traceID(99))).Messages), []string{"user: second", "assistant: two"})
	_, err := f.Exchange(f.ctx, "another", traceID(99))
	f.fails("another session's turn", err, ErrNotFound)
}

func recorded(t *testing.T, name string) (f *fixture, turnID string) {
	f = newFixture(t)
	f.load(conversationsDir + "/" + name + ".jsonl")
	return f, f.search("")[0].TraceID
}

func TestRecordedManifests(t *testing.T) {
	for name, want := range map[string][]string{
		"ctx2":        {"memory ENTERED_PROMPT 6/6"},
		"ctx3":        {"hr ENTERED_PROMPT 1/1", "finance FETCHED_NOT_USED 0/1"},
		"ctx6":        {"kb ENTERED_PROMPT 3/150"},
		"ctx7":        {"pinecone ENTERED_PROMPT 1/1", "qdrant ENTERED_PROMPT 1/1"},
		"f-retr":      {"kb NOT_INSTRUMENTED"},
		"f-retrEmpty": {"kb NOT_INSTRUMENTED"},
	} {
		f, id := recorded(t, name)
		var got []string
		for _, e := range must(f.Turn(f.ctx, id)).Manifest.Entries {
			line := fmt.Sprint(e.Source, " ", e.State)
			if e.FetchedCount != nil {
				line += fmt.Sprintf(" %d/%d", *e.UsedCount, *e.FetchedCount)
			}
			got = append(got, line)
		}
		f.same(name, got, want)
	}
}

func TestTheFirstFindingIsTheFailure(t *testing.T) {
	for name, want := range map[string]string{
		"deep":    "charge_card failed, and the turn ended in error. boom",
		"hid":     "pay failed, and the turn ended in error. no",
		"par":     "refund failed, and no retry succeeded. declined",
		"real-lf": "The model call failed, and the turn ended in error. Error: 401 Incorrect API key provided",
	} {
		f, id := recorded(t, name)
		first := must(f.Outline(f.ctx, id)).Findings[0]
		reason, _, _ := strings.Cut(first.Error, "\n")
		f.same(name, first.Detail+" "+reason, want)
	}
}

func TestAnyChangedByteIsAChange(t *testing.T) {
	for name, want := range map[string]string{"unch": "Approve if amount [-<][+>] 100|Balance: [+-]50", "unimg": "Describe this photo\n[media https://img.example/[-cat][+invoice].png]"} {
		f, id := recorded(t, name)
		second := must(f.Outline(f.ctx, id)).Steps[2].SpanID
		f.same("repeated", must(f.Span(f.ctx, id, second)).Prompt.Repeated, 0)
		var edits []string
		for _, edit := range must(f.Diff(f.ctx, DiffRequest{To: CallID{id, second}})).Runs[1].Edits {
			edits = append(edits, marked(edit.Words))
		}
		f.same(name, strings.Join(edits, "|"), want)
	}
}

func marked(words []Stretch) (text string) {
	for _, s := range words {
		text += fmt.Sprintf(map[conversation.Change]string{conversation.Same: "%s", conversation.Removed: "[-%s]", conversation.Added: "[+%s]"}[s.Change], s.Text)
	}
	return text
}

func TestADiffHasToolsAndParameters(t *testing.T) {
	f := newFixture(t)
	for turn, attrs := range []map[string]any{
		{"gen_ai.request.temperature": 0.2, "gen_ai.tool.definitions": `[{"name":"book","description":"Books  a seat"}]`},
		{"llm.invocation_parameters": `{"temperature":0.9,"maxTokens":5}`, "gen_ai.tool.definitions": `[{"name":"book","description":"Books a seat"}]`},
	} {
		f.send(span{turn: turn + 1, id: rootID, session: "s", start: noon, model: "priced", prompt: []said{user("hi")}, reply: assistant("hello"), attrs: attrs})
	}
	d := must(f.Diff(f.ctx, DiffRequest{To: CallID{TurnID: traceID(2)}}))
	f.same("parameters", d.Parameters, []ParameterChange{{"max_tokens", "", "5"}, {"temperature", "0.2", "0.9"}})
	f.same("the tool", marked(d.ToolEdits[0].Words), "book\nBooks [- ]a seat")
}

func TestExportsHaveTheTurnsOwnAnswerWhole(t *testing.T) {
	f := newFixture(t)
	answer := strings.Repeat("Within thirty days. ", 40) + "End."
	f.send(span{turn: 1, id: rootID, start: noon, took: time.Minute, attrs: map[string]any{"input.value": "Refund?", "output.value": answer}},
		span{turn: 1, id: 2, start: noon, model: "priced", prompt: []said{user("Notes: none. Refund?")}, reply: assistant(answer)},
		span{turn: 1, id: 3, start: noon.Add(time.Second), model: "priced", prompt: []said{user("Notes: none. Refund?")}, reply: assistant("Never.")},
		span{turn: 1, id: 4, start: noon.Add(2 * time.Second), model: "priced", prompt: []said{user("Is this safe? " + answer)}, reply: assistant("Yes")},
		span{turn: 2, id: rootID, start: noon.Add(time.Hour)})
	rows := must(csv.NewReader(bytes.NewReader(f.export(FormatCSV))).ReadAll())
	at := slices.Index(rows[0], "prompt")
	f.same("CSV", [][]string{rows[1][at:][:3], rows[2][at:][:3]}, [][]string{{"Refund?", answer, ""}, {"", "", "NOT_CAPTURED"}})
	var lines []string
	for text := range bytes.Lines(f.export(FormatChat)) {
		var line struct {
			Messages []struct{ Content string }
			Missing  string
		}
		require.NoError(t, json.Unmarshal(text, &line))
		lines = append(lines, fmt.Sprint(line))
	}
	f.same("chat", lines, []string{"{[{Notes: none. Refund?} {" + answer + "}] }", "{[] NOT_CAPTURED}"})
}

// leaver is a client that leaves once it has had something.
type leaver struct {
	bytes.Buffer
	leave func()
}

func (l *leaver) Write(p []byte) (int, error) {
	l.leave()
	return l.Buffer.Write(p)
}

func TestALongTurnIsStreamedUntilItsReaderLeaves(t *testing.T) {
	f := newFixture(t)
	const spans = 8
	for id := range spans {
		f.send(span{turn: 1, id: id + 1, session: "s", start: noon, tool: "read", result: strings.Repeat("long ", streamBytes/8)})
	}
	for asJSON, decoder := range map[bool]ptrace.Unmarshaler{true: new(ptrace.JSONUnmarshaler), false: new(ptrace.ProtoUnmarshaler)} {
		var whole bytes.Buffer
		require.NoError(t, f.WriteTurn(f.ctx, traceID(1), otlp.Traces, asJSON, &whole))
		require.Equal(t, asJSON, json.Valid(whole.Bytes()))
		require.Equal(t, spans, must(decoder.UnmarshalTraces(whole.Bytes())).SpanCount())
	}
	ctx, cancel := context.WithCancel(f.ctx)
	client := &leaver{leave: cancel}
	require.ErrorIs(t, f.WriteTurn(ctx, traceID(1), otlp.Traces, true, client), context.Canceled)
	require.Less(t, client.Len(), 2*streamBytes)
	_, err := f.Conversation(ctx, ConversationRequest{SessionID: "s"})
	require.ErrorIs(t, err, context.Canceled)

	ctx, cancel = context.WithCancel(f.ctx)
	must(f.Turn(ctx, traceID(1)))
	cancel()
	require.NotNil(t, must(f.Span(f.ctx, traceID(1), spanID(2))).Result, "a cached turn outlives the request that read it")
}

func TestAFailureIsFoundByItsReason(t *testing.T) {
	for name, reason := range map[string]string{
		"f-errtype": "RateLimitError", "f-excTypeOnly": "asyncio.TimeoutError", "f-logExc": "disk full", "f-twoExc": "key revoked",
		"f-retr": "connection refused", "real-lf": "Incorrect API key",
	} {
		f, id := recorded(t, name)
		found := f.search(url.Values{"q": {reason}}.Encode())
		require.Len(t, found, 1, name)
		require.Equal(t, []any{id, kindError}, []any{found[0].TraceID, found[0].Kind}, name)
		require.Contains(t, found[0].Snippet, reason)
	}
}
