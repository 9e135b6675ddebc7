package scores

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
)

var errTooMany = lens.Invalid{{Pointer: "/name", Detail: fmt.Sprintf(
	"is one too many: a turn or session takes %d scores, under %d names", limits.ScoresPerSubject, limits.NamesPerTurn)}}

// ScoreTurn stores a key holder's feedback on a turn, which need not have arrived. That on an erased turn is
// dropped, as its late spans are. It fails with lens.Invalid.
func (k *Keeper) ScoreTurn(ctx context.Context, by auth.Principal, turnID string, f Feedback) error {
	a, faults := f.authored(by)
	if a.Turn, _ = otlp.ParseTraceID(strings.TrimSpace(turnID)); a.Turn.IsZero() {
		faults = append(faults, lens.FieldError{Parameter: "turnId", Detail: "must be 32 hex digits, and not all zeros"})
	}
	if faults != nil {
		return faults
	}
	return k.give(ctx, by, a)
}

// ScoreSession is ScoreTurn for a session as a whole.
func (k *Keeper) ScoreSession(ctx context.Context, by auth.Principal, sessionID string, f Feedback) error {
	a, faults := f.authored(by)
	if a.Session = sessionID; sessionID == "" {
		faults = append(faults, lens.FieldError{Parameter: "sessionId", Detail: "must not be empty"})
	}
	if f.SpanID != "" {
		faults = append(faults, lens.FieldError{Pointer: "/spanId", Detail: "goes with feedback on the span's turn"})
	}
	if faults != nil {
		return faults
	}
	return k.give(ctx, by, a)
}

// give stores a score that is being given now, and so must stand whatever time any other bears.
func (k *Keeper) give(ctx context.Context, by auth.Principal, a dialect.Authored) error {
	a.At = k.Now().UnixNano()
	score := Score{Authored: edited(a, k.Masker.Apply), KeyID: by.KeyID, Arrived: k.Now()}
	if !a.Turn.IsZero() {
		latest, err := latestInTelemetry(ctx, k.Archive.Instance(by.Instance), a.Turn, score.Name)
		if err != nil {
			return err
		}
		score.At = max(score.At, after(latest))
	}
	refused, err := k.keep(ctx, by.Instance, []Score{score}, asLatest)
	if err == nil && refused > 0 {
		return errTooMany
	}
	return err
}

// after is the next time, unless there is none.
func after(at int64) int64 { return max(at, at+1) }

// latestInTelemetry returns the time of the latest score under a name in a turn's own spans and log records, or 0.
func latestInTelemetry(ctx context.Context, in *archive.Instance, id otlp.TraceID, name string) (at int64, err error) {
	named := func(s turn.Score) bool { return s.Name == name }
	stored, err := in.Turn(ctx, id)
	if err != nil {
		return 0, unlessUnreadable(err)
	}
	// The catalog spares reading the records, unless the turn has such a score or the catalog cannot say.
	if cat, err := in.Catalog(ctx); err == nil {
		if filed, err := cat.Entries(ctx, stored.Ref); err == nil && filed[0] != nil && !slices.ContainsFunc(filed[0].Scores, named) {
			return 0, nil
		}
	}
	t, err := turn.Skim(id, stored.Records)
	if err != nil {
		return 0, unlessUnreadable(err)
	}
	if i := slices.IndexFunc(t.Scores, named); i >= 0 {
		at = t.ScoredAt[i]
	}
	return at, nil
}

// unlessUnreadable lets a turn be scored that has not arrived, or is damaged.
func unlessUnreadable(err error) error {
	if errors.Is(err, archive.ErrNotFound) || errors.Is(err, archive.ErrDamaged) {
		return nil
	}
	return err
}

// Import stores scores that came by OTLP, and have been masked. They keep their own times, and one that is
// already here changes nothing, nor does one from before its session's erasure.
func (k *Keeper) Import(ctx context.Context, instance string, authored []dialect.Authored) (rejected archive.Rejected, err error) {
	all := make([]Score, len(authored))
	for i, a := range authored {
		all[i] = Score{Authored: a, Arrived: k.Now()}
	}
	if rejected.Count, err = k.keep(ctx, instance, all, asDated); rejected.Count > 0 {
		rejected.Reason = "a score's " + errTooMany.Error()
	}
	return rejected, err
}

const (
	// atOnce is how many subjects are worked on at a time.
	atOnce = 256
	// inOneWrite keeps a transaction of the longest comments within a batch.
	inOneWrite = 16
)

// keeping says how a score stands to those that its subject has.
type keeping int

const (
	asDated keeping = iota
	asLatest
	onceEach
)

// keep stores scores and has their turns filed again. It returns how many found no room.
func (k *Keeper) keep(ctx context.Context, instance string, all []Score, how keeping) (int, error) {
	var refused atomic.Int64
	bySubject := map[subject][]Score{}
	for _, score := range all {
		s := subjectOf(&score.Authored)
		bySubject[s] = append(bySubject[s], score)
	}
	for some := range slices.Chunk(slices.Collect(maps.Keys(bySubject)), atOnce) {
		// Text about an erased turn must not reach the files.
		kept, _, err := splitErased(ctx, k.Archive.Instance(instance), some)
		if err != nil {
			return 0, err
		}
		due := time.Now().Add(finishWithin)
		err = records.Each(kept, func(s subject) error {
			count, err := k.write(instance, s, bySubject[s], how, due)
			refused.Add(int64(count))
			return err
		})
		if err != nil {
			return 0, err
		}
		// The scores are durable. If this fails their jobs remain, and tell of a failure that lasts.
		_ = k.finishNow(ctx, instance, kept, due)
	}
	return int(refused.Load()), nil
}

// write adds scores to one subject, and queues what must follow in case this process does not get to it.
func (k *Keeper) write(instance string, s subject, all []Score, how keeping, due time.Time) (refused int, err error) {
	ref := sheets.At(instance, string(s))
	for some := range slices.Chunk(all, inOneWrite) {
		expected, hasContent := []records.Key{ref}, make([]bool, len(some))
		for i := range some {
			expected = append(expected, history.At(instance, some[i].id()))
			hasContent[i] = withoutContent(some[i].Authored, dialect.Removal{}) != some[i].Authored
		}
		before := refused
		err := k.Records.Admit(func(tx *records.Tx) error {
			refused = before
			sheet, err := ref.GetOrZero(tx)
			if err != nil {
				return err
			}
			erased, err := erasedUntil(tx, instance, s)
			if err != nil {
				return err
			}
			for i, score := range some {
				if how == onceEach && !sheet.Opinions.admits(&score) || how == asDated && score.Given().UnixNano() <= *erased {
					continue
				}
				if at := sheet.indexOf(score.Name); how == asLatest && at >= 0 {
					score.At = max(score.At, after(sheet.Standing[at].At))
				}
				stored := history.At(instance, score.id())
				if again, err := stored.Exists(tx); err != nil {
					return err
				} else if again {
					continue
				}
				if !sheet.add(&score) {
					refused++
					continue
				}
				if stored.Put(tx, &score); hasContent[i] {
					withContent.At(instance, score.contentID()).Put(tx, &struct{}{})
				}
				for _, mention := range score.mentions(instance) {
					mention.Put(tx, &struct{}{})
				}
			}
			if sheet.Count == 0 {
				return nil
			}
			ref.Put(tx, sheet)
			unfinished.Add(tx, records.ID(instance, string(s)), due, scored{instance, []byte(s)})
			return nil
		}, expected...)
		if err != nil {
			return before, err
		}
	}
	return refused, nil
}

func (s *sheet) indexOf(name string) int {
	return slices.IndexFunc(s.Standing, func(standing turn.TimedScore) bool { return standing.Name == name })
}

// add notes a new score, unless the subject has no room for it.
func (s *sheet) add(score *Score) bool {
	next, at := turn.TimedScore{Score: score.Score, At: score.At}, s.indexOf(score.Name)
	switch {
	case s.Count >= limits.ScoresPerSubject, at < 0 && len(s.Standing) >= limits.NamesPerTurn:
		return false
	case at < 0:
		s.Standing = append(s.Standing, next)
	case next.Replaces(s.Standing[at]):
		s.Standing[at] = next
	}
	s.Count, s.Session, s.Opinions = s.Count+1, score.Session, s.Opinions.with(score)
	return true
}
