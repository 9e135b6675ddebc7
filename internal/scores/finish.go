package scores

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// scored is a subject whose new scores the archive may not know of yet.
type scored struct {
	Instance string
	Subject  []byte
}

// unfinished makes up for a record and the archive not sharing a transaction. The process that gives a score
// finishes it at once, and the job is done only if that fails.
var unfinished = jobs.DeclareQueue(records.Type[jobs.Job[scored]]{Name: "unfinished score"})

const finishWithin = 5 * time.Second

// Start finishes what dead processes left, until the runner closes.
func (k *Keeper) Start(runner *jobs.Runner) {
	unfinished.Serve(runner, jobs.Handler[scored]{
		What: "file a scored turn", Timeout: time.Minute, Backoff: []time.Duration{time.Second, time.Minute}, Forever: true,
		Lane: func(s *scored) string { return s.Instance + string(s.Subject) }, Lanes: 16,
		Do: func(ctx context.Context, job *jobs.Job[scored]) error {
			return k.finish(ctx, job.Work.Instance, []subject{subject(job.Work.Subject)})
		},
	})
}

func (k *Keeper) finishNow(ctx context.Context, instance string, subjects []subject, due time.Time) error {
	if err := k.finish(ctx, instance, subjects); err != nil {
		return err
	}
	return k.Records.Update(func(tx *records.Tx) error {
		for _, s := range subjects {
			unfinished.Cancel(tx, records.ID(instance, string(s)), due)
		}
		return nil
	})
}

// finish has scored turns filed again, and sees to it that the scores will go: with their subject, by their
// own age if it has not arrived, or now if it has just been erased.
func (k *Keeper) finish(ctx context.Context, instance string, subjects []subject) error {
	in := k.Archive.Instance(instance)
	kept, erased, err := splitErased(ctx, in, subjects)
	if err != nil {
		return err
	}
	if err := in.Touch(ctx, turnsAmong(kept)); err != nil {
		return err
	}
	absent, err := k.absentAmong(ctx, instance, kept)
	if err != nil {
		return err
	}
	return errors.Join(k.noteAbsent(instance, absent), k.remove(ctx, instance, erased, (&holders.Instance{}).Scrub))
}

func turnsAmong(subjects []subject) (ids []otlp.TraceID) {
	for _, s := range subjects {
		if id, isTurn := s.turn(); isTurn {
			ids = append(ids, id)
		}
	}
	return ids
}

// splitErased sets the turns that were erased apart from the other subjects.
func splitErased(ctx context.Context, in *archive.Instance, subjects []subject) (kept, erased []subject, err error) {
	marks, err := in.IsErased(ctx, turnsAmong(subjects)...)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range subjects {
		isErased := false
		if _, isTurn := s.turn(); isTurn {
			isErased, marks = marks[0], marks[1:]
		}
		if isErased {
			erased = append(erased, s)
		} else {
			kept = append(kept, s)
		}
	}
	return kept, erased, nil
}

// absentAmong returns the scored subjects that the archive does not have.
func (k *Keeper) absentAmong(ctx context.Context, instance string, subjects []subject) (absent []subject, err error) {
	in := k.Archive.Instance(instance)
	turns := turnsAmong(subjects)
	versions, err := in.Versions(ctx, turns...)
	if err != nil {
		return nil, err
	}
	for i, version := range versions {
		if version == 0 {
			absent = append(absent, turnSubject(turns[i]))
		}
	}
	sessions := slices.DeleteFunc(slices.Clone(subjects), func(s subject) bool { return s[:1] != sessionKind })
	found, err := k.sheetsOf(ctx, instance, sessions)
	if err != nil || len(sessions) == 0 {
		return absent, err
	}
	cat, err := in.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	for i, sheet := range found {
		if sheet == nil {
			continue
		}
		if session, err := cat.Session(ctx, sheet.Session); err != nil {
			return nil, err
		} else if session == nil {
			absent = append(absent, sessions[i])
		}
	}
	return absent, nil
}

func (k *Keeper) sheetsOf(ctx context.Context, instance string, subjects []subject) ([]*sheet, error) {
	refs := make([]records.Ref[sheet], len(subjects))
	for i, s := range subjects {
		refs[i] = sheets.At(instance, string(s))
	}
	return readSheets(ctx, k.Records, refs)
}

func (s *sheet) absentee(instance string, of subject) records.Ref[struct{}] {
	return absentees.At(instance, timeID(s.Absent.UnixNano())+string(of))
}

func (k *Keeper) noteAbsent(instance string, subjects []subject) error {
	now := k.Now()
	return records.Each(subjects, func(s subject) error {
		ref := sheets.At(instance, string(s))
		return k.Records.Update(func(tx *records.Tx) error {
			sheet, err := ref.Get(tx)
			if errors.Is(err, records.ErrNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			sheet.absentee(instance, s).Delete(tx)
			sheet.Absent = now
			sheet.absentee(instance, s).Put(tx, &struct{}{})
			ref.Put(tx, sheet)
			return nil
		}, ref)
	})
}
