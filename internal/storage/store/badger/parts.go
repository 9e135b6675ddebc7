package badger

import (
	"encoding/binary"
	"errors"
	"slices"

	badgerdb "github.com/dgraph-io/badger/v4"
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

func (t *tree) partKey(key []byte, part uint16) []byte {
	return binary.BigEndian.AppendUint16(slices.Concat(t.partsPrefix, key, []byte(partMarker)), part)
}

func (t *tree) findSplitKeys() error {
	return t.db.View(func(txn *badgerdb.Txn) error {
		parts := txn.NewIterator(badgerdb.IteratorOptions{Prefix: t.partsPrefix})
		defer parts.Close()
		for parts.Rewind(); parts.Valid(); parts.Next() {
			key := parts.Item().Key()
			t.splitKeys[string(key[len(t.partsPrefix):len(key)-len(partMarker)-2])] = true
		}
		return nil
	})
}

// lookUp returns nil for a key that is absent.
func lookUp(txn *badgerdb.Txn, key []byte) (*badgerdb.Item, error) {
	item, err := txn.Get(key)
	if errors.Is(err, badgerdb.ErrKeyNotFound) || errors.Is(err, badgerdb.ErrEmptyKey) {
		return nil, nil
	}
	return item, err
}

func partCount(item *badgerdb.Item) (count uint16, err error) {
	if item == nil || item.UserMeta() != kindSplit {
		return 0, nil
	}
	err = item.Value(func(value []byte) error {
		if len(value) == 2 { // or it is a damaged pack, which reads as empty
			count = binary.BigEndian.Uint16(value)
		}
		return nil
	})
	return count, err
}

// get returns a copy of a key's value, or nil.
func (t *tree) get(txn *badgerdb.Txn, key []byte) ([]byte, error) {
	item, err := lookUp(txn, key)
	if item == nil {
		return nil, err
	}
	return t.appendValue([]byte{}, txn, item)
}

// appendValue joins a value's parts. Those of a pack that is being dropped may be gone, which
// the pack's own checksum shows.
func (t *tree) appendValue(dst []byte, txn *badgerdb.Txn, item *badgerdb.Item) ([]byte, error) {
	add := func(value []byte) error {
		dst = append(dst, value...)
		return nil
	}
	if item.UserMeta() != kindSplit {
		err := item.Value(add)
		return dst, err
	}
	count, err := partCount(item)
	for i := uint16(0); i < count && err == nil; i++ {
		var part *badgerdb.Item
		if part, err = lookUp(txn, t.partKey(item.Key(), i)); part == nil {
			break
		}
		err = part.Value(add)
	}
	return dst, err
}

// mutation is one Badger entry to write. Its fields are exported for the journal's encoder.
type mutation struct {
	Key, Value []byte
	Kind       kind
	Delete     bool
	// Replaces is set if an older value may exist, and marks the entry's file for Reclaim.
	Replaces bool
}

// appendMutations adds what sets a key, or deletes it if value is nil, old parts included.
func (t *tree) appendMutations(dst []mutation, txn *badgerdb.Txn, key, value []byte) ([]mutation, error) {
	replaces := true
	var oldParts uint16
	if t.splitKeys == nil || t.splitKeys[string(key)] {
		old, err := lookUp(txn, key)
		if err != nil {
			return nil, err
		}
		if oldParts, err = partCount(old); err != nil {
			return nil, err
		}
		replaces = old != nil
	}
	head := mutation{Key: key, Value: value, Delete: value == nil, Replaces: replaces}
	var parts uint16
	if len(value) > partBytes {
		for part := range slices.Chunk(value, partBytes) {
			dst = append(dst, mutation{Key: t.partKey(key, parts), Value: part, Kind: kindPart, Replaces: replaces})
			parts++
		}
		head.Kind, head.Value = kindSplit, binary.BigEndian.AppendUint16(nil, parts)
		if t.splitKeys != nil {
			t.splitKeys[string(key)] = true
		}
	}
	for ; parts < oldParts; parts++ {
		dst = append(dst, mutation{Key: t.partKey(key, parts), Delete: true})
	}
	return append(dst, head), nil
}
