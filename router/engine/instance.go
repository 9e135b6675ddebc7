package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lenscol/lenscol/router/learn"
)

// instance is what a process keeps in memory for one tenant.
type instance struct {
	id string
	// open counts its runs, under the engine's lock.
	open int
	// turnstile admits one at a time of the tasks that wait for reservations to be settled, and
	// settled wakes that one.
	turnstile, settled chan struct{}

	// exchanging orders the trips to the ledger, and guards fitAt.
	exchanging sync.Mutex
	fitAt      time.Time
	fitTrials  int64

	mu     sync.Mutex
	loaded bool
	// known is the stored figures plus unsaved, which is what was learned since they were read.
	known, unsaved *learn.Table
	cascade        *learn.Cascade
}

const (
	// learnEvery is how much learning a crash can lose.
	learnEvery = time.Second
	// fitEvery spaces out fits while trials keep coming.
	fitEvery = 5 * time.Second
)

// instanceLocked needs the engine's lock.
func (e *Engine) instanceLocked(id string) *instance {
	in := e.instances[id]
	if in == nil {
		in = &instance{id: id, turnstile: make(chan struct{}, 1), settled: make(chan struct{}, 1), known: &learn.Table{}, unsaved: &learn.Table{}}
		e.instances[id] = in
	}
	return in
}

func (e *Engine) instance(id string) *instance {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.instanceLocked(id)
}

func (e *Engine) allInstances() []*instance {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.instances))
}

func (in *instance) learn(kind, backend string, figures learn.Figures) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.known.Add(kind, backend, figures)
	in.unsaved.Add(kind, backend, figures)
}

// knowledge returns what is known of a kind of task, reading the ledger the first time.
func (e *Engine) knowledge(ctx context.Context, in *instance, kind string) (map[string]learn.Figures, *learn.Cascade, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.loaded {
		in.mu.Unlock()
		err := e.exchange(ctx, in)
		in.mu.Lock()
		if err != nil {
			return nil, nil, err
		}
	}
	return maps.Clone(in.known.Kinds[kind]), in.cascade, nil
}

// exchange saves what this process has learned, reads what others have, and fits again if trials have come.
func (e *Engine) exchange(ctx context.Context, in *instance) error {
	in.exchanging.Lock()
	defer in.exchanging.Unlock()
	trials, err := e.saveLocked(in)
	if err != nil {
		return err
	}
	cascade := in.cascade
	if trials != in.fitTrials && time.Since(in.fitAt) > fitEvery {
		latest, err := e.ledger.Trials(ctx, in.id)
		if err != nil {
			return err
		}
		cascade, in.fitTrials, in.fitAt = learn.Fit(latest), trials, time.Now()
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cascade, in.loaded = cascade, true
	return nil
}

// saveLocked needs the exchanging lock. It returns how many trials the instance has had.
func (e *Engine) saveLocked(in *instance) (trials int64, err error) {
	in.mu.Lock()
	lesson := in.unsaved
	in.unsaved = &learn.Table{}
	in.mu.Unlock()
	stored, err := e.ledger.Learn(in.id, lesson)
	if err != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		lesson.Merge(in.unsaved)
		in.unsaved = lesson
		return 0, err
	}
	trials = stored.Trials
	in.know(stored)
	return trials, nil
}

// know takes over figures that were just read from the ledger, unless it has later ones.
func (in *instance) know(stored *learn.Table) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if stored.Version >= in.known.Version {
		stored.Merge(in.unsaved)
		in.known = stored
	}
}

func (e *Engine) exchangeLessons(ctx context.Context) (err error) {
	for _, in := range e.allInstances() {
		err = errors.Join(err, e.exchange(ctx, in))
	}
	return err
}

func (e *Engine) saveLessons() (err error) {
	for _, in := range e.allInstances() {
		in.exchanging.Lock()
		_, failed := e.saveLocked(in)
		in.exchanging.Unlock()
		err = errors.Join(err, failed)
	}
	return err
}

// Known returns what an instance has learned of each backend on a kind of work.
func (e *Engine) Known(ctx context.Context, instance, kind string) (map[string]learn.Figures, error) {
	figures, _, err := e.knowledge(ctx, e.instance(instance), kind)
	return figures, err
}

// Learn adds to that.
func (e *Engine) Learn(instance, kind, backend string, figures learn.Figures) {
	e.instance(instance).learn(kind, backend, figures)
}
