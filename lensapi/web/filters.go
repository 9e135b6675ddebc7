package web

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

type option struct{ value, name string }

// allTime is the range that the query layer spells by leaving it out.
const allTime = "all"

var (
	rangeOptions = []option{
		{"1h", "Last hour"}, {"24h", "Last 24 hours"}, {"7d", "Last 7 days"}, {"30d", "Last 30 days"}, {"90d", "Last 90 days"}, {allTime, "All time"},
	}
	sortOptions = []option{
		{"", "Newest first"}, {string(query.Oldest), "Oldest first"}, {string(query.ByDuration), "Slowest first"},
		{string(query.ByTokens), "Most tokens"}, {string(query.ByCost), "Highest cost"},
	}

	// The filter menu has all fields but the two that stand in the toolbar.
	turnFilters    = slices.DeleteFunc(slices.Clone(query.Fields), func(f *query.Field) bool { return f.Kind == query.Words || f.Kind == query.Period })
	sessionFilters = slices.DeleteFunc(slices.Clone(turnFilters), func(f *query.Field) bool { return !f.Sessions })
)

func optionsOf[T ~string](name func(T) string, values ...T) (options []option) {
	for _, value := range values {
		options = append(options, option{string(value), name(value)})
	}
	return options
}

// valueLabel is a filter's value as pages show it.
func valueLabel(f *query.Field, value string) string {
	if f.Kind != query.Choice {
		return value
	}
	var labels []string
	for choice := range strings.SplitSeq(strings.ToUpper(value), ",") {
		if f.Param == "outcome" {
			labels = append(labels, outcomeLabel(lens.OutcomeFacet(choice)))
		} else {
			labels = append(labels, label(choice))
		}
	}
	return strings.Join(labels, " or ")
}

func choicesOf(f *query.Field) []option {
	return optionsOf(func(choice string) string { return valueLabel(f, choice) }, f.Choices...)
}

// controlValues has a value for each control of a field: those that are set, and an empty one to add to them.
func (v *visit) controlValues(f *query.Field) []string {
	if values := v.params[f.Param]; len(values) > 0 && (!f.Repeats() || v.URL.Path == "/sessions" && f.Kind != query.Choice) {
		return values
	}
	return append(slices.Clone(v.params[f.Param]), "")
}

// withChosen adds a value from the URL that is not on offer, so that sending the form keeps it.
func withChosen(options []option, value string) []option {
	if value == "" || slices.ContainsFunc(options, func(o option) bool { return strings.EqualFold(o.value, value) }) {
		return options
	}
	return append(slices.Clip(options), option{value, value})
}

// tidied drops the empty values that forms send, and moves word:value from the search box to its filter.
func tidied(params url.Values) url.Values {
	tidy := url.Values{}
	for name, values := range params {
		if values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" }); len(values) > 0 {
			tidy[name] = values
		}
	}
	query.ReadSearchBox(tidy)
	return tidy
}

// filtered sends a form's submission on to its tidy URL, which is the one to share.
func filtered(next handler) handler {
	return func(v *visit) error {
		if tidy := tidied(v.params); !maps.EqualFunc(tidy, v.params, slices.Equal) {
			return v.redirect(linkWith(v.URL.Path, tidy, partParam, v.part))
		}
		return next(v)
	}
}

// filterParams are the URL's parameters as the query layer spells them, less some.
func (v *visit) filterParams(without ...string) url.Values {
	params := maps.Clone(v.params)
	if params.Get("range") == allTime {
		params.Del("range")
	}
	for _, name := range without {
		params.Del(name)
	}
	return params
}

// withoutValue links to the first page of the current list, less one value of a filter.
func (v *visit) withoutValue(name, value string) string {
	params := maps.Clone(v.params)
	params[name] = slices.DeleteFunc(slices.Clone(params[name]), func(other string) bool { return other == value })
	return linkWith(v.URL.Path, params, "cursor", "")
}

const suggestions = 50

func (v *visit) suggestions(filters []*query.Field) (map[query.Grouping][]query.Group, error) {
	r := query.StatsRequest{Limit: suggestions}
	for _, f := range filters {
		if f.Grouping != "" {
			r.GroupBy = append(r.GroupBy, f.Grouping)
		}
	}
	stats, err := v.queries.Stats(v.Context(), r)
	return stats.Groups, err
}
