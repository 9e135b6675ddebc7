package langfuseapi

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/query"
)

// copyMark is a member of lenscol's own, which `import --from-langfuse` sends. See dataset.Edit.
type copyMark struct {
	Copied bool `json:"copied"`
}

func isGiven(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

func (c *call) viewOfDataset(set dataset.Dataset) object {
	return object{
		"id": set.ID, "name": set.Name, "description": langfuse.Text(set.Description), "metadata": set.Metadata, "projectId": c.instance,
		"inputSchema": nil, "expectedOutputSchema": nil, "createdAt": set.Created, "updatedAt": set.Updated,
	}
}

func (c *call) createDataset() (any, error) {
	var sent struct {
		Name           string         `json:"name"`
		Description    *string        `json:"description"`
		Metadata       jsontext.Value `json:"metadata"`
		InputSchema    jsontext.Value `json:"inputSchema"`
		ExpectedSchema jsontext.Value `json:"expectedOutputSchema"`
		copyMark
	}
	if err := c.read(&sent); err != nil {
		return nil, err
	} else if isGiven(sent.InputSchema) || isGiven(sent.ExpectedSchema) {
		return nil, unserved(http.StatusBadRequest, "the schemas of data sets")
	}
	audit.Note(c.ctx, "name=%s", sent.Name)
	edit := dataset.Edit{Description: sent.Description, Copied: sent.Copied}
	if isGiven(sent.Metadata) {
		edit.Metadata = sent.Metadata
	}
	done, err := c.App.Evals.Datasets.Apply(c.ctx, c.instance, sent.Name, edit)
	return c.viewOfDataset(done.Dataset), err
}

func (c *call) getDataset() (any, error) {
	set, err := c.App.Evals.Datasets.Get(c.ctx, c.instance, c.PathValue("name"))
	return c.viewOfDataset(set), err
}

func (c *call) listDatasets() (any, error) {
	p := c.params()
	page := p.page("page")
	all, err := c.App.Evals.Datasets.List(c.ctx, c.instance)
	return paged(page, all, c.viewOfDataset), cmp.Or(p.close(), err)
}

// setItem is an item with its set, whose times stand for its own.
type setItem struct {
	set dataset.Dataset
	*dataset.Item
}

func (i setItem) view() object {
	return object{
		"id": i.ID, "status": "ACTIVE", "input": i.Input, "expectedOutput": i.Expected, "metadata": i.Metadata, "mediaReferences": []object{},
		"sourceTraceId": langfuse.Text(i.Source.TurnID), "sourceObservationId": langfuse.Text(i.Source.SpanID),
		"datasetId": i.set.ID, "datasetName": i.set.Name, "createdAt": i.set.Created, "updatedAt": i.set.Updated,
	}
}

// itemsWithID looks in every set, as Langfuse's ids are a whole project's.
func (c *call) itemsWithID(id string) (found []setItem, err error) {
	sets, err := c.App.Evals.Datasets.SetsWith(c.ctx, c.instance, id)
	for _, set := range sets {
		items, err := c.App.Evals.Datasets.Find(c.ctx, c.instance, set.ID, set.Version, id)
		if err != nil {
			return nil, err
		} else if items[0] != nil {
			found = append(found, setItem{set, items[0]})
		}
	}
	return found, err
}

func (c *call) findItem(id string) (setItem, error) {
	found, err := c.itemsWithID(id)
	switch {
	case err != nil || found == nil:
		return setItem{}, cmp.Or(err, refusal.NotFound("no data set has an item with this id"))
	case len(found) > 1:
		return setItem{}, refusal.Conflict("the data sets %q and %q both have an item with this id, and the request cannot say which is meant", found[0].set.Name, found[1].set.Name)
	}
	return found[0], nil
}

func (c *call) getItem() (any, error) {
	item, err := c.findItem(c.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return item.view(), nil
}

func (c *call) deleteItem() (any, error) {
	item, err := c.findItem(c.PathValue("id"))
	if err != nil {
		return nil, err
	}
	audit.Note(c.ctx, "name=%s", item.set.Name)
	_, err = c.App.Evals.Datasets.Apply(c.ctx, c.instance, item.set.Name, dataset.Edit{Remove: []string{item.ID}})
	return object{"message": "The item is not in the data set's new version"}, err
}

func (c *call) createItem() (any, error) {
	var sent struct {
		Set           string         `json:"datasetName"`
		ID            langfuse.Text  `json:"id"`
		Input         jsontext.Value `json:"input"`
		Expected      jsontext.Value `json:"expectedOutput"`
		Metadata      jsontext.Value `json:"metadata"`
		TraceID       string         `json:"sourceTraceId"`
		ObservationID string         `json:"sourceObservationId"`
		Status        string         `json:"status"`
		copyMark
	}
	if err := c.read(&sent); err != nil {
		return nil, err
	}
	audit.Note(c.ctx, "name=%s", sent.Set)
	sets, id := c.App.Evals.Datasets, cmp.Or(strings.TrimSpace(string(sent.ID)), strings.ToLower(rand.Text()))
	set, err := sets.Get(c.ctx, c.instance, sent.Set)
	if err != nil {
		return nil, err
	}
	found, err := sets.Find(c.ctx, c.instance, set.ID, set.Version, id)
	if err != nil {
		return nil, err
	}
	item := cmp.Or(found[0], &dataset.Item{ID: id})
	for into, value := range map[*jsontext.Value]jsontext.Value{&item.Input: sent.Input, &item.Expected: sent.Expected, &item.Metadata: sent.Metadata} {
		if isGiven(value) {
			*into = value
		}
	}
	if sent.TraceID != "" {
		if item.Source, err = c.sourceOf(sent.TraceID, sent.ObservationID); err != nil {
			return nil, err
		}
	}
	edit, status := dataset.Edit{Items: []dataset.Item{*item}, Copied: sent.Copied}, cmp.Or(sent.Status, "ACTIVE")
	if status != "ACTIVE" && status != "ARCHIVED" {
		return nil, refusal.Invalid("an item's status is ACTIVE or ARCHIVED")
	}
	done, err := sets.Apply(c.ctx, c.instance, set.Name, edit)
	if err == nil && status == "ARCHIVED" { // it stays in the version before
		done, err = sets.Apply(c.ctx, c.instance, set.Name, dataset.Edit{Remove: []string{id}})
	}
	view := setItem{done.Dataset, item}.view()
	view["status"] = status
	return view, err
}

// sourceOf takes a turn that has yet to arrive or has expired. An item of one that was erased would bring its text back.
func (c *call) sourceOf(traceID, observationID string) (dataset.Source, error) {
	turn := langfuse.TurnID(traceID)
	if erased, err := c.App.Archive.Instance(c.instance).IsErased(c.ctx, turn); err != nil || erased[0] {
		return dataset.Source{}, cmp.Or(err, refusal.Invalid("the item's source trace has been erased"))
	}
	source, _, err := c.App.Evals.SourceOf(c.ctx, c.instance, turn)
	if errors.Is(err, query.ErrNotFound) {
		source, err = dataset.Source{TurnID: turn.String()}, nil
	}
	if observationID != "" {
		source.SpanID = langfuse.SpanID(observationID).String()
	}
	return source, err
}

// unlessLatest refuses a time at which a set was not yet as it is now.
func unlessLatest(set dataset.Dataset, at time.Time) error {
	if !at.IsZero() && at.Before(set.Updated.Truncate(time.Millisecond)) {
		return unserved(http.StatusBadRequest, "a data set as it was at an earlier time")
	}
	return nil
}

func (c *call) listItems() (any, error) {
	p := c.params()
	page, name, at := p.page("page"), p.text("datasetName"), p.time("version")
	turns := viewsOf(p.all("sourceTraceId"), func(id string) string { return langfuse.TurnID(id).String() })
	spans := viewsOf(p.all("sourceObservationId"), func(id string) string { return langfuse.SpanID(id).String() })
	sets, err := c.setsNamed(name)
	err = cmp.Or(p.close(), err)
	for _, set := range sets {
		err = cmp.Or(err, unlessLatest(set, at))
	}
	if err != nil {
		return nil, err
	} else if len(turns)+len(spans) == 0 {
		return c.pageOfItems(sets, page)
	}
	var all []setItem
	for _, set := range sets {
		found, err := c.App.Evals.Datasets.Items(c.ctx, c.instance, set.Name, dataset.Read{})
		if err != nil {
			return nil, err
		}
		for _, item := range found.Items {
			if allows(turns, item.Source.TurnID) && allows(spans, item.Source.SpanID) {
				all = append(all, setItem{set, &item})
			}
		}
	}
	return paged(page, all, setItem.view), nil
}

// setsNamed returns all sets if it is given no name.
func (c *call) setsNamed(name string) ([]dataset.Dataset, error) {
	if name == "" {
		return c.App.Evals.Datasets.List(c.ctx, c.instance)
	}
	set, err := c.App.Evals.Datasets.Get(c.ctx, c.instance, name)
	return []dataset.Dataset{set}, err
}

// pageOfItems reads only the sets that the page reaches.
func (c *call) pageOfItems(sets []dataset.Dataset, page page) (any, error) {
	var views []object
	total := 0
	for _, set := range sets {
		if from, to := max(0, page.start()-total), min(set.Items, page.end()-total); from < to {
			items, err := c.App.Evals.Datasets.ItemsAfter(c.ctx, c.instance, set, from, to-from)
			if err != nil {
				return nil, err
			}
			for i := range items {
				views = append(views, setItem{set, &items[i]}.view())
			}
		}
		total += set.Items
	}
	return page.reply(views, total), nil
}
