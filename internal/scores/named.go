package scores

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// PublicID is the id that the score's giver chose, or else one that follows from the score.
func (s *Score) PublicID() string { return cmp.Or(s.ID, hex.EncodeToString([]byte(s.id()))) }

var (
	// byPublicID lists the scores under the digest of their PublicID, and then their id.
	byPublicID = records.Declare(records.Type[struct{}]{Name: "score by public id", Codec: records.Mark})
	// byTime lists them under their time, their arrival, the digests of their PublicID and their name, and then their id.
	byTime = records.Declare(records.Type[struct{}]{Name: "score by time", Codec: records.Mark})
)

const digestBytes = 8

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:digestBytes])
}

// mentions returns where the two lists have a score.
func (s *Score) mentions(instance string) []records.Ref[struct{}] {
	public, arrived := digestOf(s.PublicID()), s.Arrived.UnixNano()
	return []records.Ref[struct{}]{
		byPublicID.At(instance, public+s.id()),
		byTime.At(instance, timeID(cmp.Or(s.At, arrived))+timeID(arrived)+public+digestOf(s.Name)+s.id()),
	}
}

// Key names a stored score, for Read.
type Key string

// Selection chooses among the scores of all turns and sessions. Its zero value takes all.
type Selection struct {
	From, To time.Time
	Names    []string
	// OnlyTurns leaves out the scores of sessions.
	OnlyTurns bool
	// Most, unless it is 0, is how many of the newest are enough.
	Most int
}

// Select returns the latest score with each PublicID, newest first. It reads a list, and no score.
func (k *Keeper) Select(ctx context.Context, instance string, s Selection) (keys []Key, err error) {
	since, to := records.Range{Instance: instance, Reverse: true}, ""
	if s.From.Unix() > 0 {
		since.From = timeID(nanosOf(s.From))
	}
	if !s.To.IsZero() {
		to = timeID(nanosOf(s.To))
	}
	names, seen := map[string]bool{}, map[[digestBytes]byte]bool{}
	for _, name := range s.Names {
		names[digestOf(name)] = true
	}
	err = byTime.Scan(ctx, k.Records, since, func(listed string, _ *struct{}) error {
		at, rest := listed[:timeBytes], listed[2*timeBytes:]
		public, name, id := [digestBytes]byte([]byte(rest[:digestBytes])), rest[digestBytes:2*digestBytes], rest[2*digestBytes:]
		if !seen[public] && (to == "" || at < to) && (len(names) == 0 || names[name]) && (!s.OnlyTurns || id[:1] == turnKind) {
			keys = append(keys, Key(id))
		}
		seen[public] = true
		return store.StopIf(s.Most > 0 && len(keys) == s.Most)
	})
	return keys, err
}

// nanosOf is UnixNano for any year, as Sub saturates.
func nanosOf(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

// Read returns those of some scores that are still kept.
func (k *Keeper) Read(ctx context.Context, instance string, keys []Key) ([]*Score, error) {
	refs := make([]records.Ref[Score], len(keys))
	for i, key := range keys {
		refs[i] = history.At(instance, string(key))
	}
	found, err := records.ReadAll(ctx, k.Records, refs...)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(s *Score) bool { return s == nil })
	return found, k.hideExpired(ctx, instance, found)
}

// WithID returns the scores that have a PublicID. Each time that one was sent again under it is another.
func (k *Keeper) WithID(ctx context.Context, instance, id string) ([]*Score, error) {
	listed, err := byPublicID.IDs(ctx, k.Records, records.Range{Instance: instance, Prefix: digestOf(id)})
	if err != nil {
		return nil, err
	}
	keys := make([]Key, len(listed))
	for i := range listed {
		keys[i] = Key(listed[i][digestBytes:])
	}
	found, err := k.Read(ctx, instance, keys)
	return slices.DeleteFunc(found, func(s *Score) bool { return s.PublicID() != id }), err
}

// Withdraw removes the scores with a PublicID, so that any that they replaced stand again. It reports whether there were some.
func (k *Keeper) Withdraw(ctx context.Context, instance, id string) (bool, error) {
	found, err := k.WithID(ctx, instance, id)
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
	return len(found) > 0, nil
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
			deleteAll(tx, score.mentions(instance))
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

func deleteAll(tx *records.Tx, refs []records.Ref[struct{}]) {
	for _, ref := range refs {
		ref.Delete(tx)
	}
}
