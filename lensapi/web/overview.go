package web

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/query"
)

type overviewPage struct {
	query.Stats
	// plain counts the plain traces that are left out.
	plain int64
	// steps has one for each point of the series.
	steps []query.ChartStep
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
		return overviewCards(o), err
	})))
}

// usualRange is a week, or less for a young instance, or all time if the last week has nothing to show.
func (v *visit) usualRange() (string, error) {
	oldest, err := v.queries.FirstStart(v.Context(), query.Oldest)
	if err != nil {
		return "", err
	}
	for _, r := range []query.Range{"1h", "24h"} {
		if d, _ := r.Duration(); time.Since(oldest) < d {
			return string(r), nil
		}
	}
	newest, err := v.queries.FirstStart(v.Context(), query.Newest)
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
	from, to, err := v.queries.ChartedTime(v.Context(), whole.Filter)
	if err != nil || from.IsZero() || !to.After(from) {
		return o, err
	}
	charted := query.StatsRequest{Filter: whole.Filter, Step: query.StepFor(to.Sub(from)), Zone: v.zone()}
	charted.Range, charted.From, charted.To = "", from, to
	stats, err := v.queries.Stats(v.Context(), charted)
	o.Series, o.steps = stats.Series, query.StepsOf(stats.Series, from, to)
	return o, err
}

// uncharted counts the turns of all time that no bar holds, since their clocks were broken.
func (o *overviewPage) uncharted() int64 {
	left := o.Turns
	for i := range o.Series {
		left -= o.Series[i].Turns
	}
	return left
}

// turnsLink leads to the turns on show, narrowed further.
func turnsLink(ctx context.Context, pairs ...string) string {
	return linkWith("/turns", visitOf(ctx).filterParams(pageParam), pairs...)
}

// narrowedLink is turnsLink for the turns that also have a name.
func narrowedLink(ctx context.Context, param, name string) string {
	return linkWith("/turns", narrowed(visitOf(ctx).filterParams(pageParam), param, name))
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
	return v.redirectUnless(demo.Evals(v.Context(), s.App.Playground, s.App.Scores, v.holder.Instance), "/")
}
