// Package importer sends the records of files to a server, in requests of a size that it takes.
package importer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/lenscol/lenscol/internal/apiclient"
	"github.com/lenscol/lenscol/internal/limits"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/tracefile"
)

// Result says what was imported, and what was not.
type Result struct {
	Spans int `json:"spans"`
	Logs  int `json:"logRecords"`
	// SkippedMetrics says that the files held metrics, which are not kept. That is no problem.
	SkippedMetrics bool `json:"skippedMetrics,omitzero"`
	// Problems are the first limits.ImportProblems of ProblemCount.
	ProblemCount int       `json:"problemCount"`
	Problems     []Problem `json:"problems,omitempty"`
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

// Importer reads while one request is under way. Requests go in order, so that of two copies of a span
// the later in the file stands.
type Importer struct {
	ctx    context.Context
	client *apiclient.Client
	notify func(Problem)
	result Result

	file    string
	batches [2]batch // by signal
	repeats repeats
	// sent delivers the outcome of the request that is under way, if there is one.
	sent chan outcome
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
	return cmp.Or(err, im.wait(), im.ctx.Err())
}

// Result covers every file so far.
func (im *Importer) Result() Result { return im.result }

// Report adds a problem.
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
	if err := im.wait(); err != nil {
		return err
	}
	sent := make(chan outcome, 1)
	im.batches[signal], im.sent = batch{}, sent
	go func() {
		o := outcome{signal: signal, from: b.from, to: b.to, stored: b.fresh}
		o.err = o.send(im.ctx, im.client, b.records)
		sent <- o
	}()
	return nil
}

func (im *Importer) wait() error {
	if im.sent == nil {
		return nil
	}
	o := <-im.sent
	if im.sent = nil; o.err != nil {
		return o.err
	}
	if stored := max(0, o.stored-o.rejected); o.signal == otlp.Logs {
		im.result.Logs += stored
	} else {
		im.result.Spans += stored
	}
	if o.rejected > 0 {
		extent := ""
		if o.to != o.from {
			extent = " from here to " + o.to.String()
		}
		im.Report(Problem{im.file, o.from, fmt.Sprintf("the server left out %d of the records%s: %s", o.rejected, extent, o.reason)})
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
