// Package store is the contract between lenscol and its database: ordered keys, and durable,
// atomic, conditional writes. Everything above it is written once for both engines.
package store

import (
	"context"
	"errors"
	"fmt"
)

// FormatVersion names the layout in docs/format.md. A store with a later one is refused.
const FormatVersion = 2

var (
	// ErrConflict means that a condition of a batch did not hold. Nothing was written.
	ErrConflict = errors.New("another writer got there first")
	// ErrDamaged wraps a failure to read a value whose bytes are not what was written.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrUnavailable wraps a failure that may pass, such as a lost database or a nearly full disk.
	// A write that returns it may still have landed.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrLowDisk is the ErrUnavailable of a batch that was refused whole for lack of disk.
	ErrLowDisk = fmt.Errorf("%w: the disk is nearly full", ErrUnavailable)
	// ErrReadOnly answers a write to a store that was opened only to be read.
	ErrReadOnly = errors.New("the store is open only for reading")
)

// Stop is what a visitor returns to end a scan without an error.
var Stop = errors.New("the scan was stopped") //nolint:revive,staticcheck // a signal, like fs.SkipAll

// StopIf returns Stop if done, and otherwise nil.
func StopIf(done bool) error {
	if done {
		return Stop
	}
	return nil
}

// Engine is a database. All methods are safe for concurrent use, and a read sees every write
// that returned before the read began, whichever process made it.
type Engine interface {
	// Get returns one value for each key, nil for a key that is absent. An empty value is not nil.
	Get(ctx context.Context, keys ...[]byte) ([][]byte, error)

	// Scan visits a range in key order until visit fails, and returns that error, or nil for Stop.
	// The key and value are valid only during the call. visit may use the engine.
	Scan(ctx context.Context, r Range, visit func(key, value []byte) error) error

	// Write applies all of a batch or none of it, and returns once it is durable. A batch should hold
	// no more than BatchEntries entries and BatchBytes bytes, and one more value of any size.
	Write(ctx context.Context, batch *Batch) error

	// Drop deletes every key under the prefixes. It is not atomic.
	Drop(ctx context.Context, prefixes ...[]byte) error

	// Reclaim removes deleted and overwritten values from the engine's files and frees their space.
	Reclaim(ctx context.Context) error

	// Status reports the size on disk. It fails when the database cannot be reached.
	Status(ctx context.Context) (Status, error)

	// Exclusive reports that no other process can write, so that what this one remembers is current.
	Exclusive() bool

	Close() error
}

// The size of batch that every engine takes quickly.
const (
	BatchEntries = 20_000
	BatchBytes   = 2 << 20
)

// Status describes an engine to its operator.
type Status struct {
	Engine    string
	DiskBytes int64
	// LowDisk is set while batches marked Sheddable are refused.
	LowDisk bool
}

// Range is the keys that start with Prefix and lie in [From, To). A nil bound is open.
type Range struct {
	Prefix   []byte
	From, To []byte
	Reverse  bool
	// Expect is about how many entries the caller will visit, or 0 for all. It only sizes fetches.
	Expect int
}

// Entry is a key and its value. A nil Value stands for the key's absence.
type Entry struct {
	Key, Value []byte
}

// Batch is a set of changes. The engine keeps its slices until Write returns.
type Batch struct {
	// Changes apply in order, so the last change to a key wins.
	Changes []Entry
	// Conditions name the values that keys must have. The batch must also change each such key.
	Conditions []Entry
	// Sheddable marks new data, which is refused first when the disk runs low.
	Sheddable bool
	// Unsynced lets a batch of derived keys return before it is on the disk. It outlives the process all the
	// same. A power cut may lose it whole, but only together with every write that came after it.
	Unsynced bool
	// Handover marks what a stop leaves of ingest that goes on. The engine then closes without compacting.
	Handover bool
}

// Put sets a key.
func (b *Batch) Put(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	b.Changes = append(b.Changes, Entry{key, value})
}

// Delete removes a key, if it is there.
func (b *Batch) Delete(key []byte) {
	b.Changes = append(b.Changes, Entry{Key: key})
}

// Swap sets a key, on condition that it now holds old. A nil old means that it must be absent.
func (b *Batch) Swap(key, old, value []byte) {
	b.Conditions = append(b.Conditions, Entry{key, old})
	b.Put(key, value)
}

// Fits reports whether the batch is within that size.
func (b *Batch) Fits() bool {
	total, largest := 0, 0
	for _, change := range b.Changes {
		total += len(change.Key) + len(change.Value)
		largest = max(largest, len(change.Value))
	}
	return len(b.Changes) <= BatchEntries && total-largest <= BatchBytes
}

// GetOne returns one key's value, or nil.
func GetOne(ctx context.Context, engine Engine, key []byte) ([]byte, error) {
	values, err := engine.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}
