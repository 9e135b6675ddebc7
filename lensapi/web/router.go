package web

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/readable"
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
	// form is what was typed, if it was refused.
	form    url.Values
	refused string
}

func routerScreen(v *visit, router *engine.Engine) error {
	return v.showRouter(router, http.StatusOK, &routerPage{})
}

func (v *visit) showRouter(router *engine.Engine, status int, page *routerPage) (err error) {
	ctx, instance := v.Context(), v.holder.Instance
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
	return v.show(record.Text, taskView(new(record.Resource("")), new(record.Execution())))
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
