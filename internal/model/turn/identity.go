package turn

import (
	"cmp"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// The places that can name a turn's session, thread, agent and user: a record, then its resource.
const (
	bySession = iota
	byThread
	byAgent
	byUser
	byResource // added to one of the above
	byService  = 2 * byResource
)

// identity holds the first record that fills each place.
type identity [byService + 1]*node

func namesOf(f *dialect.Facts) [byService + 1]string {
	r := f.Resource
	return [...]string{f.Session, f.Thread, f.Agent, f.User, r.Session, r.Thread, r.Agent, r.User, r.Service}
}

func (id *identity) note(n *node) {
	for place, name := range namesOf(n.facts) {
		if best := id[place]; name != "" && (best == nil || speaksBefore(n, best, place)) {
			id[place] = n
		}
	}
}

// speaksBefore puts guests after the turn's own spans, and log records after both.
func speaksBefore(a, b *node, place int) bool {
	standing := func(f *dialect.Facts) int {
		switch {
		case f.Signal == otlp.Logs:
			return 2
		case f.Guest:
			return 1
		}
		return 0
	}
	if order := cmp.Or(standing(a.facts)-standing(b.facts), cmp.Compare(a.facts.Start, b.facts.Start), cmp.Compare(b.facts.End, a.facts.End)); order != 0 {
		return order < 0
	}
	return namesOf(a.facts)[place] < namesOf(b.facts)[place]
}

func (id *identity) fill(s *Summary, root *node) {
	var names [byService + 1]string
	if root != nil {
		names = namesOf(root.facts)
	}
	for place, n := range id {
		if names[place] == "" && n != nil {
			names[place] = namesOf(n.facts)[place]
		}
	}
	name := func(place int) string { return cmp.Or(names[place], names[place+byResource]) }
	if s.Session = name(bySession); s.Session == "" {
		s.Session = s.ID.String()
	}
	s.Thread = cmp.Or(name(byThread), s.Session)
	s.Agent = cmp.Or(name(byAgent), names[byService], dialect.Unknown)
	s.User = name(byUser)
}
