package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// SessionOrder is what whole sessions are sorted by, the greatest first: what groups are sorted by, or one of their
// own scores. A minus sign before it puts the least first. Without one, the most recently active come first.
type SessionOrder string

// SessionScorePrefix comes before the name of a session's own score in a SessionOrder.
const SessionScorePrefix = "sessionScore."

func (p *params) sessionOrder() SessionOrder {
	text := strings.TrimSpace(p.text("sort"))
	switch order := SessionOrder(text); {
	case strings.EqualFold(text, string(Newest)):
		return ""
	case order.score() != "":
		return order
	case strings.EqualFold(order.name(), "toolCalls"):
		p.fail("sort", "cannot be toolCalls, which only the group of a tool has")
	}
	return SessionOrder(p.groupOrder(text, "newest, "+SessionScorePrefix+"NAME, "))
}

func (o SessionOrder) name() string { return strings.TrimPrefix(string(o), "-") }

func (o SessionOrder) score() string {
	if name, isScore := strings.CutPrefix(o.name(), SessionScorePrefix); isScore {
		return name
	}
	return ""
}

// Measure gives the title and the unit of the sessions' values.
func (o SessionOrder) Measure() ChartMeasure {
	if o.score() != "" {
		return ChartMeasure{Title: o.score(), Unit: UnitNumber}
	} else if strings.EqualFold(o.name(), string(columns.Duration)) {
		return ChartMeasure{Title: "Time in turns", Unit: UnitMillis}
	} else if i := slices.IndexFunc(ChartMeasures, func(m ChartMeasure) bool { return strings.EqualFold(string(m.sum), o.name()) }); i >= 0 && o != "" {
		return ChartMeasures[i]
	}
	m, _ := ChartMeasureNamed(o.name())
	return m
}

// Format writes a session's value for people.
func (o SessionOrder) Format(value *float64) string {
	if value == nil {
		return "–"
	}
	return o.Measure().Unit.Format(*value)
}

// rankedSession is a session's id, with its value in an order if that is known.
type rankedSession struct {
	id    string
	value *float64
}

// fewToRank is how many matching sessions are ranked by themselves. More are picked out of the ranking of all.
const fewToRank = 1000

// ranking is the first sessions that match, in order. whole says that there are no others.
type ranking struct {
	sessions []rankedSession
	whole    bool
}

// sessionSorter finds one page of a sorted list. The filter's limit is where the page ends.
type sessionSorter struct {
	*Instance
	catalog *catalog.Catalog
	filter  catalog.SessionFilter
	users   []string
	order   SessionOrder
	skip    int
}

// page returns the sessions with their values. The pages after the first share a ranking that reaches well past
// them, so that reading a whole list ranks it a few times and not once for each page.
func (s *sessionSorter) page(ctx context.Context, at cursor, resumed bool) ([]*catalog.Session, map[string]*float64, error) {
	const reachAhead = 4
	list, most := cursor{Now: at.Now, Filters: at.Filters}, s.filter.Limit
	if r, known := s.service.rankings.Get(list); resumed && known && (r.whole || len(r.sessions) >= most) {
		if sessions, values, current, err := s.read(ctx, r); current || err != nil {
			return sessions, values, err
		}
	}
	if resumed {
		most *= reachAhead
	}
	r, err := s.rank(ctx, most)
	if err != nil {
		return nil, nil, err
	} else if resumed {
		s.service.rankings.Put(list, r, 1+len(r.sessions))
	}
	sessions, values, _, err := s.read(ctx, r)
	return sessions, values, err
}

// read returns the page of a ranking, and whether all of its sessions still match.
func (s *sessionSorter) read(ctx context.Context, r ranking) (sessions []*catalog.Session, values map[string]*float64, current bool, err error) {
	page := r.sessions[min(s.skip, len(r.sessions)):min(s.filter.Limit, len(r.sessions))]
	sessions, values, err = s.matching(ctx, page)
	return sessions, values, len(sessions) == len(page), err
}

func (s *sessionSorter) matching(ctx context.Context, ranked []rankedSession) ([]*catalog.Session, map[string]*float64, error) {
	ids, values := make([]string, len(ranked)), make(map[string]*float64, len(ranked))
	for i, r := range ranked {
		ids[i], values[r.id] = r.id, r.value
	}
	sessions, err := s.catalog.SessionsByID(ctx, ids...)
	return slices.DeleteFunc(sessions, func(one *catalog.Session) bool { return !s.filter.MatchesForAny(one, s.users) }), values, err
}

// rank finds at least some sessions that match, if there are so many.
func (s *sessionSorter) rank(ctx context.Context, least int) (r ranking, err error) {
	few, among := s.filter, Filter{}
	few.Limit = fewToRank + 1
	if sessions, err := s.catalog.SessionsOfAny(ctx, few, s.users); err != nil || len(sessions) == 0 {
		return r, err
	} else if len(sessions) <= fewToRank {
		ids := make([]string, len(sessions))
		for i, one := range sessions {
			ids[i] = one.ID
		}
		among = among.And("sessionId", ids...)
	}
	for limit := least; len(r.sessions) < least && !r.whole; limit *= 8 {
		ranked, err := s.rankSessions(ctx, among, s.order, limit)
		if err != nil {
			return r, err
		}
		sessions, values, err := s.matching(ctx, ranked)
		if err != nil {
			return r, err
		}
		r = ranking{whole: len(ranked) < limit}
		for _, one := range sessions {
			r.sessions = append(r.sessions, rankedSession{one.ID, values[one.ID]})
		}
	}
	return r, nil
}

func (in *Instance) rankSessions(ctx context.Context, among Filter, o SessionOrder, limit int) (ranked []rankedSession, err error) {
	if o.score() != "" {
		ranked, err = in.rankByOwnScore(ctx, o)
		return ranked[:min(len(ranked), limit)], err
	}
	m := o.Measure()
	stats, err := in.Stats(ctx, StatsRequest{Filter: among, GroupBy: []Grouping{GroupSession}, Sort: columns.Measure(o), Limit: limit, Figures: m.Figures()})
	for _, group := range stats.Groups[GroupSession] {
		if ranked = append(ranked, rankedSession{id: group.Name}); m.read != nil {
			ranked[len(ranked)-1].value = m.read(&group.Figures)
		}
	}
	return ranked, err
}

// rankByOwnScore leaves out the sessions that have no value under the score's name.
func (in *Instance) rankByOwnScore(ctx context.Context, o SessionOrder) (ranked []rankedSession, err error) {
	all, err := in.service.store.Scores.StandingOfSessions(ctx, in.id)
	for _, id := range slices.Sorted(maps.Keys(all)) {
		for _, score := range all[id] {
			if score.Name == o.score() && score.HasValue {
				ranked = append(ranked, rankedSession{id, &score.Value})
			}
		}
	}
	sign := -1.0
	if strings.HasPrefix(string(o), "-") {
		sign = 1
	}
	slices.SortStableFunc(ranked, func(a, b rankedSession) int { return cmp.Compare(sign**a.value, sign**b.value) })
	return ranked, err
}

// timeInTurns adds up the durations of a session's turns, which the columns sort by but do not tell.
func timeInTurns(ctx context.Context, cat *catalog.Catalog, session string) (*float64, error) {
	turns, err := cat.SessionTurns(ctx, session)
	sum := 0.0
	for i := range turns {
		if took, ended := turns[i].Duration(); ended {
			sum += millis(took)
		}
	}
	return &sum, err
}
