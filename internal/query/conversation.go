package query

import (
	"context"
	"net/url"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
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

// Said is a message with the span that it was first seen in. A tool's result has the ID of its call.
type Said struct {
	Message
	SpanID string `json:"spanId"`
	// Failed marks the result of a tool that failed.
	Failed bool `json:"failed,omitzero"`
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
	reader := conversationReader{in: in, turns: turns, held: map[int]map[partKey]int{}}
	for i := c.Offset; i < end; i++ {
		exchange, err := reader.exchange(ctx, i)
		if err != nil {
			return c, err
		}
		c.Turns = append(c.Turns, exchange)
	}
	return c, nil
}

// conversationOf sums a whole session.
func (in *Instance) conversationOf(ctx context.Context, id string, turns []catalog.Entry) (Conversation, error) {
	items, err := in.sessionItems(ctx, []*catalog.Session{catalog.SessionOf(id, turns)})
	if err != nil {
		return Conversation{}, err
	}
	var sum tally
	for i := range turns {
		sum.Count(&turns[i])
		sum.bill.Merge(in.bill(turns[i].Charges))
	}
	figures := in.figures(&sum, "")
	return Conversation{Session: items[0], Threads: threadsOf(turns), Cost: figures.Cost, Tokens: figures.Tokens}, nil
}

type conversationReader struct {
	in    *Instance
	turns []catalog.Entry
	held  map[int]map[partKey]int
}

func (r *conversationReader) transcript(ctx context.Context, i int) (x *transcript, err error) {
	t, _, err := r.in.skim(ctx, r.turns[i].ID)
	if err == nil {
		x, err = transcribe(t)
	}
	if unreadable(err) {
		x, err = &transcript{held: map[partKey]int{}, lost: lostBy(err)}, ctx.Err()
	}
	if err == nil {
		r.held[i] = x.held
	}
	return x, err
}

func (r *conversationReader) exchange(ctx context.Context, i int) (Exchange, error) {
	x, err := r.transcript(ctx, i)
	if err != nil {
		return Exchange{}, err
	}
	lines, doubtful := dropHeld(x.lines, nil)
	for _, before := range r.earlier(i) {
		if !doubtful {
			break
		}
		if r.held[before] == nil {
			if _, err := r.transcript(ctx, before); err != nil {
				return Exchange{}, err
			}
		}
		lines, doubtful = dropHeld(lines, r.held[before])
	}
	e := Exchange{TurnItem: r.in.item(&r.turns[i])}
	for _, l := range lines {
		e.Messages = append(e.Messages, Said{messageOf(l.Message), l.span.ID.String(), l.span.Facts.Op == dialect.OpTool && l.span.Facts.Failed && l.Role == dialect.RoleTool})
	}
	if x.lost != dialect.Available {
		e.Missing = lens.Availability(x.lost.String())
	} else if len(x.lines) == 0 {
		e.Missing = lens.AvailabilityNOTCAPTURED
	}
	return e, nil
}

// earlier lists the turns whose messages turn i may resend: its own thread's and agent's latest, then the nearest.
func (r *conversationReader) earlier(i int) (places []int) {
	for before := i - 1; before >= 0; before-- {
		if e := &r.turns[before]; e.HasPrompt && e.Thread == r.turns[i].Thread && e.Agent == r.turns[i].Agent {
			places = append(places, before)
			break
		}
	}
	for before := i - 1; before >= max(0, i-lookBack); before-- {
		places = append(places, before)
	}
	return places
}
