package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/httpapi"
	"github.com/lenscol/lenscol/router/task"
)

var errNoRouter = refusal{http.StatusNotFound, "No router", "This collector runs without one. List the receiver \"router\" in a traces pipeline to add it."}

// tasksShown is the length of a page of tasks.
const tasksShown = 15

// routed serves a page with the router of this process, as the visitor.
func routed(handle func(*visit, *engine.Engine) error) handler {
	return func(v *visit) error {
		router := v.site.App.Router.Load()
		if router == nil {
			return errNoRouter
		}
		v.Request = v.WithContext(auth.WithPrincipal(v.Context(), v.holder))
		return inRouterWords(handle(v, router))
	}
}

// inRouterWords words an error as the router's API does.
func inRouterWords(err error) error {
	if p := httpapi.ProblemOf(err); p != nil {
		return refusal{p.Status, http.StatusText(p.Status), sentence(p.Detail)}
	}
	return err
}

type routerPage struct {
	spending engine.Spending
	known    engine.Overview
	tasks    httpapi.Page
	address  url.URL
	// form is what was typed, if it was refused.
	form    url.Values
	refused string
}

func (p *routerPage) hasModel() bool {
	return slices.ContainsFunc(p.known.Backends, func(b engine.BackendOverview) bool { return b.Model != "" })
}

// usedUp says that too little is left of the day or the month for most calls, or is empty.
func usedUp(s engine.Spending) string {
	const nearlyAll = 0.99
	period := budget.Day
	if s.MonthBudget != nil && s.MonthSpent >= nearlyAll**s.MonthBudget {
		period = budget.Month
	} else if s.Spent < nearlyAll*s.Budget.PerDay {
		return ""
	}
	return "The " + string(period) + "'s budget is used up. A call that could cost more than is left is refused until " + period.End(time.Now()).Format(budget.RenewalFormat) + "."
}

func routerScreen(v *visit, router *engine.Engine) error {
	return v.showRouter(router, http.StatusOK, &routerPage{})
}

func (v *visit) showRouter(router *engine.Engine, status int, page *routerPage) (err error) {
	ctx, instance := v.Context(), v.holder.Instance
	page.address = router.Address
	if page.spending, err = router.Spending(ctx, instance); err != nil {
		return err
	}
	if page.known, err = router.Overview(ctx, instance); err != nil {
		return err
	}
	if page.tasks, err = httpapi.PageOf(ctx, router, instance, v.params.Get("cursor"), tasksShown, ""); err != nil {
		return err
	}
	return v.render(status, "Router", routerView(page))
}

func submitTask(v *visit, router *engine.Engine) error {
	ticket, err := v.createTask(router)
	if err != nil {
		refused := v.explain(inRouterWords(err))
		return v.showRouter(router, refused.status, &routerPage{form: v.PostForm, refused: refused.detail})
	}
	if dollars, _ := strconv.ParseFloat(v.PostFormValue("budget"), 64); task.USD(dollars) > router.Budget.PerTask {
		return v.redirect("/router/" + ticket.ID.String() + "?lowered=1")
	}
	return v.redirect("/router/" + ticket.ID.String())
}

func (v *visit) createTask(router *engine.Engine) (engine.Ticket, error) {
	options := task.Options{Mode: task.Mode(v.PostFormValue("mode")), Budget: router.Budget}
	if typed := v.PostFormValue("budget"); typed != "" {
		dollars, err := strconv.ParseFloat(typed, 64)
		if err != nil || !(dollars >= 0 && dollars <= task.Unlimited.USD()) {
			return engine.Ticket{}, refusal{http.StatusBadRequest, "Invalid request", "The budget must be a number of dollars."}
		}
		options.Budget.PerTask = task.USD(dollars)
	}
	return router.Submit(engine.Request{
		Caller: engine.CallerOf(v.Context(), httpapi.CreateRoute, nil), Options: options,
		Text: strings.ToValidUTF8(strings.ReplaceAll(v.PostFormValue("task"), "\r\n", "\n"), "\ufffd"),
	})
}

func taskScreen(v *visit, router *engine.Engine) error {
	id, ok := task.ParseID(v.PathValue("task"))
	if !ok {
		return errNoPage
	}
	record, err := router.Task(v.Context(), v.holder.Instance, id)
	if err != nil {
		return err
	}
	var notes []string
	if v.params.Has("lowered") {
		notes = append(notes, "The budget that you typed was lowered to "+readable.Dollars(record.Options.Budget.PerTask.USD())+", the most that the router gives a task.")
	}
	if record.State == task.Queued {
		notes = append(notes, "It waits its turn: calls in flight have reserved what is left of the budget, or fill its backend.")
	}
	return v.show(record.Text, taskView(new(record.Resource("")), new(record.Execution()), notes))
}

// attemptNote also says why a call that gave no usage costs what it does.
func attemptNote(a *task.AttemptView) string {
	if a.Usage != nil || a.Cost == 0 || a.Status == task.Answered || a.Status == task.Rejected {
		return a.Detail
	}
	return a.Detail + "; it is charged its reservation, since the provider may bill for it"
}

func cancelTask(v *visit, router *engine.Engine) error {
	id, ok := task.ParseID(v.PathValue("task"))
	if !ok {
		return errNoPage
	}
	if _, err := router.Cancel(v.Context(), v.holder.Instance, id, engine.CallerOf(v.Context(), "", nil).Requester); err != nil {
		return err
	}
	return v.redirect("/router/" + id.String())
}

var taskTones = map[string]string{
	string(task.Succeeded): "good", string(task.Answered): "good", string(task.Failed): "bad", string(task.Rejected): "bad",
	string(task.Refused): "bad", string(task.Unavailable): "warn", string(task.Running): "agent", string(task.Verifying): "agent",
}

func known(value *float64, format func(float64) string) string {
	if value == nil {
		return unknown
	}
	return format(*value)
}

func priceOf(b *engine.BackendOverview) string {
	var terms []string
	if b.Input > 0 || b.Output > 0 {
		terms = append(terms, "$"+readable.Short(b.Input)+" in, $"+readable.Short(b.Output)+" out per million tokens")
	}
	if b.PerCall > 0 {
		terms = append(terms, "$"+readable.Short(b.PerCall)+" a call")
	}
	if terms == nil {
		return "free"
	}
	return strings.Join(terms, ", ")
}
