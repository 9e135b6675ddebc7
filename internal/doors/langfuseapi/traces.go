package langfuseapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// traceView has whole observations and scores for one trace, and their ids in a list.
type traceView struct {
	langfuse.Trace
	ProjectID    string        `json:"projectId"`
	CreatedAt    langfuse.Time `json:"createdAt"`
	UpdatedAt    langfuse.Time `json:"updatedAt"`
	HTMLPath     string        `json:"htmlPath"`
	Latency      float64       `json:"latency"`
	TotalCost    *float64      `json:"totalCost"`
	Observations any           `json:"observations,omitzero"`
	Scores       any           `json:"scores,omitzero"`

	steps []observationView
}

func seconds(from, to int64) *float64 {
	if to == 0 {
		return nil
	}
	return new(time.Duration(to - from).Seconds())
}

func (c *call) readTrace(id otlp.TraceID) (*traceView, error) {
	t, err := c.queries.Tree(c.ctx, id)
	if err != nil {
		return nil, err
	}
	trace, observations, spans, err := langfuse.Read(t)
	view := &traceView{
		Trace: trace, ProjectID: c.instance, CreatedAt: trace.Timestamp, UpdatedAt: langfuse.At(max(t.Start, t.End)),
		HTMLPath: "/project/" + c.instance + "/traces/" + url.PathEscape(string(trace.ID)),
		Latency:  *seconds(t.Start, max(t.Start, t.End, 1)), TotalCost: c.queries.CostOf(t.Charges).CostUSD, steps: []observationView{},
	}
	for i, o := range observations {
		view.steps = append(view.steps, c.viewOfObservation(o, spans[i]))
	}
	return view, err
}

func (c *call) getTrace() (any, error) {
	view, err := c.readTrace(langfuse.TurnID(c.PathValue("id")))
	if err != nil {
		return nil, err
	}
	view.Observations = view.steps
	view.Scores, err = c.readScores(scoreFilter{traces: []string{c.PathValue("id")}})
	return view, err
}

// turnFilter reads the filters that lists of traces and observations share.
func turnFilter(p *params) query.Filter {
	f := query.Filter{WithExperiments: true}
	for _, name := range []string{"userId", "sessionId"} {
		if values := p.all(name); len(values) > 0 {
			f = f.And(name, values...)
		}
	}
	return f
}

// inEnvironments narrows a filter. Langfuse's default is the lack of one.
func (c *call) inEnvironments(f query.Filter, names []string) (query.Filter, error) {
	switch {
	case len(names) == 0:
		return f, nil
	case !slices.Contains(names, langfuse.DefaultEnvironment):
		return f.And("environment", names...), nil
	case len(names) > 1:
		return f, unserved(http.StatusBadRequest, "a filter on the default environment together with others")
	}
	none, err := query.ParseFilter(url.Values{"environment!": {"*"}})
	f.Conditions = append(f.Conditions, none.Conditions...)
	return f, err
}

var errTooWide = refusal.Invalid("this would open more than %d traces: narrow it by time, user, session or trace", limits.TurnsOpened)

// turnsOf returns the newest turns that match, up to a number.
func (c *call) turnsOf(f query.Filter, most int) (ids []otlp.TraceID, err error) {
	err = c.queries.EachMatch(c.ctx, f, func(e *catalog.Entry) bool {
		ids = append(ids, e.ID)
		return len(ids) < most
	})
	return ids, err
}

// eachTrace visits turns as traces until visit returns false. It passes over those that have gone.
func (c *call) eachTrace(ids []otlp.TraceID, visit func(*traceView) bool) error {
	for i, id := range ids {
		if i == limits.TurnsOpened {
			return errTooWide
		}
		view, err := c.readTrace(id)
		switch {
		case errors.Is(err, query.ErrNotFound), errors.Is(err, query.ErrDamaged):
		case err != nil:
			return err
		case !visit(view):
			return nil
		}
	}
	return nil
}

func (c *call) listTraces() (any, error) {
	p := c.params()
	page, f, names, versions, order := p.page("page"), turnFilter(p), p.all("name"), p.all("version"), cmp.Or(p.text("orderBy"), "timestamp.desc")
	f.From, f.To = p.time("fromTimestamp"), p.time("toTimestamp")
	for _, tag := range p.list("tags") {
		f = f.And("tag", tag)
	}
	if release := p.text("release"); release != "" {
		f = f.And("release", release)
	}
	f, err := c.inEnvironments(f, p.list("environment"))
	if err = cmp.Or(err, p.close()); err != nil {
		return nil, err
	} else if order != "timestamp.desc" && order != "timestamp.asc" {
		return nil, unserved(http.StatusBadRequest, "traces in another order than timestamp.desc or timestamp.asc")
	}
	count, _, err := c.queries.Count(c.ctx, f)
	total, opensAll, needed := int(count), len(names)+len(versions) > 0, int(count)
	if opensAll && total > limits.TurnsOpened {
		return nil, errTooWide
	} else if !opensAll && order == "timestamp.desc" {
		needed = page.end()
	}
	ids, errTurns := c.turnsOf(f, needed)
	if order == "timestamp.asc" {
		slices.Reverse(ids)
	}
	if err = cmp.Or(err, errTurns); err == nil && opensAll {
		var matching []otlp.TraceID
		err = c.eachTrace(ids, func(t *traceView) bool {
			if allows(names, t.Name) && allows(versions, t.Version) {
				matching = append(matching, langfuse.TurnID(string(t.ID)))
			}
			return true
		})
		ids, total = matching, len(matching)
	}
	if err != nil {
		return nil, err
	}
	views, err := c.listed(cut(page, ids))
	return page.reply(views, total), err
}

func (c *call) listed(ids []otlp.TraceID) (views []*traceView, err error) {
	errEach := c.eachTrace(ids, func(t *traceView) bool {
		var given []scoreView
		given, err = c.readScores(scoreFilter{traces: []string{string(t.ID)}})
		t.Scores = viewsOf(given, func(s scoreView) langfuse.Text { return s.ID })
		t.Observations = viewsOf(t.steps, func(o observationView) langfuse.Text { return o.ID })
		t.steps, views = nil, append(views, t)
		return err == nil
	})
	return views, cmp.Or(err, errEach)
}

func (c *call) deleteTraces() (any, error) {
	var sent struct {
		IDs []string `json:"traceIds"`
	}
	if id := c.PathValue("id"); id != "" {
		sent.IDs = []string{id}
	} else if err := c.read(&sent); err != nil || len(sent.IDs) == 0 || len(sent.IDs) > limits.LangfusePage {
		return nil, cmp.Or(err, refusal.Invalid("traceIds must have from 1 to %d ids", limits.LangfusePage))
	}
	audit.Note(c.ctx, "turns=%d", len(sent.IDs))
	if err := c.App.Archive.Instance(c.instance).Erase(c.ctx, viewsOf(sent.IDs, langfuse.TurnID)); err != nil {
		return nil, err
	}
	return object{"message": fmt.Sprintf("Traces erased: %d", len(sent.IDs))}, c.App.Deletion.Erased(c.ctx, c.instance)
}

// listSessions leaves out the turns that name no session, each of which lenscol counts as one.
func (c *call) listSessions() (any, error) {
	p := c.params()
	page := p.page("page")
	f, err := c.inEnvironments(query.Filter{WithExperiments: true, From: p.time("fromTimestamp"), To: p.time("toTimestamp")}, p.list("environment"))
	if err = cmp.Or(err, p.close()); err != nil {
		return nil, err
	}
	firsts, total, err := c.queries.SessionStarts(c.ctx, f, page.end())
	var views []object
	errEach := c.eachTrace(viewsOf(cut(page, firsts), func(first catalog.Ref) otlp.TraceID { return first.ID }), func(t *traceView) bool {
		views = append(views, sessionOf(t))
		return true
	})
	return page.reply(views, total), cmp.Or(err, errEach)
}

func sessionOf(first *traceView) object {
	return object{"id": first.SessionID, "createdAt": first.Timestamp, "projectId": first.ProjectID, "environment": first.Environment}
}

func (c *call) getSession() (any, error) {
	ids, err := c.turnsOf(query.Filter{WithExperiments: true}.And("sessionId", c.PathValue("id")), limits.TurnsOpened+1)
	if err != nil {
		return nil, err
	}
	slices.Reverse(ids)
	traces, err := c.listed(ids)
	if err != nil || traces == nil || traces[0].SessionID == "" {
		return nil, cmp.Or(err, refusal.NotFound("there is no session with this id"))
	}
	session := sessionOf(traces[0])
	session["traces"] = traces
	return session, nil
}
