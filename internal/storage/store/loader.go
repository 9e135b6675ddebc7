package store

import (
	"bytes"
	"context"
)

// Size is how much a store or a copy of one holds.
type Size struct {
	Entries, Bytes int64
}

// Add counts an entry.
func (s *Size) Add(key, value []byte) {
	s.Entries++
	s.Bytes += int64(len(key) + len(value))
}

// The size of a Loader's batches: each is one short transaction on either engine.
const (
	loadEntries = 2000
	loadBytes   = 1 << 20
)

// Loader writes many entries, in batches.
type Loader struct {
	To Engine
	// Written, unless it is nil, is called after each batch, with its last key.
	Written func(last []byte, loaded Size) error
	Loaded  Size

	batch      Batch
	batchBytes int
}

// Add copies an entry. It is written by a later Add, or by Flush.
func (l *Loader) Add(ctx context.Context, key, value []byte) error {
	size := len(key) + len(value)
	if len(l.batch.Changes) == loadEntries || l.batchBytes+size > loadBytes {
		if err := l.Flush(ctx); err != nil {
			return err
		}
	}
	l.batch.Put(bytes.Clone(key), bytes.Clone(value))
	l.batchBytes += size
	l.Loaded.Add(key, value)
	return nil
}

// Flush writes what is waiting.
func (l *Loader) Flush(ctx context.Context) error {
	changes := l.batch.Changes
	if len(changes) == 0 {
		return nil
	}
	if err := l.To.Write(ctx, &l.batch); err != nil {
		return err
	}
	if l.batch, l.batchBytes = (Batch{}), 0; l.Written == nil {
		return nil
	}
	return l.Written(changes[len(changes)-1].Key, l.Loaded)
}
