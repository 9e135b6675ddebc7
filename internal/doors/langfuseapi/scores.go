package langfuseapi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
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

// scoreFilter is the part of a list's filters that says where to read.
type scoreFilter struct{ ids, traces, sessions, runs []string }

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
		add(c.App.Scores.Matching(c.ctx, c.instance, func(s *scores.Score) bool { return allows(f.ids, s.PublicID()) }))
	}
	if views = viewsOf(all, viewOfScore); subjects == 0 {
		runs, failed := c.App.Evals.Experiments.List(c.ctx, c.instance, "")
		for _, e := range runs {
			if e.Linked == nil || !allows(f.runs, e.ID) {
				continue
			}
			for _, s := range e.Linked.Scores {
				a := dialect.Authored{ID: s.ID, At: s.Given.UnixNano(), Details: s.Details}
				if a.Name, a.Label, a.Explanation, a.HasValue = s.Name, s.Label, s.Comment, s.Value != nil; a.HasValue {
					a.Value = *s.Value
				}
				view := viewOfScore(&scores.Score{Authored: a, Arrived: s.Given})
				view.DatasetRunID = langfuse.Text(e.ID)
				views = append(views, view)
			}
		}
		err = cmp.Or(err, failed)
	}
	return slices.DeleteFunc(latestOfEach(views), func(s scoreView) bool { return !allows(f.ids, s.ID) }), err
}

// findScores reads the filters that every version of the list has, and closes the parameters.
func (c *call) findScores(p *params, f scoreFilter, names []string, passes func(float64) bool) ([]scoreView, error) {
	f.traces, f.sessions = p.list("traceId"), p.all("sessionId")
	spans := viewsOf(p.list("observationId"), func(id string) string { return langfuse.SpanID(id).String() })
	sources, kinds, environments, configs, queues := p.list("source"), p.list("dataType"), p.list("environment"), p.list("configId"), p.list("queueId")
	from, to := p.time("fromTimestamp"), p.time("toTimestamp")
	if err := p.close(); err != nil {
		return nil, err
	}
	all, err := c.readScores(f)
	return slices.DeleteFunc(all, func(s scoreView) bool {
		value, _ := s.Value.(float64)
		return !allows(names, s.Name) || !allows(spans, langfuse.SpanID(string(s.ObservationID)).String()) || !allows(sources, s.Source) ||
			!allows(kinds, s.DataType) || !allows(environments, s.Environment) || !allows(configs, s.ConfigID) || !allows(queues, s.QueueID) ||
			!within(s.Timestamp.Time, from, to) || !passes(value)
	}), err
}

// comparison reads a number that values are compared with. Without one, all pass.
func (p *params) comparison(name, operator string) func(float64) bool {
	text := p.text(name)
	bound, err := strconv.ParseFloat(text, 64)
	if text != "" && (err != nil || !slices.Contains([]string{"=", "!=", "<", "<=", ">", ">="}, operator)) {
		p.err = refusal.Invalid("%s must be a number, and an operator one of = != < <= > >=", name)
	}
	return func(value float64) bool {
		sign := [...]string{"<", "=", ">"}[1+cmp.Compare(value, bound)]
		return text == "" || strings.Contains(operator, sign) != (operator == "!=")
	}
}

func (c *call) listScores() (any, error) {
	p := c.params()
	page, f := p.page("page"), scoreFilter{ids: p.list("scoreIds"), runs: p.all("datasetRunId")}
	all, err := c.findScores(p, f, p.all("name"), p.comparison("value", cmp.Or(p.text("operator"), "=")))
	if !strings.Contains(c.Pattern, "/v2/") { // the first version knows only the scores of traces
		all = slices.DeleteFunc(all, func(s scoreView) bool { return s.TraceID == "" })
	}
	return page.reply(cut(page, all), len(all)), err
}

func (c *call) listScoresV3() (any, error) {
	p := c.params()
	page, f := p.page("cursor"), scoreFilter{ids: p.list("id"), runs: p.list("experimentId")}
	least, most := p.comparison("valueMin", ">="), p.comparison("valueMax", "<=")
	all, err := c.findScores(p, f, p.list("name"), func(value float64) bool { return least(value) && most(value) })
	return object{"data": viewsOf(cut(page, all), c.scoreV3), "meta": page.withCursor(object{"limit": page.limit}, len(all))}, err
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
