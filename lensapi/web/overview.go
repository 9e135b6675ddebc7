package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/query"
)

const (
	topGroups = 6
	mostBars  = 60
)

var chartSteps = []query.Range{"1m", "5m", "15m", "30m", "1h", "3h", "6h", "12h", "1d", "2d", "1w"}

type overviewPage struct {
	query.Stats
	// params are the filters that every link to the turns keeps.
	params url.Values
	step   time.Duration
}

func (s *site) overview(v *visit) error {
	usage, err := v.queries.Usage(v.Context())
	if err != nil {
		return err
	}
	if usage.Turns == 0 {
		return v.show("Welcome", welcomeView(s.OTLPEndpoint, v.senders()))
	}
	if !v.params.Has("range") && !v.params.Has("from") && !v.params.Has("to") {
		r, err := v.usualRange(usage.OldestTurn)
		if err != nil {
			return err
		}
		v.params.Set("range", r)
	}
	return v.show("Overview", overviewView(results(func(v *visit) (templ.Component, error) {
		o, err := v.loadOverview(usage.OldestTurn)
		return dashboard(o), err
	})))
}

// usualRange is a week, or less for a young instance, or all time if the last week has nothing to show.
func (v *visit) usualRange(oldest time.Time) (string, error) {
	for _, r := range []query.Range{"1h", "24h"} {
		if d, _ := r.Duration(); time.Since(oldest) < d {
			return string(r), nil
		}
	}
	week, err := v.queries.Stats(v.Context(), query.StatsRequest{Filter: query.Filter{Range: "7d"}})
	if week.Turns == 0 {
		return allTime, err
	}
	return "7d", err
}

func (v *visit) loadOverview(oldest time.Time) (*overviewPage, error) {
	o := &overviewPage{params: v.filterParams()}
	f, err := query.ParseFilter(o.params)
	if err != nil {
		return nil, err
	}
	from, to := cmp.Or(f.From, oldest), cmp.Or(f.To, time.Now())
	if reach, ok := f.Range.Duration(); ok {
		from = slices.MaxFunc([]time.Time{f.From, time.Now().Add(-reach)}, time.Time.Compare)
	} else if f.To.IsZero() {
		// Imported traces may have ended long ago, and the charts then end with them.
		newest, err := v.queries.Search(v.Context(), query.Search{Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(newest.Items) > 0 && newest.Items[0].StartedAt.After(f.From) {
			to = newest.Items[0].StartedAt.Add(time.Millisecond)
			f.To = to
		}
	}
	step := stepFor(to.Sub(from))
	o.step, _ = step.Duration()
	o.Stats, err = v.queries.Stats(v.Context(), query.StatsRequest{
		Filter: f, Step: step, GroupBy: []query.Grouping{query.GroupAgent, query.GroupModel, query.GroupTool, query.GroupUser, query.GroupSource},
	})
	return o, err
}

func stepFor(span time.Duration) query.Range {
	for _, step := range chartSteps {
		if d, _ := step.Duration(); span/d <= mostBars {
			return step
		}
	}
	return query.Range(fmt.Sprintf("%dw", span/(7*24*time.Hour)/mostBars+1))
}

// turns links to the turns on show, narrowed further.
func (o *overviewPage) turns(pairs ...string) string { return linkWith("/turns", o.params, pairs...) }

// top returns a grouping's largest groups, leaving out the turns that are in none.
func (o *overviewPage) top(grouping query.Grouping) []query.Group {
	groups := slices.DeleteFunc(slices.Clone(o.Groups[grouping]), func(g query.Group) bool { return g.Name == "" })
	return groups[:min(len(groups), topGroups)]
}

func (s *site) loadDemo(v *visit) error {
	requests, err := demo.Requests(time.Now())
	if err != nil {
		return err
	}
	for _, request := range requests {
		if _, err := s.App.Intake.Ingest(v.Context(), v.holder.Instance, otlp.Traces, request); err != nil {
			return err
		}
	}
	return v.redirect("/")
}
