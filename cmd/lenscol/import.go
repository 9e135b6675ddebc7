package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/ingest/importer"
)

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Load traces from files or standard input, or copy a project from Langfuse",
		Long: `Load traces from files or standard input, or copy a project from Langfuse.

It reads OTLP as JSON, JSON Lines or protobuf, as the OpenTelemetry Collector's file exporter and
Tempo write them, also inside other JSON; Jaeger's JSON; the span dumps of OpenTelemetry's Python
SDK; and Langfuse's traces, observations and scores as JSON, JSON Lines or CSV; plain, gzip or zstd.
What cannot be read is reported by its line, and the rest is imported.

--from-langfuse copies traces, media, scores, prompts and data sets, with the project's keys in
$LANGFUSE_PUBLIC_KEY and $LANGFUSE_SECRET_KEY. Run again after a stop, it goes on where it was.

Importing twice changes nothing.`,
		Example: `  lenscol import traces.jsonl.gz logs.pb
  curl -s "$TEMPO/api/v2/traces/$ID" | lenscol import
  lenscol import --from-langfuse https://cloud.langfuse.com`,
	}
	langfuseURL := cmd.Flags().String("from-langfuse", "", "copy the project of the Langfuse server at this `URL`")
	since := cmd.Flags().String("since", "", "with --from-langfuse, leave out traces and scores from before this `date`")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, names []string) error {
		switch copies := cmd.Flag("from-langfuse").Changed; {
		case copies && len(names) > 0:
			return exitError{exitUsage, errors.New("give either files or --from-langfuse")}
		case copies:
			return r.copyLangfuse(ctx, *langfuseURL, *since)
		case *since != "":
			return exitError{exitUsage, errors.New("--since goes with --from-langfuse")}
		}
		if len(names) == 0 {
			if terminal.Is(cmd.InOrStdin()) {
				return exitError{exitUsage, errors.New("name the files to import, or pipe one in")}
			}
			names = []string{"-"}
		}
		read := &fileMeter{ctx: ctx}
		var err error
		if read.total, err = totalSize(names); err != nil {
			return err
		}
		problems := &problemNotes{remote: r, hideProgress: read.hide}
		im := importer.New(ctx, r.Client, problems.add)
		for _, name := range names {
			if err = importFile(im, name, cmd.InOrStdin(), read); err != nil {
				break
			}
		}
		read.hide()
		return problems.conclude(*im.Result(), err)
	})
}

// problemNotes prints problems as they are found. The first waits, since it may be all that there is to say.
type problemNotes struct {
	*remote
	hideProgress func()
	found        []importer.Problem
	printed      int
}

func (n *problemNotes) add(p importer.Problem) {
	if n.found = append(n.found, p); len(n.found) > 1 {
		n.flush()
	}
}

func (n *problemNotes) flush() {
	n.hideProgress()
	for ; n.printed < len(n.found); n.printed++ {
		n.note(n.found[n.printed].String())
	}
}

func (n *problemNotes) conclude(result importer.Result, stopped error) error {
	if stopped == nil && result.ProblemCount == 1 && result.IsEmpty() {
		return cmp.Or(n.print(result, func() {}), errors.New(result.Problems[0].String()))
	}
	n.flush()
	if stopped != nil && result.IsEmpty() {
		return stopped
	} else if stopped != nil {
		return fmt.Errorf("the import stopped after %s, and can be run again: %w", result, stopped)
	}
	return n.printImport(result)
}

// totalSize is 0 if it is not known. It finds a mistyped name before anything is sent.
func totalSize(names []string) (total int64, err error) {
	known := int64(1)
	for _, name := range names {
		info, err := os.Stdin.Stat()
		if name != "-" {
			info, err = os.Stat(name)
		}
		switch {
		case err != nil:
			return 0, err
		case info.IsDir():
			return 0, fmt.Errorf("%s is a folder: name the files in it", name)
		case !info.Mode().IsRegular():
			known = 0
		}
		total += info.Size()
	}
	return total * known, nil
}

func importFile(im *importer.Importer, name string, stdin io.Reader, read *fileMeter) error {
	if name == "-" {
		read.file = stdin
		return im.Import("standard input", read)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	read.file = file
	return im.Import(name, read)
}

func (r *remote) printImport(result importer.Result) error {
	err := r.print(result, func() {
		r.say(fmt.Sprintf("Imported %s into %s.", result, r.Instance))
		if result.SkippedMetrics {
			r.note("Metrics were passed over: lenscol does not keep them.")
		}
	})
	if err != nil || result.ProblemCount == 0 {
		return err
	}
	problems := readable.Plural(result.ProblemCount, "problem")
	if len(result.Problems) < result.ProblemCount {
		problems += fmt.Sprintf(", of which the first %d are listed", len(result.Problems))
	}
	if result.IsEmpty() {
		return errors.New("nothing was imported: " + problems)
	}
	return exitError{exitPartial, errors.New("not everything was imported: " + problems)}
}

// fileMeter shows how much of the files has been read, and stops when the command is interrupted.
type fileMeter struct {
	ctx         context.Context
	file        io.Reader
	bar         progress
	done, total int64
}

func (m *fileMeter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.file.Read(p)
	m.done += int64(n)
	m.bar.bytes = true
	m.bar.show("Importing", m.done, m.total)
	return n, err
}

// hide takes the bar off the screen until the next Read.
func (m *fileMeter) hide() {
	m.bar.clear()
	m.bar = progress{}
}
