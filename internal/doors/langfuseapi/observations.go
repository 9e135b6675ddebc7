package langfuseapi

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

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

func (c *call) listObservations() (any, error) {
	p := c.params()
	page := p.page("page")
	var views []*observationView
	total, err := c.pageOfObservations(p, page, func(_ *traceView, o *observationView) { views = append(views, o) })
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
	page, asText := p.page("cursor"), p.text("parseIoAsJson") != "true"
	var views []view
	seen, err := c.pageOfObservations(p, page, func(t *traceView, o *observationView) {
		for _, value := range []*jsontext.Value{&o.Input, &o.Output} {
			if asText && *value != nil {
				*value = dataset.JSON(dataset.Text(*value))
			}
		}
		views = append(views, view{*o, o.ParentID == "", t.UserID, t.SessionID, t.Name, t.Release, t.Tags, o.Model, o.TotalCost})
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
