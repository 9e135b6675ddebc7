package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Grouping is a way to split stats.
type Grouping string

// The groupings.
const (
	GroupAgent  Grouping = "agent"
	GroupModel  Grouping = "model"
	GroupTool   Grouping = "tool"
	GroupUser   Grouping = "user"
	GroupSource Grouping = "source"
)

// StatsRequest asks for the totals of the turns that match.
type StatsRequest struct {
	Filter
	GroupBy []Grouping
	// Step, if set, asks for a series. Its steps are multiples of it, counted from 1970 in UTC.
	Step Range
	// Limit, if set, keeps only the largest groups of each grouping.
	Limit int
}

// ParseStats reads what ParseFilter reads, and groupBy, step and limit.
func ParseStats(values url.Values) (StatsRequest, error) {
	p := readParams(values)
	r := StatsRequest{Filter: p.filter(), Step: p.span("step"), Limit: p.limit()}
	names := []string{string(GroupAgent), string(GroupModel), string(GroupTool), string(GroupUser), string(GroupSource)}
	for _, i := range p.choices("groupBy", names) {
		r.GroupBy = append(r.GroupBy, Grouping(names[i]))
	}
	return r, p.close()
}

// Stats are totals, split as was asked.
type Stats struct {
	Figures
	// Groups are sorted by cost, then tokens, calls and turns, the largest first.
	Groups map[Grouping][]Group `json:"groups,omitempty"`
	// Series has a point for each step, the empty ones too.
	Series []Point `json:"series,omitempty"`
}

// Group is the figures of one agent, model, tool, user or source. Turns with no user are the user "".
type Group struct {
	Name string `json:"name"`
	Figures
}

// Point is the figures of the turns that started in one step.
type Point struct {
	Start time.Time `json:"start"`
	Figures
}

// Stats adds up the turns that match.
func (in *Instance) Stats(ctx context.Context, r StatsRequest) (Stats, error) {
	now := in.now().UnixNano()
	s, err := in.selectTurns(ctx, r.Filter, now)
	if err != nil {
		return Stats{}, err
	}
	l := newLedger(r, in.service.store.Prices.List())
	err = s.each(ctx, Oldest, nil, func(t found) bool {
		l.addTurn(t.Entry)
		return true
	})
	if err != nil {
		return Stats{}, err
	}
	stats := Stats{Figures: in.figures(&l.total, ""), Groups: map[Grouping][]Group{}}
	for grouping, tallies := range l.groups {
		stats.Groups[grouping] = in.groups(grouping, tallies, r.Limit)
	}
	if l.step != 0 {
		stats.Series, err = in.series(l, s.window, now)
	}
	return stats, err
}

func (in *Instance) groups(grouping Grouping, tallies tallies[string], limit int) []Group {
	groups := make([]Group, 0, len(tallies))
	for name, t := range tallies {
		groups = append(groups, Group{name, in.figures(t, grouping)})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		x, y := a.weight(), b.weight()
		return cmp.Or(slices.Compare(y[:], x[:]), strings.Compare(a.Name, b.Name))
	})
	if limit > 0 {
		groups = groups[:min(limit, len(groups))]
	}
	return groups
}

// series runs over the window, or from the first turn if it has no start, and up to now if it has no end.
func (in *Instance) series(l *ledger, w catalog.Window, now int64) ([]Point, error) {
	starts := slices.Sorted(maps.Keys(l.steps))
	first, last := catalog.Floor(w.From, l.step), catalog.Floor(w.To-1, l.step)
	if w.To == catalog.Always.To || w.To == horizon(now) {
		last = catalog.Floor(now, l.step)
	}
	if w.From == catalog.Always.From {
		sound, _ := slices.BinarySearch(starts, limits.EarliestTime)
		first = slices.Min(append(slices.Clip(starts[sound:]), last))
	}
	if (float64(last)-float64(first))/float64(l.step) >= limits.SeriesPoints {
		return nil, invalid("step", fmt.Sprintf("must cut the range into at most %d steps", limits.SeriesPoints))
	}
	// Turns from a broken clock have their points too, but no empty ones lead to them.
	for at := first; at <= last && at >= first; at += int64(l.step) {
		starts = append(starts, at)
	}
	slices.Sort(starts)
	var points []Point
	for _, at := range slices.Compact(starts) {
		points = append(points, Point{timeOf(at), in.figures(l.steps.of(at), "")})
	}
	return points, nil
}
