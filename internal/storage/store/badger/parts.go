package badger

import (
	"bytes"
	"encoding/binary"
	"slices"

	badgerdb "github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"

	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// partBytes is the longest value that Badger keeps out of its value log. A longer one is split:
// its key holds the number of parts, and each part has a key of its own.
const partBytes = 1<<20 - 1

// kind is the user byte of a Badger entry.
type kind = byte

const (
	kindWhole kind = iota
	kindSplit
	kindPart
)

// partMarker stands between a key and the number of its part. No key of a table ends this way.
const partMarker = "\xff\xffpart\x9c\x5e\x21\xd7"

// cell is what Badger holds under a key: a value, a count of parts, or a part.
type cell struct {
	kind  kind
	value []byte
}

func (c cell) parts() uint16 {
	if c.kind != kindSplit || len(c.value) != 2 {
		return 0
	}
	return binary.BigEndian.Uint16(c.value)
}

// source is the cells of a tree at one moment.
type source interface {
	// lookUp returns a cell that the caller may keep.
	lookUp(key []byte) (c cell, found bool, err error)
	scan(bounds keyrange.Bounds, reverse bool, visit func(key []byte, c cell) error) error
}

// view is the values of a tree at one moment.
type view struct {
	*layout
	source
}

func (l *layout) partKey(key []byte, part uint16) []byte {
	return binary.BigEndian.AppendUint16(slices.Concat(l.partsPrefix, key, []byte(partMarker)), part)
}

// wholeKey returns the key that a part belongs to, and any other key as it is.
func (l *layout) wholeKey(key []byte) []byte {
	if end := len(key) - 2; end > 0 && bytes.HasSuffix(key[:end], []byte(partMarker)) {
		return bytes.TrimPrefix(key[:end-len(partMarker)], l.partsPrefix)
	}
	return key
}

// get returns a key's value, or nil.
func (v view) get(key []byte) ([]byte, error) {
	c, found, err := v.lookUp(key)
	if !found || err != nil {
		return nil, err
	}
	return v.join(key, c)
}

// join returns a cell's value. Parts of a damaged pack may be gone, which the pack's own checksum shows.
func (v view) join(key []byte, c cell) ([]byte, error) {
	if c.kind != kindSplit && c.value != nil {
		return c.value, nil
	}
	parts := [][]byte{}
	for i := range c.parts() {
		part, found, err := v.lookUp(v.partKey(key, i))
		if err != nil {
			return nil, err
		}
		if !found {
			break
		}
		parts = append(parts, part.value)
	}
	return bytes.Join(parts, nil), nil
}

func (t *tree) findSplitKeys() {
	txn := t.db.NewTransactionAt(t.written, false)
	defer txn.Discard()
	parts := txn.NewIterator(badgerdb.IteratorOptions{Prefix: t.partsPrefix})
	defer parts.Close()
	for parts.Rewind(); parts.Valid(); parts.Next() {
		t.splitKeys[string(t.wholeKey(parts.Item().Key()))] = true
	}
}

// treeWriter gives a tree changes in as few batches as Badger takes, each with a version of its own. A loader keeps
// their order, where a transaction would shuffle them and make each miss the processor's cache.
// The first error ends its work. Its user holds Engine.applying.
type treeWriter struct {
	*tree
	before      view
	batch       *badgerdb.KVLoader
	count, size int64
	err         error
}

func (t *tree) newWriter() *treeWriter {
	return &treeWriter{tree: t, before: t.at(t.written)}
}

// set sets a key, or deletes it if value is nil, old parts included. The key changes last,
// so a crash leaves no part that the same change would not reach again.
func (w *treeWriter) set(key, value []byte) {
	old, replaces := cell{}, true
	if w.err == nil && (w.splitKeys == nil || w.splitKeys[string(key)]) {
		old, replaces, w.err = w.before.lookUp(key)
	}
	own := cell{kindWhole, value}
	var parts uint16
	if len(value) > partBytes {
		for part := range slices.Chunk(value, partBytes) {
			w.put(w.partKey(key, parts), cell{kindPart, part}, replaces)
			parts++
		}
		own = cell{kindSplit, binary.BigEndian.AppendUint16(nil, parts)}
		if w.splitKeys != nil {
			w.splitKeys[string(key)] = true
		}
	}
	for ; parts < old.parts(); parts++ {
		w.put(w.partKey(key, parts), cell{}, true)
	}
	if value != nil || replaces {
		w.put(key, own, replaces)
	}
}

// put deletes the key if the cell has no value. replaces says that an older cell may exist,
// and marks the new one's file for Reclaim.
func (w *treeWriter) put(key []byte, c cell, replaces bool) {
	const overhead = 64 // more than Badger counts for an entry, so that it never splits a batch
	size := int64(len(key) + len(c.value) + overhead)
	if w.count+2 >= w.db.MaxBatchCount() || w.size+size+overhead >= w.db.MaxBatchSize() {
		w.commit()
	}
	if w.err != nil {
		return
	}
	if w.batch == nil {
		w.batch = w.db.NewKVLoader(1)
	}
	w.count, w.size = w.count+1, w.size+size
	var meta byte
	if c.value == nil {
		meta, c.kind = bitDelete, kindWhole
	} else if replaces {
		meta = bitDiscard
	}
	w.err = w.batch.Set(&pb.KV{Key: key, Value: c.value, Version: w.written + 1, Meta: []byte{meta}, UserMeta: []byte{c.kind}})
}

func (w *treeWriter) commit() {
	if w.batch != nil && w.err == nil {
		w.written++
		w.err = w.batch.Finish()
	}
	w.batch, w.count, w.size = nil, 0, 0
}

func (w *treeWriter) finish() error {
	w.commit()
	return w.err
}
