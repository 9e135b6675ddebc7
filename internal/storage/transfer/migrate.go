package transfer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// fingerprint stands for all of a store's keys and values.
type fingerprint struct {
	store.Size
	sum [sha256.Size]byte
}

// everything is all keys, but not as a snapshot, which MongoDB keeps for only minutes.
var everything = store.Range{From: []byte{0}}

func fingerprintOf(ctx context.Context, engine store.Engine, progress func(store.Size)) (fingerprint, error) {
	var size store.Size
	hash := sha256.New()
	err := each(ctx, engine, everything, func(key, value []byte) error {
		size.Add(key, value)
		progress(size)
		return writeFields(hash, key, value)
	})
	return fingerprint{size, [sha256.Size]byte(hash.Sum(nil))}, err
}

// Migrate copies a store that nothing is writing to into an empty one, then compares the two.
// Called again after a failure it carries on, or starts over if the source has changed.
func Migrate(ctx context.Context, from, to store.Engine, progress Progress) (store.Size, error) {
	if err := CheckFinished(ctx, from); err != nil {
		return store.Size{}, err
	}
	source, err := fingerprintOf(ctx, from, func(done store.Size) { progress("Reading", done.Bytes, 0) })
	if err != nil {
		return store.Size{}, err
	}
	if err := copyRest(ctx, from, to, source, progress); err != nil {
		return store.Size{}, err
	}
	copied, err := fingerprintOf(ctx, to, func(done store.Size) { progress("Comparing", done.Bytes, source.Bytes) })
	if err != nil {
		return store.Size{}, err
	}
	if copied != source {
		differs := fmt.Errorf("the copy (%d entries) differs from its source (%d entries) and was discarded: "+
			"make sure that nothing else writes to the destination, then migrate again", copied.Entries, source.Entries)
		return store.Size{}, errors.Join(differs, discard(ctx, to))
	}
	return source.Size, finish(ctx, to)
}

// copyRest copies what follows the checkpoint, which is the source's sum and the last key copied.
func copyRest(ctx context.Context, from, to store.Engine, source fingerprint, progress Progress) error {
	checkpoint, err := store.GetOne(ctx, to, unfinishedKey)
	if err != nil {
		return err
	}
	copiedTo, resumes := bytes.CutPrefix(checkpoint, source.sum[:])
	if !resumes {
		copiedTo = nil
		if err := begin(ctx, to, source.sum[:]); err != nil {
			return err
		}
	}
	l := store.Loader{To: to, Written: func(last []byte, loaded store.Size) error {
		progress("Copying", loaded.Bytes, source.Bytes)
		var batch store.Batch
		batch.Put(unfinishedKey, slices.Concat(source.sum[:], last))
		return to.Write(ctx, &batch)
	}}
	err = each(ctx, from, everything, func(key, value []byte) error {
		if bytes.Compare(key, copiedTo) <= 0 {
			l.Loaded.Add(key, value)
			return nil
		}
		return l.Add(ctx, key, value)
	})
	if err != nil {
		return err
	}
	return l.Flush(ctx)
}
