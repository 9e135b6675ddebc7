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
	if strings.EqualFold(text, string(Newest)) {
		return ""
	} else if SessionOrder(text).score() != "" {
		return SessionOrder(text)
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

// sortedSessions returns the first sessions that match, up to the filter's limit, and their values.
func (in *Instance) sortedSessions(ctx context.Context, cat *catalog.Catalog, f catalog.SessionFilter, users []string, o SessionOrder) (
	sessions []*catalog.Session, values map[string]*float64, err error,
) {
	few, among := f, Filter{WithExperiments: f.User != ""}
	few.Limit = fewToRank + 1
	if sessions, err = cat.SessionsOfAny(ctx, few, users); err != nil || len(sessions) == 0 {
		return nil, nil, err
	} else if len(sessions) <= fewToRank {
		ids := make([]string, len(sessions))
		for i, s := range sessions {
			ids[i] = s.ID
		}
		among = among.And("sessionId", ids...)
	}
	for limit := f.Limit; ; limit *= 8 {
		ranked, err := in.rankSessions(ctx, among, o, limit)
		if err != nil {
			return nil, nil, err
		}
		ids, values := make([]string, len(ranked)), make(map[string]*float64, len(ranked))
		for i, r := range ranked {
			ids[i], values[r.id] = r.id, r.value
		}
		sessions, err = cat.SessionsByID(ctx, ids...)
		sessions = slices.DeleteFunc(sessions, func(s *catalog.Session) bool { return !f.MatchesForAny(s, users) })
		if err != nil || len(sessions) >= f.Limit || len(ranked) < limit {
			return sessions[:min(len(sessions), f.Limit)], values, err
		}
	}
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
