package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/query"
)

func newTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "tail [WORDS...]",
		Short:             "Print turns as they arrive, and again as they grow",
		Example:           "  lenscol tail --outcome failed",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	params := addParameters(cmd, turnFilters)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		reply, err := r.Do(ctx, http.MethodGet, r.path("/tail", withWords(params, args)), nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		r.note("Watching " + r.Instance + ". Press Ctrl-C to stop.")
		if !r.asJSON {
			report.TailTitles(r.screen)
		}
		err = readTurns(reply.Body, func(turn query.TurnItem) error {
			return cmp.Or(r.print(turn, func() { report.TailTurn(r.screen, turn, params.Get("q")) }), r.screen.Flush())
		})
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
}

// readTurns reads server-sent events, whose data the server keeps to one line.
func readTurns(events io.Reader, show func(query.TurnItem) error) error {
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return errors.New("the stream ended: the server stopped, or the key was revoked")
		}
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		if !ok {
			continue
		}
		var turn query.TurnItem
		if err := json.Unmarshal(data, &turn); err != nil {
			return fmt.Errorf("the stream is not lenscol's: %w", err)
		}
		if err := show(turn); err != nil {
			return err
		}
	}
}
