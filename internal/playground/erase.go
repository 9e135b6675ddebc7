package playground

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// copies is under the turn of each run that repeats another turn's text, and has that one's owners.
var copies = records.Declare(records.Type[[][]byte]{Name: "playground copy"})

func (s *Service) noteCopy(ctx context.Context, instance, turn string, of dataset.Source) error {
	var owners [][]byte
	for _, owner := range of.Owners() {
		owners = append(owners, []byte(owner))
	}
	if owners == nil {
		return nil
	}
	err := s.Records.Admit(func(tx *records.Tx) error {
		copies.At(instance, turn).Put(tx, &owners)
		return nil
	})
	return cmp.Or(err, s.unlessErased(ctx, instance, of))
}

// unlessErased catches up with an erasure that passed while something was being made from a turn.
func (s *Service) unlessErased(ctx context.Context, instance string, source dataset.Source) error {
	id, isTurn := otlp.ParseTraceID(source.TurnID)
	if !isTurn {
		return nil
	}
	erased, err := s.Archive.Instance(instance).IsErased(ctx, id)
	if err != nil || !erased[0] {
		return err
	}
	in, removal := &holders.Instance{ID: instance}, []changelog.Change{{Kind: changelog.Erased, Turn: id}}
	return cmp.Or(errors.Join(s.Evals.Forget(ctx, in, removal), s.Forget(ctx, in, removal)), refusal.NotFound("the turn has been erased"))
}

// Forget implements holders.Holder.
func (s *Service) Forget(ctx context.Context, in *holders.Instance, removals []changelog.Change) error {
	gone := map[string]bool{}
	for _, change := range removals {
		if change.Kind == changelog.Erased || change.Kind == changelog.Expired {
			gone[change.Turn.String()] = true
		}
	}
	return s.erase(ctx, in.ID, dataset.ErasedBy(removals), gone)
}

// Expire implements holders.Holder. A run ages as any turn does.
func (*Service) Expire(context.Context, *holders.Instance) error { return nil }

// ForgetUsers erases the runs that repeat users' turns, which may have expired since.
func (s *Service) ForgetUsers(ctx context.Context, instance string, users []string) error {
	return s.erase(ctx, instance, dataset.OfUsers(users), nil)
}

// Owned returns the turns of the runs that repeat those of any of some owners.
func (s *Service) Owned(ctx context.Context, instance string, owners []dataset.Owner) ([]otlp.TraceID, error) {
	turns, _, err := s.findCopies(ctx, instance, owners, nil)
	return turns, err
}

// findCopies is Owned, and also returns the ids of the records of those runs and of those that are gone.
func (s *Service) findCopies(ctx context.Context, instance string, owners []dataset.Owner, gone map[string]bool) (turns []otlp.TraceID, ids []string, err error) {
	wanted := dataset.SetOf(owners)
	err = copies.Scan(ctx, s.Records, records.Range{Instance: instance}, func(turn string, of *[][]byte) error {
		if id, _ := otlp.ParseTraceID(turn); gone[turn] {
			ids = append(ids, turn)
		} else if slices.ContainsFunc(*of, func(owner []byte) bool { return wanted[dataset.Owner(owner)] }) {
			turns, ids = append(turns, id), append(ids, turn)
		}
		return nil
	})
	return turns, ids, err
}

// erase erases the runs of some owners, and stops following those that are gone.
func (s *Service) erase(ctx context.Context, instance string, owners []dataset.Owner, gone map[string]bool) error {
	turns, done, err := s.findCopies(ctx, instance, owners, gone)
	if err == nil && turns != nil {
		err = s.Archive.Instance(instance).Erase(ctx, turns)
	}
	if err != nil {
		return err
	}
	return records.Each(done, func(turn string) error {
		return s.Records.Update(func(tx *records.Tx) error {
			copies.At(instance, turn).Delete(tx)
			return nil
		})
	})
}
