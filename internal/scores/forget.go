package scores

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Forget implements holders.Holder. A turn's scores go with it. A session's go when its last turn expires, or
// when any is erased, as a comment on the whole may be about that one.
func (k *Keeper) Forget(ctx context.Context, in *holders.Instance, removals []changelog.Change) error {
	var erased, expired, erasedSessions []subject
	for _, change := range removals {
		of := &erased
		if change.Kind == changelog.Expired {
			of = &expired
		}
		if !change.Turn.IsZero() {
			*of = append(*of, turnSubject(change.Turn))
		}
		if change.Session != "" {
			*of = append(*of, sessionSubject(change.Session))
		}
		// A turn that names no session is its own.
		if change.Kind != changelog.Expired && change.Session != "" && change.Session != change.Turn.String() {
			erasedSessions = append(erasedSessions, sessionSubject(change.Session))
		}
	}
	if err := k.noteErased(in.ID, erasedSessions); err != nil {
		return err
	}
	erased, errErased := k.scoredAmong(ctx, in.ID, erased)
	expired, err := k.scoredAmong(ctx, in.ID, expired)
	if err == nil {
		err = k.removeAbsent(ctx, in, expired)
	}
	return errors.Join(err, errErased, k.remove(ctx, in.ID, erased, func(*records.Tx) {}))
}

func (k *Keeper) noteErased(instance string, sessions []subject) error {
	now := k.Now().UnixNano()
	slices.Sort(sessions)
	for some := range slices.Chunk(slices.Compact(sessions), store.BatchEntries/4) {
		err := k.Records.Update(func(tx *records.Tx) error {
			for _, s := range some {
				erasures.At(instance, string(s)).Put(tx, &now)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// erasedUntil returns the time up to which a subject's scores were erased, or 0. A turn is erased for good, by the archive.
func erasedUntil(tx *records.Tx, instance string, s subject) (*int64, error) {
	if _, isTurn := s.turn(); isTurn {
		return new(int64), nil
	}
	return erasures.At(instance, string(s)).GetOrZero(tx)
}

func (k *Keeper) scoredAmong(ctx context.Context, instance string, subjects []subject) (scored []subject, err error) {
	slices.Sort(subjects)
	subjects = slices.Compact(subjects)
	found, err := k.sheetsOf(ctx, instance, subjects)
	for i, sheet := range found {
		if sheet != nil {
			scored = append(scored, subjects[i])
		}
	}
	return scored, err
}

// removeAbsent removes the scores of those subjects that the archive does not have. One that expired may have been sent again.
func (k *Keeper) removeAbsent(ctx context.Context, in *holders.Instance, subjects []subject) error {
	if len(subjects) == 0 {
		return nil
	}
	absent, err := k.absentAmong(ctx, in.ID, subjects)
	return errors.Join(err, k.remove(ctx, in.ID, absent, in.Scrub))
}

var errScoredMeanwhile = errors.New("the subject was scored while its scores were being removed")

// remove deletes all that is kept of subjects, and calls also in each transaction.
func (k *Keeper) remove(ctx context.Context, instance string, subjects []subject, also func(*records.Tx)) error {
	return records.Each(subjects, func(s subject) error {
		for {
			if err := k.removeOne(ctx, instance, s, also); !errors.Is(err, errScoredMeanwhile) {
				return err
			}
		}
	})
}

// removeOne needs one transaction, for which limits.ScoresPerSubject leaves room.
func (k *Keeper) removeOne(ctx context.Context, instance string, s subject, also func(*records.Tx)) error {
	found, err := k.sheetsOf(ctx, instance, []subject{s})
	if err != nil || found[0] == nil {
		return err
	}
	var ids, contentIDs []string
	var mentions []records.Ref[struct{}]
	all := records.Range{Instance: instance, Prefix: string(s), Malformed: func(id string, _ error) { ids = append(ids, id) }}
	err = history.Scan(ctx, k.Records, all, func(id string, score *Score) error {
		ids, contentIDs = append(ids, id), append(contentIDs, score.contentID())
		mentions = append(mentions, score.mentions(instance)...)
		return nil
	})
	if err == nil && len(mentions) > store.BatchEntries/4 { // the rest may need all the room
		err = k.Records.Update(func(tx *records.Tx) error {
			deleteAll(tx, mentions)
			return nil
		})
		mentions = nil
	}
	if err != nil {
		return err
	}
	ref := sheets.At(instance, string(s))
	return k.Records.Update(func(tx *records.Tx) error {
		if found[0].Count > 0 { // or else it is damaged
			sheet, err := ref.GetOrZero(tx)
			if err != nil {
				return err
			} else if sheet.Count != found[0].Count {
				return errScoredMeanwhile
			}
			sheet.absentee(instance, s).Delete(tx)
		}
		for _, id := range ids {
			history.At(instance, id).Delete(tx)
		}
		for _, id := range contentIDs {
			withContent.At(instance, id).Delete(tx)
		}
		deleteAll(tx, mentions)
		ref.Delete(tx)
		also(tx)
		return nil
	}, ref)
}

// Expire implements holders.Holder.
func (k *Keeper) Expire(ctx context.Context, in *holders.Instance) error {
	return errors.Join(
		k.consumeOlder(ctx, in, withContent, in.Retention.Content, func(ids []string) error { return k.removeContent(in, ids) }),
		k.consumeOlder(ctx, in, absentees, in.Retention.Turns, func(ids []string) error {
			subjects := make([]subject, len(ids))
			for i, id := range ids {
				subjects[i] = subject(id)
			}
			return k.removeAbsent(ctx, in, subjects)
		}),
	)
}

// consumeOlder passes to do what a list by time names from more than age ago, and then takes that off the list.
func (k *Keeper) consumeOlder(ctx context.Context, in *holders.Instance, list *records.Type[struct{}], age time.Duration, do func(ids []string) error) error {
	for age > 0 {
		listed, err := list.IDs(ctx, k.Records, records.Range{Instance: in.ID, To: timeID(in.Now.Add(-age).UnixNano()), Limit: atOnce})
		if err != nil || len(listed) == 0 {
			return err
		}
		ids := make([]string, len(listed))
		for i, id := range listed {
			ids[i] = id[timeBytes:]
		}
		if err := do(ids); err != nil {
			return err
		}
		err = k.Records.Update(func(tx *records.Tx) error {
			for _, id := range listed {
				list.At(in.ID, id).Delete(tx)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// removeContent deletes a score that is malformed, as it cannot be rewritten.
func (k *Keeper) removeContent(in *holders.Instance, ids []string) error {
	return records.Each(ids, func(id string) error {
		ref := history.At(in.ID, id)
		return k.Records.Update(func(tx *records.Tx) error {
			score, err := ref.Get(tx)
			switch {
			case errors.Is(err, records.ErrNotFound):
				return nil
			case errors.Is(err, records.ErrMalformed):
				ref.Delete(tx)
			case err != nil:
				return err
			default:
				score.Authored = withoutContent(score.Authored, k.Masker.Removal())
				ref.Put(tx, score)
			}
			in.Scrub(tx)
			return nil
		}, ref)
	})
}
