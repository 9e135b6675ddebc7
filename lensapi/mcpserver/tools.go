package mcpserver

import (
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/query"
)

type searchInput struct {
	Filter `json:"-"`
	Sort   string `json:"sort,omitempty" jsonschema:"newest (the default), oldest, or greatest first by duration, tokens, cost, spans, calls, firstToken or score.NAME; a minus sign before those puts the least first"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many turns; 10 if absent"`
	Cursor string `json:"cursor,omitempty" jsonschema:"the nextCursor of the page before, with the same filters"`
	View
}

type statsInput struct {
	Filter   `json:"-"`
	GroupBy  string `json:"groupBy,omitempty" jsonschema:"any of agent, model, tool, user, source, session, outcome, environment, release, tag, prompt, problem and attr.KEY, with commas between; release*model gives pairs"`
	Sort     string `json:"sort,omitempty" jsonschema:"sort groups by cost (the default), turns, failed, tokens, duration, score.NAME, failureRate, costPerTurnUsd, latencyMs.p95 or firstTokenMs.p95; a minus sign before it puts the least first"`
	MinTurns int    `json:"minTurns,omitempty" jsonschema:"groups of fewer turns come last; use it with a rate or a percentile"`
	Figures  string `json:"figures,omitempty" jsonschema:"only these of findings, latency, spans, tokens, cost, scores, sessionScores and calls, with commas between"`
	SeriesBy string `json:"seriesBy,omitempty" jsonschema:"a grouping whose groups each get a series"`
	Zone     string `json:"tz,omitempty" jsonschema:"the zone in which steps begin, such as Europe/Oslo"`
	Step     string `json:"step,omitempty" jsonschema:"also give a series in steps of this length, such as 1h, 1d or 1mo"`
	Limit    int    `json:"limit,omitempty" jsonschema:"how many of the largest groups; 10 if absent"`
	View
}

type sessionsInput struct {
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
	Outcome string `json:"outcome,omitempty" jsonschema:"only those with a turn of this outcome, such as FAILED"`
	Range   string `json:"range,omitempty" jsonschema:"only those that were active this recently, such as 24h or 7d"`
	Sort    string `json:"sort,omitempty" jsonschema:"newest (the default), or greatest first by cost, turns, failed, tokens, duration, latencyMs.p95, score.NAME (its turns' mean) or sessionScore.NAME; a minus sign before those puts the least first"`
	Limit   int    `json:"limit,omitempty" jsonschema:"how many sessions; 10 if absent"`
	Cursor  string `json:"cursor,omitempty" jsonschema:"the nextCursor of the page before, with the same filters"`
	View
}

type turnInput struct {
	TurnID     string `json:"turnId" jsonschema:"the turn's traceId"`
	FailedOnly bool   `json:"failedOnly,omitempty" jsonschema:"list only the steps that failed"`
	View
}

type spanInput struct {
	TurnID string `json:"turnId"`
	SpanID string `json:"spanId"`
	View
}

type sessionInput struct {
	SessionID string `json:"sessionId"`
	TurnID    string `json:"turnId,omitempty" jsonschema:"start at this turn"`
	Limit     int    `json:"limit,omitempty" jsonschema:"how many turns; 10 if absent"`
	Cursor    string `json:"cursor,omitempty" jsonschema:"the nextCursor or previousCursor of another page"`
	View
}

type diffInput struct {
	TurnID     string `json:"turnId"`
	SpanID     string `json:"spanId,omitempty" jsonschema:"a model call; if absent, the whole turn"`
	FromTurnID string `json:"fromTurnId,omitempty" jsonschema:"what to compare with; if this and fromSpanId are absent, the call or turn before"`
	FromSpanID string `json:"fromSpanId,omitempty"`
	View
}

const usualLimit = 10

func addTools(t tools) {
	add(t, "search_turns", "Find turns by their text, outcome, agent, tool, cost and more. With no arguments, the newest. "+
		"Text is found in the turn where it was new.", searchTurns)
	add(t, "get_turn", "Show one turn: its steps as a tree with their errors, time, tokens and cost, and what went wrong in it.", getTurn)
	add(t, "get_span", "Read one step: a tool's arguments, result and error, a model's prompt and reply, or a search's documents. "+
		"Unless full is set, a prompt leaves out its first `repeated` messages, which the call before had.", getSpan)
	add(t, "list_sessions", "List sessions: the most recently active, or the greatest or least in a measure, which is then each one's `value`.", listSessions)
	add(t, "get_session", "Read a session as a conversation, oldest first, each message once. A message with `aside` "+
		"is a sub-agent's, a guardrail's or a judge's, not the person's.", getSession)
	add(t, "get_stats", "Add up turns, outcomes, findings, tokens, cost, latency, scores and tool errors, over time or by any label.", getStats)
	addAnalytics(t)
	add(t, "diff_prompts", "Show which messages, words, tools and parameters changed between two model calls, or between two turns. "+
		"Unless full is set, an edited message's text is only in its `edits`.", diffPrompts)
}

func searchTurns(ctx context.Context, q *query.Instance, in searchInput) (any, error) {
	in.Limit, in.View = cmp.Or(in.Limit, usualLimit), View{}
	return ask(ctx, &in.Filter, in, query.ParseSearch, q.Search)
}

func listSessions(ctx context.Context, q *query.Instance, in sessionsInput) (any, error) {
	in.Limit, in.View = cmp.Or(in.Limit, usualLimit), View{}
	return ask(ctx, &Filter{}, in, query.ParseSessions, q.FindSessions)
}

func getStats(ctx context.Context, q *query.Instance, in statsInput) (any, error) {
	in.Limit, in.View = cmp.Or(in.Limit, usualLimit), View{}
	return ask(ctx, &in.Filter, in, query.ParseStats, q.Stats)
}

func getTurn(ctx context.Context, q *query.Instance, in turnInput) (any, error) {
	outline, err := q.Outline(ctx, in.TurnID)
	outline.Turn.Snippet = ""
	if in.FailedOnly {
		outline.Steps = slices.DeleteFunc(outline.Steps, func(s query.Step) bool { return !s.Failed })
	}
	return outline, err
}

func getSpan(ctx context.Context, q *query.Instance, in spanInput) (any, error) {
	span, err := q.Span(ctx, in.TurnID, in.SpanID)
	if err != nil || in.Full {
		return span, err
	}
	// What is content has already been shown in a form that is easier to read.
	isContent := func(a query.Attribute) bool { return a.Content }
	span.Attributes, span.Resource, span.Logs = slices.DeleteFunc(span.Attributes, isContent), nil, nil
	span.Events = slices.DeleteFunc(span.Events, func(e query.Event) bool { return slices.ContainsFunc(e.Attributes, isContent) })
	if p := span.Prompt; p != nil {
		p.Items = p.Items[p.Repeated:]
		for i, tool := range p.Tools {
			p.Tools[i] = query.ToolDefinition{Name: tool.Name, Called: tool.Called}
		}
	}
	return span, nil
}

func getSession(ctx context.Context, q *query.Instance, in sessionInput) (any, error) {
	return q.Conversation(ctx, query.ConversationRequest{
		SessionID: in.SessionID, TurnID: in.TurnID, Limit: cmp.Or(in.Limit, usualLimit), Cursor: in.Cursor,
	})
}

func diffPrompts(ctx context.Context, q *query.Instance, in diffInput) (any, error) {
	diff, err := q.Diff(ctx, query.DiffRequest{
		From: query.CallID{TurnID: in.FromTurnID, SpanID: in.FromSpanID}, To: query.CallID{TurnID: in.TurnID, SpanID: in.SpanID},
	})
	if !in.Full {
		shorten(&diff)
	}
	return diff, err
}

// shorten leaves of a diff only what changed, with a little around it.
func shorten(diff *query.Diff) {
	for i := range diff.Runs {
		run := &diff.Runs[i]
		if run.Change == conversation.Same {
			run.Messages = nil
		}
		for _, edit := range run.Edits {
			shortenStretches(edit.Words)
			diff.Runs[i-1].Messages[edit.From].Parts, run.Messages[edit.To].Parts = nil, nil
		}
	}
	for _, edit := range diff.ToolEdits {
		shortenStretches(edit.Words)
	}
}

// aroundChange is how many characters are kept on each side of a change.
const aroundChange = 100

func shortenStretches(words []query.Stretch) {
	for i, s := range words {
		if text := []rune(s.Text); s.Change == conversation.Same && len(text) > 3*aroundChange {
			words[i].Text = string(text[:aroundChange]) + " […] " + string(text[len(text)-aroundChange:])
		}
	}
}
