package query

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

const (
	usualExchanges = 20
	// lookBack is how many earlier turns are read to tell a prompt's history from what is new. Calls
	// on the side, such as for a title, can come between a turn and the one that it goes on from.
	lookBack = 8
)

// ConversationRequest asks for a page of a session's turns, oldest first.
type ConversationRequest struct {
	SessionID string
	// ThreadID, if set, leaves out the other threads.
	ThreadID string
	// TurnID, if set, is the turn that the first page starts at.
	TurnID string
	// Limit is 20 turns unless it is set.
	Limit  int
	Cursor string
}

// ParseConversation reads threadId, turnId, limit and cursor.
func ParseConversation(sessionID string, values url.Values) (ConversationRequest, error) {
	p := readParams(values)
	r := ConversationRequest{sessionID, p.text("threadId"), p.text("turnId"), p.limit(), p.text("cursor")}
	return r, p.close()
}

// Conversation is a page of a session as a chat.
type Conversation struct {
	Session lens.SessionListItem `json:"session"`
	Threads []string             `json:"threads"`
	// Cost and Tokens are the whole session's.
	Cost
	Tokens *Tokens `json:"tokens"`
	// Offset is how many turns come before the page, of TurnCount.
	Offset         int        `json:"offset"`
	TurnCount      int        `json:"turnCount"`
	Turns          []Exchange `json:"turns"`
	PreviousCursor string     `json:"previousCursor,omitempty"`
	NextCursor     string     `json:"nextCursor,omitempty"`
}

// Exchange is a turn with the messages that are new in it.
type Exchange struct {
	TurnItem
	Messages []Said `json:"messages"`
	// Missing says why some or all of its messages cannot be shown.
	Missing lens.Availability `json:"missing,omitempty"`
}

// Said is a message with the span that it was first seen in. A tool's result has the ID of its call, unless
// nothing tells which that is.
type Said struct {
	Message
	SpanID string `json:"spanId"`
	// Aside is absent in the conversation with the person.
	Aside *Aside `json:"aside,omitzero"`
	// Failed marks the result of a tool that failed or, with no parts, a step that did. Error is the reason given.
	Failed bool   `json:"failed,omitzero"`
	Error  string `json:"error,omitempty"`
	// Given is a tool's result as the model got it, where that is not what the tool returned.
	Given string `json:"given,omitempty"`
	// Call is the call that a result answers, where an earlier turn made it.
	Call *Part `json:"call,omitzero"`
}

// Aside is a part of a turn that the person had no part in. Its messages lie together.
type Aside struct {
	Kind   conversation.AsideKind `json:"kind"`
	Name   string                 `json:"name,omitempty"`
	SpanID string                 `json:"spanId"`
}

func saidOf(m conversation.Message) Said {
	said := Said{Message: messageOf(m.Message), SpanID: m.SpanID.String(), Failed: m.Failed, Error: validText(m.Error), Given: validText(m.Given)}
	if m.Aside != nil {
		said.Aside = &Aside{m.Aside.Kind, m.Aside.Name, m.Aside.SpanID.String()}
	}
	if m.Call != nil {
		said.Call = new(partOf(*m.Call))
	}
	return said
}

// Conversation returns a session as a chat in which each message appears once.
func (in *Instance) Conversation(ctx context.Context, r ConversationRequest) (Conversation, error) {
	at, resumed, err := in.resume(r.Cursor, r.SessionID, r.ThreadID)
	if err != nil {
		return Conversation{}, err
	}
	all, err := in.sessionTurns(ctx, r.SessionID)
	if err != nil {
		return Conversation{}, err
	}
	c, err := in.conversationOf(ctx, r.SessionID, all)
	if err != nil {
		return c, err
	}
	turns := slices.DeleteFunc(all, func(e catalog.Entry) bool { return r.ThreadID != "" && e.Thread != r.ThreadID })
	if c.TurnCount = len(turns); resumed {
		id, _ := otlp.ParseTraceID(at.ID)
		c.Offset, _ = slices.BinarySearchFunc(turns, catalog.Ref{Start: at.Time, ID: id}, func(e catalog.Entry, ref catalog.Ref) int {
			return e.Ref().Compare(ref)
		})
	} else if r.TurnID != "" {
		id, err := parseTurnID("turnId", r.TurnID)
		if err != nil {
			return c, err
		}
		if c.Offset = slices.IndexFunc(turns, func(e catalog.Entry) bool { return e.ID == id }); c.Offset < 0 {
			return c, errNoTurn
		}
	}
	limit := pageSize(r.Limit, usualExchanges)
	cursorAt := func(i int) string {
		at.Time, at.ID = turns[i].Start, turns[i].ID.String()
		return at.String()
	}
	if c.Offset > 0 {
		c.PreviousCursor = cursorAt(max(0, c.Offset-limit))
	}
	end := min(len(turns), c.Offset+limit)
	if end < len(turns) {
		c.NextCursor = cursorAt(end)
	}
	for i := c.Offset; i < end; i++ {
		exchange, err := in.exchange(ctx, turns, i)
		if err != nil {
			return c, err
		}
		c.Turns = append(c.Turns, exchange)
	}
	return c, nil
}

// Exchange returns one turn of a Conversation, and reads only as much of its session as the turn may resend. It takes the
// session's id as it is stored.
func (in *Instance) Exchange(ctx context.Context, sessionID, turnID string) (Exchange, error) {
	id, err := parseTurnID("turnId", turnID)
	if err != nil {
		return Exchange{}, err
	}
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return Exchange{}, err
	}
	refs, err := cat.SessionRefs(ctx, sessionID)
	end := 1 + slices.IndexFunc(refs, func(ref catalog.Ref) bool { return ref.ID == id })
	if err != nil || end == 0 {
		return Exchange{}, cmp.Or(err, errNoTurn)
	}
	for reach := 2 * lookBack; ; reach *= 8 {
		entries, err := cat.Entries(ctx, refs[max(0, end-reach):end]...)
		if err != nil {
			return Exchange{}, err
		} else if slices.Contains(entries, nil) { // a late span has just refiled one
			return in.exchangeInWhole(ctx, sessionID, turnID)
		}
		turns := make([]catalog.Entry, len(entries))
		for i, e := range entries {
			turns[i] = *e
		}
		if last := len(turns) - 1; reach >= end || turnContinuedBy(turns, last) >= 0 {
			return in.exchange(ctx, turns, last)
		}
	}
}

func (in *Instance) exchangeInWhole(ctx context.Context, sessionID, turnID string) (Exchange, error) {
	c, err := in.Conversation(ctx, ConversationRequest{SessionID: sessionID, TurnID: turnID, Limit: 1})
	if err != nil {
		return Exchange{}, err
	}
	return c.Turns[0], nil
}

// conversationOf sums a whole session.
func (in *Instance) conversationOf(ctx context.Context, id string, turns []catalog.Entry) (Conversation, error) {
	items, err := in.sessionItems(ctx, []*catalog.Session{catalog.SessionOf(id, turns)})
	if err != nil {
		return Conversation{}, err
	}
	var bill price.Bill
	var tokens turn.Tokens
	for i := range turns {
		bill.Merge(in.bill(turns[i].Charges))
		tokens = tokens.Plus(turns[i].Tokens)
	}
	return Conversation{Session: items[0], Threads: threadsOf(turns), Cost: costOf(bill), Tokens: tokensOf(tokens)}, nil
}

func (in *Instance) exchange(ctx context.Context, turns []catalog.Entry, i int) (Exchange, error) {
	e := Exchange{TurnItem: in.item(&turns[i])}
	transcript, err := in.transcript(ctx, turns[i].ID)
	if unreadable(err) {
		e.Missing = lens.Availability(lostBy(err).String())
		return e, nil
	} else if err != nil {
		return e, err
	}
	messages, err := transcript.Messages(func(yield func(*conversation.Transcript, error) bool) {
		for _, before := range turnsResentBy(turns, i) {
			if earlier, err := in.transcript(ctx, turns[before].ID); !unreadable(err) && !yield(earlier, err) {
				return
			}
		}
	})
	for _, m := range messages {
		e.Messages = append(e.Messages, saidOf(m))
	}
	if transcript.Missing != dialect.Available {
		e.Missing = lens.Availability(transcript.Missing.String())
	}
	return e, err
}

// turnContinuedBy returns the latest turn of turn i's own thread and agent before it, or -1.
func turnContinuedBy(turns []catalog.Entry, i int) int {
	for before := i - 1; before >= 0; before-- {
		if e := &turns[before]; e.HasPrompt && e.Thread == turns[i].Thread && e.Agent == turns[i].Agent {
			return before
		}
	}
	return -1
}

// turnsResentBy lists the turns whose messages turn i may resend: the one that it continues, then the nearest.
func turnsResentBy(turns []catalog.Entry, i int) (places []int) {
	if before := turnContinuedBy(turns, i); before >= 0 {
		places = append(places, before)
	}
	for before := i - 1; before >= max(0, i-lookBack); before-- {
		if !slices.Contains(places, before) {
			places = append(places, before)
		}
	}
	return places
}
