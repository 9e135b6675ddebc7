package web

import (
	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/query"
)

const (
	turnsPerPage = 12
	// beatsPerExchange is how much of a turn a session shows unfolded, and beatsPerTurn how much its own page does.
	beatsPerExchange = 12
	beatsPerTurn     = 60
)

func session(v *visit) error {
	r, err := query.ParseConversation(v.params.Get("id"), v.filterParams("id", "latest"))
	if err != nil {
		return err
	}
	r.Limit = turnsPerPage
	if v.params.Has("latest") {
		return v.showLatest(r)
	}
	c, err := v.queries.Conversation(v.Context(), r)
	if err != nil {
		return err
	}
	feedback, err := v.queries.SessionFeedback(v.Context(), r.SessionID)
	if err != nil {
		return err
	}
	return v.show(titleOf(c.Session.FirstPromptPreview, c.Session.SessionID), sessionView(&c, feedback))
}

// showLatest leads to the last turn of a session or thread, on a page with those before it.
func (v *visit) showLatest(r query.ConversationRequest) error {
	s, err := v.queries.Session(v.Context(), r.SessionID)
	if err != nil {
		return err
	}
	var ids []string
	for _, t := range s.Turns {
		if r.ThreadID == "" || t.ThreadID == r.ThreadID {
			ids = append(ids, t.TraceID)
		}
	}
	if len(ids) == 0 {
		return errNoPage
	}
	return v.redirect(sessionLinkAt(r.SessionID, r.ThreadID, ids, len(ids)-1))
}

// sessionLinkAt leads to one of some turns, on the page that paging from the start would show it on.
func sessionLinkAt(sessionID, threadID string, turnIDs []string, i int) string {
	first := ""
	if i >= turnsPerPage {
		first = turnIDs[i-i%turnsPerPage]
	}
	return sessionLink(sessionID, "threadId", threadID, "turnId", first) + "#turn-" + turnIDs[i]
}

func threadOptions(threads []string) []option {
	return append([]option{{"", "All " + readable.Plural(len(threads), "thread")}}, optionsOf(oneLine, threads[:min(len(threads), 200)]...)...)
}
