// Package importer sends the records of files to a server, in requests of a size that it takes.
package importer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/ingest/langfuserow"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/tracefile"
)

// Result says what was imported, and what was not.
type Result struct {
	Spans int `json:"spans"`
	Logs  int `json:"logRecords"`
	// These are Langfuse's, and the last five come only from its API.
	Traces         int `json:"traces,omitzero"`
	Observations   int `json:"observations,omitzero"`
	Scores         int `json:"scores,omitzero"`
	Media          int `json:"mediaFiles,omitzero"`
	PromptVersions int `json:"promptVersions,omitzero"`
	Datasets       int `json:"datasets,omitzero"`
	Items          int `json:"datasetItems,omitzero"`
	Runs           int `json:"datasetRuns,omitzero"`
	// SkippedMetrics says that the files held metrics, which are not kept. That is no problem.
	SkippedMetrics bool `json:"skippedMetrics,omitzero"`
	// Problems are the first limits.ImportProblems of ProblemCount.
	ProblemCount int       `json:"problemCount"`
	Problems     []Problem `json:"problems,omitempty"`
}

// IsEmpty reports that nothing was imported.
func (r Result) IsEmpty() bool { return len(r.amounts()) == 0 }

func (r Result) amounts() (amounts []string) {
	nouns := []string{"span", "log record", "trace", "observation", "score", "media file", "prompt version", "data set", "item", "run"}
	for i, count := range []int{r.Spans, r.Logs, r.Traces, r.Observations, r.Scores, r.Media, r.PromptVersions, r.Datasets, r.Items, r.Runs} {
		if count > 0 {
			amounts = append(amounts, readable.Plural(count, nouns[i]))
		}
	}
	return amounts
}

// String says how much was imported.
func (r Result) String() string {
	return cmp.Or(readable.List(r.amounts()), "0 spans")
}

// Problem is something that was left out.
type Problem struct {
	File string `json:"file"`
	tracefile.Place
	Detail string `json:"detail"`
}

func (p Problem) String() string {
	return strings.TrimSuffix(p.File+", "+p.Place.String(), ", ") + ": " + p.Detail
}

// parallel is how many requests are under way at once. They share the server's synced commits.
const parallel = 3

// Importer reads on while its requests are under way.
type Importer struct {
	ctx    context.Context
	client *apiclient.Client
	notify func(Problem)
	result Result

	file     string
	batches  [2]batch // by signal
	repeats  repeats
	underWay []*delivery

	events         eventBatch
	eventsUnderWay *eventBatch
}

// New returns an importer that tells notify of each listed problem as it is found.
func New(ctx context.Context, client *apiclient.Client, notify func(Problem)) *Importer {
	return &Importer{ctx: ctx, client: client, notify: notify}
}

// Import returns once the server has stored all that can be read of a file. Its error is the
// server's, or the context's: the file's own faults are problems in the Result.
func (im *Importer) Import(name string, file io.Reader) error {
	im.file = name
	err := tracefile.Read(file, (*sink)(im))
	for signal := range im.batches {
		if err == nil {
			err = im.flush(otlp.Signal(signal))
		}
	}
	for err == nil && len(im.underWay) > 0 {
		err = im.awaitOldest()
	}
	if err == nil {
		err = im.finishEvents()
	}
	return cmp.Or(err, im.ctx.Err())
}

// ImportEvents is Import for events that come from no file.
func (im *Importer) ImportEvents(source string, events []langfuserow.Event) error {
	im.file = source
	if err := (*sink)(im).Events(tracefile.Place{}, events); err != nil {
		return err
	}
	return im.finishEvents()
}

func (im *Importer) finishEvents() error {
	if err := im.flushEvents(); err != nil {
		return err
	}
	return im.awaitEvents()
}

// Result covers everything so far. Whoever imports by other means adds to it.
func (im *Importer) Result() *Result { return &im.result }

// Report adds a problem to the Result.
func (im *Importer) Report(p Problem) {
	if im.result.ProblemCount++; im.result.ProblemCount <= limits.ImportProblems {
		im.result.Problems = append(im.result.Problems, p)
		im.notify(p)
	}
}

func (im *Importer) flush(signal otlp.Signal) error {
	b := im.batches[signal]
	if len(b.records) == 0 {
		return nil
	}
	for len(im.underWay) == parallel || slices.ContainsFunc(im.underWay, func(d *delivery) bool { return b.mustFollow(&d.batch) }) {
		if err := im.awaitOldest(); err != nil {
			return err
		}
	}
	im.batches[signal], im.underWay = batch{}, append(im.underWay, deliver(im.ctx, im.client, b))
	return nil
}

func (im *Importer) awaitOldest() error {
	d := im.underWay[0]
	im.underWay = slices.Delete(im.underWay, 0, 1)
	if err := <-d.done; err != nil {
		return err
	}
	if stored := max(0, d.fresh-d.rejected); d.signal() == otlp.Logs {
		im.result.Logs += stored
	} else {
		im.result.Spans += stored
	}
	if d.rejected > 0 {
		extent := ""
		if d.to != d.from {
			extent = " from here to " + d.to.String()
		}
		im.Report(Problem{im.file, d.from, fmt.Sprintf("the server left out %d of the records%s: %s", d.rejected, extent, d.reason)})
	}
	return nil
}

// sink is the importer as the reader of a file sees it.
type sink Importer

func (s *sink) Request() { s.repeats = nil }
func (s *sink) Metrics() { s.result.SkippedMetrics = true }

func (s *sink) Problem(at tracefile.Place, what string) {
	if s.ctx.Err() == nil {
		(*Importer)(s).Report(Problem{s.file, at, what})
	}
}

func (s *sink) Record(at tracefile.Place, record *otlp.Record) error {
	if sizeAlone(record) > limits.RequestBytes {
		s.Problem(at, fmt.Sprintf("a record is left out: it is larger than %d MiB", limits.RequestBytes>>20))
		return nil
	}
	b := &s.batches[record.Signal]
	if !b.fits(record) {
		if err := (*Importer)(s).flush(record.Signal); err != nil {
			return err
		}
	}
	b.add(at, record, &s.repeats)
	return nil
}
