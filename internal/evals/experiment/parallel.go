package experiment

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// gatherFor is how long an outcome waits for others to be stored with.
const gatherFor = 100 * time.Millisecond

// InParallel makes tries, so many at once, and has their outcomes kept in batches. After a failure of either no
// try is begun, but those under way are paid for, and so are finished and kept.
func InParallel[T any](ctx context.Context, tries []Try, atOnce int, do func(Try) (T, error), keep func([]T) error) (err error) {
	var halted atomic.Bool
	var next atomic.Int64
	var workers errgroup.Group
	// Workers get no further ahead of keep than this, so that one which is slow or says stop is heeded.
	outcomes := make(chan T, atOnce)
	for range atOnce {
		workers.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(tries)) && !halted.Load() && ctx.Err() == nil; i = next.Add(1) - 1 {
				outcome, err := do(tries[i])
				if err != nil {
					halted.Store(true)
					return err
				}
				outcomes <- outcome
			}
			return ctx.Err()
		})
	}
	var errDo error
	go func() {
		errDo = workers.Wait()
		close(outcomes)
	}()
	for first := range outcomes {
		if failed := keep(gather(first, outcomes)); failed != nil {
			err = cmp.Or(err, failed)
			halted.Store(true)
		}
	}
	return cmp.Or(err, errDo)
}

func gather[T any](first T, rest <-chan T) []T {
	some, full := []T{first}, time.After(gatherFor)
	for len(some) < storedAtOnce {
		select {
		case next, open := <-rest:
			if !open {
				return some
			}
			some = append(some, next)
		case <-full:
			return some
		}
	}
	return some
}
