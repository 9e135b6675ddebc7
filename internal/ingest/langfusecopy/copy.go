// Package langfusecopy copies a project from a Langfuse server, of version 3 or 4, through its public API.
// Each write can be repeated, so a copy that stops goes on from its last whole page.
package langfusecopy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/ingest/importer"
	"github.com/lenscol/lenscol/internal/ingest/langfuserow"
	"github.com/lenscol/lenscol/internal/model/langfuse"
)

// Copy is one run of a copy.
type Copy struct {
	From *Source
	To   *apiclient.Client
	// Importer sends to the same server, and has the result.
	Importer *importer.Importer
	// Since leaves out earlier traces, observations, scores and runs, unless it is zero.
	Since time.Time
	// Progress is told how many of some things are done. A total of 0 is not known.
	Progress func(things string, done, total int64)
	// Note tells a person something.
	Note func(string)

	saved *checkpoint
	media mediaFiles
}

// Run copies what is left. What is wrong with one thing is a problem in the Importer's result, and no error.
func (c *Copy) Run(ctx context.Context) error {
	if err := c.To.CheckOwnInstance(); err != nil {
		return err
	}
	project, err := c.project(ctx)
	if err != nil {
		return err
	}
	var resumed bool
	if c.saved, resumed, err = openCheckpoint(c.Importer.Result(), c.From.URL, project, c.To.URL, c.To.Instance, c.Since.UTC().String()); err != nil {
		return err
	}
	if resumed {
		c.Note(fmt.Sprintf("Going on after %s. To start again, delete %s.", c.Importer.Result(), c.saved.path))
		for _, problem := range c.Importer.Result().Problems {
			c.Note(problem.String())
		}
	}
	c.media = newMediaFiles()
	// Runs need their traces and items, and scores their runs.
	for _, step := range []func(context.Context) error{c.prompts, c.traces, c.datasets, c.scores} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return os.Remove(c.saved.path)
}

func (c *Copy) project(ctx context.Context) (id string, err error) {
	reply, err := c.From.get(ctx, "/projects", nil)
	switch id = reply.Get("data.0.id").Str; {
	case statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden:
		return "", fmt.Errorf("%s and %s are not the keys of a project at %w", PublicKeyEnv, SecretKeyEnv, err)
	case isAbsent(err), errors.Is(err, errNotJSON), err == nil && id == "":
		return "", fmt.Errorf("%s is not a Langfuse server: it names no project at /api/public/projects", c.From.URL)
	}
	return id, err
}

// copyList is Source.pages with progress, under the checkpoint. things names the list for a person.
func (c *Copy) copyList(ctx context.Context, things string, l list, take func([]gjson.Result) error) error {
	at := c.saved.position(l.route + " " + things)
	return c.From.pages(ctx, l, at, take, func() error {
		c.Progress(things, int64(at.Rows), int64(at.Total))
		return c.saved.save()
	})
}

// period bounds a list by its own two parameters. Some servers list only recent rows unless both are given.
func (c *Copy) period(from, to string, others ...string) url.Values {
	const layout = "2006-01-02T15:04:05.000Z"
	since := time.Unix(max(0, c.Since.Unix()), 0)
	params := url.Values{from: {since.UTC().Format(layout)}, to: {c.saved.Until.UTC().Format(layout)}}
	for i := 0; i < len(others); i += 2 {
		params.Set(others[i], others[i+1])
	}
	return params
}

func (c *Copy) leaveOut(what string, cause error) {
	c.Importer.Report(importer.Problem{File: c.From.URL, Detail: fmt.Sprintf("%s is left out: %v", what, cause)})
}

// refused makes a problem of the server's refusal of one thing, and leaves any other error to stop the copy.
func (c *Copy) refused(what string, err error) error {
	if refusal, ok := errors.AsType[*apiclient.Error](err); ok {
		switch refusal.Status {
		case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
			c.leaveOut(what, err)
			return nil
		}
	}
	return err
}

// traces reads observations by the page, since asking for each trace's would take a hundred times the requests.
func (c *Copy) traces(ctx context.Context) error {
	take := func(rows []gjson.Result) error { return c.importRows(ctx, rows) }
	err := c.copyList(ctx, "traces", list{route: "/traces", params: c.period("fromTimestamp", "toTimestamp", "fields", "core,io", "orderBy", "timestamp.desc")}, take)
	if errors.Is(err, errNotServed) {
		return c.copyList(ctx, "observations", list{route: "/v2/observations", byCursor: true, params: c.period("fromStartTime", "toStartTime",
			"fields", "core,basic,time,io,metadata,model,usage,prompt,trace_context", "expandMetadata", "attributes")}, take)
	} else if err != nil {
		return err
	}
	return c.copyList(ctx, "observations", list{route: "/observations", params: c.period("fromStartTime", "toStartTime")}, take)
}

func (c *Copy) scores(ctx context.Context) error {
	take := func(rows []gjson.Result) error { return c.importRows(ctx, rows) }
	err := c.copyList(ctx, "scores", list{route: "/v2/scores", params: c.period("fromTimestamp", "toTimestamp")}, take)
	if errors.Is(err, errNotServed) {
		params := c.period("fromTimestamp", "toTimestamp", "fields", "details,subject,annotation")
		return c.copyList(ctx, "scores", list{route: "/v3/scores", byCursor: true, params: params}, take)
	}
	return err
}

func (c *Copy) importRows(ctx context.Context, rows []gjson.Result) error {
	var all []langfuserow.Event
	for _, text := range rows {
		withMedia, err := c.copyMedia(ctx, text)
		if err != nil {
			return err
		}
		row := langfuserow.Parse([]byte(withMedia))
		events, err := row.Events()
		if err != nil {
			c.leaveOut(row.Name(), err)
			continue
		}
		if score, ok := events[0].Body.(*langfuse.Score); ok && score.DatasetRunID != "" {
			if score.DatasetRunID = langfuse.Text(c.saved.Runs[string(score.DatasetRunID)]); score.DatasetRunID == "" {
				c.leaveOut(row.Name(), errors.New("its run was not copied"))
				continue
			}
		}
		all = append(all, events...)
	}
	return c.Importer.ImportEvents(c.From.URL, all)
}

// post writes to the server, whose reply is JSON.
func (c *Copy) post(ctx context.Context, path string, body any) (gjson.Result, error) {
	return importer.Patiently(ctx, func() (gjson.Result, error) {
		reply, err := c.To.Post(ctx, path, body)
		return gjson.ParseBytes(reply), err
	})
}
