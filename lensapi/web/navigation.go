package web

import (
	"slices"
	"strings"
)

// destination is a screen that the navigation leads to.
type destination struct {
	name, path, icon string
	// key follows g.
	key string
	// under are the starts of the other paths that belong to it.
	under []string
	// about tells a newcomer what it is for.
	about string
}

type destinationGroup struct {
	name string
	all  []destination
}

// navigation follows the work, from a trace to a fix that is watched.
var navigation = []destinationGroup{
	{"Trace", []destination{
		{"Overview", "/", "gauge", "o", []string{"/top/"}, "How your agents are doing, at a glance"},
		{"Sessions", "/sessions", "chat", "s", []string{"/session"}, "Read whole conversations"},
		{"Turns", "/turns", "search", "t", []string{"/turns/", "/compare"}, "Search single requests, and open one step by step"},
	}},
	{"Analyse", []destination{
		{"Problems", problemsPath, "alert", "b", nil, "Errors that keep coming back"},
		{"Explain", explainPath, "filter", "x", nil, "What sets the failed, slow or costly turns apart"},
		{"Charts", chartPath, "chart", "a", nil, "Any figure, by customer, release or model"},
		{"Dashboards", dashboardsPath, "grid", "d", []string{dashboardPath}, "Saved charts, side by side"},
	}},
	{"Improve", []destination{
		{"Prompts", promptsPath, "document", "p", []string{promptPath}, "Keep prompts in versions, and see how each did"},
		{"Playground", playgroundPath, "play", "l", nil, "Make a model call again, with changes"},
		{"Data sets", datasetsPath, "retrieval", "i", []string{datasetPath}, "Keep turns and examples as tests"},
		{"Experiments", experimentsPath, "compare", "e", []string{experimentPath}, "Prove a change on a data set before it ships"},
	}},
	{"Watch", []destination{
		{"Evaluators", evaluatorsPath, "check", "v", []string{evaluatorPath}, "Score turns by a rule or a judge as they come"},
		{"Review", reviewPath, "up", "h", nil, "Pass or fail turns by hand"},
		{"Alerts", alertsPath, "bell", "w", []string{alertsPath}, "Be told when a figure goes wrong"},
	}},
	{"Set up", []destination{
		{"Router", "/router", "model", "r", []string{"/router"}, "Call models through lenscol, within a budget"},
		{"Settings", "/settings", "system", ",", []string{"/settings"}, "Senders, storage, keys, people and prices"},
	}},
}

func destinations() (all []destination) {
	for _, group := range navigation {
		all = append(all, group.all...)
	}
	return all
}

func (d destination) holds(path string) bool {
	return path == d.path || slices.ContainsFunc(d.under, func(start string) bool { return strings.HasPrefix(path, start) })
}

// sharingFilters are the screens between which the filters stay.
var sharingFilters = []string{problemsPath, explainPath, chartPath, seenPromptsPath}

func (v *visit) linkTo(path string) string {
	if slices.Contains(sharingFilters, path) && slices.Contains(sharingFilters, v.URL.Path) {
		return linkWith(path, onlyFilters(v.params))
	}
	return path
}

// screenName is that of the destination that the visitor is at.
func (v *visit) screenName() string {
	for _, d := range destinations() {
		if d.holds(v.URL.Path) {
			return d.name
		}
	}
	return "Menu"
}
