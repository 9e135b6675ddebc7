// Package changelog is an instance's durable, numbered list of what happened to its turns.
//
// Changes are appended in the same atomic write as what they tell of, so a reader sees every one. They are
// trimmed behind the slowest named reader.
package changelog

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Kind is what happened.
type Kind uint8

// The kinds of change.
const (
	// Changed is a turn that is new, or has new records or scores.
	Changed Kind = iota
	Erased
	Expired
	// SessionErased names no turn: the session may have had none yet.
	SessionErased
)

// Change is one thing that happened.
type Change struct {
	Kind Kind
	Turn otlp.TraceID
	// Start is the turn's, in Unix nanoseconds.
	Start int64
	// Session is given for all kinds but Changed, as the turn can no longer be asked.
	Session string
}

// Position numbers the writes that appended to a log, from 1. A reader at a position has seen that write.
type Position uint64

// Log is one instance's. It keeps no state of its own.
type Log struct {
	engine store.Engine
	space  store.Space
}

// New returns the log in a space.
func New(engine store.Engine, space store.Space) Log { return Log{engine, space} }

func (l Log) readersKey(name string) []byte {
	return l.space.Key(store.TableChanges, []byte{'r'}, []byte(name))
}

func (l Log) writesPrefix() []byte { return l.space.Key(store.TableChanges, []byte{'w'}) }

func (l Log) writeKey(at Position) []byte {
	return binary.BigEndian.AppendUint64(l.writesPrefix(), uint64(at))
}

func positionIn(data []byte) Position {
	r := packed.NewReader(data[max(0, len(data)-8):])
	return Position(r.Uint64())
}

// Append adds changes to a batch. The caller numbers its writes, and makes them one at a time.
func (l Log) Append(batch *store.Batch, at Position, changes []Change) {
	value := make([]byte, 0, 24*len(changes))
	var start int64
	for _, change := range changes {
		value = binary.AppendVarint(append(append(value, byte(change.Kind)), change.Turn[:]...), change.Start-start)
		if start = change.Start; change.Kind != Changed {
			value = append(binary.AppendUvarint(value, uint64(len(change.Session))), change.Session...)
		}
	}
	batch.Put(l.writeKey(at), value)
}

func appendDecoded(changes []Change, value []byte) ([]Change, error) {
	r := packed.NewReader(value)
	for start := int64(0); r.More(); {
		change := Change{Kind: Kind(r.Uvarint())}
		copy(change.Turn[:], r.Bytes(len(change.Turn)))
		start += r.Varint()
		if change.Start = start; change.Kind != Changed {
			change.Session = string(r.Bytes(r.Count()))
		}
		changes = append(changes, change)
	}
	if r.Failed() {
		return nil, fmt.Errorf("%w: the change log", store.ErrDamaged)
	}
	return changes, nil
}

// Read returns the changes after a position, in whole writes until it has at least that many, and the
// position after them.
func (l Log) Read(ctx context.Context, after Position, enough int) (changes []Change, next Position, err error) {
	next = after
	err = l.engine.Scan(ctx, store.Range{Prefix: l.writesPrefix(), From: l.writeKey(after + 1)}, func(key, value []byte) (err error) {
		if changes, err = appendDecoded(changes, value); err != nil {
			return err
		}
		next = positionIn(key)
		return store.StopIf(len(changes) >= enough)
	})
	return changes, next, err
}

// Position returns how far a named reader has come.
func (l Log) Position(ctx context.Context, reader string) (Position, error) {
	value, err := store.GetOne(ctx, l.engine, l.readersKey(reader))
	return positionIn(value), err
}

// Advance adds a named reader's new position to a batch.
func (l Log) Advance(batch *store.Batch, reader string, to Position) {
	batch.Put(l.readersKey(reader), binary.BigEndian.AppendUint64(nil, uint64(to)))
}

// Last returns the highest position that the log holds, or that a reader has reached.
func (l Log) Last(ctx context.Context) (last Position, err error) {
	err = l.engine.Scan(ctx, store.Range{Prefix: l.writesPrefix(), Reverse: true, Expect: 1}, func(key, _ []byte) error {
		last = positionIn(key)
		return store.Stop
	})
	if err != nil {
		return 0, err
	}
	return last, l.engine.Scan(ctx, store.Range{Prefix: l.readersKey("")}, func(_, value []byte) error {
		last = max(last, positionIn(value))
		return nil
	})
}

// Slowest returns the position that all the readers have reached, or that bound if it is lower.
func (l Log) Slowest(ctx context.Context, readers []string, bound Position) (Position, error) {
	keys := make([][]byte, len(readers))
	for i, name := range readers {
		keys[i] = l.readersKey(name)
	}
	values, err := l.engine.Get(ctx, keys...)
	for _, value := range values {
		bound = min(bound, positionIn(value))
	}
	return bound, err
}

func (c Change) isErasure() bool { return c.Kind == Erased || c.Kind == SessionErased }

// BlankErased adds to a batch the writes after one position and up to another, without the sessions of their
// erasures. It reports whether there were any.
func (l Log) BlankErased(ctx context.Context, batch *store.Batch, after, upTo Position) (blanked bool, err error) {
	span := store.Range{Prefix: l.writesPrefix(), From: l.writeKey(after + 1), To: l.writeKey(upTo + 1)}
	var changes []Change
	err = l.engine.Scan(ctx, span, func(key, value []byte) error {
		changes, _ = appendDecoded(changes[:0], value) // Trim takes a damaged write for an erasure
		if !slices.ContainsFunc(changes, func(c Change) bool { return c.isErasure() && c.Session != "" }) {
			return nil
		}
		for i, change := range changes {
			if change.isErasure() {
				changes[i].Session = ""
			}
		}
		l.Append(batch, positionIn(key), changes)
		blanked = true
		return store.StopIf(len(batch.Changes) >= store.BatchEntries/2)
	})
	return blanked, err
}

// Trim adds to a batch the deletion of the writes after one position, up to another or until the batch is
// full. It returns where it stopped, and whether it trimmed an erasure, whose ids must leave the files.
func (l Log) Trim(ctx context.Context, batch *store.Batch, after, upTo Position) (to Position, erasure bool, err error) {
	to = min(upTo, after+store.BatchEntries/2)
	span := store.Range{Prefix: l.writesPrefix(), From: l.writeKey(after + 1), To: l.writeKey(to + 1)}
	var changes []Change
	err = l.engine.Scan(ctx, span, func(key, value []byte) (err error) {
		batch.Delete(slices.Clone(key))
		changes, err = appendDecoded(changes[:0], value)
		erasure = erasure || err != nil || slices.ContainsFunc(changes, Change.isErasure)
		return nil
	})
	return to, erasure, err
}
