package web

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

type option struct{ value, name string }

// filter is a URL parameter that the filter menu can set.
type filter struct {
	param, name string
	// word is what stands before a colon in the search box.
	word    string
	hint    string
	options []option
	// suggests names the grouping whose largest groups are offered as values.
	suggests query.Grouping
}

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

	agentFilter   = filter{param: "agentId", name: "Agent", word: "agent", suggests: query.GroupAgent}
	userFilter    = filter{param: "userId", name: "User", word: "user"}
	outcomeFilter = filter{param: "outcome", name: "Outcome", word: "outcome", options: optionsOf(outcomeLabel,
		lens.OutcomeFacetCOMPLETED, lens.OutcomeFacetFAILED, lens.OutcomeFacetREFUSED,
		lens.OutcomeFacetTIMEOUT, lens.OutcomeFacetABANDONED, lens.OutcomeFacetUNSET)}

	sessionFilters = []filter{agentFilter, userFilter, outcomeFilter, {param: "sessionIdPrefix", name: "Id starts with"}}
	turnFilters    = []filter{
		outcomeFilter,
		{param: "finding", name: "Finding", word: "finding", options: optionsOf(label, query.FindingNames...)},
		agentFilter, userFilter,
		{param: "model", name: "Model", word: "model", suggests: query.GroupModel},
		{param: "tool", name: "Tool", word: "tool", suggests: query.GroupTool},
		{param: "sessionId", name: "Session", word: "session"},
		{param: "feedback", name: "Feedback", word: "feedback", hint: "any, none or helpful<0.5"},
		{param: "from", name: "From"}, {param: "to", name: "Before"},
		{param: "minDurationMs", name: "Min. duration (ms)"}, {param: "maxDurationMs", name: "Max. duration (ms)"},
		{param: "minTokens", name: "Min. tokens"}, {param: "maxTokens", name: "Max. tokens"},
		{param: "minCostUsd", name: "Min. cost ($)"}, {param: "maxCostUsd", name: "Max. cost ($)"},
		{param: "attr", name: "Attribute", word: "attr", hint: "key or key=value"},
	}
)

func optionsOf[T ~string](name func(T) string, values ...T) (options []option) {
	for _, value := range values {
		options = append(options, option{string(value), name(value)})
	}
	return options
}

// withChosen adds a value from the URL that is not on offer, so that sending the form keeps it.
func withChosen(options []option, value string) []option {
	if value == "" || slices.ContainsFunc(options, func(o option) bool { return strings.EqualFold(o.value, value) }) {
		return options
	}
	return append(slices.Clip(options), option{value, value})
}

func (f filter) isTime() bool { return f.param == "from" || f.param == "to" }

func (f filter) show(value string) string {
	if i := slices.IndexFunc(f.options, func(o option) bool { return strings.EqualFold(o.value, value) }); i >= 0 {
		return f.options[i].name
	}
	return value
}

// searchTerm matches a quoted phrase, or word:value with the value quoted or not.
var searchTerm = regexp.MustCompile(`"[^"]*"|(?:^|\s)(\pL+):(?:"([^"]+)"|([^\s"]+))`)

// tidied drops the empty values that forms send, and moves word:value from the search box to its filter.
func tidied(params url.Values) url.Values {
	tidy := url.Values{}
	for name, values := range params {
		if values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" }); len(values) > 0 {
			tidy[name] = values
		}
	}
	text := searchTerm.ReplaceAllStringFunc(tidy.Get("q"), func(term string) string {
		match := searchTerm.FindStringSubmatch(term)
		i := slices.IndexFunc(turnFilters, func(f filter) bool { return f.word != "" && strings.EqualFold(f.word, match[1]) })
		if i < 0 {
			return term
		}
		if name := turnFilters[i].param; name == "attr" {
			tidy.Add(name, match[2]+match[3])
		} else {
			tidy.Set(name, match[2]+match[3])
		}
		return ""
	})
	if tidy.Del("q"); strings.TrimSpace(text) != "" {
		tidy.Set("q", strings.TrimSpace(text))
	}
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

func (v *visit) suggestions(filters []filter) (map[query.Grouping][]query.Group, error) {
	r := query.StatsRequest{Limit: suggestions}
	for _, f := range filters {
		if f.suggests != "" {
			r.GroupBy = append(r.GroupBy, f.suggests)
		}
	}
	stats, err := v.queries.Stats(v.Context(), r)
	return stats.Groups, err
}
