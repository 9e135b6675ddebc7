package query

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/cespare/xxhash/v2"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// CallID names a model call, whose prompt is compared. With no span it names a whole turn, for which
// the last call's prompt and reply stand.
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

// Diff is the messages of two prompts, in runs.
type Diff struct {
	// From is absent if nothing came before To.
	From CallID `json:"from,omitzero"`
	To   CallID `json:"to"`
	Runs []Run  `json:"runs"`
	// ToolsRemoved and ToolsAdded name the tools on offer that differ. One that changed is in both.
	ToolsRemoved []string `json:"toolsRemoved,omitempty"`
	ToolsAdded   []string `json:"toolsAdded,omitempty"`
}

// Change is what happened to a run of messages.
type Change string

// The changes. A message that was edited is removed and then added.
const (
	Same    Change = "same"
	Removed Change = "removed"
	Added   Change = "added"
)

// Run is consecutive messages with the same change.
type Run struct {
	Change   Change    `json:"change"`
	Count    int       `json:"count"`
	Messages []Message `json:"messages,omitempty"`
}

// Diff compares two prompts, or two turns, message by message.
func (in *Instance) Diff(ctx context.Context, r DiffRequest) (Diff, error) {
	to, err := in.callNamed(ctx, r.To, "turnId", "spanId")
	if err != nil {
		return Diff{}, err
	}
	var from *call
	wholeFrom, wholeTo := r.From.SpanID == "", r.To.SpanID == ""
	switch {
	case r.From.TurnID != "":
		from, err = in.callNamed(ctx, r.From, "fromTurnId", "fromSpanId")
	case r.From.SpanID != "":
		from, err = in.callNamed(ctx, CallID{r.To.TurnID, r.From.SpanID}, "turnId", "fromSpanId")
	case wholeTo:
		from, err = in.callInTurnBefore(ctx, to.turn)
	default:
		wholeFrom = false
		from, err = in.callBefore(ctx, to)
	}
	if err != nil {
		return Diff{}, err
	}
	d := Diff{To: to.id()}
	var before []dialect.Message
	var toolsBefore []dialect.ToolDefinition
	if from != nil {
		d.From, before, toolsBefore = from.id(), from.messages(wholeFrom), from.content.Tools()
	}
	tools := to.content.Tools()
	d.Runs, d.ToolsRemoved, d.ToolsAdded = diffMessages(before, to.messages(wholeTo)), toolsNotIn(toolsBefore, tools), toolsNotIn(tools, toolsBefore)
	return d, nil
}

func (c *call) id() CallID { return CallID{c.turn.ID.String(), c.span().ID.String()} }

func (c *call) messages(withReply bool) []dialect.Message {
	if withReply {
		return append(c.content.Prompt(), c.content.Completion()...)
	}
	return c.content.Prompt()
}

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
		c, err = finalCall(t)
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

func diffMessages(before, after []dialect.Message) (runs []Run) {
	add := func(change Change, messages []dialect.Message) {
		if len(messages) > 0 {
			runs = append(runs, Run{change, len(messages), messagesOf(messages)})
		}
	}
	done := 0
	for _, edit := range lcs.DiffLines(digests(before), digests(after)) {
		add(Same, after[done:edit.ReplStart])
		add(Removed, before[edit.Start:edit.End])
		add(Added, after[edit.ReplStart:edit.ReplEnd])
		done = edit.ReplEnd
	}
	add(Same, after[done:])
	return runs
}

// digests tell messages apart by every byte, since a changed space is enough to lose a provider's cache.
func digests(messages []dialect.Message) []string {
	all := make([]string, len(messages))
	for i, m := range messages {
		m.Finish = ""
		all[i] = strconv.FormatUint(xxhash.Sum64(dialect.AppendMessages(nil, []dialect.Message{m})), 36)
	}
	return all
}

func toolsNotIn(tools, others []dialect.ToolDefinition) (names []string) {
	for _, tool := range tools {
		if !slices.Contains(others, tool) {
			names = append(names, validText(tool.Name))
		}
	}
	return names
}
