// Package alerts watches stats queries, and tells destinations when a condition starts and stops holding.
package alerts

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/query"
)

// Today is the window that begins at midnight.
const Today = "today"

// Rule is a stats query and one condition.
type Rule struct {
	Name   string `json:"name"`
	Metric string `json:"metric,omitzero"`
	// Filter is a query string of the filters that stats take, without times.
	Filter string `json:"filter,omitzero"`
	// GroupBy makes each group fire by itself.
	GroupBy query.Grouping `json:"groupBy,omitzero"`
	// Window is a period, or Today in the zone TZ.
	Window string `json:"window,omitzero"`
	TZ     string `json:"tz,omitzero"`

	Above      *float64 `json:"above,omitzero"`
	Below      *float64 `json:"below,omitzero"`
	Unusual    bool     `json:"unusual,omitzero"`
	NoData     bool     `json:"noData,omitzero"`
	NewProblem bool     `json:"newProblem,omitzero"`

	// MinTurns keeps a window with fewer turns from firing.
	MinTurns int64 `json:"minTurns,omitzero"`
	// Notify names destinations. None means all.
	Notify []string `json:"notify,omitempty"`
}

// watch is a rule that has been read.
type watch struct {
	Rule
	metric metric
	filter query.Filter
	length time.Duration
	zone   *time.Location
}

func invalid(member, detail string) error {
	return query.Invalid{{Pointer: "/" + member, Detail: detail}}
}

func checkName(name string) error {
	if n := utf8.RuneCountInString(name); n < 1 || n > limits.AlertNameChars || strings.ContainsFunc(name, unicode.IsControl) || strings.Trim(name, ".") == "" {
		return invalid("name", fmt.Sprintf("must be one line of 1 to %d characters", limits.AlertNameChars))
	}
	return nil
}

// compile fills in what a rule leaves out, or says what is wrong with it.
func (r Rule) compile() (*watch, error) {
	conditions := 0
	for _, isSet := range []bool{r.Above != nil, r.Below != nil, r.Unusual, r.NoData, r.NewProblem} {
		if isSet {
			conditions++
		}
	}
	switch bound := *cmp.Or(r.Above, r.Below, new(0.0)); {
	case conditions != 1:
		return nil, invalid("above", "or else below, unusual, noData or newProblem must be given, and only one of them")
	case math.IsNaN(bound) || math.IsInf(bound, 0):
		return nil, invalid("above", "or below must be a number")
	case r.MinTurns < 0:
		return nil, invalid("minTurns", "cannot be negative")
	case r.NewProblem && r.GroupBy != "" && r.GroupBy != query.GroupProblem:
		return nil, invalid("groupBy", "must be left out with newProblem, where each problem is a group: narrow it with a filter")
	case r.NewProblem:
		r.Metric, r.GroupBy, r.Window, r.MinTurns = turnsMetric, query.GroupProblem, cmp.Or(r.Window, "1d"), cmp.Or(r.MinTurns, 3)
	case r.NoData:
		r.Metric, r.MinTurns = turnsMetric, 0
	}
	w := &watch{Rule: r}
	return w, cmp.Or(w.readMetric(), w.readWindow(), w.readQuery())
}

func (w *watch) readMetric() error {
	var known bool
	if w.metric, known = metricNamed(strings.TrimSpace(w.Metric)); !known {
		return invalid("metric", "must be one of "+BudgetShare+", "+query.ChartMeasureNames())
	}
	w.Metric = w.metric.Name
	switch {
	case w.Metric == BudgetShare && (w.Above == nil || w.Filter != "" || w.GroupBy != ""):
		return invalid("metric", "budgetShare takes above, and no filter or groupBy")
	case w.metric.kind() == share && *cmp.Or(w.Above, w.Below, new(0.0)) > 1:
		return invalid("metric", w.Metric+" is a share of 1: write 0.05 for 5%")
	}
	return nil
}

func (w *watch) readWindow() (err error) {
	if w.zone, err = time.LoadLocation(w.TZ); err != nil || w.TZ == "Local" {
		return invalid("tz", "must name a zone as IANA does, such as Europe/Oslo")
	}
	if w.Window = cmp.Or(strings.TrimSpace(w.Window), "5m"); strings.EqualFold(w.Window, Today) {
		if w.Window, w.length = Today, units.Day; w.Above == nil {
			return invalid("window", "today goes only with above, as every day starts empty")
		}
		return nil
	}
	if w.length, err = units.ParsePeriod(w.Window); err != nil {
		return invalid("window", err.Error())
	}
	if w.length < time.Minute || w.length > 31*units.Day || w.length%time.Minute != 0 {
		return invalid("window", "must be whole minutes from 1m to 31d, or today")
	}
	return nil
}

func (w *watch) readQuery() error {
	values, err := url.ParseQuery(strings.TrimPrefix(strings.TrimSpace(w.Filter), "?"))
	if err == nil {
		w.filter, err = query.ParseFilter(values)
	}
	if err != nil {
		return invalid("filter", "must be filters as in a URL, such as agentId=support&environment=production: "+err.Error())
	}
	if w.filter.Range != "" || !w.filter.From.IsZero() || !w.filter.To.IsZero() {
		return invalid("filter", "must not have range, from or to: the window sets the time")
	}
	w.Filter = values.Encode()
	grouped, err := query.ParseStats(url.Values{"groupBy": {string(w.GroupBy)}})
	if err != nil {
		return err
	}
	if len(grouped.GroupBy) > 1 {
		return invalid("groupBy", "must be one grouping, or a pair such as agent*model")
	}
	if w.GroupBy = cmp.Or(grouped.GroupBy...); w.Metric == "toolCalls" && !slices.Contains(w.GroupBy.Parts(), query.GroupTool) {
		return invalid("groupBy", "must have tool, as toolCalls are counted for each tool")
	}
	return nil
}

// start returns when the window that ends at a time begins.
func (w *watch) start(end time.Time) time.Time {
	if w.Window != Today {
		return end.Add(-w.length)
	}
	year, month, day := end.Add(-time.Nanosecond).In(w.zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, w.zone)
}

// checkEvery is the time between checks. It grows with the number of an instance's alerts, to leave room for ingest.
func (w *watch) checkEvery(alerts int) time.Duration {
	return min(max(w.length/30, time.Duration(alerts)*150*time.Millisecond), time.Minute)
}

// clearAfter is how long the condition must have ceased, so that a value at the bound does not fire again and again.
func (w *watch) clearAfter() time.Duration { return min(w.length/5, 5*time.Minute) }

// Describe says the condition in words.
func (r Rule) Describe() string {
	m, _ := metricNamed(r.Metric)
	var text string
	switch {
	case r.NewProblem:
		return fmt.Sprintf("A new problem in %s or more within %s", readable.Plural(r.MinTurns, "turn"), r.Window)
	case r.NoData:
		text = "No turns"
	case r.Unusual:
		text = m.Title + " far from usual"
	case r.Above != nil:
		text = m.Title + " above " + m.format(*r.Above)
	case r.Below != nil:
		text = m.Title + " below " + m.format(*r.Below)
	}
	switch {
	case r.Metric == BudgetShare:
	case r.Window == Today:
		text += " today"
	default:
		text += " in " + r.Window
	}
	if r.GroupBy != "" {
		text += ", for any " + string(r.GroupBy)
	}
	return text
}

// Format writes a value of the rule's metric.
func (r Rule) Format(value float64) string {
	m, _ := metricNamed(r.Metric)
	return m.format(value)
}
