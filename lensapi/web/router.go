package web

import (
	"bytes"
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

// answer collects a reply within this process.
type answer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }

// askRouter calls the router's own API as the visitor. With a body the call is a POST.
func (v *visit) askRouter(path string, body, into any) error {
	router := v.site.Store.Router()
	if router == nil {
		return errNoRouter
	}
	method, sent := http.MethodGet, []byte(nil)
	if body != nil {
		method, sent = http.MethodPost, task.Encode(body)
	}
	r, err := http.NewRequestWithContext(auth.WithPrincipal(v.Context(), v.holder), method, path, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	reply := &answer{header: http.Header{}}
	if router.ServeHTTP(reply, r); reply.status < http.StatusMultipleChoices {
		return task.Decode(reply.Bytes(), into)
	}
	var problem task.Error
	if err := task.Decode(reply.Bytes(), &problem); err != nil {
		return err
	}
	return refusal{reply.status, http.StatusText(reply.status), sentence(problem.Detail)}
}

type routerPage struct {
	spending engine.Spending
	known    engine.Overview
	tasks    httpapi.Page
	// form is what was typed, if it was refused.
	form    url.Values
	refused string
}

func routerScreen(v *visit) error { return v.showRouter(http.StatusOK, &routerPage{}) }

func (v *visit) showRouter(status int, page *routerPage) error {
	for path, into := range map[string]any{
		"/v1/budget": &page.spending, "/v1/backends": &page.known,
		link("/v1/tasks", "limit", "15", "before", v.params.Get("cursor")): &page.tasks,
	} {
		if err := v.askRouter(path, nil, into); err != nil {
			return err
		}
	}
	return v.render(status, "Router", routerView(page))
}

func submitTask(v *visit) error {
	created, err := v.createTask()
	if err != nil {
		refused := v.explain(err)
		return v.showRouter(refused.status, &routerPage{form: v.PostForm, refused: refused.detail})
	}
	return v.redirect("/router/" + created.ID)
}

func (v *visit) createTask() (created task.Resource, err error) {
	var spending engine.Spending
	if err := v.askRouter("/v1/budget", nil, &spending); err != nil {
		return created, err
	}
	budget := spending.Budget
	if typed := v.PostFormValue("budget"); typed != "" {
		if budget.PerTask, err = strconv.ParseFloat(typed, 64); err != nil || !(budget.PerTask >= 0 && budget.PerTask <= task.Unlimited.USD()) {
			return created, refusal{http.StatusBadRequest, "Invalid request", "The budget must be a number of dollars."}
		}
	}
	text := strings.ReplaceAll(v.PostFormValue("task"), "\r\n", "\n")
	err = v.askRouter("/v1/tasks", map[string]any{"task": text, "mode": v.PostFormValue("mode"), "budget": budget}, &created)
	return created, err
}

// taskPath is that of the URL's task in the router's API.
func (v *visit) taskPath() (string, error) {
	id, ok := task.ParseID(v.PathValue("task"))
	if !ok {
		return "", errNoPage
	}
	return "/v1/tasks/" + id.String(), nil
}

func taskScreen(v *visit) error {
	path, err := v.taskPath()
	if err != nil {
		return err
	}
	var t task.Resource
	var run task.Execution
	if err := v.askRouter(path, nil, &t); err != nil {
		return err
	}
	if err := v.askRouter(path+"/execution", nil, &run); err != nil {
		return err
	}
	return v.show(t.Task, taskView(&t, &run))
}

func cancelTask(v *visit) error {
	path, err := v.taskPath()
	if err != nil {
		return err
	}
	var t task.Resource
	if err := v.askRouter(path+"/cancel", struct{}{}, &t); err != nil {
		return err
	}
	return v.redirect("/router/" + t.ID)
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
