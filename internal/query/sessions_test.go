package query

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

func sessionIDs(list lens.SessionList) (ids []string) {
	for _, item := range list.Items {
		ids = append(ids, item.SessionID)
	}
	return ids
}

func (f *fixture) fails(what string, err, want error) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Fatalf("%s: got %v, want %v", what, err, want)
	}
}

func TestSessionsArePagedByActivity(t *testing.T) {
	f := newFixture(t)
	wide := strings.Repeat("\x01😀", 128)
	for i, id := range []string{"a1", wide, "A2", "b1"} {
		f.chat(i+1, id, 40-i, user("hi"), assistant("hello"))
	}
	f.chat(5, "old", 61, user("hi"), assistant("hello"))
	f.chat(6, "ahead", -90, user("hi"), assistant("hello"))

	p := lens.ListSessionsParams{AgentID: "agent", Range: "1h", Limit: new(2)}
	first := must(f.Sessions(f.ctx, p))
	f.same("page 1", sessionIDs(first), []string{"ahead", "b1"})
	f.same("hasUserIds", first.HasUserIDs, false)

	f.service.now = func() time.Time { return noon.Add(time.Hour) }
	p.Cursor = first.NextCursor
	second := must(f.Sessions(f.ctx, p))
	f.same("page 2, in the first page's range", sessionIDs(second), []string{"A2", wide})
	f.same("the cursor fits the schema", len(second.NextCursor) <= 2048, true)
	p.Cursor, p.Range, p.Limit = second.NextCursor, "60m", new(1)
	last := must(f.Sessions(f.ctx, p))
	f.same("page 3", []any{sessionIDs(last), last.NextCursor}, []any{[]string{"a1"}, ""})

	for name, change := range map[string]func(*lens.ListSessionsParams){
		"agent":   func(p *lens.ListSessionsParams) { p.AgentID = "other" },
		"range":   func(p *lens.ListSessionsParams) { p.Range = "2h" },
		"prefix":  func(p *lens.ListSessionsParams) { p.SessionIDPrefix = "a1" },
		"user":    func(p *lens.ListSessionsParams) { p.UserID = "ann" },
		"outcome": func(p *lens.ListSessionsParams) { p.Outcome = []lens.OutcomeFacet{"FAILED"} },
		"cursor":  func(p *lens.ListSessionsParams) { p.Cursor = "abc" },
	} {
		other := p
		change(&other)
		_, err := f.Sessions(f.ctx, other)
		f.fails("another "+name, err, ErrInvalidCursor)
	}
	_, err := f.service.Instance("other").Sessions(f.ctx, p)
	f.fails("another instance", err, ErrInvalidCursor)

	f.send(span{turn: 7, id: rootID, session: "elsewhere", agent: "other", user: "ann", start: noon.AddDate(-1, 0, 0)})
	list := must(f.Sessions(f.ctx, lens.ListSessionsParams{AgentID: "agent", Range: "99999999999999999999w", SessionIDPrefix: "a2"}))
	f.same("by prefix", []any{sessionIDs(list), list.HasUserIDs}, []any{[]string{"A2"}, true})
}

func TestARangeIsClampedWithoutHidingATurn(t *testing.T) {
	f := newFixture(t)
	ranges := func(asked string) []any {
		list := must(f.Sessions(f.ctx, lens.ListSessionsParams{AgentID: "agent", Range: asked}))
		return []any{list.EffectiveRange, strings.Join(list.AvailableRanges, " "), len(list.Items)}
	}
	f.chat(1, "new", 5, user("hi"), assistant("hello"))
	f.same("no retention", ranges("52w"), []any{"52w", "1h 24h 7d 30d 90d", 1})
	f.same("setting retention", f.archive.SetRetention(f.ctx, archive.Retention{Turns: 14 * day}), nil)
	f.same("within retention", ranges("24h"), []any{"24h", "1h 24h 7d 14d", 1})
	f.same("past retention", ranges("52w"), []any{"14d", "1h 24h 7d 14d", 1})
	f.chat(2, "imported", 40*24*60, user("hi"), assistant("hello"))
	f.same("with an imported turn", ranges("52w"), []any{"41d", "1h 24h 7d 30d 41d", 2})
}

func TestPreviewsAndContentFollowTheirTurn(t *testing.T) {
	f := newFixture(t)
	previews := func() []lens.Preview {
		listed := must(f.Sessions(f.ctx, lens.ListSessionsParams{})).Items[0]
		f.same("the session in its list", listed, must(f.Session(f.ctx, "s")).Session)
		return []lens.Preview{listed.FirstPromptPreview, listed.LastResponsePreview}
	}
	available := func(text string) lens.Preview { return lens.Preview{Availability: "AVAILABLE", Text: text} }
	hash := func(m said) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(genAI(m)))) }

	f.send(span{turn: 3, id: rootID, session: "s", start: noon})
	f.same("no content", previews(), []lens.Preview{notCaptured, notCaptured})
	f.chat(1, "s", 9, user("first"), assistant("one"))
	f.chat(2, "s", 8, user("first"), assistant("one"), user("second"), assistant("two"))
	f.same("previews", previews(), []lens.Preview{available("first"), available("two")})
	f.same("a body", string(must(f.Content(f.ctx, traceID(1), hash(user("first")))).Body), genAI(user("first")))
	f.same("through another turn", must(f.Content(f.ctx, traceID(2), hash(user("first")))).Availability, lens.AvailabilityEXPIRED)

	f.chat(1, "s", 9, user("corrected"), assistant("one"))
	f.chat(2, "s", 8, user("second"), assistant("write to [MASKED]"))
	f.same("after a resend", previews(), []lens.Preview{available("corrected"), {Availability: "MASKED"}})
	f.same("the replaced body", must(f.Content(f.ctx, traceID(1), hash(user("first")))).Availability, lens.AvailabilityEXPIRED)

	_, err := f.service.Instance("other").Turn(f.ctx, traceID(1))
	f.fails("another instance's turn", err, ErrNotFound)
	_, err = f.RetrieverResult(f.ctx, traceID(1), spanID(rootID))
	f.fails("not a retriever", err, ErrNotFound)
	f.eraseSession("s")
	_, err = f.Content(f.ctx, traceID(1), hash(user("corrected")))
	f.fails("an erased turn", err, ErrNotFound)
	_, err = f.Session(f.ctx, "s")
	f.fails("an erased session", err, ErrNotFound)
	f.same("agents", must(f.Agents(f.ctx)).Items, []lens.Agent{})
}

func TestASortedListGoesOnPastAnErasedSession(t *testing.T) {
	f := newFixture(t)
	var want, got []string
	for n := 40; n > 0; n-- {
		id := fmt.Sprint("s", n)
		f.send(span{turn: n, id: rootID, session: id, start: noon.Add(-time.Duration(n) * time.Minute), model: "priced", input: int64(n)})
		if n != 33 {
			want = append(want, fmt.Sprint(id, " ", n))
		}
	}
	for search, more := (SessionSearch{ListSessionsParams: lens.ListSessionsParams{Limit: new(2)}, Order: "tokens"}), true; more; {
		list := must(f.FindSessions(f.ctx, search))
		for _, item := range list.Items {
			got = append(got, fmt.Sprint(item.SessionID, " ", *item.Value))
		}
		if search.Cursor, more = list.NextCursor, list.NextCursor != ""; len(got) == 4 {
			f.eraseSession("s33")
		}
	}
	f.same("the pages", got, want)
}
