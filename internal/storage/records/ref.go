package records

import (
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Ref names one record, which may be absent.
type Ref[T any] struct {
	of  *Type[T]
	key string
}

// Key is a Ref of any type.
type Key interface{ storeKey() string }

func (r Ref[T]) storeKey() string { return r.key }

// Read returns the record as it was last committed. It fails with ErrNotFound or ErrMalformed.
func (r Ref[T]) Read(ctx context.Context, db *DB) (*T, error) {
	value, err := store.GetOne(ctx, db.engine, []byte(r.key))
	if err != nil {
		return nil, err
	}
	return r.of.decode(value)
}

// ReadAll reads records in one round trip. One that is absent is nil.
func ReadAll[T any](ctx context.Context, db *DB, refs ...Ref[T]) ([]*T, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	keys := make([][]byte, len(refs))
	for i, r := range refs {
		keys[i] = []byte(r.key)
	}
	values, err := db.engine.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	all := make([]*T, len(refs))
	for i, value := range values {
		if all[i], err = refs[i].of.decode(value); err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return all, nil
}

// Get returns a copy of the record as the transaction sees it. It fails with ErrNotFound or ErrMalformed.
func (r Ref[T]) Get(tx *Tx) (*T, error) {
	value, err := tx.get(r.key)
	if err != nil {
		return nil, err
	}
	return r.of.decode(value)
}

// GetOrZero is Get for a record whose absence means its zero value, as a counter's does.
func (r Ref[T]) GetOrZero(tx *Tx) (*T, error) {
	record, err := r.Get(tx)
	if errors.Is(err, ErrNotFound) {
		return new(T), nil
	}
	return record, err
}

// Exists reports whether the transaction sees the record, without decoding it.
func (r Ref[T]) Exists(tx *Tx) (bool, error) {
	value, err := tx.get(r.key)
	return value != nil, err
}

// Put sets the record. If it cannot be stored, the transaction fails.
func (r Ref[T]) Put(tx *Tx, record *T) { tx.Write(r.Encode(record)) }

// Delete removes the record, if it is there.
func (r Ref[T]) Delete(tx *Tx) { tx.Write(Encoded{key: r.key}) }

// Encoded is a record that is ready to be written.
type Encoded struct {
	key   string
	value []byte
	err   error
}

// Encode is the first half of Put, and Tx.Write the second. Transactions run one at a time, so a large
// record is better encoded before its own.
func (r Ref[T]) Encode(record *T) Encoded {
	value, err := r.of.encode(record)
	return Encoded{r.key, value, err}
}

// Range is the records of an instance whose ids start with Prefix and lie in [From, To). An empty bound is open.
type Range struct {
	Instance string
	Prefix   string
	From, To string
	Reverse  bool
	// Limit is the most records to visit, or 0 for all.
	Limit int
	// Malformed, if set, is told of each record that cannot be decoded, and the scan goes on.
	Malformed func(id string, err error)
}

// Scan visits committed records in the order of their ids, until visit fails. store.Stop ends it with no error.
func (t *Type[T]) Scan(ctx context.Context, db *DB, r Range, visit func(id string, record *T) error) error {
	return t.scan(ctx, db, r, func(id string, value []byte) error {
		record, err := t.decode(value)
		switch {
		case err == nil:
			return visit(id, record)
		case r.Malformed != nil:
			r.Malformed(id, err)
			return nil
		}
		return err
	})
}

// List returns the records of a range.
func (t *Type[T]) List(ctx context.Context, db *DB, r Range) (all []*T, err error) {
	err = t.Scan(ctx, db, r, func(_ string, record *T) error {
		all = append(all, record)
		return nil
	})
	return all, err
}

// IDs returns the ids in a range. It decodes nothing, so it also finds malformed records.
func (t *Type[T]) IDs(ctx context.Context, db *DB, r Range) (ids []string, err error) {
	err = t.scan(ctx, db, r, func(id string, _ []byte) error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

func (t *Type[T]) scan(ctx context.Context, db *DB, r Range, visit func(id string, value []byte) error) error {
	prefix := t.prefix(r.Instance)
	keys := store.Range{Prefix: []byte(prefix + r.Prefix), Reverse: r.Reverse, Expect: r.Limit}
	if r.From != "" {
		keys.From = []byte(prefix + r.From)
	}
	if r.To != "" {
		keys.To = []byte(prefix + r.To)
	}
	seen := 0
	return db.engine.Scan(ctx, keys, func(key, value []byte) error {
		err := visit(string(key[len(prefix):]), value)
		if seen++; err == nil && seen == r.Limit {
			return store.Stop
		}
		return err
	})
}
