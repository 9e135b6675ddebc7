package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/task"
)

// CreateRoute also names the turn of each task that it makes.
const CreateRoute = "POST /v1/tasks"

func invalid(member, problem string) error { return &engine.Invalid{Member: member, Problem: problem} }

func readRequest(r *http.Request) (engine.Request, error) {
	request := engine.Request{Caller: engine.CallerOf(r.Context(), CreateRoute, r.Header), IdempotencyKey: r.Header.Get("Idempotency-Key")}
	var body struct {
		Task   *string    `json:"task"`
		Mode   *task.Mode `json:"mode"`
		Budget *struct {
			PerTask *float64 `json:"per_task_usd"`
			PerDay  *float64 `json:"per_day_usd"`
		} `json:"budget"`
		Webhooks []task.Webhook `json:"webhooks"`
	}
	data, err := httpkit.ReadBody(r, limits.RouterRequestBytes)
	if err == nil {
		err = engine.DecodeRequest(data, &body)
	}
	switch {
	case err != nil:
		return request, err
	case len(request.IdempotencyKey) > limits.IdempotencyKeyBytes:
		return request, invalid("Idempotency-Key", fmt.Sprintf("must be at most %d bytes", limits.IdempotencyKeyBytes))
	case body.Task == nil:
		return request, invalid("task", "is required")
	case body.Budget == nil:
		return request, invalid("budget", "is required, with per_task_usd and per_day_usd")
	case body.Budget.PerTask == nil:
		return request, invalid("budget.per_task_usd", "is required")
	case body.Budget.PerDay == nil:
		return request, invalid("budget.per_day_usd", "is required")
	}
	request.Text, request.Webhooks, request.Options.Mode = *body.Task, body.Webhooks, *cmp.Or(body.Mode, new(task.Balanced))
	budget := &request.Options.Budget
	if budget.PerTask, err = engine.Dollars("budget.per_task_usd", body.Budget.PerTask); err == nil {
		budget.PerDay, err = engine.Dollars("budget.per_day_usd", body.Budget.PerDay)
	}
	return request, err
}

const longestWait = 10 * time.Minute

// patience reads how long the caller will wait for the task's end.
func patience(r *http.Request) (time.Duration, error) {
	wait, err := time.ParseDuration(strings.TrimSuffix(cmp.Or(r.URL.Query().Get("wait"), "0"), "s") + "s")
	if err != nil || wait < 0 {
		return 0, invalid("wait", "must be a number of seconds")
	}
	return min(wait, longestWait), nil
}

func (a *api) create(w http.ResponseWriter, r *http.Request, _ string) error {
	wait, err := patience(r)
	if err != nil {
		return err
	}
	request, err := readRequest(r)
	if err != nil {
		return err
	}
	ticket, err := a.engine.Submit(request)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/tasks/"+ticket.ID.String())
	if ticket.Repeated {
		return a.await(w, r, http.StatusOK, ticket, wait)
	}
	return a.await(w, r, http.StatusCreated, ticket, wait)
}

func (a *api) await(w http.ResponseWriter, r *http.Request, status int, ticket engine.Ticket, wait time.Duration) error {
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	defer context.AfterFunc(a.streams, cancel)()
	record, err := a.engine.Wait(ctx, ticket)
	if err != nil {
		return err
	}
	return show(w, r, status, record)
}

// show replies with a task. The resource is closed, so a header says where its turn is.
func show(w http.ResponseWriter, r *http.Request, status int, record *task.Record) error {
	w.Header().Set("Lens-Turn", record.Turn.Link(record.Instance, record.ID).Path)
	resource := record.Resource(origin(r))
	return httpkit.WriteJSON(w, status, &resource)
}

func origin(r *http.Request) string {
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func taskID(r *http.Request) (task.ID, error) {
	id, ok := task.ParseID(r.PathValue("id"))
	if !ok {
		return id, engine.ErrNotFound
	}
	return id, nil
}

func (a *api) get(w http.ResponseWriter, r *http.Request, instance string) error {
	id, err := taskID(r)
	if err != nil {
		return err
	}
	wait, err := patience(r)
	if err != nil {
		return err
	}
	return a.await(w, r, http.StatusOK, engine.Ticket{Instance: instance, ID: id}, wait)
}

func (a *api) execution(w http.ResponseWriter, r *http.Request, instance string) error {
	id, err := taskID(r)
	if err != nil {
		return err
	}
	record, err := a.engine.Task(r.Context(), instance, id)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusOK, record.Execution())
}

func (a *api) cancel(w http.ResponseWriter, r *http.Request, instance string) error {
	id, err := taskID(r)
	if err != nil {
		return err
	}
	record, err := a.engine.Cancel(r.Context(), instance, id, engine.CallerOf(r.Context(), "", nil).Requester)
	if err != nil {
		return err
	}
	if record.State.Ended() {
		return show(w, r, http.StatusOK, record)
	}
	return show(w, r, http.StatusAccepted, record)
}

// Page is a page of tasks, newest first. Next is the "before" of the following page, or nil.
type Page struct {
	Tasks []task.Resource `json:"tasks"`
	Next  *string         `json:"next"`
}

func (a *api) list(w http.ResponseWriter, r *http.Request, instance string) error {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	if err != nil || limit < 1 || limit > limits.TaskPage {
		return invalid("limit", fmt.Sprintf("must be from 1 to %d", limits.TaskPage))
	}
	page, err := PageOf(r.Context(), a.engine, instance, query.Get("before"), limit, origin(r))
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusOK, page)
}

// PageOf lists the tasks before an id, which may be empty. Their links start with origin.
func PageOf(ctx context.Context, e *engine.Engine, instance, before string, limit int, origin string) (page Page, err error) {
	bound, ok := task.ParseID(before)
	if !ok && before != "" {
		return page, invalid("before", "must be a task's id, such as the next of an earlier page")
	}
	records, err := e.Tasks(ctx, instance, bound, limit+1)
	if err != nil {
		return page, err
	}
	for _, record := range records[:min(limit, len(records))] {
		page.Tasks = append(page.Tasks, record.Resource(origin))
	}
	if len(records) > limit {
		page.Next = &page.Tasks[limit-1].ID
	}
	return page, nil
}
