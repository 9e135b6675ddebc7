package main

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/query"
)

func newShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show SESSION | TURN [SPAN]",
		Short: "Print a session as a conversation, a turn as a tree, or one span",
		Args:  cobra.RangeArgs(1, 2),
	}
	full := cmd.Flags().Bool("full", false, "print system prompts, reasoning, tool data and attributes whole")
	asSession := cmd.Flags().Bool("as-session", false, "take the id for a session's, even if a turn has it too")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		s, id := shower{r, report.Transcript{Screen: r.screen, Full: *full}}, args[0]
		if len(args) == 2 {
			return s.span(ctx, strings.ToLower(id), strings.ToLower(args[1]))
		}
		if turn, ok := otlp.ParseTraceID(id); ok && !*asSession {
			if err := s.turn(ctx, turn.String()); !isNotFound(err) {
				return err
			}
		}
		err := s.session(ctx, id)
		if isNotFound(err) {
			return fmt.Errorf("the instance %s has no session or turn %q", r.Instance, id)
		}
		return err
	})
}

type shower struct {
	*remote
	transcript report.Transcript
}

func (s shower) span(ctx context.Context, turnID, spanID string) error {
	span, err := get[query.SpanDetail](ctx, s.remote, "/turns/"+url.PathEscape(turnID)+"/spans/"+url.PathEscape(spanID), nil)
	if err != nil {
		return err
	}
	return s.print(span, func() { s.transcript.Span(span) })
}

// read returns a turn's outline, and what was said in it.
func (s shower) read(ctx context.Context, id string) (outline query.Outline, said query.Conversation, err error) {
	if outline, err = get[query.Outline](ctx, s.remote, "/turns/"+id, nil); err == nil {
		said, err = s.conversation(ctx, outline.Turn.SessionID, url.Values{"turnId": {id}, "limit": {"1"}})
	}
	return outline, said, err
}

func (s shower) turn(ctx context.Context, id string) error {
	outline, said, err := s.read(ctx, id)
	if err != nil {
		return err
	}
	reply := struct {
		query.Outline
		Messages []query.Said `json:"messages"`
	}{outline, []query.Said{}}
	for _, exchange := range said.Turns {
		reply.Messages = append(reply.Messages, exchange.Messages...)
	}
	return s.print(reply, func() {
		report.Turn(s.screen, outline)
		for _, exchange := range said.Turns {
			s.screen.Print()
			s.transcript.Exchange(exchange)
		}
	})
}

func (s shower) conversation(ctx context.Context, id string, params url.Values) (query.Conversation, error) {
	return get[query.Conversation](ctx, s.remote, "/sessions/"+url.PathEscape(id), params)
}

// session prints each page as it comes, or else all of them as one JSON object.
func (s shower) session(ctx context.Context, id string) error {
	whole, err := s.conversation(ctx, id, nil)
	if err != nil {
		return err
	}
	if !s.asJSON {
		s.transcript.Session(whole)
		s.exchanges(whole.Turns)
	}
	for whole.NextCursor != "" {
		next, err := s.conversation(ctx, id, url.Values{"cursor": {whole.NextCursor}, "limit": {strconv.Itoa(limits.PageItems)}})
		if err != nil {
			return err
		}
		if whole.NextCursor = next.NextCursor; s.asJSON {
			whole.Turns = append(whole.Turns, next.Turns...)
		} else {
			s.exchanges(next.Turns)
		}
	}
	return s.print(whole, func() {})
}

func (s shower) exchanges(turns []query.Exchange) {
	for _, exchange := range turns {
		s.transcript.Heading(exchange.TurnItem)
		s.transcript.Exchange(exchange)
	}
}
