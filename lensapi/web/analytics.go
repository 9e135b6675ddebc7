package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/query"
)

// Names go in the query, as they may hold slashes.
const (
	chartPath, explainPath        = "/chart", "/explain"
	dashboardsPath, dashboardPath = "/dashboards", "/dashboard"
	viewPath                      = "/view"
	problemsPath, seenPromptsPath = "/problems", "/prompt-versions"
)

func (s *site) routeAnalytics(mux *http.ServeMux) {
	for pattern, handle := range map[string]handler{
		chartPath: ranged(chartScreen), explainPath: ranged(explainScreen), problemsPath: ranged(problemsScreen), seenPromptsPath: ranged(seenPromptsScreen),
		dashboardsPath: dashboardsScreen, dashboardPath: filtered(dashboardScreen), "/suggestions": suggestTests,
	} {
		mux.Handle("GET "+pattern, s.signedIn(mayRead, handle))
	}
	for pattern, handle := range map[string]handler{
		viewPath: saveView, viewPath + "/delete": deleteView,
		dashboardsPath: createDashboard, dashboardPath + "/arrange": arrangeDashboard, dashboardPath + "/delete": deleteDashboard,
	} {
		mux.Handle("POST "+pattern, s.signedIn(mayWrite, handle))
	}
}

// ranged is filtered for a page that starts with the usual range, which it puts in the URL.
func ranged(next handler) handler {
	return filtered(func(v *visit) error {
		if v.params.Has("range") || hasOwnDates(v.params) {
			return next(v)
		}
		usual, err := v.usualRange()
		return v.redirectUnless(err, linkWith(v.URL.Path, v.params, "range", usual))
	})
}

// onlyFilters keeps the parameters that choose turns, for a link to another page that takes them.
func onlyFilters(params url.Values) url.Values {
	kept := maps.Clone(params)
	maps.DeleteFunc(kept, func(name string, _ []string) bool { return query.FieldOf(name) == nil })
	return kept
}

// rangedLink leads to a ranged page, for which no range would not mean all time.
func rangedLink(path string, params url.Values, pairs ...string) string {
	if !params.Has("range") && !hasOwnDates(params) {
		pairs = append([]string{"range", allTime}, pairs...)
	}
	return linkWith(path, params, pairs...)
}

// narrowed returns the filters for those of some turns that also pass another. A turn may have several models,
// tools or tags, so a filter on those stays beside it.
func narrowed(params url.Values, param, value string) url.Values {
	params = maps.Clone(params)
	field, chosen := query.FieldOf(param), params[param]
	isChosen := slices.ContainsFunc(chosen, func(other string) bool {
		return other == value || (field.AnyCase || field.Kind == query.Choice) && strings.EqualFold(other, value)
	})
	switch {
	case !field.Repeats():
		params.Set(param, value)
	case param != field.Param || field.Kind >= query.ScoreTest:
		if !isChosen {
			params[param] = append(slices.Clone(chosen), value)
		}
	case len(chosen) == 0 || isChosen:
		params.Set(param, value)
	default:
		params[field.AlsoParam()] = append(slices.Clone(params[field.AlsoParam()]), value)
	}
	return params
}

// inGroup narrows filters to a group. It reports false for one that no filter can choose.
func inGroup(params url.Values, by []query.Grouping, names []string) (url.Values, bool) {
	for i, name := range names {
		param, value := by[i].Parameter(name)
		if name == turn.Other {
			return nil, false
		}
		params = narrowed(params, param, value)
	}
	return params, true
}

func groupingTitle(g query.Grouping) string {
	if key, isAttribute := strings.CutPrefix(string(g), query.AttributePrefix); isAttribute {
		return key
	}
	param, _ := g.Parameter("any")
	return query.FieldOf(param).Title
}

// groupLabel is a group's name as pages show it.
func groupLabel(g query.Grouping, name string) string {
	if name == "" {
		return "(none)"
	}
	param, _ := g.Parameter(name)
	return valueLabel(query.FieldOf(param), name)
}

// suggestTests answers what is being typed as a filter on attributes: with keys, and after an equals sign with values.
func suggestTests(v *visit) error {
	r := query.LabelsRequest{Contains: v.params.Get("typed"), Limit: suggestions}
	key, value, hasValue := strings.Cut(r.Contains, "=")
	if hasValue {
		r.Of, r.Contains = query.Grouping(query.AttributePrefix+strings.TrimSuffix(key, "!")), value
	}
	list, err := v.queries.Labels(v.Context(), r)
	if err != nil && v.explain(err).status != http.StatusBadRequest { // what is half typed may be no key
		return err
	}
	var offered []query.LabelCount
	for _, item := range list.Items {
		if hasValue {
			offered = append(offered, query.LabelCount{Name: key + "=" + item.Name, Turns: item.Turns})
		} else if name, isAttribute := strings.CutPrefix(item.Name, query.AttributePrefix); isAttribute {
			offered = append(offered, query.LabelCount{Name: name, Turns: item.Turns})
		}
	}
	return v.show("Suggestions", countedOptions(offered))
}

// listRequest asks for the first of a list, of as many as the URL's limit says.
func (v *visit) listRequest() (query.ListRequest, error) {
	params, _, err := v.listParams()
	if err != nil {
		return query.ListRequest{}, err
	}
	return query.ParseList(params)
}

func problemsScreen(v *visit) error {
	return v.show("Problems", recurrencesPage("Problems", "Errors that keep coming back, grouped without their ids and numbers.",
		results(func(v *visit) (templ.Component, error) {
			r, err := v.listRequest()
			if err != nil {
				return nil, err
			}
			list, err := v.queries.Problems(v.Context(), r)
			return problemCards(list), err
		})))
}

func seenPromptsScreen(v *visit) error {
	return v.show("Prompt versions", recurrencesPage("Prompts", "When each system prompt began, what changed in it, and how its turns went.",
		results(func(v *visit) (templ.Component, error) {
			r, err := v.listRequest()
			if err != nil {
				return nil, err
			}
			list, err := v.queries.PromptVersions(v.Context(), r)
			return promptCards(list), err
		})))
}
