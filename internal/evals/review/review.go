// Package review has people label turns, and measures evaluators against those labels. A queue is a filter, a
// score's name and a person, and needs no record: it is the matches that the person has yet to score.
package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/evals/estimate"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Service reviews every instance's turns.
type Service struct {
	Queries *query.Service
	Scores  *scores.Keeper
}

// Queue is the turns that match a filter, newest first, and that a person has not scored under a name.
type Queue struct {
	Filter          query.Filter
	Score, Reviewer string
	// Skip leaves out the first of them.
	Skip int
}

// ParseQueue reads what query.ParseFilter reads, and score, reviewer and skip.
func ParseQueue(values url.Values) (q Queue, err error) {
	q.Score, q.Reviewer = strings.TrimSpace(values.Get("score")), strings.TrimSpace(values.Get("reviewer"))
	if q.Score == "" || q.Reviewer == "" {
		return q, refusal.Invalid("a queue needs a score's name and a reviewer")
	}
	if text := values.Get("skip"); text != "" {
		if q.Skip, err = strconv.Atoi(text); err != nil || q.Skip < 0 {
			return q, refusal.Invalid("skip must be a whole number")
		}
	}
	filter := maps.Clone(values)
	for _, own := range []string{"score", "reviewer", "skip"} {
		filter.Del(own)
	}
	q.Filter, err = query.ParseFilter(filter)
	return q, err
}

// Author is that of the reviewer's scores.
func (q Queue) Author() dialect.Author {
	return dialect.Author{Kind: dialect.AuthorPerson, Name: q.Reviewer}
}

// Waiting is the start of a queue.
type Waiting struct {
	TurnIDs []string `json:"turnIds"`
	More    bool     `json:"more"`
}

// shown is how much of a queue is looked at.
const shown = 200

// Next returns the start of a queue.
func (s *Service) Next(ctx context.Context, instance string, q Queue) (w Waiting, err error) {
	var ids []otlp.TraceID
	sift := func() bool {
		var all []scores.Opinions
		all, err = s.Scores.OnTurns(ctx, instance, ids)
		for i, opinions := range all {
			if opinions.Of(q.Score, q.Author()) != nil {
				continue
			} else if q.Skip--; q.Skip < 0 {
				w.TurnIDs = append(w.TurnIDs, ids[i].String())
			}
		}
		ids = nil
		return err == nil && len(w.TurnIDs) <= shown
	}
	errSearch := s.Queries.Instance(instance).EachMatch(ctx, q.Filter, func(e *catalog.Entry) bool {
		ids = append(ids, e.ID)
		return len(ids) <= shown || sift()
	})
	if err == nil {
		sift()
	}
	w.TurnIDs, w.More = w.TurnIDs[:min(shown, len(w.TurnIDs))], len(w.TurnIDs) > shown
	return w, errors.Join(err, errSearch)
}

// Agreement sets the verdicts of an evaluator's version beside people's labels under its name.
type Agreement struct {
	Passed estimate.Verdicts `json:"passed"`
	Failed estimate.Verdicts `json:"failed"`
	// Errors counts the turns or sessions that it could not score.
	Errors int `json:"errors"`
	// PassRate is its own, and Corrected the share that people would pass.
	PassRate  *estimate.Estimate `json:"passRate,omitzero"`
	Corrected *estimate.Estimate `json:"correctedPassRate,omitzero"`
	// Agrees is the share of the labelled that it agrees on.
	Agrees *estimate.Estimate `json:"agreement,omitzero"`
	Kappa  *float64           `json:"kappa,omitzero"`
}

// passMark is the least value that passes.
const passMark = 0.5

// Agreement measures an evaluator. People who disagree are outvoted, and a tie is no label.
func (s *Service) Agreement(ctx context.Context, instance string, e *evaluator.Evaluator) (a Agreement, err error) {
	err = s.Scores.EachOpinions(ctx, instance, e.Sessions, func(all scores.Opinions) {
		own, verdicts := all.Of(e.Name, e.Author()), &a.Failed
		switch {
		case own == nil:
			return
		case !own.HasValue:
			a.Errors++
			return
		case own.Value >= passMark:
			verdicts = &a.Passed
		}
		verdicts.Turns++
		if votes := votesFor(all, e.Name); votes > 0 {
			verdicts.PeoplePassed++
		} else if votes < 0 {
			verdicts.PeopleFailed++
		}
	})
	if turns := a.Passed.Turns + a.Failed.Turns; turns > 0 {
		a.PassRate = new(estimate.Rate(float64(a.Passed.Turns), float64(turns)))
	}
	if labelled := a.Passed.Labelled() + a.Failed.Labelled(); labelled > 0 {
		a.Agrees = new(estimate.Rate(float64(a.Passed.PeoplePassed+a.Failed.PeopleFailed), float64(labelled)))
	}
	if corrected, known := estimate.Corrected(a.Passed, a.Failed); known {
		a.Corrected = &corrected
	}
	if kappa, known := estimate.Kappa(a.Passed, a.Failed); known {
		a.Kappa = &kappa
	}
	return a, err
}

// votesFor returns how many more people passed a turn than failed it.
func votesFor(all scores.Opinions, name string) (votes int) {
	for _, o := range all {
		switch {
		case o.Author.Kind != dialect.AuthorPerson || o.Name != name || !o.HasValue:
		case o.Value >= passMark:
			votes++
		default:
			votes--
		}
	}
	return votes
}

// Table returns each figure's name, its value with its interval, and what it comes from.
func (a Agreement) Table() [][]string {
	text := func(e *estimate.Estimate) string {
		if e == nil {
			return "not known"
		}
		return fmt.Sprintf("%.1f%% (%.1f to %.1f)", 100*e.Mean, 100**e.Low, 100**e.High)
	}
	labels := readable.Plural(a.Passed.Labelled()+a.Failed.Labelled(), "label") + " by people"
	if a.Kappa != nil {
		labels += fmt.Sprintf(", kappa %.2f", *a.Kappa)
	}
	return [][]string{
		{"Pass rate", text(a.PassRate), readable.Plural(a.Passed.Turns+a.Failed.Turns, "verdict") + ", and " + readable.Plural(a.Errors, "error")},
		{"Agrees with people", text(a.Agrees), labels},
		{"Corrected pass rate", text(a.Corrected), fmt.Sprintf("people passed %d of %d that it passed, and %d of %d that it failed",
			a.Passed.PeoplePassed, a.Passed.Labelled(), a.Failed.PeoplePassed, a.Failed.Labelled())},
	}
}
