package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// Locks give one request at a time, in any process, the right to read something and write it back.
type Locks struct {
	DB *records.DB

	mu sync.Mutex
	// held has a channel for each name, which is closed at its release.
	held map[string]chan struct{}
}

type lock struct {
	Holder string
	Until  time.Time
}

var (
	sharedLocks = records.Declare(records.Type[lock]{Name: "lock"})
	errLocked   = errors.New("another process has the lock")
)

// lockTerm is how long a process that died keeps a lock.
const lockTerm = 30 * time.Second

// With calls do while it has all of some names. It takes them at once, so no two callers wait for each other.
func (l *Locks) With(ctx context.Context, names []string, do func(context.Context) error) error {
	release, err := l.takeHere(ctx, names)
	if err != nil {
		return err
	}
	defer release()
	if !l.DB.Shared() {
		return do(ctx)
	}
	mine, keys := lock{Holder: rand.Text()}, make([]records.Key, len(names))
	for i, name := range names {
		keys[i] = sharedLocks.At(records.WholeStore, name)
	}
	each := func(change func(*records.Tx, records.Ref[lock], *lock) error) error {
		return l.DB.Update(func(tx *records.Tx) error {
			for _, name := range names {
				ref := sharedLocks.At(records.WholeStore, name)
				found, err := ref.GetOrZero(tx)
				if err == nil {
					err = change(tx, ref, found)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}, keys...)
	}
	for err = errLocked; errors.Is(err, errLocked) && ctx.Err() == nil; {
		mine.Until = time.Now().Add(lockTerm)
		err = each(func(tx *records.Tx, ref records.Ref[lock], found *lock) error {
			if found.Holder != mine.Holder && time.Now().Before(found.Until) {
				return errLocked
			}
			ref.Put(tx, &mine)
			return nil
		})
		if errors.Is(err, errLocked) {
			_ = wait.For(ctx, 20*time.Millisecond) // the loop sees a context that has ended
		}
	}
	if err != nil {
		return errors.Join(err, ctx.Err())
	}
	ctx, cancel := context.WithDeadline(ctx, mine.Until)
	defer cancel()
	err = do(ctx)
	_ = each(func(tx *records.Tx, ref records.Ref[lock], found *lock) error { // or else the term ends them
		if found.Holder == mine.Holder {
			ref.Delete(tx)
		}
		return nil
	})
	return err
}

func (l *Locks) takeHere(ctx context.Context, names []string) (release func(), err error) {
	for {
		l.mu.Lock()
		i := slices.IndexFunc(names, func(name string) bool { return l.held[name] != nil })
		if i < 0 {
			break
		}
		released := l.held[names[i]]
		l.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	released := make(chan struct{})
	for _, name := range names {
		l.held[name] = released
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, name := range names {
			delete(l.held, name)
		}
		close(released)
	}, nil
}
