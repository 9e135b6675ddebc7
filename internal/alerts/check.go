package alerts

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
)

const (
	lookEvery    = 2 * time.Second
	checkTimeout = 30 * time.Second
)

// Start checks alerts and delivers their notices until the runner closes.
func (k *Keeper) Start(runner *jobs.Runner) {
	k.worker.Store(deliveries.Serve(runner, jobs.Handler[delivery]{
		What: "deliver an alert's notice", Do: k.deliver, Timeout: 2 * sendTimeout, Backoff: backoff,
		Lane: func(d *delivery) string { return records.ID(d.Instance, d.Destination) }, Lanes: 16,
	}))
	runner.EveryInOne(lookEvery, "check the alerts", k.CheckDue)
	runner.EveryInOne(10*time.Minute, "trim the alerts' history", k.trim)
}

// CheckDue checks every alert whose time has come. One that fails holds up no other.
func (k *Keeper) CheckDue(ctx context.Context) error {
	k.checking.Lock()
	defer k.checking.Unlock()
	instances, err := k.Keyring.Instances(ctx)
	checked := map[string]time.Time{}
	for _, instance := range instances {
		all, unread := alerts.List(ctx, k.Records, records.Range{Instance: instance.ID, Malformed: func(_ string, bad error) { err = errors.Join(err, bad) }})
		err = errors.Join(err, unread)
		for _, s := range all {
			id, now := records.ID(instance.ID, s.Rule.Name), k.Now()
			w, failed := s.Rule.compile()
			if checked[id] = k.checked[id]; failed == nil && (now.Sub(checked[id]).Abs() >= w.checkEvery(len(all)) || s.SavedAt.After(checked[id])) {
				isNewWindow := !now.Truncate(w.length).Equal(checked[id].Truncate(w.length))
				checked[id], failed = now, k.In(instance.ID).check(ctx, s, w, now, isNewWindow && w.awaitsLateTurns())
			}
			err = errors.Join(err, failed)
		}
	}
	k.checked = checked
	return err
}

func (in *Instance) breaches(ctx context.Context, s *stored, w *watch, now time.Time, withLate bool) (all []breach, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if w.Metric != BudgetShare {
		j := newJudge(w, in.Queries.Instance(in.id))
		if all, err = j.breaches(ctx, now); err != nil || !withLate {
			return all, err
		}
		late, err := j.lateBreaches(ctx, s, now)
		return append(all, late...), err
	}
	budgets, err := in.Budgets(ctx, in.id)
	for name, spent := range budgets {
		if spent > *w.Above {
			all = append(all, breach{digest: digestOf(name), group: &query.Group{Name: name}, value: spent})
		}
	}
	w.worstFirst(all)
	return all, err
}

// advance takes what is firing one check further, and returns what starts and the episodes that end.
// The caller fills in the episodes of those that start.
func (w *watch) advance(open map[string]firing, found []breach, now time.Time) (started []breach, ended []string) {
	holds := map[string]bool{}
	for _, b := range found {
		holds[b.digest] = true
	}
	for digest, f := range open {
		switch {
		case holds[digest]:
			f.CalmSince = time.Time{}
		case f.CalmSince.IsZero():
			f.CalmSince = now
		case now.Sub(f.CalmSince) >= w.clearAfter():
			ended = append(ended, f.Episode)
			delete(open, digest)
			continue
		}
		open[digest] = f
	}
	for _, b := range found {
		if _, isOpen := open[b.digest]; !isOpen && len(open) < limits.FiringGroups {
			started, open[b.digest] = append(started, b), firing{}
		}
	}
	return started, ended
}

func (in *Instance) check(ctx context.Context, s *stored, w *watch, now time.Time, withLate bool) error {
	next := *s
	next.Firing, next.Error, next.Revision = map[string]firing{}, "", s.Revision+1
	maps.Copy(next.Firing, s.Firing)
	var started []breach
	var ended, announced []string
	found, failure := in.breaches(ctx, s, w, now, withLate)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case failure != nil: // what is not known neither fires nor clears
		next.Error = failure.Error()
	default:
		started, ended = w.advance(next.Firing, found, now)
	}
	opened := make([]*episode, len(started))
	for i, b := range started {
		opened[i] = newEpisode(w, b, now)
		next.Firing[b.digest] = firing{Episode: opened[i].ID}
	}
	for digest, f := range next.Firing {
		if !f.Announced && f.CalmSince.IsZero() && !now.Before(s.SilencedUntil) {
			f.Announced = true
			next.Firing[digest], announced = f, append(announced, f.Episode)
		}
	}
	if next.Error == s.Error && maps.Equal(next.Firing, s.Firing) {
		return nil
	}
	next.ClearedAt = w.lastCleared(s, next.Firing, now)
	to, err := destinations.IDs(ctx, in.Records, records.Range{Instance: in.id})
	if err != nil {
		return err
	}
	to = slices.DeleteFunc(to, func(name string) bool { return len(w.Notify) > 0 && !slices.Contains(w.Notify, name) })

	ref := alerts.At(in.id, w.Name)
	return in.Records.Update(func(tx *records.Tx) error {
		if current, err := ref.GetOrZero(tx); err != nil || current.Revision != s.Revision || !current.SavedAt.Equal(s.SavedAt) {
			return err
		}
		ref.Put(tx, &next)
		for _, e := range opened {
			episodes.At(in.id, e.ID).Put(tx, e)
		}
		for _, id := range announced {
			for _, name := range to {
				in.owe(tx, delivery{in.id, id, name, Firing}, 0)
			}
		}
		for _, id := range ended {
			if err := in.clear(tx, id, now); err != nil {
				return err
			}
		}
		return nil
	}, ref)
}

// clear ends an episode. A destination that has yet to hear that it fired is told of both, in order, by deliver.
func (in *Instance) clear(tx *records.Tx, id string, now time.Time) error {
	ref := episodes.At(in.id, id)
	e, err := ref.Get(tx)
	if err != nil {
		return err
	}
	e.ClearedAt = now.UTC()
	ref.Put(tx, e)
	for name := range e.Told {
		in.owe(tx, delivery{in.id, id, name, Cleared}, 0)
	}
	return nil
}
