package alerts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

const (
	// missedFor is how long a group that has gone quiet is still expected.
	missedFor = units.Day
	// problemsKnownFor is how long a problem must have been absent to be new.
	problemsKnownFor = 30 * units.Day
)

// groups are a window's, by the digest of their names. A rule with no grouping has one, under "".
type groups map[string]*query.Group

// breach is a group for which the condition holds.
type breach struct {
	digest string
	group  *query.Group
	value  float64
	usual  *float64
	// lateUntil is the end of its window, if that had passed before its turns came.
	lateUntil time.Time
}

// judge tests one rule at any time, so that a backtest and a live check cannot disagree.
type judge struct {
	*watch
	turns *query.Instance
	// read holds the windows already asked for, by their start and end.
	read map[[2]int64]groups
	// held counts the groups in read.
	held int
}

func newJudge(w *watch, turns *query.Instance) *judge {
	return &judge{watch: w, turns: turns, read: map[[2]int64]groups{}}
}

// digestOf stands for a group in what is stored. Its name may be a user's id, which erasure must not leave behind.
func digestOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:8])
}

func namesOf(g *query.Group) []string {
	if g.Names == nil {
		return []string{g.Name}
	}
	return g.Names
}

func (j *judge) digest(g *query.Group) string {
	names := slices.Clone(namesOf(g))
	for i, part := range j.GroupBy.Parts() {
		if param, _ := part.Parameter(names[i]); query.FieldOf(param).AnyCase {
			names[i] = catalog.Fold(names[i])
		}
	}
	return digestOf(strings.Join(names, "\x00"))
}

func (j *judge) between(ctx context.Context, from, to time.Time) (groups, error) {
	span := [2]int64{from.UnixNano(), to.UnixNano()}
	if found, ok := j.read[span]; ok {
		return found, nil
	}
	list, err := j.largest(ctx, from, to, columns.TurnCount, limits.AlertGroups)
	if err != nil {
		return nil, err
	}
	found := j.byDigest(list)
	j.read[span], j.held = found, j.held+len(found)
	return found, nil
}

func (j *judge) largest(ctx context.Context, from, to time.Time, by columns.Measure, limit int) ([]query.Group, error) {
	r := query.StatsRequest{Filter: j.filter, Figures: j.metric.Figures(), Sort: by, Limit: limit}
	if r.From, r.To = from, to; j.GroupBy == "" {
		stats, err := j.turns.Stats(ctx, r)
		return []query.Group{{Figures: stats.Figures}}, err
	}
	r.GroupBy = []query.Grouping{j.GroupBy}
	stats, err := j.turns.Stats(ctx, r)
	return stats.Groups[j.GroupBy], err
}

func (j *judge) byDigest(list []query.Group) groups {
	if j.GroupBy == "" {
		return groups{"": &list[0]}
	}
	found := groups{}
	for i := range list {
		if g := &list[i]; !slices.Contains(namesOf(g), "") { // turns that name no customer are not one customer
			found[j.digest(g)] = g
		}
	}
	return found
}

// sortedBy has the metrics by which stats can find the largest groups.
var sortedBy = map[string]columns.Measure{
	turnsMetric: columns.TurnCount, "failedTurns": columns.FailedCount, "costUsd": columns.CostUSD, "tokens": columns.TokenCount,
}

// candidates returns the groups that might breach. Of many thousands of customers, few are near a bound.
func (j *judge) candidates(ctx context.Context, from, to time.Time) (groups, error) {
	by, sorts := sortedBy[j.Metric]
	if !sorts || j.Above == nil || j.GroupBy == "" {
		return j.expected(ctx, from, to)
	}
	for limit := 2 * limits.FiringGroups; ; limit = min(30*limit, limits.AlertGroups) {
		list, err := j.largest(ctx, from, to, by, limit)
		if err != nil || len(list) < limit || limit == limits.AlertGroups || *cmp.Or(j.metric.read(&list[limit-1].Figures), new(0.0)) <= *j.Above {
			return j.byDigest(list), err
		}
	}
}

// makeRoom is called between checks, and never within one, which asks for the same windows for each of its groups.
func (j *judge) makeRoom() {
	const mostKept = 200_000
	if j.held > mostKept {
		clear(j.read)
		j.held = 0
	}
}

// lookBack is how far before its window a group's name may have been seen.
func (w *watch) lookBack() time.Duration {
	if w.NoData || w.Below != nil || w.Unusual {
		return max(missedFor, 3*w.length)
	}
	return 0
}

// expected returns a window's groups, with empty ones for those that have gone quiet.
func (j *judge) expected(ctx context.Context, from, to time.Time) (groups, error) {
	found, err := j.between(ctx, from, to)
	if err != nil || j.GroupBy == "" || j.lookBack() == 0 {
		return found, err
	}
	before, err := j.between(ctx, from.Add(-j.lookBack()), from)
	found = maps.Clone(found)
	for digest, g := range before {
		if found[digest] == nil {
			found[digest] = &query.Group{Name: g.Name, Names: g.Names}
		}
	}
	return found, err
}

// breaches tests the window that ends at a time. The worst come first.
func (j *judge) breaches(ctx context.Context, end time.Time) (all []breach, err error) {
	j.makeRoom()
	start := j.start(end)
	found, err := j.candidates(ctx, start, end)
	if err != nil {
		return nil, err
	}
	var known groups
	if j.NewProblem && len(found) > 0 {
		if known, err = j.between(ctx, start.Add(-problemsKnownFor), start); err != nil {
			return nil, err
		}
	}
	for digest, g := range found {
		value := j.metric.read(&g.Figures)
		if value == nil || g.Turns < j.MinTurns {
			continue
		}
		b := breach{digest: digest, group: g, value: *value}
		if j.Unusual {
			if b.value, b.usual, err = j.unusual(ctx, digest, end); err != nil {
				return nil, err
			}
		}
		if b.usual != nil || j.Above != nil && b.value > *j.Above || j.Below != nil && b.value < *j.Below ||
			j.NoData && g.Turns == 0 || j.NewProblem && known[digest] == nil {
			all = append(all, b)
		}
	}
	j.worstFirst(all)
	return all, nil
}

func (w *watch) worstFirst(all []breach) {
	excess := func(b breach) float64 { return math.Abs(b.value - *cmp.Or(b.usual, w.Above, w.Below, new(0.0))) }
	slices.SortFunc(all, func(a, b breach) int {
		return cmp.Or(cmp.Compare(excess(b), excess(a)), cmp.Compare(a.digest, b.digest))
	})
}
