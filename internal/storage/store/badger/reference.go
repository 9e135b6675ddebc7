package badger

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// A long pack is written once, to a file of its own, where the journal, Badger's log and each level would copy it.
const (
	// longBytes keeps what the file system rounds up to under a hundredth, on average.
	longBytes  = 256 << 10
	longFolder = "long"
	// volumeBytes of a key name the folder, and the rest must fit a file's name.
	volumeBytes, longestLongKey = 1 + len(store.Space{}) + 8, 64
)

// reference stands for a long pack in the journal, the tree and the spare. It is a mark, the pack's size[4] and
// fingerprint[8], and 8 random bytes, so that no file is written twice.
type reference []byte

const referenceMark, referenceBytes = "\xfflong", len(referenceMark) + 4 + 8 + 8

func mayBeLong(key []byte) bool {
	return isPack(key) && len(key) > volumeBytes && len(key) <= longestLongKey
}

// referenceIn returns nil for any other value.
func referenceIn(key, value []byte) reference {
	if len(value) == referenceBytes && mayBeLong(key) && bytes.HasPrefix(value, []byte(referenceMark)) {
		return value
	}
	return nil
}

// isLong also takes a value that would pass for a reference.
func isLong(change *store.Entry) bool {
	return len(change.Value) >= longBytes && mayBeLong(change.Key) || referenceIn(change.Key, change.Value) != nil
}

func (r reference) size() int64         { return int64(binary.BigEndian.Uint32(r[len(referenceMark):])) }
func (r reference) fingerprint() []byte { return r[len(referenceMark)+4:][:8] }

func (r reference) path(dir string, key []byte) string {
	return filepath.Join(dir, longFolder, hex.EncodeToString(key[:volumeBytes]), fmt.Sprintf("%x-%x", key[volumeBytes:], []byte(r[referenceBytes-8:])))
}

func newReference(pack []byte) reference {
	var unique [8]byte
	_, _ = rand.Read(unique[:]) // never fails
	return slices.Concat(binary.BigEndian.AppendUint32([]byte(referenceMark), uint32(len(pack))), fingerprint(pack), unique[:])
}

// follow returns the pack that a reference stands for, and any other value as it is.
func (s snapshot) follow(key, value []byte) ([]byte, error) {
	r := referenceIn(key, value)
	if r == nil {
		return value, nil
	}
	path := r.path(s.dir, key)
	pack, err := os.ReadFile(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case int64(len(pack)) == r.size():
		return pack, nil
	case s.skipsLost:
		return nil, nil
	case err != nil:
		return nil, &DamageError{[]Damage{{path, isMissing}}}
	default:
		return nil, &DamageError{[]Damage{{path, hasOtherSize}}}
	}
}

// references are those that some changes leave, by key.
type references map[string]reference

func (all references) apply(change store.Entry) {
	if r := referenceIn(change.Key, change.Value); r != nil {
		all[string(change.Key)] = slices.Clone(r)
	} else if isPack(change.Key) {
		delete(all, string(change.Key))
	}
}

func (all references) applyRecord(r record) {
	for rest := r.body(); len(rest) > 0; {
		var change store.Entry
		change, rest = cutChange(rest)
		all.apply(change)
	}
}
