package query

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
	"github.com/lenscol/lenscol/internal/scores"
)

const policy = "Tickets can be changed up to two days before the flight leaves."

// booking sends a turn that searches, calls a tool that fails, and gives up; and a second that starts afresh.
func booking(t *testing.T) *fixture {
	f := newFixture(t)
	call := said{role: "assistant", callID: "c1", tool: "book", params: `{"day":3}`}
	prompt := []said{system("Rules: " + policy), user("=Book it")}
	spans := []span{
		{took: 9 * time.Second, failed: true},
		{documents: []string{policy, "Pets travel in the hold, in a crate of their own size."}},
		{model: "priced", prompt: prompt, reply: call, input: 1000, output: 100, attrs: map[string]any{
			"gen_ai.tool.definitions": `[{"name":"book","parameters":{"type":"object"}},{"name":"cancel"}]`,
		}},
		{tool: "book", callID: "c1", params: `{"day": 3}`, result: "Sold out", failed: true},
		{model: "priced", prompt: append(prompt, call, said{role: "tool", callID: "c1", text: "Error: sold out"}), reply: assistant("Sorry")},
	}
	for i := range spans {
		spans[i].turn, spans[i].id, spans[i].session, spans[i].start = 1, i+1, "s", noon.Add(time.Duration(i-600)*time.Second)
	}
	f.send(spans...)
	f.chat(2, "s", 1, system("New rules"), user("=Book it"), assistant("Done"))
	return f
}

func TestAnOutlineShowsWhatWentWrong(t *testing.T) {
	f := booking(t)
	o := must(f.Outline(f.ctx, traceID(1)))
	var steps, findings []string
	for _, s := range o.Steps {
		steps = append(steps, fmt.Sprint(s.Depth, " ", s.Operation, " ", s.Subject, " ", s.Error))
	}
	for _, finding := range o.Findings {
		findings = append(findings, finding.Name+" "+strings.TrimLeft(finding.SpanIDs[0], "0"))
	}
	f.same("steps", steps, []string{"0 agent  it broke", "1 retrieval docs ", "1 model  ", "1 tool book it broke", "1 model  "})
	f.same("a call's cost", o.Steps[2].CostUSD, new(0.003))
	f.same("findings", findings, []string{"UNRECOVERED_ERROR 4", "UNRECOVERED_ERROR 1"})
	f.finds("finding=unused_context")
	f.same("the source", f.stats("groupBy=source").Groups[GroupSource][0].Source, &SourceFigures{2, 2, 1, new(0.5)})
}

func TestASpanShowsItsContent(t *testing.T) {
	f := booking(t)
	open := func(id int) SpanDetail { return must(f.Span(f.ctx, traceID(1), spanID(id))) }
	f.same("documents", []any{open(2).Documents[0].Text.Text, open(2).Documents[1].Used}, []any{policy, new(false)})
	f.same("the tool", []string{open(4).Input.Text, open(4).Result.Text, open(4).Error}, []string{`{"day": 3}`, "Sold out", "it broke"})
	f.same("tools", open(3).Prompt.Tools, []ToolDefinition{{Name: "book", Parameters: `{"type":"object"}`, Called: true}, {Name: "cancel"}})
	last := open(5).Prompt
	f.same("what is repeated", []any{last.PreviousSpanID, last.Repeated, len(last.Items)}, []any{spanID(3), 3, 4})
	f.same("composition", last.Composition, Composition{System: 7, Retrieved: len(policy), Question: 8, History: 9, ToolResults: 15})
	_, err := f.Span(f.ctx, traceID(1), spanID(9))
	f.fails("no such span", err, ErrNotFound)
}

func TestACallFollowsItsOwnAgentsCall(t *testing.T) {
	f := booking(t)
	between := noon.Add(-596500 * time.Millisecond)
	f.send(span{turn: 1, id: 6, start: between},
		span{turn: 1, id: 7, parent: 6, start: between, model: "priced", prompt: []said{user("Help")}, reply: assistant("No")})
	last := must(f.Span(f.ctx, traceID(1), spanID(5))).Prompt
	f.same("what is repeated", []any{last.PreviousSpanID, last.Repeated}, []any{spanID(3), 3})
}

func TestARespelledResultIsShownOnce(t *testing.T) {
	f := booking(t)
	c := must(f.Conversation(f.ctx, ConversationRequest{SessionID: "s"}))
	f.same("turn 1", spoken(c.Turns[0].Messages),
		[]string{"system: Rules: " + policy, "user: =Book it", `assistant: {"day":3}`, "tool: Sold out", "assistant: Sorry"})
	f.same("the failed result", c.Turns[0].Messages[3].Failed, true)
	f.same("turn 2", spoken(c.Turns[1].Messages), []string{"system: New rules", "user: =Book it", "assistant: Done"})

	second := must(f.Conversation(f.ctx, ConversationRequest{SessionID: "s", TurnID: traceID(2)}))
	f.same("from turn 2", second.Turns, c.Turns[1:])
	f.same("back", must(f.Conversation(f.ctx, ConversationRequest{SessionID: "s", Cursor: second.PreviousCursor})).Turns, c.Turns)
}

func TestDiffs(t *testing.T) {
	f := booking(t)
	diff := func(r DiffRequest) (runs []string) {
		d := must(f.Diff(f.ctx, r))
		for _, run := range d.Runs {
			runs = append(runs, fmt.Sprint(run.Change, " ", run.Count))
		}
		return append(runs, d.ToolsRemoved...)
	}
	f.same("a call", diff(DiffRequest{To: CallID{traceID(1), spanID(5)}}), []string{"same 2", "added 2", "book", "cancel"})
	f.same("the first call", diff(DiffRequest{To: CallID{traceID(1), spanID(3)}}), []string{"added 2"})
	f.same("a turn", diff(DiffRequest{To: CallID{TurnID: traceID(2)}}), []string{"removed 1", "added 1", "same 1", "removed 3", "added 1"})
	f.same("itself", diff(DiffRequest{CallID{TurnID: traceID(2)}, CallID{TurnID: traceID(2)}}), []string{"same 3"})
	_, err := f.Diff(f.ctx, DiffRequest{To: CallID{traceID(1), spanID(4)}})
	f.fails("a span with no prompt", err, ErrNotFound)
}

func (f *fixture) export(format Format) []byte {
	var out bytes.Buffer
	f.same("export", f.Export(f.ctx, Export{Format: format}, &out), nil)
	return out.Bytes()
}

func TestAnExportRestoresTheSameAnswers(t *testing.T) {
	f := booking(t)
	f.same("feedback", f.score(1, scores.Feedback{Name: "helpful", Value: 0.0}), nil)
	copied := f.service.Instance("copy")
	for line := range bytes.Lines(f.export(FormatOTLP)) {
		signal := map[bool]otlp.Signal{true: otlp.Logs}[bytes.Contains(line, []byte(`"resourceLogs"`))]
		body, _, err := otlpjson.ToProto(nil, signal, line)
		f.ingest("copy", signal, must(body, err))
	}
	f.same("the session", must(copied.Session(f.ctx, "s")), must(f.Session(f.ctx, "s")))
	f.same("the turn", must(copied.Turn(f.ctx, traceID(1))), must(f.Turn(f.ctx, traceID(1))))
	spans := func(in *Instance) string {
		var out strings.Builder
		f.same("writing", in.WriteTurn(f.ctx, traceID(1), otlp.Traces, true, &out), nil)
		return out.String()
	}
	f.same("its OTLP", spans(copied), spans(f.Instance))
}

func TestProtobufExportKeepsEveryByte(t *testing.T) {
	f := newFixture(t)
	f.send(span{turn: 1, id: rootID, start: noon, tool: "read", result: "caf\xe9"})
	out := f.export(FormatProtobuf)
	f.same("the length", int(binary.BigEndian.Uint32(out)), len(out)-4)
	records := must(new(otlp.Parser).Request(otlp.Traces, out[4:]))
	f.same("the result", records[0].Attrs.Get("gen_ai.tool.call.result").Str(), "caf\xe9")
}

func TestExportsForPeople(t *testing.T) {
	f := booking(t)
	rows := must(csv.NewReader(bytes.NewReader(f.export(FormatCSV))).ReadAll())
	f.same("rows", len(rows), 3)
	f.same("a row", strings.Join(rows[2][1:21], "|"), "s|s|agent||2026-03-10T11:59:00Z|1000|COMPLETED|1|1000|100|0|0.003|0|priced||||'=Book it|Done|")

	var line struct{ Messages json.RawMessage }
	f.same("chat", json.NewDecoder(bytes.NewReader(f.export(FormatChat))).Decode(&line), nil)
	f.same("messages", string(line.Messages), `[{"role":"system","content":"Rules: `+policy+`"},{"role":"user","content":"=Book it"},`+
		`{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"book","arguments":"{\"day\":3}"}}]},`+
		`{"role":"tool","content":"Error: sold out","tool_call_id":"c1"},{"role":"assistant","content":"Sorry"}]`)
}
