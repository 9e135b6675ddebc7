// Package holders carries erasure and expiry to whatever keeps users' text outside the archive. It reads them
// from the change log, so they arrive whichever process made them, and whichever components it runs.
package holders

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// ReaderName is the holders' name in each change log.
const ReaderName = "holders"

// Holder keeps text in records. Either method may be called again for what it has already done.
type Holder interface {
	// Forget removes what belongs to turns and sessions that were erased, or that expired.
	Forget(ctx context.Context, in *Instance, removals []changelog.Change) error
	// Expire removes what is itself older than the instance's retention.
	Expire(ctx context.Context, in *Instance) error
}

// Instance is what a holder is told of the instance that it removes from.
type Instance struct {
	ID        string
	Archive   *archive.Instance
	Retention archive.Retention
	Now       time.Time
}

// A scrub has the engine rewrite its files, where deleted records stay until then.
type scrub struct{}

var scrubs = jobs.DeclareQueue(records.Type[jobs.Job[scrub]]{Name: "scrub"})

// Scrub is called in a transaction that expires text, so that the text also leaves the store's files. Erasure
// needs none: the archive sees to that once every reader has passed it.
func (in *Instance) Scrub(tx *records.Tx) {
	// A scrub is costly, so all that expires in one stretch shares it.
	stretch := min(max(cmp.Or(in.Retention.Content, in.Retention.Turns, 24*time.Hour)/4, sweepEvery), time.Hour)
	scrubs.Add(tx, "", time.Now().Truncate(stretch).Add(stretch), scrub{})
}

// Set is all the holders of a store.
type Set struct {
	Engine  store.Engine
	Archive *archive.Archive
	Keyring *auth.Keyring
	Holders []Holder
	Now     func() time.Time
}

const sweepEvery = 5 * time.Second

// Start keeps the holders up to date until the runner closes.
func (s *Set) Start(runner *jobs.Runner) {
	runner.EveryInOne(sweepEvery, "remove erased and expired records", s.Sweep)
	scrubs.Serve(runner, jobs.Handler[scrub]{
		What: "clear expired text from the store's files", Do: func(ctx context.Context, _ *jobs.Job[scrub]) error { return s.Engine.Reclaim(ctx) },
		Timeout: 30 * time.Minute, Backoff: []time.Duration{time.Minute, 10 * time.Minute}, Forever: true,
		Lane: func(*scrub) string { return "" }, Lanes: 1,
	})
}

// Sweep applies every instance's change log and retention. One that fails holds up no other.
func (s *Set) Sweep(ctx context.Context) error {
	instances, err := s.Keyring.Instances(ctx)
	for _, instance := range instances {
		in, failed := s.instance(ctx, instance.ID)
		if failed == nil {
			failed = errors.Join(s.catchUp(ctx, in), s.each(func(h Holder) error { return h.Expire(ctx, in) }))
		}
		err = errors.Join(err, failed)
	}
	return err
}

// CatchUp returns once the holders have forgotten all that an instance has erased so far.
func (s *Set) CatchUp(ctx context.Context, instance string) error {
	in, err := s.instance(ctx, instance)
	if err != nil {
		return err
	}
	// A holder may erase further turns, which the other holders must then forget.
	return cmp.Or(s.catchUp(ctx, in), s.catchUp(ctx, in))
}

func (s *Set) instance(ctx context.Context, id string) (in *Instance, err error) {
	in = &Instance{ID: id, Archive: s.Archive.Instance(id), Now: s.Now()}
	in.Retention, err = in.Archive.Retention(ctx)
	return in, err
}

func (s *Set) catchUp(ctx context.Context, in *Instance) error {
	return jobs.Reader{Name: ReaderName, Engine: s.Engine}.CatchUp(ctx, in.ID, func(changes []changelog.Change) error {
		return s.forget(ctx, in, changes)
	})
}

func (s *Set) forget(ctx context.Context, in *Instance, changes []changelog.Change) error {
	removals := slices.DeleteFunc(changes, func(c changelog.Change) bool {
		return c.Kind != changelog.Erased && c.Kind != changelog.Expired && c.Kind != changelog.SessionErased
	})
	if len(removals) == 0 {
		return nil
	}
	return s.each(func(h Holder) error { return h.Forget(ctx, in, removals) })
}

func (s *Set) each(do func(Holder) error) (err error) {
	for _, holder := range s.Holders {
		err = errors.Join(err, do(holder))
	}
	return err
}
