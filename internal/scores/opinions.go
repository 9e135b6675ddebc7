package scores

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// Opinion is the latest score that one person, or one version of an evaluator, gave a whole turn or session under
// a name. An evaluator's has no value if it failed.
type Opinion struct {
	dialect.Score
	Author dialect.Author
	At     int64
}

// Opinions are those of one turn or session.
type Opinions []Opinion

func (all Opinions) indexOf(name string, by dialect.Author) int {
	return slices.IndexFunc(all, func(o Opinion) bool { return o.Name == name && o.Author == by })
}

// Of returns an author's opinion under a name, or nil.
func (all Opinions) Of(name string, by dialect.Author) *Opinion {
	if i := all.indexOf(name, by); i >= 0 {
		return &all[i]
	}
	return nil
}

func (all Opinions) with(score *Score) Opinions {
	if kind := score.Author.Kind; kind != dialect.AuthorPerson && kind != dialect.AuthorEvaluator || !score.Span.IsZero() {
		return all
	}
	next := Opinion{score.Score, score.Author, score.At}
	if earlier := all.Of(score.Name, score.Author); earlier == nil {
		return append(all, next)
	} else if earlier.At <= next.At {
		*earlier = next
	}
	return all
}

// admits reports a score that is its author's first, or the first with a value.
func (all Opinions) admits(score *Score) bool {
	earlier := all.Of(score.Name, score.Author)
	return earlier == nil || !earlier.HasValue && score.HasValue
}

// Evaluate stores evaluators' scores. However often, and in however many processes, a turn or session is
// evaluated, it keeps one value from each version of an evaluator.
func (k *Keeper) Evaluate(ctx context.Context, instance string, authored []dialect.Authored) error {
	all, now := make([]Score, len(authored)), k.Now()
	for i, a := range authored {
		if a.At = now.UnixNano(); a.Explanation != "" {
			a.Explanation = k.Masker.Content(a.Explanation)
		}
		all[i] = Score{Authored: a, Arrived: now}
	}
	_, err := k.keep(ctx, instance, all, onceEach)
	return err
}

// OnTurns returns the opinions of each turn.
func (k *Keeper) OnTurns(ctx context.Context, instance string, ids []otlp.TraceID) ([]Opinions, error) {
	return opinionsOn(ctx, k, instance, ids, turnSubject)
}

// OnSessions returns the opinions of each session, whose id is as it is stored.
func (k *Keeper) OnSessions(ctx context.Context, instance string, ids []string) ([]Opinions, error) {
	return opinionsOn(ctx, k, instance, ids, sessionSubject)
}

func opinionsOn[ID any](ctx context.Context, k *Keeper, instance string, ids []ID, of func(ID) subject) ([]Opinions, error) {
	subjects, all := make([]subject, len(ids)), make([]Opinions, len(ids))
	for i, id := range ids {
		subjects[i] = of(id)
	}
	found, err := k.sheetsOf(ctx, instance, subjects)
	for i, sheet := range found {
		if sheet != nil {
			all[i] = sheet.Opinions
		}
	}
	return all, err
}

// EachOpinions visits those of every scored turn, or else of every scored session. It passes over any that are damaged.
func (k *Keeper) EachOpinions(ctx context.Context, instance string, ofSessions bool, visit func(Opinions)) error {
	all := records.Range{Instance: instance, Prefix: turnKind, Malformed: func(string, error) {}}
	if ofSessions {
		all.Prefix = sessionKind
	}
	return sheets.Scan(ctx, k.Records, all, func(_ string, s *sheet) error {
		visit(s.Opinions)
		return nil
	})
}
