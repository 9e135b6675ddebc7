package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

type option struct{ value, name string }

var (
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

var choiceLabels = map[string]string{
	string(lens.OutcomeFacetUNSET): outcomeLabel(lens.OutcomeFacetUNSET), query.AgentTurn: "Agent turn", query.PlainTrace: "Plain trace",
}

// valueLabel is a filter's value as pages show it.
func valueLabel(f *query.Field, value string) string {
	if f.Kind != query.Choice {
		return value
	}
	var labels []string
	for choice := range strings.SplitSeq(strings.ToUpper(value), ",") {
		labels = append(labels, cmp.Or(choiceLabels[choice], label(choice)))
	}
	return strings.Join(labels, " or ")
}

// controlTitle says how a field's further controls join its first.
func controlTitle(f *query.Field, control int) string {
	switch {
	case control == 0:
		return f.Title
	case f.Kind >= query.ScoreTest:
		return "And " + strings.ToLower(f.Title)
	}
	return "Or " + strings.ToLower(f.Title)
}

// otherForms are the parameters that a field has beside its own, with their titles.
func otherForms(f *query.Field) []option {
	return []option{{f.AlsoParam(), f.Title + " also"}, {f.NotParam(), f.Title + " is not"}}
}

func choicesOf(f *query.Field) []option {
	return optionsOf(func(choice string) string { return valueLabel(f, choice) }, f.Choices...)
}

func (v *visit) listsSessions() bool { return v.URL.Path == "/sessions" }

// controlValues has a value for each control of a field: those that are set, and an empty one to add to them.
func (v *visit) controlValues(f *query.Field) []string {
	if values := v.params[f.Param]; len(values) > 0 && (!f.Repeats() || v.listsSessions() && f.Kind != query.Choice) {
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

// filtered sends a form's submission on to its tidy URL, which is the one to share.
func filtered(next handler) handler {
	return func(v *visit) error {
		tidy := withoutEmpty(v.params)
		if err := v.readID(tidy); err != nil {
			return err
		}
		query.ReadSearchBox(tidy)
		if v.tidyDates(tidy); !maps.EqualFunc(tidy, v.params, slices.Equal) {
			return v.redirect(linkWith(v.URL.Path, tidy, partParam, v.part))
		}
		return next(v)
	}
}

// withoutEmpty drops the empty values that forms send.
func withoutEmpty(params url.Values) url.Values {
	kept := url.Values{}
	for name, values := range params {
		if values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" }); len(values) > 0 {
			kept[name] = values
		}
	}
	return kept
}

// readID takes the search box for a session's or a user's id if it is one, and no turn holds it as text.
func (v *visit) readID(params url.Values) error {
	text := strings.TrimSpace(params.Get("q"))
	if text == "" {
		return nil
	}
	for _, param := range []string{"sessionId", "userId"} {
		owned, err := v.queries.Search(v.Context(), query.Search{Filter: query.Where(param, text), Limit: 1})
		if err != nil {
			return err
		}
		if len(owned.Items) == 0 {
			continue
		}
		// An id of punctuation alone cannot be searched for, which is no fault.
		if said, _ := v.queries.Search(v.Context(), query.Search{Filter: query.Filter{Text: text}, Limit: 1}); len(said.Items) == 0 {
			params.Del("q")
			params.Set(param, text)
		}
		return nil
	}
	return nil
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

// listParams are filterParams with days and months as times. Where there are agent turns they leave
// out plain traces, unless the URL chooses a kind or a session; hidesPlain reports that.
func (v *visit) listParams(without ...string) (params url.Values, hidesPlain bool, err error) {
	params = v.filterParams(append(without, pageParam)...)
	if from, to, ok := query.CalendarRange(params.Get("range"), time.Now().In(v.zone())); ok && !v.listsSessions() {
		params.Del("range")
		params.Set("from", spellTime(from))
		params.Set("to", spellTime(to))
	}
	if !params.Has("kind") && !params.Has("kind!") && !params.Has("sessionId") {
		if hidesPlain, err = v.queries.HasAgentTurns(v.Context()); hidesPlain {
			params.Set("kind", query.AgentTurn)
		}
	}
	return params, hidesPlain, err
}

// turnFilter returns the URL's filter, and how many plain traces it leaves out unasked.
func (v *visit) turnFilter() (f query.Filter, plain int64, err error) {
	params, hidesPlain, err := v.listParams("sort", "cursor", "limit")
	if err != nil {
		return f, 0, err
	}
	if f, err = query.ParseFilter(params); err != nil || !hidesPlain || f.Text != "" { // they have no text to find
		return f, 0, err
	}
	params.Set("kind", query.PlainTrace)
	hidden, err := query.ParseFilter(params)
	if err == nil {
		plain, _, err = v.queries.Count(v.Context(), hidden)
	}
	return f, plain, err
}

// withoutValue links to the first page of the current list, less one value of a filter.
func (v *visit) withoutValue(name, value string) string {
	params := maps.Clone(v.params)
	params[name] = slices.DeleteFunc(slices.Clone(params[name]), func(other string) bool { return other == value })
	return linkWith(v.URL.Path, params, "cursor", "", pageParam, "")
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
