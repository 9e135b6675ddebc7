package query

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// The ranges that only pages and charts know. A month is written as MonthLayout.
const (
	AllTime     = "all"
	Today       = "today"
	Yesterday   = "yesterday"
	MonthLayout = "2006-01"
)

// CalendarRange returns the bounds of today, yesterday or a month, in the zone of now.
func CalendarRange(name string, now time.Time) (from, to time.Time, ok bool) {
	year, month, day := now.Date()
	switch first, err := time.Parse(MonthLayout, name); {
	case err == nil:
		return startOfDay(first.Year(), first.Month(), 1, now.Location()), startOfDay(first.Year(), first.Month()+1, 1, now.Location()), true
	case name == Yesterday:
		day--
	case name != Today:
		return from, to, false
	}
	return startOfDay(year, month, day, now.Location()), startOfDay(year, month, day+1, now.Location()), true
}

// startOfDay allows for zones whose summer time skips midnight.
func startOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() > 12 {
		_, start = start.ZoneBounds()
	}
	return start
}

// FirstStart is when the first turn in an order started, of those with a sound time. It is zero if there is none.
func (in *Instance) FirstStart(ctx context.Context, order Order) (time.Time, error) {
	sound := Filter{From: time.Unix(0, limits.EarliestTime), To: in.now().Add(limits.ClockSkew), WithExperiments: true}
	first, err := in.Search(ctx, Search{Filter: sound, Order: order, Limit: 1})
	if len(first.Items) == 0 {
		return time.Time{}, err
	}
	return first.Items[0].StartedAt, nil
}

// ChartedTime closes a filter's open ends. Imported traces may have ended long ago, and the charts then end with them.
func (in *Instance) ChartedTime(ctx context.Context, f Filter) (from, to time.Time, err error) {
	from, to = f.From, f.To
	if to.IsZero() {
		if to, err = in.FirstStart(ctx, Newest); err != nil {
			return from, to, err
		}
		to = to.Truncate(time.Second).Add(time.Second)
	}
	if reach, ok := f.Range.Duration(); ok {
		now := in.now().Truncate(time.Millisecond)
		if from = slices.MaxFunc([]time.Time{from, now.Add(-reach)}, time.Time.Compare); f.To.IsZero() {
			to = slices.MaxFunc([]time.Time{now, to}, time.Time.Compare)
		}
	} else if from.IsZero() {
		from, err = in.FirstStart(ctx, Oldest)
	}
	return from, to, err
}

// StepFor returns a step that cuts a length of time into about as many bars as a chart can show.
func StepFor(span time.Duration) Range {
	const mostBars = 60
	for _, step := range []Range{"1m", "5m", "15m", "30m", "1h", "3h", "6h", "12h", "1d", "2d", "1w"} {
		if d, _ := step.Duration(); span/d <= mostBars {
			return step
		}
	}
	return Range(fmt.Sprintf("%dw", span/(7*day)/mostBars+1))
}

// ChartStep is the time that one bar counts. The first and the last hold only a part of their step, which began at Start.
type ChartStep struct {
	Start time.Time `json:"-"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
}

// StepsOf returns those of a series that runs between two times.
func StepsOf(series []Point, from, to time.Time) (steps []ChartStep) {
	for i, p := range series {
		if steps = append(steps, ChartStep{p.Start, from.In(p.Start.Location()), to.In(p.Start.Location())}); i > 0 {
			steps[i-1].To, steps[i].From = p.Start, p.Start
		}
	}
	return steps
}
