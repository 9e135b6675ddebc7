package langfuseapi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/scores"
)

type scoreView struct {
	langfuse.Score
	CreatedAt langfuse.Time `json:"createdAt"`
	UpdatedAt langfuse.Time `json:"updatedAt"`
}

func viewOfScore(s *scores.Score) scoreView {
	arrived := langfuse.Time{Time: s.Arrived}
	view := scoreView{langfuse.ScoreOf(&s.Authored), arrived, arrived}
	view.ID, view.Timestamp = langfuse.Text(s.PublicID()), cmp.Or(view.Timestamp, arrived)
	return view
}

// latestOfEach drops the scores that were sent again under their id, and puts the newest first.
func latestOfEach(all []scoreView) []scoreView {
	slices.SortStableFunc(all, func(a, b scoreView) int {
		return cmp.Or(b.Timestamp.Compare(a.Timestamp.Time), b.CreatedAt.Compare(a.CreatedAt.Time))
	})
	seen := map[langfuse.Text]bool{}
	return slices.DeleteFunc(all, func(s scoreView) bool {
		again := seen[s.ID]
		seen[s.ID] = true
		return again
	})
}

func (c *call) createScore() (any, error) {
	var s langfuse.Score
	if err := c.read(&s); err != nil {
		return nil, err
	}
	in := &ingestion{call: c}
	if err := in.addScore(&s, langfuse.Time{Time: time.Now()}); err != nil {
		return nil, err
	}
	return object{"id": s.ID}, in.storeScores()
}

// scoreFilter is what a list of scores asks for.
type scoreFilter struct {
	ids, traces, sessions, runs []string
	scores.Selection
	// tests are the filters for which a score has to be read.
	tests []func(scoreView) bool
}

func (f *scoreFilter) rejects(s scoreView) bool {
	return !allows(f.ids, s.ID) || !allows(f.Names, s.Name) || !within(s.Timestamp.Time, f.From, f.To) || f.OnlyTurns && s.TraceID == "" ||
		slices.ContainsFunc(f.tests, func(passes func(scoreView) bool) bool { return !passes(s) })
}

func (f *scoreFilter) only(values []string, field func(scoreView) langfuse.Text) {
	if len(values) > 0 {
		f.tests = append(f.tests, func(s scoreView) bool { return allows(values, field(s)) })
	}
}

// compare reads a number that values are compared with, if it is given.
func (f *scoreFilter) compare(p *params, name, operator string) {
	text := p.text(name)
	if text == "" {
		return
	}
	bound, err := strconv.ParseFloat(text, 64)
	if err != nil || !slices.Contains([]string{"=", "!=", "<", "<=", ">", ">="}, operator) {
		p.err = refusal.Invalid("%s must be a number, and an operator one of = != < <= > >=", name)
	}
	f.tests = append(f.tests, func(s scoreView) bool {
		value, _ := s.Value.(float64)
		sign := [...]string{"<", "=", ">"}[1+cmp.Compare(value, bound)]
		return strings.Contains(operator, sign) != (operator == "!=")
	})
}

// read takes the filters that every version of the list has, and closes the parameters.
func (f *scoreFilter) read(p *params) error {
	f.traces, f.sessions, f.From, f.To = p.list("traceId"), p.all("sessionId"), p.time("fromTimestamp"), p.time("toTimestamp")
	spanOf := func(id string) string { return langfuse.SpanID(id).String() }
	f.only(viewsOf(p.list("observationId"), spanOf), func(s scoreView) langfuse.Text { return langfuse.Text(spanOf(string(s.ObservationID))) })
	f.only(p.list("source"), func(s scoreView) langfuse.Text { return s.Source })
	f.only(p.list("dataType"), func(s scoreView) langfuse.Text { return s.DataType })
	f.only(p.list("environment"), func(s scoreView) langfuse.Text { return s.Environment })
	f.only(p.list("configId"), func(s scoreView) langfuse.Text { return s.ConfigID })
	f.only(p.list("queueId"), func(s scoreView) langfuse.Text { return s.QueueID })
	return p.close()
}

// readScores returns those of the traces, sessions, runs or ids that a filter names. If it names none, it returns those of all runs.
func (c *call) readScores(f scoreFilter) (views []scoreView, err error) {
	var all []*scores.Score
	add := func(more []*scores.Score, failed error) { all, err = append(all, more...), cmp.Or(err, failed) }
	for _, id := range f.traces {
		add(c.App.Scores.OfTurn(c.ctx, c.instance, langfuse.TurnID(id)))
	}
	for _, id := range f.sessions {
		add(c.App.Scores.OfSession(c.ctx, c.instance, id))
	}
	subjects := len(f.traces) + len(f.sessions)
	if subjects+len(f.runs) == 0 {
		for _, id := range f.ids {
			add(c.App.Scores.WithID(c.ctx, c.instance, id))
		}
	}
	if views = viewsOf(all, viewOfScore); subjects == 0 {
		runs, failed := c.App.Evals.Experiments.List(c.ctx, c.instance, "")
		for _, e := range runs {
			if e.Linked == nil || !allows(f.runs, e.ID) {
				continue
			}
			for _, s := range e.Linked.Scores {
				view := viewOfScore(&scores.Score{Authored: s.Authored(), Arrived: s.Given})
				view.DatasetRunID = langfuse.Text(e.ID)
				views = append(views, view)
			}
		}
		err = cmp.Or(err, failed)
	}
	return slices.DeleteFunc(latestOfEach(views), f.rejects), err
}

// pageOfScores also counts the list. One that names no subject has the scores of runs last.
func (c *call) pageOfScores(f scoreFilter, page page) (views []scoreView, total int, err error) {
	named, err := c.readScores(f)
	if err != nil || len(f.ids)+len(f.traces)+len(f.sessions)+len(f.runs) > 0 {
		return cut(page, named), len(named), err
	}
	if page.byCursor && f.tests == nil {
		f.Most = page.end() + 1
	}
	keys, err := c.App.Scores.Select(c.ctx, c.instance, f.Selection)
	if err != nil {
		return nil, 0, err
	}
	take := func(passing []scoreView) {
		for _, s := range passing {
			if total++; total > page.start() && total <= page.end() {
				views = append(views, s)
			}
		}
	}
	unread := 0
	if f.tests == nil {
		total, unread = min(page.start(), len(keys)), max(0, len(keys)-page.end())
		keys = cut(page, keys)
	}
	for some := range slices.Chunk(keys, limits.LangfusePage) {
		found, err := c.App.Scores.Read(c.ctx, c.instance, some)
		if err != nil {
			return nil, 0, err
		}
		if take(slices.DeleteFunc(viewsOf(found, viewOfScore), f.rejects)); !page.countsPast(total) {
			break
		}
	}
	total += unread
	take(named)
	return views, total, nil
}

func (c *call) listScores() (any, error) {
	p := c.params()
	page, f := p.page("page"), scoreFilter{ids: p.list("scoreIds"), runs: p.all("datasetRunId")}
	f.Names, f.OnlyTurns = p.all("name"), !strings.Contains(c.Pattern, "/v2/") // the first version knows only the scores of traces
	f.compare(p, "value", cmp.Or(p.text("operator"), "="))
	if err := f.read(p); err != nil {
		return nil, err
	}
	views, total, err := c.pageOfScores(f, page)
	return page.reply(views, total), err
}

func (c *call) listScoresV3() (any, error) {
	p := c.params()
	page, f := p.page("cursor"), scoreFilter{ids: p.list("id"), runs: p.list("experimentId")}
	f.Names = p.list("name")
	f.compare(p, "valueMin", ">=")
	f.compare(p, "valueMax", "<=")
	if err := f.read(p); err != nil {
		return nil, err
	}
	views, total, err := c.pageOfScores(f, page)
	return object{"data": viewsOf(views, c.scoreV3), "meta": page.withCursor(object{"limit": page.limit}, total)}, err
}

func (c *call) scoreV3(s scoreView) object {
	view := object{
		"id": s.ID, "projectId": c.instance, "name": s.Name, "source": s.Source, "timestamp": s.Timestamp, "environment": s.Environment,
		"createdAt": s.CreatedAt, "updatedAt": s.UpdatedAt, "comment": s.Comment, "configId": s.ConfigID, "queueId": s.QueueID,
		"authorUserId": s.AuthorUserID, "dataType": s.DataType, "value": s.StringValue,
	}
	if s.Metadata.Kind() == '{' {
		view["metadata"] = s.Metadata
	}
	switch s.DataType {
	case langfuse.Numeric:
		view["value"] = s.Value
	case langfuse.Boolean:
		view["value"] = s.Value == 1.0
	}
	switch {
	case s.ObservationID != "":
		view["subject"] = object{"kind": "observation", "id": s.ObservationID, "traceId": s.TraceID}
	case s.TraceID != "":
		view["subject"] = object{"kind": "trace", "id": s.TraceID}
	case s.SessionID != "":
		view["subject"] = object{"kind": "session", "id": s.SessionID}
	default:
		view["subject"] = object{"kind": "experiment", "id": s.DatasetRunID}
	}
	return view
}

func (c *call) getScore() (any, error) {
	found, err := c.readScores(scoreFilter{ids: []string{c.PathValue("id")}})
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, refusal.NotFound("there is no score with this id"))
	}
	return found[0], nil
}

func (c *call) deleteScore() (any, error) {
	found, err := c.App.Scores.Withdraw(c.ctx, c.instance, c.PathValue("id"))
	if c.status = http.StatusNoContent; err == nil && !found {
		err = refusal.NotFound("no trace or session has a score with this id")
	}
	return nil, err
}
