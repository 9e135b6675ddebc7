package scores

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// PublicID is the id that the score's giver chose, or else one that follows from the score.
func (s *Score) PublicID() string { return cmp.Or(s.ID, hex.EncodeToString([]byte(s.id()))) }

// Matching returns the scores of all turns and sessions that pass a test. It reads every one.
func (k *Keeper) Matching(ctx context.Context, instance string, test func(*Score) bool) (found []*Score, err error) {
	retention, err := k.Archive.Instance(instance).Retention(ctx)
	if err != nil {
		return nil, err
	}
	all := records.Range{Instance: instance, Malformed: func(string, error) {}}
	err = history.Scan(ctx, k.Records, all, func(_ string, score *Score) error {
		if retention.Content > 0 && k.Now().Sub(score.Arrived) > retention.Content {
			score.Authored = withoutContent(score.Authored, k.Masker.Removal())
		}
		if test(score) {
			found = append(found, score)
		}
		return nil
	})
	return found, err
}

// Withdraw removes the scores with a PublicID, so that any that they replaced stand again. It reports whether there were some.
func (k *Keeper) Withdraw(ctx context.Context, instance, id string) (bool, error) {
	found, err := k.Matching(ctx, instance, func(s *Score) bool { return s.PublicID() == id })
	if err != nil {
		return false, err
	}
	for _, score := range found {
		s := subjectOf(&score.Authored)
		for err = errScoredMeanwhile; errors.Is(err, errScoredMeanwhile); {
			err = k.withdraw(ctx, instance, s, id)
		}
		if err == nil {
			err = k.finish(ctx, instance, []subject{s})
		}
		if err != nil {
			return false, err
		}
	}
	return found != nil, nil
}

func (k *Keeper) withdraw(ctx context.Context, instance string, s subject, id string) error {
	all, err := history.List(ctx, k.Records, records.Range{Instance: instance, Prefix: string(s)})
	if err != nil || !slices.ContainsFunc(all, func(score *Score) bool { return score.PublicID() == id }) {
		return err
	}
	ref, due := sheets.At(instance, string(s)), k.Now().Add(finishWithin)
	return k.Records.Update(func(tx *records.Tx) error {
		before, err := ref.GetOrZero(tx)
		if err != nil {
			return err
		} else if before.Count != len(all) {
			return errScoredMeanwhile
		}
		after := &sheet{Absent: before.Absent}
		for _, score := range all {
			if score.PublicID() != id {
				after.add(score)
				continue
			}
			history.At(instance, score.id()).Delete(tx)
			withContent.At(instance, score.contentID()).Delete(tx)
		}
		if ref.Put(tx, after); after.Count == 0 {
			ref.Delete(tx)
			before.absentee(instance, s).Delete(tx)
		}
		unfinished.Add(tx, records.ID(instance, string(s)), due, scored{instance, []byte(s)})
		new(holders.Instance).Scrub(tx)
		return nil
	}, ref)
}
