package query

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// CallID names a model call, whose prompt is compared. With no span it names a whole turn, for which
// its answer stands, with the prompt that gave it.
type CallID struct {
	TurnID string `json:"turnId"`
	SpanID string `json:"spanId,omitempty"`
}

// DiffRequest asks what changed from one call or turn to another. From's turn defaults to To's, and
// with no From at all it is the call or turn before To.
type DiffRequest struct {
	From, To CallID
}

// ParseDiff reads spanId, fromTurnId and fromSpanId, for a diff that ends in the given turn.
func ParseDiff(turnID string, values url.Values) (DiffRequest, error) {
	p := readParams(values)
	r := DiffRequest{To: CallID{turnID, p.text("spanId")}, From: CallID{p.text("fromTurnId"), p.text("fromSpanId")}}
	return r, p.close()
}

// Diff is the messages of two prompts, in runs, and what else differs between their calls.
type Diff struct {
	// From is absent if nothing came before To.
	From CallID `json:"from,omitzero"`
	To   CallID `json:"to"`
	Runs []Run  `json:"runs"`
	// ToolsRemoved and ToolsAdded name the tools on offer that differ. One that changed is in both.
	ToolsRemoved []string `json:"toolsRemoved,omitempty"`
	ToolsAdded   []string `json:"toolsAdded,omitempty"`
	// ToolEdits has the definitions of those tools.
	ToolEdits  []ToolEdit        `json:"toolEdits,omitempty"`
	Parameters []ParameterChange `json:"parameters,omitempty"`
}

// Run is consecutive messages with the same change. A message that was edited is removed and then added.
type Run struct {
	Change   conversation.Change `json:"change"`
	Count    int                 `json:"count"`
	Messages []Message           `json:"messages,omitempty"`
	// Edits pair some messages of an added run with those of the removed run before it.
	Edits []Edit `json:"edits,omitempty"`
}

// Edit is how one message became another. From and To are their places in their runs.
type Edit struct {
	From  int       `json:"from"`
	To    int       `json:"to"`
	Words []Stretch `json:"words"`
}

// Stretch is a piece of text that two texts share, or that only one has.
type Stretch struct {
	Change conversation.Change `json:"change"`
	Text   string              `json:"text"`
}

// ToolEdit is how a tool's description and parameters changed.
type ToolEdit struct {
	Name  string    `json:"name"`
	Words []Stretch `json:"words"`
}

// ParameterChange is a setting, such as the temperature, that differs. A call that did not have it has no value.
type ParameterChange struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Diff compares two prompts, or two turns, message by message and word by word.
func (in *Instance) Diff(ctx context.Context, r DiffRequest) (Diff, error) {
	to, err := in.callNamed(ctx, r.To, "turnId", "spanId")
	if err != nil {
		return Diff{}, err
	}
	var from *call
	switch {
	case r.From.TurnID != "":
		from, err = in.callNamed(ctx, r.From, "fromTurnId", "fromSpanId")
	case r.From.SpanID != "":
		from, err = in.callNamed(ctx, CallID{r.To.TurnID, r.From.SpanID}, "turnId", "fromSpanId")
	case r.To.SpanID == "":
		from, err = in.callInTurnBefore(ctx, to.turn)
	default:
		if from, err = in.callBefore(ctx, to); from != nil {
			from.transcript = nil
		}
	}
	if err != nil {
		return Diff{}, err
	}
	d := Diff{To: to.id()}
	if from == nil {
		d.Runs = runsOf(nil, to.messages())
		d.compareTools(nil, to.content.Tools())
		return d, nil
	}
	d.From, d.Runs = from.id(), runsOf(from.messages(), to.messages())
	d.compareTools(from.content.Tools(), to.content.Tools())
	d.compareParameters(from.content.Parameters(), to.content.Parameters())
	return d, nil
}

func (c *call) id() CallID { return CallID{c.turn.ID.String(), c.span().ID.String()} }

func (in *Instance) callNamed(ctx context.Context, id CallID, turnParameter, spanParameter string) (*call, error) {
	if _, err := parseTurnID(turnParameter, id.TurnID); err != nil {
		return nil, err
	}
	t, err := in.assemble(ctx, id.TurnID)
	if err != nil {
		return nil, err
	}
	var c *call
	if id.SpanID == "" {
		c, err = in.finalCall(ctx, t)
	} else if i, failed := spanNamed(t.Turn, spanParameter, id.SpanID); failed != nil {
		err = failed
	} else if hasPrompt(t.Spans[i]) {
		c, err = openCall(t, i)
	}
	if err == nil && (c == nil || !c.readable()) {
		err = fmt.Errorf("a prompt to compare was %w: none was captured, or it has expired", ErrNotFound)
	}
	return c, err
}

func runsOf(before, after []dialect.Message) (runs []Run) {
	compared := conversation.DiffMessages(before, after)
	for i, some := range compared {
		run := Run{Change: some.Change, Count: len(some.Items), Messages: messagesOf(some.Items)}
		if some.Change == conversation.Added && i > 0 && compared[i-1].Change == conversation.Removed {
			for _, edit := range conversation.Edits(compared[i-1].Items, some.Items) {
				run.Edits = append(run.Edits, Edit{edit.From, edit.To, stretchesOf(edit.Words)})
			}
		}
		runs = append(runs, run)
	}
	return runs
}

func stretchesOf(words []conversation.Stretch) []Stretch {
	all := make([]Stretch, len(words))
	for i, s := range words {
		all[i] = Stretch{s.Change, validText(s.Text)}
	}
	return all
}

func (d *Diff) compareTools(before, after []dialect.ToolDefinition) {
	d.ToolsRemoved, d.ToolsAdded = toolsNotIn(before, after), toolsNotIn(after, before)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.ToolsRemoved, d.ToolsAdded)))) {
		was, is := definitionOf(name, before, true), definitionOf(name, after, true)
		if was == is { // they differ only in the spacing of their schemas
			was, is = definitionOf(name, before, false), definitionOf(name, after, false)
		}
		d.ToolEdits = append(d.ToolEdits, ToolEdit{name, stretchesOf(conversation.DiffWords(was, is))})
	}
}

func toolsNotIn(tools, others []dialect.ToolDefinition) (names []string) {
	for _, tool := range tools {
		if !slices.Contains(others, tool) {
			names = append(names, validText(tool.Name))
		}
	}
	return names
}

// definitionOf spells out a tool, or returns "" if none has that name.
func definitionOf(name string, tools []dialect.ToolDefinition, indented bool) string {
	i := slices.IndexFunc(tools, func(tool dialect.ToolDefinition) bool { return validText(tool.Name) == name })
	if i < 0 {
		return ""
	}
	schema := jsontext.Value(tools[i].Parameters)
	if indented {
		_ = schema.Indent(jsontext.WithIndent("  ")) // it leaves what is not JSON as it is
	}
	return strings.Join(slices.DeleteFunc([]string{name, tools[i].Description, string(schema)}, func(s string) bool { return s == "" }), "\n")
}

func (d *Diff) compareParameters(before, after []dialect.Parameter) {
	values := map[string]*ParameterChange{}
	for _, p := range slices.Concat(before, after) {
		values[p.Name] = &ParameterChange{Name: validText(p.Name)}
	}
	for _, p := range before {
		values[p.Name].From = validText(p.Value)
	}
	for _, p := range after {
		values[p.Name].To = validText(p.Value)
	}
	for _, change := range values {
		if change.From != change.To {
			d.Parameters = append(d.Parameters, *change)
		}
	}
	slices.SortFunc(d.Parameters, func(a, b ParameterChange) int { return strings.Compare(a.Name, b.Name) })
}
