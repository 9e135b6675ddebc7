package query

import (
	"context"
	"maps"
	"slices"

	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// sessionScores are the standing scores of whole sessions, by their ids. They are in no turn's row.
type sessionScores map[string][]turn.TimedScore

func (s *selection) sessionScores(ctx context.Context) (_ sessionScores, err error) {
	if s.ofSessions == nil {
		s.ofSessions, err = s.in.service.store.Scores.StandingOfSessions(ctx, s.in.id)
	}
	return s.ofSessions, err
}

// test chooses the turns of the sessions that have a score that passes.
func (all sessionScores) test(c *Condition) columns.Test {
	passing := map[string]columns.Verdict{}
	for session, scores := range all {
		if slices.ContainsFunc(scores, func(s turn.TimedScore) bool { return c.PassesScore(s.Score) }) {
			passing[session] = columns.Yes
		}
	}
	return columns.Test{
		Column: columns.Session, Not: c.Not, Text: func(session string) columns.Verdict { return passing[session] },
		Texts: slices.AppendSeq([]string{}, maps.Keys(passing)),
	}
}

// addSessionScores adds up the scores of the sessions that have a matching turn, each session once, in all and in
// each group that is no pair.
func (s *selection) addSessionScores(ctx context.Context, snapshot *columns.Snapshot, stats *Stats) error {
	all, err := s.sessionScores(ctx)
	if err != nil || len(all) == 0 {
		return err
	}
	scored := *s
	scored.where.Tests = append(slices.Clip(s.where.Tests), all.test(&Condition{}))
	turns, err := scored.among(ctx, snapshot)
	if err != nil {
		return err
	}
	sessions, _, err := turns.Groups(ctx, columns.Grouping{Columns: []string{columns.Session}})
	stats.SessionScores = all.addUp(sessions)
	for g, groups := range stats.Groups {
		if len(g.Parts()) > 1 || err != nil {
			continue
		}
		sessions, _, err = turns.Groups(ctx, columns.Grouping{Columns: []string{columns.Session, g.column()}})
		field, byName := g.field(), map[string][]columns.Group{}
		key := func(name string) string {
			if field.AnyCase { // the commonest spelling may be another among these turns
				return catalog.Fold(name)
			}
			return name
		}
		for _, pair := range sessions {
			name := key(field.spell(pair.Names[1]))
			byName[name] = append(byName[name], pair)
		}
		for i := range groups {
			groups[i].SessionScores = all.addUp(byName[key(groups[i].Name)])
		}
	}
	return err
}

func (all sessionScores) addUp(sessions []columns.Group) map[string]ScoreFigures {
	var totals map[string]*columns.ScoreTotals
	for i := range sessions {
		for _, score := range all[sessions[i].Names[0]] {
			if totals[score.Name] == nil {
				put(&totals, score.Name, &columns.ScoreTotals{})
			}
			totals[score.Name].Add(score.Score)
		}
	}
	return scoreFiguresOf(totals)
}
