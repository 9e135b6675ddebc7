package langfuseapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/model/turn"
)

type observationView struct {
	langfuse.Observation
	ProjectID        string   `json:"projectId"`
	Latency          *float64 `json:"latency"`
	TimeToFirstToken *float64 `json:"timeToFirstToken"`
	TotalCost        *float64 `json:"calculatedTotalCost"`
	// The rest must be there, and are always null.
	PromptID    *string  `json:"promptId"`
	ModelID     *string  `json:"modelId"`
	InputPrice  *float64 `json:"inputPrice"`
	OutputPrice *float64 `json:"outputPrice"`
	TotalPrice  *float64 `json:"totalPrice"`
	InputCost   *float64 `json:"calculatedInputCost"`
	OutputCost  *float64 `json:"calculatedOutputCost"`
}

func (c *call) viewOfObservation(o langfuse.Observation, s *turn.Span) observationView {
	view := observationView{Observation: o, ProjectID: c.instance, Latency: seconds(s.Start, s.End), TimeToFirstToken: seconds(s.Start, o.CompletionStartTime.Nanos())}
	if len(s.Charges) > 0 {
		view.TotalCost = c.queries.CostOf(s.Charges).CostUSD
	}
	if view.TotalCost != nil && !gjson.GetBytes(o.CostDetails, "total").Exists() {
		others := strings.TrimSuffix(strings.TrimSuffix(string(o.CostDetails), "}")+",", "{,")
		view.CostDetails = jsontext.Value(cmp.Or(others, "{") + `"total":` + strconv.FormatFloat(*view.TotalCost, 'g', -1, 64) + "}")
	}
	return view
}

// longestTrace is how long before an observation its trace may have begun, for a list by time to find it.
const longestTrace = 24 * time.Hour

// eachObservation reads a list's filters, closes the parameters, and visits what matches: the newest trace first.
func (c *call) eachObservation(p *params, visit func(*traceView, *observationView) bool) error {
	f, traces, from, to := turnFilter(p), p.all("traceId"), p.time("fromStartTime"), p.time("toStartTime")
	names, kinds, levels, parents := p.all("name"), p.all("type"), p.all("level"), p.all("parentObservationId")
	versions, environments, roots := p.all("version"), p.list("environment"), p.all("isRootObservation")
	if err := p.close(); err != nil {
		return err
	}
	ids := viewsOf(traces, langfuse.TurnID)
	if len(traces) == 0 || f.Conditions != nil {
		if f.To = to; !from.IsZero() {
			f.From = from.Add(-longestTrace)
		}
		matching, err := c.turnsOf(f, limits.TurnsOpened+1)
		switch {
		case err != nil:
			return err
		case len(traces) == 0:
			ids = matching
		case !slices.Contains(matching, ids[0]):
			ids = nil
		}
	}
	return c.eachTrace(ids, func(t *traceView) bool {
		for _, o := range slices.Backward(t.steps) {
			if allows(names, o.Name) && allows(kinds, o.Type) && allows(levels, o.Level) && allows(parents, o.ParentID) && allows(versions, o.Version) &&
				allows(environments, o.Environment) && allows(roots, strconv.FormatBool(o.ParentID == "")) && within(o.StartTime.Time, from, to) && !visit(t, &o) {
				return false
			}
		}
		return true
	})
}

func (c *call) listObservations() (any, error) {
	p := c.params()
	page, total := p.page("page"), 0
	var views []*observationView
	err := c.eachObservation(p, func(_ *traceView, o *observationView) bool {
		if total++; total > page.start() && total <= page.end() {
			views = append(views, o)
		}
		return true
	})
	return page.reply(views, total), err
}

func (c *call) listObservationsV2() (any, error) {
	type view struct {
		observationView
		IsRoot    bool          `json:"isRootObservation"`
		UserID    langfuse.Text `json:"userId"`
		SessionID langfuse.Text `json:"sessionId"`
		TraceName langfuse.Text `json:"traceName"`
		Release   langfuse.Text `json:"release"`
		Tags      []string      `json:"tags"`
		ModelName langfuse.Text `json:"providedModelName"`
		Cost      *float64      `json:"totalCost"`
	}
	p := c.params()
	p.all("expandMetadata") // none is cut short
	page, seen, asText := p.page("cursor"), 0, p.text("parseIoAsJson") != "true"
	var views []view
	err := c.eachObservation(p, func(t *traceView, o *observationView) bool {
		if seen++; seen > page.start() && seen <= page.end() {
			for _, value := range []*jsontext.Value{&o.Input, &o.Output} {
				if asText && *value != nil {
					*value = dataset.JSON(dataset.Text(*value))
				}
			}
			views = append(views, view{*o, o.ParentID == "", t.UserID, t.SessionID, t.Name, t.Release, t.Tags, o.Model, o.TotalCost})
		}
		return seen <= page.end()
	})
	return object{"data": views, "meta": page.withCursor(object{}, seen)}, err
}

func (c *call) getObservation() (any, error) {
	span := langfuse.SpanID(c.PathValue("id"))
	id, err := c.queries.TurnOfSpan(c.ctx, span)
	if err != nil {
		return nil, err
	}
	t, err := c.readTrace(id)
	if err != nil {
		return nil, err
	}
	for _, o := range t.steps {
		if langfuse.SpanID(string(o.ID)) == span {
			return o, nil
		}
	}
	return nil, refusal.NotFound("there is no observation with this id")
}
