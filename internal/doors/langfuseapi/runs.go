package langfuseapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// runOf also describes the experiments that lenscol ran itself.
func runOf(e *experiment.Experiment) *experiment.Linked {
	return cmp.Or(e.Linked, &experiment.Linked{Name: e.Name})
}

func viewOfRun(e *experiment.Experiment) object {
	run := runOf(e)
	return object{
		"id": e.ID, "name": run.Name, "description": langfuse.Text(run.Description), "metadata": run.Metadata,
		"datasetId": e.DatasetID, "datasetName": e.Dataset, "createdAt": e.Created, "updatedAt": e.Created,
	}
}

func viewOfLink(e *experiment.Experiment) func(experiment.Link) object {
	return func(link experiment.Link) object {
		sum := sha256.Sum256([]byte(records.ID(e.ID, link.Item, link.Turn)))
		return object{
			"id": hex.EncodeToString(sum[:16]), "datasetRunId": e.ID, "datasetRunName": runOf(e).Name, "datasetItemId": link.Item,
			"traceId": link.TraceID, "observationId": langfuse.Text(link.SpanID), "createdAt": link.At, "updatedAt": link.At,
		}
	}
}

func (c *call) createRunItem() (any, error) {
	var sent struct {
		Run           string         `json:"runName"`
		Description   string         `json:"runDescription"`
		Metadata      jsontext.Value `json:"metadata"`
		Item          langfuse.Text  `json:"datasetItemId"`
		TraceID       string         `json:"traceId"`
		ObservationID string         `json:"observationId"`
		Version       langfuse.Time  `json:"datasetVersion"`
		Created       langfuse.Time  `json:"createdAt"`
	}
	if err := c.read(&sent); err != nil || sent.TraceID+sent.ObservationID == "" {
		return nil, cmp.Or(err, refusal.Invalid("a run's item needs a traceId or an observationId"))
	}
	item, err := c.findItem(string(sent.Item))
	if err = cmp.Or(err, unlessLatest(item.set, sent.Version.Time)); err != nil {
		return nil, err
	}
	if sent.TraceID == "" {
		turn, err := c.queries.TurnOfSpan(c.ctx, langfuse.SpanID(sent.ObservationID))
		if err != nil {
			return nil, err
		}
		sent.TraceID = turn.String()
	}
	link := experiment.Link{
		Item: item.ID, Turn: langfuse.TurnID(sent.TraceID).String(), TraceID: sent.TraceID, SpanID: sent.ObservationID, At: cmp.Or(sent.Created.Time, time.Now()).UTC(),
	}
	if c.App.Masker.Content(link.TraceID) != link.TraceID { // an id may be made of someone's address
		link.TraceID = link.Turn
	}
	run := experiment.Linked{Name: sent.Run, Description: sent.Description, Metadata: sent.Metadata}
	e, err := c.App.Evals.Experiments.AddLink(c.ctx, c.instance, item.set, item.Item, run, link)
	if err != nil {
		return nil, err
	}
	return viewOfLink(e)(link), nil
}

func (c *call) listRuns() (any, error) {
	p := c.params()
	page := p.page("page")
	_, errSet := c.App.Evals.Datasets.Get(c.ctx, c.instance, c.PathValue("name"))
	all, err := c.App.Evals.Experiments.List(c.ctx, c.instance, c.PathValue("name"))
	return paged(page, all, viewOfRun), cmp.Or(p.close(), errSet, err)
}

// findRun takes a set's name or else its id.
func (c *call) findRun(set, setID, name string) (*experiment.Experiment, []experiment.Link, error) {
	all, err := c.App.Evals.Experiments.List(c.ctx, c.instance, set)
	i := slices.IndexFunc(all, func(e *experiment.Experiment) bool {
		return runOf(e).Name == name && (set != "" || e.DatasetID == setID)
	})
	if err != nil || i < 0 {
		return nil, nil, cmp.Or(err, refusal.NotFound("the data set has no run named %q", name))
	}
	links, err := c.App.Evals.Experiments.Links(c.ctx, c.instance, all[i])
	return all[i], links, err
}

func (c *call) getRun() (any, error) {
	e, links, err := c.findRun(c.PathValue("name"), "", c.PathValue("run"))
	if err != nil {
		return nil, err
	}
	view := viewOfRun(e)
	view["datasetRunItems"] = viewsOf(links, viewOfLink(e))
	return view, nil
}

func (c *call) listRunItems() (any, error) {
	p := c.params()
	page := p.page("page")
	e, links, err := c.findRun("", p.text("datasetId"), p.text("runName"))
	if err = cmp.Or(p.close(), err); err != nil {
		return nil, err
	}
	return paged(page, links, viewOfLink(e)), nil
}

func (c *call) deleteRun() (any, error) {
	e, _, err := c.findRun(c.PathValue("name"), "", c.PathValue("run"))
	if err != nil {
		return nil, err
	}
	return object{"message": "The run is deleted"}, c.App.Evals.Experiments.Delete(c.ctx, c.instance, e.Name)
}
