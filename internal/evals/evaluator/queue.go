package evaluator

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// ReaderName is the evaluators' name in each change log. They copy turns from it to their own queues at once, so
// that neither a turn that has yet to settle nor a slow judge holds the log back.
const ReaderName = "evaluators"

// queue is a line of batches. Rules never wait for judges, nor new turns for old ones.
type queue struct{ Judges, Old bool }

func queueOf(e *Evaluator, old bool) queue { return queue{check.KindNamed(e.Kind).Judges, old} }

func (q queue) id(due time.Time) string { return q.prefix() + fmt.Sprintf("%016x", due.UnixMicro()) }

func (q queue) prefix() string { return fmt.Sprint(q.Judges, q.Old, " ") }

func (q queue) batchSize() int {
	if q.Judges {
		return 32
	}
	return 1024
}

// batch is turns that wait for evaluators. For one of sessions, a turn stands for its session.
type batch struct {
	Evaluators []dialect.Author
	// Turns has each one's id and then its start.
	Turns []byte
}

const refBytes = len(otlp.TraceID{}) + 8

func (b *batch) refs() (refs []catalog.Ref) {
	for packed := range slices.Chunk(b.Turns[:len(b.Turns)/refBytes*refBytes], refBytes) {
		refs = append(refs, catalog.Ref{ID: otlp.TraceID(packed), Start: int64(binary.BigEndian.Uint64(packed[refBytes-8:]))})
	}
	return refs
}

// batches is under a queue, a due time and something random.
var batches = records.Declare(records.Type[batch]{Name: "evaluator batch"})

func (q queue) add(tx *records.Tx, instance string, due time.Time, evaluators []dialect.Author, refs []catalog.Ref) {
	for some := range slices.Chunk(refs, q.batchSize()) {
		b := &batch{Evaluators: evaluators}
		for _, ref := range some {
			b.Turns = binary.BigEndian.AppendUint64(append(b.Turns, ref.ID[:]...), uint64(ref.Start))
		}
		batches.At(instance, q.id(due)+rand.Text()).Put(tx, b)
	}
}

func (s *Service) oldWaiting(ctx context.Context, instance string) (waiting map[dialect.Author]int, err error) {
	waiting = map[dialect.Author]int{}
	for _, q := range []queue{{false, true}, {true, true}} {
		err = errors.Join(err, batches.Scan(ctx, s.Records, records.Range{Instance: instance, Prefix: q.prefix()}, func(_ string, b *batch) error {
			for _, e := range b.Evaluators {
				waiting[e] += len(b.Turns) / refBytes
			}
			return nil
		}))
	}
	return waiting, err
}

// Follow queues the turns that have changed, for when they may have settled.
func (s *Service) Follow(ctx context.Context, instance string) error {
	return jobs.Reader{Name: ReaderName, Engine: s.Engine}.CatchUp(ctx, instance, func(changes []changelog.Change) error {
		r, err := s.roster(ctx, instance)
		if err != nil {
			return err
		}
		// Rules that wait equally long share a batch, and so one reading of each turn.
		groups := map[string][]*Evaluator{}
		for _, e := range r.Evaluators {
			key := fmt.Sprint("rules ", e.SettleSeconds, e.Sessions)
			if queueOf(e, false).Judges {
				key = "judge " + e.Name
			}
			if !e.Paused {
				groups[key] = append(groups[key], e)
			}
		}
		for _, group := range groups {
			err = errors.Join(err, s.enqueue(instance, group, changes))
		}
		return err
	})
}

func (s *Service) enqueue(instance string, group []*Evaluator, changes []changelog.Change) error {
	var refs []catalog.Ref
	for _, c := range changes {
		if c.Kind == changelog.Changed && slices.ContainsFunc(group, func(e *Evaluator) bool { return e.Sessions || e.samples(string(c.Turn[:])) }) {
			refs = append(refs, catalog.Ref{Start: c.Start, ID: c.Turn})
		}
	}
	return s.Records.Update(func(tx *records.Tx) error {
		queueOf(group[0], false).add(tx, instance, s.Now().Add(group[0].settle()), authorsOf(group), refs)
		return nil
	})
}

func authorsOf(evaluators []*Evaluator) (authors []dialect.Author) {
	for _, e := range evaluators {
		authors = append(authors, e.Author())
	}
	return authors
}

const (
	pollEvery = 2 * time.Second
	// restFactor leaves the rules a sixth of a core while ingest is busy all the time.
	restFactor = 5
	// longestRest keeps a stall of the machine, in which both seem busy, from being made six times as long.
	longestRest = 10 * time.Second
)

// restAfter is how long the rules rest after some work, for a part of which ingest was busy too.
func restAfter(worked, ingested time.Duration) time.Duration {
	return min(restFactor*min(worked, ingested), longestRest)
}

// judging is held by one of the processes that have a router.
var judging = jobs.DeclareLeases(records.Type[jobs.Lease[struct{}]]{Name: "judging"})

// Start runs the evaluators until the runner closes.
func (s *Service) Start(runner *jobs.Runner) {
	runner.EveryInOne(pollEvery, "queue turns for evaluators", func(ctx context.Context) error {
		return s.eachInstance(ctx, func(instance string) error { return s.Follow(ctx, instance) })
	})
	runner.EveryInOne(pollEvery, "run evaluators", func(ctx context.Context) error { return s.drain(ctx, false) })
	runner.Every(pollEvery, "run judges", func(ctx context.Context) error {
		if s.Router() == nil {
			return nil
		}
		if mine, err := judging.Acquire(ctx, runner, ""); !mine {
			return err
		}
		return s.drain(ctx, true)
	})
}

func (s *Service) eachInstance(ctx context.Context, do func(instance string) error) error {
	instances, err := s.Keyring.Instances(ctx)
	for _, instance := range instances {
		err = errors.Join(err, do(instance.ID))
	}
	return err
}

// drain takes a batch from each instance in turn, until none is due. One that fails holds up no other.
func (s *Service) drain(ctx context.Context, judges bool) (err error) {
	for more := true; more && ctx.Err() == nil; {
		began, busyBefore := time.Now(), s.IngestBusy()
		more = false
		err = s.eachInstance(ctx, func(instance string) error {
			worked, err := s.Work(ctx, instance, judges)
			more = more || worked
			return err
		})
		if more && !judges {
			_ = wait.For(ctx, restAfter(time.Since(began), s.IngestBusy()-busyBefore)) // the loop asks the context
		}
	}
	return err
}

// Work does the first batch of new turns that is due and the first of old ones, and reports whether there was any.
// A batch is removed only after its scores are stored, and doing one twice adds none.
func (s *Service) Work(ctx context.Context, instance string, judges bool) (worked bool, err error) {
	for _, q := range []queue{{judges, false}, {judges, true}} {
		id, b := "", &batch{}
		due := records.Range{Instance: instance, Prefix: q.prefix(), To: q.id(s.Now().Add(time.Microsecond)), Limit: 1, Malformed: func(at string, _ error) { id = at }}
		err := batches.Scan(ctx, s.Records, due, func(at string, found *batch) error {
			id, b = at, found
			return nil
		})
		if err != nil {
			return worked, err
		} else if id == "" {
			continue
		}
		p, err := s.newPass(ctx, instance, q, b.Evaluators)
		if err == nil {
			err = p.run(ctx, b.refs())
		}
		if err != nil {
			return worked, err
		}
		err = s.Records.Update(func(tx *records.Tx) error {
			batches.At(instance, id).Delete(tx)
			for due, refs := range p.later {
				q.add(tx, instance, due, b.Evaluators, refs)
			}
			return nil
		})
		if worked = err == nil; !worked {
			return false, err
		}
	}
	return worked, nil
}
