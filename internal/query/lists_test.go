package query

import (
	"net/url"
	"testing"
	"time"
)

func (f *fixture) listedSessions(parameters string) (ids []string) {
	search := must(ParseSessions(must(url.ParseQuery(parameters + "&limit=1"))))
	for {
		list := must(f.FindSessions(f.ctx, search))
		for _, item := range list.Items {
			f.same("first seen after last", item.FirstSeen.After(item.LastSeen), false)
			ids = append(ids, item.SessionID)
		}
		if search.Cursor = list.NextCursor; search.Cursor == "" {
			return ids
		}
	}
}

func TestABrokenClockTopsNoList(t *testing.T) {
	f := newFixture(t)
	early, late, lately := time.Unix(1800, 0), time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC), noon.Add(-time.Hour)
	f.send(
		span{turn: 1, id: rootID, session: "sound", user: "ada", start: lately, took: 9 * time.Second},
		span{turn: 2, id: rootID, session: "late", user: "ada", start: late, took: time.Second},
		span{turn: 3, id: rootID, session: "early", user: "ada", start: early, took: time.Second},
		span{turn: 4, id: rootID, session: "mixed", user: "ada", start: lately.Add(-time.Minute), took: 2 * time.Second},
		span{turn: 4, id: rootID + 1, session: "mixed", start: early, took: time.Second},
		span{turn: 4, id: rootID + 2, session: "mixed", start: late, took: time.Second},
		span{turn: 5, id: rootID, session: "mixed", user: "ada", start: late.Add(time.Hour), took: time.Second},
	)
	for _, narrowed := range []string{"limit=1", "limit=3&userId=ada"} {
		f.finds(narrowed, 1, 4, 3, 5, 2)
		f.finds(narrowed+"&range=24h", 1, 4)
		f.finds(narrowed+"&from=2026-01-01", 1, 4, 5, 2)
	}
	f.finds("sort=duration&minDurationMs=1500", 1, 4)
	f.same("sessions", f.listedSessions(""), []string{"sound", "mixed", "early", "late"})
	f.same("recent sessions", f.listedSessions("range=24h"), []string{"sound", "mixed"})
	f.same("recent turns", f.stats("range=24h").Turns, int64(2))
	var turns []int64
	for _, point := range f.stats("step=1d").Series {
		turns = append(turns, point.Turns)
	}
	f.same("turns by day", turns, []int64{1, 2, 2})
}

func TestPlainTracesCanBeLeftOut(t *testing.T) {
	f := newFixture(t)
	root := func(turn int, session string) span {
		return span{turn: turn, id: rootID, session: session, start: noon.Add(time.Duration(turn) * time.Second), attrs: map[string]any{"gen_ai.operation.name": ""}}
	}
	f.send(root(1, "a"), root(2, "b"), root(3, "b"), root(4, "c"))
	f.finds("kind=agent")
	f.send(span{turn: 2, id: rootID + 1, session: "b", start: noon.Add(2 * time.Second), tool: "find"})
	f.finds("kind=agent", 2)
	f.finds("kind=plain", 4, 3, 1)
	f.same("all sessions", f.listedSessions(""), []string{"c", "b", "a"})
	f.same("agents' sessions", f.listedSessions("kind=agent"), []string{"b"})
	f.same("plain sessions", f.listedSessions("kind=plain"), []string{"c", "a"})
}

func TestAnIdIsFoundUnderItsPseudonym(t *testing.T) {
	f := newFixture(t)
	f.send(
		span{turn: 1, id: rootID, start: noon, session: "masked-s", user: "masked-ada", attrs: map[string]any{"owner": "masked-bo"}},
		span{turn: 2, id: rootID, start: noon.Add(time.Second), session: "t", user: "ada"},
	)
	f.finds("userId=ada", 2, 1)
	f.finds("userId!=ada")
	f.finds("sessionId=s&attr=owner=bo", 1)
	f.same("her sessions", f.listedSessions("userId=ada"), []string{"t", "masked-s"})
	f.same("a session", must(f.Session(f.ctx, "s")).Session.SessionID, "masked-s")
}
