package web

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/evals/review"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
)

type reviewPage struct {
	review.Queue
	review.Waiting
	// turn is the first that waits, if any does.
	turn *query.Exchange
}

func reviewScreen(v *visit) (err error) {
	if strings.TrimSpace(v.params.Get("score")) == "" || strings.TrimSpace(v.params.Get("reviewer")) == "" {
		return v.show("Review", reviewStartView())
	}
	page := &reviewPage{}
	if page.Queue, err = review.ParseQueue(v.params); err != nil {
		return err
	}
	if page.Waiting, err = v.evals().Review.Next(v.Context(), v.holder.Instance, page.Queue); err != nil {
		return err
	}
	if len(page.TurnIDs) > 0 {
		outline, err := v.queries.Outline(v.Context(), page.TurnIDs[0])
		if err != nil {
			return err
		}
		exchange, err := v.queries.Exchange(v.Context(), outline.Turn.SessionID, page.TurnIDs[0])
		if err != nil {
			return err
		}
		page.turn = &exchange
	}
	return v.show("Review", reviewView(page))
}

func giveLabel(v *visit) error {
	queue, err := review.ParseQueue(v.params)
	if err == nil {
		queue.Reviewer = cmp.Or(v.holder.Person, queue.Reviewer)
		feedback := scores.Feedback{Name: queue.Score, Value: v.typed("verdict") == "pass", Comment: v.typed("comment"), Author: queue.Author()}
		err = v.site.App.Scores.ScoreTurn(v.Context(), v.holder, v.typed("turn"), feedback)
	}
	return v.redirectUnless(err, linkWith(reviewPath, v.params))
}
