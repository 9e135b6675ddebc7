package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/turn"
)

// Outcomes is the number of values of turn.Outcome.
const Outcomes = int(turn.OutcomeTimeout) + 1

// OutcomeSet has bit n set for outcome n.
type OutcomeSet uint8

// With adds an outcome to the set.
func (s OutcomeSet) With(outcome turn.Outcome) OutcomeSet { return s | 1<<outcome }

// Has reports whether the set holds an outcome.
func (s OutcomeSet) Has(outcome turn.Outcome) bool { return s&(1<<outcome) != 0 }

// Session sums a session's turns.
type Session struct {
	ID                  string
	FirstSeen, LastSeen int64
	// ByOutcome counts the turns, indexed by turn.Outcome.
	ByOutcome [Outcomes]int
	// Plain counts those that are plain traces, and Experimental those of experiments and judges.
	Plain, Experimental int
	// Agents and Users are sorted by id.
	Agents, Users []Member
	// Prompt is the first turn to start that has a prompt, and Response is the last to end that has
	// a response. Either may be nil.
	Prompt, Response *Ref

	responseSeen int64
}

// Member is an agent or a user in a session.
type Member struct {
	ID    string
	Turns int
}

// Turns is how many turns the session has.
func (s *Session) Turns() (turns int) {
	for _, count := range s.ByOutcome {
		turns += count
	}
	return turns
}

// isLive reports a session that has a turn which is no experiment's. The others are in no list.
func (s *Session) isLive() bool { return s.Experimental < s.Turns() }

func (s *Session) liveAgents() []Member {
	if !s.isLive() {
		return nil
	}
	return s.Agents
}

// isPlain reports that all of its turns are plain traces.
func (s *Session) isPlain() bool { return s.Plain == s.Turns() }

// Outcomes is how its turns have ended.
func (s *Session) Outcomes() (set OutcomeSet) {
	for outcome, count := range s.ByOutcome {
		if count > 0 {
			set = set.With(turn.Outcome(outcome))
		}
	}
	return set
}

// SessionOf sums the turns of one session.
func SessionOf(id string, turns []Entry) *Session {
	s := &Session{ID: id}
	for i := range turns {
		s.add(&turns[i])
	}
	return s
}

func (s *Session) add(e *Entry) {
	if s.Turns() == 0 {
		*s = Session{ID: s.ID, FirstSeen: e.Start, LastSeen: e.LastSeen()}
	}
	s.count(e, 1)
	s.FirstSeen, s.LastSeen = min(s.FirstSeen, e.Start), max(s.LastSeen, e.LastSeen())
	if e.HasPrompt && (s.Prompt == nil || e.Ref().Compare(*s.Prompt) < 0) {
		s.Prompt = new(e.Ref())
	}
	if e.HasResponse && (s.Response == nil || s.respondsNoEarlier(e)) {
		s.Response, s.responseSeen = new(e.Ref()), e.LastSeen()
	}
}

func (s *Session) respondsNoEarlier(e *Entry) bool {
	return cmp.Or(cmp.Compare(e.LastSeen(), s.responseSeen), strings.Compare(string(e.ID[:]), string(s.Response.ID[:]))) >= 0
}

// remove takes out a turn, which next replaces unless it is nil. It reports whether the session's
// first and last values will be right once next is added, as they are when a turn only grows.
func (s *Session) remove(old, next *Entry) (exact bool) {
	s.count(old, -1)
	startsNoLater := next != nil && next.Start <= old.Start
	endsNoEarlier := next != nil && next.LastSeen() >= old.LastSeen()
	return s.Turns() == 0 ||
		(old.Start > s.FirstSeen || startsNoLater) &&
			(old.LastSeen() < s.LastSeen || endsNoEarlier) &&
			(s.Prompt == nil || s.Prompt.ID != old.ID || startsNoLater && next.HasPrompt) &&
			(s.Response == nil || s.Response.ID != old.ID || endsNoEarlier && next.HasResponse)
}

func (s *Session) count(e *Entry, turns int) {
	s.ByOutcome[e.Outcome] += turns
	if e.Plain {
		s.Plain += turns
	}
	if e.Experimental {
		s.Experimental += turns
	}
	s.Agents = countMember(s.Agents, e.Agent, turns)
	if e.User != "" {
		s.Users = countMember(s.Users, e.User, turns)
	}
}

func findMember(members []Member, id string) (int, bool) {
	return slices.BinarySearchFunc(members, id, func(m Member, id string) int { return strings.Compare(m.ID, id) })
}

func countMember(members []Member, id string, turns int) []Member {
	i, found := findMember(members, id)
	if !found {
		return slices.Insert(members, i, Member{id, turns})
	}
	if members[i].Turns += turns; members[i].Turns == 0 {
		return slices.Delete(members, i, i+1)
	}
	return members
}

// The flags of a session.
const (
	sessionID = 1 << iota
	sessionPrompt
	sessionResponse
	sessionOneTurn
)

func encodeSession(s *Session) []byte {
	w := make(writer, 0, 128)
	set := flags(!spelledOut(s.ID), s.Prompt != nil, s.Response != nil, s.Prompt != nil && s.Response != nil && *s.Prompt == *s.Response)
	w.int(set)
	if set&sessionID != 0 {
		w.text(s.ID)
	}
	w.int(s.FirstSeen, s.LastSeen-s.FirstSeen)
	w.count(s.ByOutcome[:]...)
	w.count(s.Plain, s.Experimental)
	for _, members := range [][]Member{s.Agents, s.Users} {
		w.count(len(members))
		for _, m := range members {
			w.text(m.ID)
			w.count(m.Turns)
		}
	}
	if s.Prompt != nil {
		w.int(s.Prompt.Start - s.FirstSeen)
		w = append(w, s.Prompt.ID[:]...)
	}
	if s.Response != nil {
		w.int(s.LastSeen-s.responseSeen, s.responseSeen-s.Response.Start)
		if set&sessionOneTurn == 0 {
			w = append(w, s.Response.ID[:]...)
		}
	}
	return w
}

func decodeSession(name, value []byte) (*Session, error) {
	r := read(value)
	set := r.int()
	s := &Session{}
	if set&sessionID != 0 {
		s.ID = r.text()
	} else {
		s.ID = string(name[:len(name)-1])
	}
	s.FirstSeen = r.int()
	s.LastSeen = s.FirstSeen + r.int()
	for i := range s.ByOutcome {
		s.ByOutcome[i] = r.count()
	}
	s.Plain, s.Experimental = r.count(), r.count()
	s.Agents, s.Users = r.members(), r.members()
	if set&sessionPrompt != 0 {
		s.Prompt = &Ref{s.FirstSeen + r.int(), r.id()}
	}
	if set&sessionResponse != 0 {
		s.responseSeen = s.LastSeen - r.int()
		s.Response = &Ref{Start: s.responseSeen - r.int()}
		if set&sessionOneTurn != 0 && s.Prompt != nil {
			s.Response.ID = s.Prompt.ID
		} else {
			s.Response.ID = r.id()
		}
	}
	return s, r.close()
}

func (r *reader) members() []Member {
	members := list[Member](r)
	for i := range members {
		members[i] = Member{r.text(), r.count()}
	}
	return members
}
