package catalog

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// The lists that order sessions by when they were last seen.
const (
	listAll   = "*"
	listAgent = "="
	// listCrowded stands in for the agents' lists of a session with more than crowd agents, so that
	// one turn never moves thousands of keys.
	listCrowded = "+"
	crowd       = 16
	// plainLists starts the names of the lists of plain sessions, which would otherwise bury the rest.
	plainLists = "-"
)

func listsOf(s *Session) []string {
	kind := ""
	if s.isPlain() {
		kind = plainLists
	}
	switch {
	case !s.isLive():
		return nil
	case len(s.Agents) > crowd:
		return []string{kind + listAll, kind + listCrowded}
	}
	lists := []string{kind + listAll}
	for _, agent := range s.Agents {
		lists = append(lists, kind+listAgent+agent.ID)
	}
	return lists
}

// lists names those that hold the sessions that may match.
func (f *SessionFilter) lists() (lists []string) {
	names := []string{listAll}
	if f.Agent != "" {
		names = []string{listAgent + f.Agent, listCrowded}
	}
	for _, name := range names {
		if !f.OnlyPlain {
			lists = append(lists, name)
		}
		if !f.NoPlain {
			lists = append(lists, plainLists+name)
		}
	}
	return lists
}

func (c *Catalog) listKey(list string, lastSeen int64, name []byte) []byte {
	return c.space.Key(store.TableRecent, hashOf(list), timeBytes(lastSeen), name)
}

type agent struct {
	sessions int
	id       string
}

func decodeAgent(value []byte) (*agent, error) {
	r := read(value)
	a := &agent{r.count(), r.text()}
	return a, r.close()
}

// Agents returns every agent that has a session, sorted.
func (c *Catalog) Agents(ctx context.Context) (ids []string, err error) {
	err = c.scan(ctx, store.Range{Prefix: c.space.Key(store.TableAgents)}, func(_, value []byte) error {
		a, err := decodeAgent(value)
		ids = append(ids, a.id)
		return err
	})
	slices.Sort(ids)
	return ids, err
}

// HasUsers reports whether any session names a user.
func (c *Catalog) HasUsers(ctx context.Context) (found bool, err error) {
	err = c.scan(ctx, store.Range{Prefix: c.space.Key(store.TableUsers), Expect: 1}, func(_, _ []byte) error {
		found = true
		return store.Stop
	})
	return found, err
}

// Session returns one session, or nil.
func (c *Catalog) Session(ctx context.Context, id string) (*Session, error) {
	sessions, err := c.SessionsByID(ctx, id)
	if err != nil {
		return nil, err
	}
	return sessions[0], nil
}

// SessionsByID returns each session, or nil.
func (c *Catalog) SessionsByID(ctx context.Context, ids ...string) ([]*Session, error) {
	names := make([][]byte, len(ids))
	for i, id := range ids {
		names[i] = nameOf(id)
	}
	return c.sessionsNamed(ctx, names)
}

func (c *Catalog) sessionsNamed(ctx context.Context, names [][]byte) ([]*Session, error) {
	keys := make([][]byte, len(names))
	for i, name := range names {
		keys[i] = c.space.Key(store.TableSessions, name)
	}
	return getAll(ctx, c, keys, func(i int, value []byte) (*Session, error) { return decodeSession(names[i], value) })
}

// UserSessions returns the sessions that a user is in, those of experiments too, newest first. Letter case does not matter.
func (c *Catalog) UserSessions(ctx context.Context, user string) ([]*Session, error) {
	sessions, _, err := c.FewUserSessions(ctx, user, math.MaxInt)
	return sessions, err
}

// FewUserSessions is UserSessions if there are at most that many.
func (c *Catalog) FewUserSessions(ctx context.Context, user string, most int) (sessions []*Session, few bool, err error) {
	filter := SessionFilter{User: Fold(user), Since: Always.From, Limit: most, withExperiments: true}
	sessions, few, err = c.narrowly(ctx, filter, most)
	return filter.page(sessions), few, err
}

// Position is a place in a list of sessions.
type Position struct {
	LastSeen int64
	ID       string
}

// Position returns the session's place.
func (s *Session) Position() Position { return Position{s.LastSeen, s.ID} }

// compare orders positions as their keys are ordered.
func (p Position) compare(other Position) int {
	if p.LastSeen != other.LastSeen {
		return cmp.Compare(p.LastSeen, other.LastSeen)
	}
	return bytes.Compare(nameOf(p.ID), nameOf(other.ID))
}

// SessionFilter chooses a page of sessions. An empty text or set matches all.
type SessionFilter struct {
	Agent string
	// Prefix starts the session's id, and User is one of its users, in any letter case.
	Prefix, User string
	// Outcomes matches a session that has any of them.
	Outcomes OutcomeSet
	// NoPlain leaves out the sessions that have only plain traces, and OnlyPlain the others.
	NoPlain, OnlyPlain bool
	// Since is the earliest time that a session was last seen.
	Since int64
	// After is the last session of the page before.
	After *Position
	Limit int

	withExperiments bool
}

func (f *SessionFilter) matches(s *Session) bool {
	if s == nil || !f.withExperiments && !s.isLive() || f.NoPlain && s.isPlain() || f.OnlyPlain && !s.isPlain() {
		return false
	}
	_, hasAgent := findMember(s.Agents, f.Agent)
	return s.LastSeen >= f.Since && (f.After == nil || s.Position().compare(*f.After) < 0) &&
		(f.Agent == "" || hasAgent) && f.allows(s.Outcomes()) &&
		(f.Prefix == "" || strings.HasPrefix(Fold(s.ID), f.Prefix)) &&
		(f.User == "" || slices.ContainsFunc(s.Users, func(m Member) bool { return Fold(m.ID) == f.User }))
}

// MatchesForAny reports whether SessionsOfAny would list a session, which may be nil.
func (f SessionFilter) MatchesForAny(s *Session, users []string) bool {
	f.Prefix = Fold(f.Prefix)
	return slices.ContainsFunc(users, func(user string) bool {
		f.User = Fold(user)
		return f.matches(s)
	})
}

func (f *SessionFilter) allows(outcomes OutcomeSet) bool {
	return f.Outcomes == 0 || f.Outcomes&outcomes != 0
}

// page keeps the newest sessions that match, once each.
func (f *SessionFilter) page(sessions []*Session) []*Session {
	seen := make(map[string]bool, len(sessions))
	sessions = slices.DeleteFunc(sessions, func(s *Session) bool {
		if !f.matches(s) || seen[s.ID] {
			return true
		}
		seen[s.ID] = true
		return false
	})
	slices.SortFunc(sessions, func(a, b *Session) int { return b.Position().compare(a.Position()) })
	return sessions[:min(len(sessions), f.Limit)]
}

// Sessions returns the sessions that match, the most recently seen first.
func (c *Catalog) Sessions(ctx context.Context, f SessionFilter) ([]*Session, error) {
	f.Prefix, f.User = Fold(f.Prefix), Fold(f.User)
	var found []*Session
	var lists []*listReader
	for _, name := range f.lists() {
		lists = append(lists, c.readList(name, &f))
	}
	// A rare prefix or user is quickest through its own keys, and a common one by recency. Taking
	// turns with a growing budget costs a few times the better of the two.
	for budget := 256; len(lists) > 0; budget *= 4 {
		if f.Prefix != "" || f.User != "" {
			sessions, complete, err := c.narrowly(ctx, f, budget)
			if err != nil || complete {
				return f.page(sessions), err
			}
		}
		for _, list := range lists {
			sessions, err := list.next(ctx, budget)
			if err != nil {
				return nil, err
			}
			found = append(found, sessions...)
		}
		lists = slices.DeleteFunc(lists, func(list *listReader) bool { return list.done })
	}
	return f.page(found), nil
}

// SessionsOfAny is Sessions for a user who is stored under several ids.
func (c *Catalog) SessionsOfAny(ctx context.Context, f SessionFilter, users []string) (found []*Session, err error) {
	for _, f.User = range users {
		more, err := c.Sessions(ctx, f)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	f.Prefix, f.User = "", ""
	return f.page(found), nil
}

// narrowly returns all sessions of the filter's user and prefix, if there are at most budget.
func (c *Catalog) narrowly(ctx context.Context, f SessionFilter, budget int) (sessions []*Session, complete bool, err error) {
	prefix := c.space.Key(store.TableSessions)
	if f.User != "" {
		prefix = c.space.Key(store.TableUsers, hashOf(f.User))
	}
	var names [][]byte
	r := store.Range{Prefix: slices.Concat(prefix, nameText(f.Prefix)), Expect: min(budget, store.BatchEntries)}
	err = c.scan(ctx, r, func(key, _ []byte) error {
		names = append(names, bytes.Clone(key[len(prefix):]))
		return store.StopIf(len(names) > budget)
	})
	if err != nil || len(names) > budget {
		return nil, false, err
	}
	sessions, err = c.sessionsNamed(ctx, names)
	return sessions, true, err
}

// listReader walks one list from its newest session until it has found a page.
type listReader struct {
	catalog *Catalog
	filter  *SessionFilter
	rest    store.Range
	missing int
	done    bool
}

func (c *Catalog) readList(list string, f *SessionFilter) *listReader {
	rest := during(c.space.Key(store.TableRecent, hashOf(list)), Window{f.Since, Always.To})
	rest.Reverse = true
	if f.After != nil {
		rest.To = c.listKey(list, f.After.LastSeen, nameOf(f.After.ID))
	}
	return &listReader{catalog: c, filter: f, rest: rest, missing: f.Limit}
}

// next returns the matches among the next budget sessions.
func (l *listReader) next(ctx context.Context, budget int) ([]*Session, error) {
	var names [][]byte
	var last []byte
	prefix := nameText(l.filter.Prefix)
	// The keys tell all but the user, so without one there is no need to read past the page.
	wanted := budget
	if l.filter.User == "" && len(l.filter.Prefix) <= nameTextLen {
		wanted = min(budget, l.missing)
	}
	l.rest.Expect, l.done = wanted, true
	err := l.catalog.scan(ctx, l.rest, func(key, value []byte) error {
		if len(value) != 1 {
			return errDamaged
		}
		if name := key[len(l.rest.Prefix)+timeLen:]; l.filter.allows(OutcomeSet(value[0])) && bytes.HasPrefix(name, prefix) {
			names = append(names, bytes.Clone(name))
		}
		if budget--; budget == 0 || len(names) == wanted {
			last, l.done = bytes.Clone(key), false
		}
		return store.StopIf(!l.done)
	})
	if err != nil {
		return nil, err
	}
	sessions, err := l.catalog.sessionsNamed(ctx, names)
	sessions = slices.DeleteFunc(sessions, func(s *Session) bool { return !l.filter.matches(s) })
	l.missing -= len(sessions)
	l.rest.To, l.done = last, l.done || l.missing <= 0
	return sessions, err
}
