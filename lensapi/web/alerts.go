package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/alerts"
	"github.com/lenscol/lenscol/internal/query"
)

const (
	alertsPath  = "/alerts"
	rulePath    = "/alerts/rule"
	targetsPath = "/alerts/destinations"
)

func (s *site) alertRoutes(mux *http.ServeMux) {
	mux.Handle("GET "+alertsPath, s.signedIn(mayRead, alertsScreen))
	mux.Handle("GET "+rulePath, s.signedIn(mayRead, ruleScreen))
	mux.Handle("GET "+alerts.EpisodePath, s.signedIn(mayRead, followEpisode))
	mux.Handle("GET /alerts/backtest", s.signedIn(mayRead, backtestScreen))
	mux.Handle("POST "+rulePath, s.signedIn(mayWrite, saveRule))
	mux.Handle("POST /alerts/silence", s.signedIn(mayWrite, silenceAlert))
	mux.Handle("POST /alerts/delete", s.signedIn(mayWrite, deleteAlert))
	mux.Handle("GET "+targetsPath, s.signedIn(mayRead, targetsScreen))
	mux.Handle("POST "+targetsPath, s.signedIn(mayWrite, addTarget))
	mux.Handle("POST "+targetsPath+"/test", s.signedIn(mayWrite, testTarget))
	mux.Handle("POST "+targetsPath+"/remove", s.signedIn(mayWrite, removeTarget))
}

func (v *visit) alerts() *alerts.Instance { return v.site.App.Alerts.In(v.holder.Instance) }

func alertsScreen(v *visit) error {
	list, unlisted := v.alerts().List(v.Context())
	history, unread := v.alerts().History(v.Context(), "")
	targets, err := v.alerts().Destinations(v.Context())
	if err := cmp.Or(unlisted, unread, err); err != nil {
		return err
	}
	slices.SortStableFunc(list, func(a, b alerts.Alert) int { return cmp.Compare(len(b.Firing), len(a.Firing)) })
	return v.show("Alerts", alertsView(list, history, targets))
}

func followEpisode(v *visit) error {
	e, err := v.alerts().Episode(v.Context(), v.params.Get("id"))
	return v.redirectUnless(err, cmp.Or(e.Turns, alertsPath))
}

// chartMetrics are what an alert made from each chart watches.
var chartMetrics = map[string]string{"Turns": "failedTurns", "Latency": "latencyMs.p95", "Tokens": "tokens", "Cost": "costUsd"}

// newAlertLink leads to the form of an alert on a metric, with the page's filters.
func newAlertLink(ctx context.Context, metric string) string {
	filter := url.Values{}
	for name, values := range visitOf(ctx).params {
		if field := query.FieldOf(name); field != nil && field.Kind != query.Period && field.Kind != query.Time {
			filter[name] = values
		}
	}
	return link(rulePath, "metric", metric, "filter", filter.Encode())
}

var conditionOptions = []option{
	{"above", "Is above"}, {"below", "Is below"}, {"unusual", "Is far from usual"}, {"noData", "No turns arrive"}, {"newProblem", "A new problem recurs"},
}

func editAlertLink(r alerts.Rule) string {
	chosen := slices.Index([]bool{r.Above != nil, r.Below != nil, r.Unusual, r.NoData, r.NewProblem}, true)
	var bound string
	if value := cmp.Or(r.Above, r.Below); value != nil {
		bound = plainNumber(*value)
	}
	return linkWith(rulePath, url.Values{"notify": r.Notify}, "editing", r.Name, "name", r.Name, "metric", r.Metric, "filter", r.Filter,
		"groupBy", string(r.GroupBy), "window", r.Window, "tz", r.TZ, "condition", conditionOptions[chosen].value, "bound", bound,
		"minTurns", strings.TrimPrefix(strconv.FormatInt(r.MinTurns, 10), "0"))
}

func (v *visit) typedRule() (rule alerts.Rule, err error) {
	field := func(name string) string { return strings.TrimSpace(v.FormValue(name)) }
	condition := field("condition")
	rule = alerts.Rule{
		Name: field("name"), Metric: field("metric"), Filter: field("filter"), GroupBy: query.Grouping(field("groupBy")), Window: field("window"),
		TZ: field("tz"), Unusual: condition == "unusual", NoData: condition == "noData", NewProblem: condition == "newProblem", Notify: v.Form["notify"],
	}
	if rule.MinTurns, err = strconv.ParseInt(cmp.Or(field("minTurns"), "0"), 10, 64); err != nil {
		return rule, refusal{http.StatusBadRequest, "Invalid request", "The fewest turns must be a whole number."}
	}
	if condition != "above" && condition != "below" {
		return rule, nil
	}
	text, isPercent := strings.CutSuffix(strings.TrimPrefix(field("bound"), "$"), "%")
	bound, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return rule, refusal{http.StatusBadRequest, "Invalid request", "The value must be a number, such as 3, 0.5 or 5%."}
	}
	if isPercent {
		bound /= 100
	}
	if condition == "above" {
		rule.Above = &bound
	} else {
		rule.Below = &bound
	}
	return rule, nil
}

type rulePage struct {
	metrics []option
	targets []alerts.Destination
	test    *alerts.Backtest
	refused string
}

func ruleScreen(v *visit) error { return v.showRule(nil, nil) }

func (v *visit) showRule(test *alerts.Backtest, failure error) (err error) {
	page, status := rulePage{test: test}, http.StatusOK
	if failure != nil {
		refused := v.explain(failure)
		page.refused, status = refused.detail, refused.status
	}
	if page.targets, err = v.alerts().Destinations(v.Context()); err != nil {
		return err
	}
	scores, err := v.queries.ScoreFigures(v.Context())
	if err != nil {
		return err
	}
	measures := slices.Clone(query.ChartMeasures)
	for _, name := range slices.Sorted(maps.Keys(scores)) {
		measures = append(measures, query.ScoreMeasure(name, ""))
		for _, label := range slices.Sorted(maps.Keys(scores[name].Labels)) {
			measures = append(measures, query.ScoreMeasure(name, label))
		}
	}
	if typed, ok := query.ChartMeasureNamed(v.FormValue("metric")); ok {
		measures = append(measures, typed)
	}
	for _, m := range measures {
		if o := (option{m.Name, m.Title}); !slices.Contains(page.metrics, o) {
			page.metrics = append(page.metrics, o)
		}
	}
	page.metrics = append(page.metrics, option{alerts.BudgetShare, "Budget spent"})
	return v.render(status, "Alert", ruleView(page))
}

func backtestScreen(v *visit) error {
	rule, err := v.typedRule()
	if err != nil {
		return v.showRule(nil, err)
	}
	test, err := v.alerts().Backtest(v.Context(), rule)
	if err != nil {
		return v.showRule(nil, err)
	}
	return v.showRule(&test, nil)
}

func saveRule(v *visit) error {
	save := v.alerts().Create
	rule, err := v.typedRule()
	if v.FormValue("editing") == rule.Name {
		save = v.alerts().Put
	}
	if err == nil {
		_, err = save(v.Context(), rule)
	}
	if err != nil {
		return v.showRule(nil, err)
	}
	return v.redirect(alertsPath)
}

func silenceAlert(v *visit) error {
	_, err := v.alerts().Silence(v.Context(), v.FormValue("name"), v.FormValue("for"))
	return v.redirectUnless(err, alertsPath)
}

func deleteAlert(v *visit) error {
	return v.redirectUnless(v.alerts().Delete(v.FormValue("name")), alertsPath)
}

// showOnce hands a secret to the page at a path, so that reloading that makes no other.
func (v *visit) showOnce(path, secret string) {
	v.setCookie(v.cookieName()+"-secret", path, url.QueryEscape(secret), time.Minute)
}

// takeSecret returns what showOnce handed over.
func (v *visit) takeSecret() string {
	secret, _ := url.QueryUnescape(v.cookie(v.cookieName() + "-secret"))
	if secret != "" {
		v.setCookie(v.cookieName()+"-secret", v.URL.Path, "", -time.Second)
	}
	return secret
}

func targetsScreen(v *visit) error { return v.showTargets(http.StatusOK, v.takeSecret(), "") }

func (v *visit) showTargets(status int, secret, refused string) error {
	targets, err := v.alerts().Destinations(v.Context())
	if err != nil {
		return err
	}
	return v.render(status, "Destinations", targetsView(targets, secret, refused))
}

func addTarget(v *visit) error {
	added, err := v.alerts().AddDestination(v.Context(), alerts.Target{
		Name: v.FormValue("name"), Kind: v.FormValue("kind"), URL: v.FormValue("url"), From: strings.TrimSpace(v.FormValue("from")),
		To: strings.FieldsFunc(v.FormValue("to"), func(r rune) bool { return r == ',' || r == ';' }),
	})
	if err != nil {
		refused := v.explain(err)
		return v.showTargets(refused.status, "", refused.detail)
	}
	v.showOnce(targetsPath, added.Secret)
	return v.redirect(targetsPath)
}

func testTarget(v *visit) error {
	_, err := v.alerts().TestDestination(v.Context(), v.FormValue("name"))
	return v.redirectUnless(err, targetsPath)
}

func removeTarget(v *visit) error {
	return v.redirectUnless(v.alerts().RemoveDestination(v.Context(), v.FormValue("name")), targetsPath)
}
