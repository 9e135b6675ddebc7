package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// whichParam says which of the URL's turns to explain: one of whichOptions, a score's measure, or more filters as a query string.
const (
	whichParam    = "which"
	whichFailed   = ""
	whichMatching = "matching"
	whichPeriod   = "period"
)

var whichOptions = []option{
	{whichFailed, "The failed turns"}, {string(query.ByDuration), "The slowest turns"}, {string(query.ByCost), "The costliest turns"},
	{string(query.ByTokens), "The turns with most tokens"}, {whichMatching, "Those that match, against the rest"}, {whichPeriod, "This time, against other times"},
}

// whichFor picks the turns that an order lists first, or else the failed ones.
func whichFor(order query.Order) string {
	if order == query.ByDuration || order == query.ByCost || order == query.ByTokens {
		return string(order)
	}
	return whichFailed
}

// explainListLink explains the turns of a list. Its own dates are those of a bar that was clicked.
func explainListLink(params url.Values) string {
	filters, which := onlyFilters(params), whichFor(query.Order(params.Get("sort")))
	if hasOwnDates(filters) {
		which = whichPeriod
	} else if len(withParams(filters, "range", "")) > 0 {
		which = whichMatching
	}
	return rangedLink(explainPath, filters, whichParam, which)
}

// explanation is what sets some turns apart, with the filters that choose them.
type explanation struct {
	query.Explanation
	filters url.Values
	// which says in words how they were chosen, where their option does not.
	which string
}

func explainScreen(v *visit) error {
	options, which := slices.Clone(whichOptions), v.params.Get(whichParam)
	if v.part == "" {
		scores, err := v.scoreMeasures()
		if err != nil {
			return err
		}
		for _, m := range scores {
			options = append(options, option{m.Name, scoredTurns(m)})
		}
	}
	if more, err := url.ParseQuery(which); err == nil && strings.Contains(which, "=") && !strings.HasPrefix(which, "score.") {
		options = append(options, option{which, "Turns with " + inWords(more)})
	}
	return v.show("Explain", explainView(options, results(func(v *visit) (templ.Component, error) {
		e, err := v.loadExplanation()
		return explanationView(e), err
	})))
}

func scoredTurns(m query.ChartMeasure) string {
	if m.Label != "" {
		return "Turns with " + m.Score + ": " + m.Label
	}
	return "Turns low in " + m.Score
}

func inWords(filters url.Values) string {
	var tests []string
	for _, param := range slices.Sorted(maps.Keys(filters)) {
		for _, value := range filters[param] {
			switch field := query.FieldOf(param); {
			case field == nil:
				tests = append(tests, param+"="+value)
			case param == field.NotParam():
				tests = append(tests, "no "+strings.TrimSuffix(strings.ToLower(field.Title)+" "+value, " "+query.AnyValue))
			default:
				tests = append(tests, strings.ToLower(field.Title)+" "+valueLabel(field, value))
			}
		}
	}
	return oneLine(strings.Join(tests, " and "))
}

func (v *visit) loadExplanation() (*explanation, error) {
	params, hidesPlain, err := v.listParams(whichParam)
	if err != nil {
		return nil, err
	}
	all, err := query.ParseFilter(params)
	if err != nil {
		return nil, err
	}
	e, r := &explanation{filters: onlyFilters(v.params)}, query.ExplainRequest{Among: &all}
	switch which := v.params.Get(whichParam); which {
	case whichPeriod:
		r.Range, r.From, r.To = all.Range, all.From, all.To
		all.Range, all.From, all.To = "", time.Time{}, time.Time{}
	case whichMatching:
		r.Filter, all = all, query.Filter{Range: all.Range, From: all.From, To: all.To}
		if hidesPlain {
			all = all.And("kind", query.AgentTurn)
		}
	default:
		var more url.Values
		if more, e.which, err = v.chosenBy(which, &all); err != nil {
			return nil, err
		}
		if r.Filter, err = query.ParseFilter(more); err != nil {
			return nil, err
		}
		for param, values := range withoutEmpty(more) {
			for _, value := range values {
				e.filters = narrowed(e.filters, param, value)
			}
		}
	}
	e.Explanation, err = v.queries.Explain(v.Context(), r)
	return e, err
}

// chosenBy returns the filters that pick the turns to explain among all. For a score it narrows all to the scored.
func (v *visit) chosenBy(which string, all *query.Filter) (more url.Values, words string, err error) {
	if which == whichFailed {
		return url.Values{"outcome": {string(lens.OutcomeFacetFAILED)}}, "", nil
	}
	if whichFor(query.Order(which)) == which {
		return v.greatest(query.Order(which), *all)
	}
	if m, _ := query.ChartMeasureNamed(which); m.Score != "" {
		all.Conditions = append(all.Conditions, query.Condition{Field: query.FieldOf("feedback"), Key: m.Score})
		if m.Label != "" {
			return url.Values{"feedback": {m.Score + "=" + m.Label}}, "", nil
		}
		stats, err := v.queries.Stats(v.Context(), query.StatsRequest{Filter: *all})
		mean := *cmp.Or(stats.Scores[m.Score].Mean, new(0.0))
		return url.Values{"feedback": {m.Score + "<" + exactly(mean)}}, "below the mean of " + readable.Short(mean), err
	}
	if more, err = url.ParseQuery(which); err != nil || !strings.Contains(which, "=") {
		return nil, "", refusal{http.StatusBadRequest, "Not understood", "Choose which turns to explain."}
	}
	return more, "", nil
}

// greatest picks the first twentieth of some turns in an order. Of very many it picks fewer, which is as telling.
func (v *visit) greatest(order query.Order, all query.Filter) (more url.Values, words string, err error) {
	const most = 2000
	count, _, err := v.queries.Count(v.Context(), all)
	if err != nil {
		return nil, "", err
	}
	found, err := v.queries.Search(v.Context(), query.Search{Filter: all, Order: order, Skip: int(min(max(count/20, 1), most)) - 1, Limit: 1})
	var last query.TurnItem
	if len(found.Items) > 0 {
		last = found.Items[0]
	}
	var param string
	var least float64
	switch order {
	case query.ByDuration:
		param, least = "minDurationMs", float64(*cmp.Or(last.DurationMs, new(int64(0))))
		words = readable.Millis(least)
	case query.ByCost:
		param, least = "minCostUsd", *cmp.Or(last.CostUSD, new(0.0))
		words = readable.Dollars(least)
	default:
		param, least = "minTokens", float64(last.Tokens.Input+last.Tokens.Output)
		words = compact(least) + " tokens"
	}
	return url.Values{param: {exactly(least)}}, "of " + words + " or more", err
}

func exactly(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// filtersOf chooses the explained turns that have what a difference names.
func (e *explanation) filtersOf(d *query.Difference) url.Values {
	filters := e.filters
	for _, t := range d.Where {
		if within, ok := inGroup(filters, []query.Grouping{t.Of}, []string{t.Name}); ok {
			filters = within
		}
	}
	return filters
}
