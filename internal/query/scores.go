package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/scores"
)

// Evaluation is one piece of feedback, which a later one of its name may have replaced.
type Evaluation struct {
	Score
	Comment string    `json:"comment,omitempty"`
	At      time.Time `json:"at"`
	SpanID  string    `json:"spanId,omitempty"`
	// Author is absent for a score that came in the turn's own telemetry. KeyID is the key that gave it here.
	Author *dialect.Author `json:"author,omitzero"`
	KeyID  string          `json:"keyId,omitempty"`

	// rank orders a history. It may lie after At, to outrank a score from a clock that runs ahead.
	rank int64
}

func evaluationsOf(given []*scores.Score) []Evaluation {
	all := make([]Evaluation, len(given))
	for i, s := range given {
		all[i] = Evaluation{
			Score: scoreOf(s.Score), Comment: validText(s.Explanation), At: s.Given().UTC(), SpanID: spanIDOf(s.Span),
			Author: &s.Author, KeyID: s.KeyID, rank: s.At,
		}
	}
	return all
}

// SessionFeedback returns the scores that were given to a session as a whole, oldest first.
func (in *Instance) SessionFeedback(ctx context.Context, id string) ([]Evaluation, error) {
	given, err := in.service.store.Scores.OfSession(ctx, in.id, id)
	return evaluationsOf(given), err
}

// evaluations returns all of a turn's scores, so that the last of each name is the one that stands.
func (in *Instance) evaluations(ctx context.Context, t *turn.Turn) (all []Evaluation, err error) {
	for _, e := range t.Evaluations {
		all = append(all, Evaluation{Score: scoreOf(e.Score), Comment: validText(e.Explanation), At: timeOf(e.Time), SpanID: spanIDOf(e.SpanID), rank: e.Time})
	}
	given, err := in.service.store.Scores.OfTurn(ctx, in.id, t.ID)
	all = append(all, evaluationsOf(given)...)
	slices.SortStableFunc(all, func(a, b Evaluation) int { return cmp.Compare(a.rank, b.rank) })
	return all, err
}

// scored returns a turn's summary with all the scores that stand, as lists have it. An assembled turn has
// only those of its own telemetry, so that scoring leaves it in the cache.
func (in *Instance) scored(ctx context.Context, t *turn.Turn) (turn.Summary, error) {
	summary := t.Summary
	err := in.service.store.Scores.AddTo(ctx, in.id, &summary)
	return summary, err
}

// sendScores passes on scores as OTLP logs requests, each cut off once it has about the given size.
func sendScores(given []*scores.Score, size int, send sendRequest) error {
	const recordBytes = 256
	for len(given) > 0 {
		var some []dialect.Authored
		for held := 0; len(given) > 0 && held < size; given = given[1:] {
			some, held = append(some, given[0].Authored), held+recordBytes+len(given[0].Explanation)
		}
		if err := send(otlp.Logs, dialect.AuthoredRequest(some...)); err != nil {
			return err
		}
	}
	return nil
}
