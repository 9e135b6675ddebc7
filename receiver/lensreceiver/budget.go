package lensreceiver

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// budget shares a number of bytes among requests.
//
// An instance gets more only while its other requests hold no more than would stay free. One busy
// instance so stops at about half, two at a third each, and there is always room for another.
type budget struct {
	size int

	mu      sync.Mutex
	free    int
	tenants map[string]*tenant
}

type tenant struct {
	held    int
	waiting []*waiter
}

type waiter struct {
	size     int
	admitted chan struct{}
}

func newBudget(size int) *budget {
	return &budget{size: size, free: size, tenants: map[string]*tenant{}}
}

// claim is one request's share of the budget, and the buffers that it has paid for.
type claim struct {
	budget   *budget
	instance string
	held     int
	buffers  []*[]byte
}

// reserve adds to the claim. Only a request that holds nothing waits, since requests that waited
// while holding could block each other. In return the others may go further before they are refused.
func (l *claim) reserve(ctx context.Context, size int) error {
	b := l.budget
	if l.held+size > b.size {
		return errPastBudget
	}
	b.mu.Lock()
	t := b.tenants[l.instance]
	if t == nil {
		t = &tenant{}
		b.tenants[l.instance] = t
	}
	const underWay = 3
	switch {
	case l.held == 0 && len(t.waiting) == 0 && t.held <= b.free-size,
		l.held > 0 && t.held-l.held <= underWay*(b.free-size):
		b.move(t, size)
		b.mu.Unlock()
	case l.held > 0 || len(t.waiting) >= limits.WaitingRequests:
		b.mu.Unlock()
		return errBusy
	default:
		w := &waiter{size: size, admitted: make(chan struct{})}
		t.waiting = append(t.waiting, w)
		b.mu.Unlock()
		if !b.wait(ctx, t, w) {
			return errBusy
		}
	}
	l.held += size
	return nil
}

func (b *budget) wait(ctx context.Context, t *tenant, w *waiter) (admitted bool) {
	select {
	case <-w.admitted:
		return true
	case <-ctx.Done():
	case <-time.After(limits.AdmissionWait):
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	place := slices.Index(t.waiting, w)
	if place >= 0 {
		t.waiting = slices.Delete(t.waiting, place, place+1)
		b.admit()
	}
	return place < 0
}

func (b *budget) move(t *tenant, size int) {
	t.held += size
	b.free -= size
}

// admit lets in the waiting requests that fit: each instance's in order, and first those of the
// instance that holds least.
func (b *budget) admit() {
	for {
		var next *tenant
		for instance, t := range b.tenants {
			if len(t.waiting) == 0 {
				if t.held == 0 {
					delete(b.tenants, instance)
				}
			} else if t.held <= b.free-t.waiting[0].size && (next == nil || t.held < next.held) {
				next = t
			}
		}
		if next == nil {
			return
		}
		b.move(next, next.waiting[0].size)
		close(next.waiting[0].admitted)
		next.waiting = next.waiting[1:]
	}
}

func (l *claim) release(size int) {
	if size == 0 {
		return
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	l.held -= size
	b.move(b.tenants[l.instance], -size)
	b.admit()
}

// pools holds idle buffers by the logarithm of their size.
var pools [bits.UintSize]sync.Pool

// take returns a buffer of at least that length, which is the request's until drop or close.
func (l *claim) take(ctx context.Context, size int) ([]byte, error) {
	const smallest = 16 << 10
	class := bits.Len(uint(max(size, smallest) - 1))
	if err := l.reserve(ctx, 1<<class); err != nil {
		return nil, err
	}
	buffer, ok := pools[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	l.buffers = append(l.buffers, buffer)
	return *buffer, nil
}

// drop gives back a buffer that take returned, or any slice of it that has the same start.
func (l *claim) drop(buffer []byte) {
	place := slices.IndexFunc(l.buffers, func(held *[]byte) bool { return &(*held)[0] == &buffer[:1][0] })
	size := len(*l.buffers[place])
	recycle(l.buffers[place])
	l.buffers = slices.Delete(l.buffers, place, place+1)
	l.release(size)
}

func (l *claim) close() {
	for _, buffer := range l.buffers {
		recycle(buffer)
	}
	l.buffers = nil
	l.release(l.held)
}

func recycle(buffer *[]byte) { pools[bits.Len(uint(len(*buffer)-1))].Put(buffer) }
