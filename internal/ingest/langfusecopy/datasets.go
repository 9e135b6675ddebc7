package langfusecopy

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// members is an object to send.
type members map[string]jsontext.Value

// copied begins an object that must not undo what was changed on the server since an earlier copy.
func copied() members { return members{"copied": jsontext.Value("true")} }

// with adds the members of some names that an object has, unless they are null.
func (m members) with(object gjson.Result, names ...string) members {
	for _, name := range names {
		if value := raw(object.Get(name)); value != nil {
			m[name] = value
		}
	}
	return m
}

func (c *Copy) datasets(ctx context.Context) error {
	// Each set's own lists are under the checkpoint.
	return c.From.all(ctx, list{route: "/v2/datasets"}, func(set gjson.Result) error {
		name := set.Get("name").Str
		_, err := c.post(ctx, "/api/public/v2/datasets", copied().with(set, "name", "description", "metadata"))
		if err != nil {
			return c.refused(fmt.Sprintf("the data set %q", name), err)
		}
		if counted := c.saved.position("/v2/datasets " + name); !counted.Done {
			counted.Done = true
			c.Importer.Result().Datasets++
		}
		items := list{route: "/dataset-items", params: url.Values{"datasetName": {name}}}
		if err := c.copyList(ctx, "items of "+name, items, each(func(item gjson.Result) error { return c.item(ctx, item) })); err != nil {
			return err
		}
		return c.runs(ctx, set)
	})
}

func (c *Copy) item(ctx context.Context, item gjson.Result) error {
	if item.Get("status").Str == "ARCHIVED" {
		return nil
	}
	what := fmt.Sprintf("the item %q of %s", item.Get("id").Str, item.Get("datasetName").Str)
	body := copied().with(item, "id", "datasetName", "input", "expectedOutput", "metadata", "sourceTraceId", "sourceObservationId")
	if _, err := c.post(ctx, "/api/public/dataset-items", body); err != nil {
		return c.refused(what, err)
	}
	if c.Importer.Result().Items++; mediaReference.MatchString(item.Raw) {
		c.leaveOut("a media file of "+what, errors.New("lenscol keeps media only with traces"))
	}
	return nil
}

// runs copies a set's runs, which Langfuse 4 calls experiments.
func (c *Copy) runs(ctx context.Context, set gjson.Result) error {
	name, id := set.Get("name").Str, set.Get("id").Str
	err := c.copyList(ctx, "runs of "+name, list{route: "/datasets/" + url.PathEscape(name) + "/runs"}, each(func(run gjson.Result) error {
		items := list{route: "/dataset-run-items", params: url.Values{"datasetId": {id}, "runName": {run.Get("name").Str}}}
		return c.run(ctx, run, items, func(item gjson.Result) members {
			return members{}.with(item, "datasetItemId", "traceId", "observationId", "createdAt")
		})
	}))
	if !errors.Is(err, errNotServed) {
		return err
	}
	experiments := list{route: "/experiments", byCursor: true, params: c.period("fromStartTime", "toStartTime", "datasetId", id, "fields", "core,metadata")}
	return c.copyList(ctx, "runs of "+name, experiments, each(func(run gjson.Result) error {
		items := list{route: "/experiment-items", byCursor: true, params: c.period("fromStartTime", "toStartTime", "experimentId", run.Get("id").Str)}
		return c.run(ctx, run, items, func(item gjson.Result) members {
			return members{"datasetItemId": raw(item.Get("experimentItemId")), "observationId": raw(item.Get("id")), "createdAt": raw(item.Get("startTime"))}.
				with(item, "traceId")
		})
	}))
}

func (c *Copy) run(ctx context.Context, run gjson.Result, items list, link func(item gjson.Result) members) error {
	var ownID string
	err := c.From.all(ctx, items, func(item gjson.Result) error {
		body := link(item).with(run, "metadata")
		if body["runName"] = raw(run.Get("name")); run.Get("description").Str != "" {
			body["runDescription"] = raw(run.Get("description"))
		}
		reply, err := c.post(ctx, "/api/public/dataset-run-items", body)
		if err == nil {
			ownID = reply.Get("datasetRunId").Str
		}
		return c.refused(fmt.Sprintf("the item %s of the run %q", body["datasetItemId"], run.Get("name").Str), err)
	})
	if errors.Is(err, errNotServed) {
		c.leaveOut(fmt.Sprintf("the run %q", run.Get("name").Str), errors.New("it was deleted meanwhile"))
		return nil
	} else if err == nil && ownID != "" {
		c.saved.Runs[run.Get("id").Str] = ownID
		c.Importer.Result().Runs++
	}
	return err
}
