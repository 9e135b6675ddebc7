package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/ingest/importer"
	"github.com/lenscol/lenscol/internal/ingest/langfusecopy"
	"github.com/lenscol/lenscol/internal/model/langfuse"
)

// logProgressEvery is how often a copy says how far it is where there is no terminal to draw a bar on.
const logProgressEvery = 30 * time.Second

func (r *remote) copyLangfuse(ctx context.Context, address, since string) error {
	from, err := langfusecopy.NewSource(address)
	if err != nil {
		return exitError{exitUsage, err}
	}
	start, err := langfuse.ParseTime(since)
	if err != nil {
		return exitError{exitUsage, fmt.Errorf("--since: %w", err)}
	}
	var bar progress
	hide := func() {
		bar.clear()
		bar = progress{}
	}
	note := func(text string) {
		hide()
		r.note(text)
	}
	from.Waiting = func(delay time.Duration) {
		note(fmt.Sprintf("Langfuse limits the rate of requests: waiting %s.", delay.Round(time.Millisecond)))
	}
	logged := time.Now()
	problems := &problemNotes{remote: r, hideProgress: hide}
	job := langfusecopy.Copy{
		From: from, To: r.Client, Importer: importer.New(ctx, r.Client, problems.add), Since: start.Time, Note: note,
		Progress: func(things string, done, total int64) {
			bar.show("Copying "+terminal.Line(things), done, total)
			if !terminal.Is(os.Stderr) && time.Since(logged) > logProgressEvery {
				r.note(fmt.Sprintf("Copied %s %s so far.", readable.Count(done), things))
				logged = time.Now()
			}
		},
	}
	err = job.Run(ctx)
	return problems.conclude(*job.Importer.Result(), err)
}
