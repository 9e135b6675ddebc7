package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/query"
)

const mostBars = 60

var chartSteps = []query.Range{"1m", "5m", "15m", "30m", "1h", "3h", "6h", "12h", "1d", "2d", "1w"}

type overviewPage struct {
	query.Stats
	// plain counts the plain traces that are left out.
	plain int64
	// The charts run from from to to, in steps of step.
	from, to time.Time
	step     time.Duration
}

func (s *site) overview(v *visit) error {
	usage, err := v.queries.Usage(v.Context())
	if err != nil {
		return err
	}
	if usage.Turns == 0 {
		return v.show("Welcome", welcomeView(s.OTLPEndpoint, v.senders()))
	}
	if !v.params.Has("range") && !hasOwnDates(v.params) {
		r, err := v.usualRange()
		if err != nil {
			return err
		}
		v.params.Set("range", r)
	}
	return v.show("Overview", overviewView("Overview", results(func(v *visit) (templ.Component, error) {
		o, err := v.loadOverview()
		return dashboard(o), err
	})))
}

// firstStart is when the first turn in an order started, of those with a sound time. It is zero if there is none.
func (v *visit) firstStart(order query.Order) (time.Time, error) {
	sound := query.Filter{From: time.Unix(0, limits.EarliestTime), To: time.Now().Add(limits.ClockSkew)}
	first, err := v.queries.Search(v.Context(), query.Search{Filter: sound, Order: order, Limit: 1})
	if len(first.Items) == 0 {
		return time.Time{}, err
	}
	return first.Items[0].StartedAt, nil
}

// usualRange is a week, or less for a young instance, or all time if the last week has nothing to show.
func (v *visit) usualRange() (string, error) {
	oldest, err := v.firstStart(query.Oldest)
	if err != nil {
		return "", err
	}
	for _, r := range []query.Range{"1h", "24h"} {
		if d, _ := r.Duration(); time.Since(oldest) < d {
			return string(r), nil
		}
	}
	newest, err := v.firstStart(query.Newest)
	if time.Since(newest) > 7*24*time.Hour {
		return allTime, err
	}
	return "7d", err
}

func (v *visit) loadOverview() (o *overviewPage, err error) {
	o = &overviewPage{}
	// One group may be that of the turns with no name, and one more shows that a table goes on.
	whole := query.StatsRequest{Limit: topGroups + 2}
	if whole.Filter, o.plain, err = v.turnFilter(); err != nil {
		return nil, err
	}
	for _, r := range rankings {
		if r.grouping != query.GroupModel {
			whole.GroupBy = append(whole.GroupBy, r.grouping)
		}
	}
	if o.Stats, err = v.queries.Stats(v.Context(), whole); err != nil {
		return nil, err
	}
	// Every model is read, since those without a price come last however much they are used.
	models, err := v.queries.Stats(v.Context(), query.StatsRequest{Filter: whole.Filter, GroupBy: []query.Grouping{query.GroupModel}})
	if err != nil {
		return nil, err
	}
	o.Groups[query.GroupModel] = models.Groups[query.GroupModel]
	if o.from, o.to, err = v.chartedTime(whole.Filter); err != nil || o.from.IsZero() || !o.to.After(o.from) {
		return o, err
	}
	charted := query.StatsRequest{Filter: whole.Filter, Step: stepFor(o.to.Sub(o.from)), Zone: v.zone()}
	charted.Range, charted.From, charted.To = "", o.from, o.to
	o.step, _ = charted.Step.Duration()
	stats, err := v.queries.Stats(v.Context(), charted)
	o.Series = stats.Series
	return o, err
}

// chartedTime closes a filter's open ends. Imported traces may have ended long ago, and the charts then end with them.
func (v *visit) chartedTime(f query.Filter) (from, to time.Time, err error) {
	from, to = f.From, f.To
	if to.IsZero() {
		if to, err = v.firstStart(query.Newest); err != nil {
			return from, to, err
		}
		to = to.Truncate(time.Second).Add(time.Second)
	}
	if reach, ok := f.Range.Duration(); ok {
		now := time.Now().Truncate(time.Millisecond)
		return now.Add(-reach), slices.MaxFunc([]time.Time{now, to}, time.Time.Compare), nil
	}
	if from.IsZero() {
		from, err = v.firstStart(query.Oldest)
	}
	return from, to, err
}

// uncharted counts the turns of all time that no bar holds, since their clocks were broken.
func (o *overviewPage) uncharted() int64 {
	left := o.Turns
	for i := range o.Series {
		left -= o.Series[i].Turns
	}
	return left
}

func stepFor(span time.Duration) query.Range {
	for _, step := range chartSteps {
		if d, _ := step.Duration(); span/d <= mostBars {
			return step
		}
	}
	return query.Range(fmt.Sprintf("%dw", span/(7*24*time.Hour)/mostBars+1))
}

// turnsLink leads to the turns on show, narrowed further.
func turnsLink(ctx context.Context, pairs ...string) string {
	return linkWith("/turns", visitOf(ctx).filterParams(pageParam), pairs...)
}

// narrowedLink is turnsLink for the turns that also have a name. A turn may have several models, tools,
// sources or findings, so a filter on those stays beside it.
func narrowedLink(ctx context.Context, param, name string) string {
	chosen := visitOf(ctx).params[param]
	if len(chosen) == 0 || slices.ContainsFunc(chosen, func(value string) bool { return strings.EqualFold(value, name) }) {
		return turnsLink(ctx, param, name)
	}
	params := visitOf(ctx).filterParams(pageParam)
	also := query.FieldOf(param).AlsoParam()
	params[also] = append(slices.Clone(params[also]), name)
	return linkWith("/turns", params)
}

// modelShare is what the models that the URL names cost themselves.
func (o *overviewPage) modelShare(models []string) (tokens int64, sum query.Cost) {
	for _, g := range o.Groups[query.GroupModel] {
		if slices.ContainsFunc(models, func(model string) bool { return strings.EqualFold(model, g.Name) }) {
			tokens, sum.UnpricedCalls = tokens+totalTokens(g.Tokens), sum.UnpricedCalls+g.UnpricedCalls
			if g.CostUSD != nil {
				sum.CostUSD = new(*g.CostUSD + *cmp.Or(sum.CostUSD, new(0.0)))
			}
		}
	}
	return tokens, sum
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
	return v.redirectUnless(demo.Evals(v.Context(), s.App.Evals, s.App.Queries, s.App.Scores, v.holder.Instance), "/")
}
