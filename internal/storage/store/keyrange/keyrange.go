// Package keyrange turns a store.Range into the plain bounds that engines seek by.
package keyrange

import (
	"bytes"
	"fmt"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// Bounds is the keys in [From, To). Neither bound is open.
type Bounds struct {
	From, To []byte
}

// All holds every key that an engine takes: tables are letters. Engines keep their own records outside it.
var All = Bounds{From: []byte{'A'}, To: []byte{'z' + 1}}

// Of returns the bounds of a range.
func Of(r store.Range) Bounds {
	bounds := All.Within(Bounds{From: r.Prefix, To: after(r.Prefix)})
	if r.To == nil {
		r.To = All.To
	}
	return bounds.Within(Bounds{From: r.From, To: r.To})
}

// after returns the first key past all that start with prefix.
func after(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return All.To
}

// Within returns the keys that are in both.
func (b Bounds) Within(other Bounds) Bounds {
	if bytes.Compare(other.From, b.From) > 0 {
		b.From = other.From
	}
	if bytes.Compare(other.To, b.To) < 0 {
		b.To = other.To
	}
	return b
}

// Empty reports whether no key lies within the bounds.
func (b Bounds) Empty() bool {
	return bytes.Compare(b.From, b.To) >= 0
}

// Holds reports whether the key lies within the bounds.
func (b Bounds) Holds(key []byte) bool {
	return bytes.Compare(b.From, key) <= 0 && bytes.Compare(key, b.To) < 0
}

// Shared returns the longest prefix of every key within the bounds.
func (b Bounds) Shared() []byte {
	n := 0
	for n < len(b.From) && bytes.Compare(b.To, after(b.From[:n+1])) <= 0 {
		n++
	}
	return b.From[:n]
}

// MaxKeyBytes bounds a key, well inside what both databases index.
const MaxKeyBytes = 8 << 10

// Check refuses a batch with a key that not every engine could keep.
func Check(batch *store.Batch) error {
	for _, change := range batch.Changes {
		if !All.Holds(change.Key) {
			return fmt.Errorf("the key %.20q does not start with a table", change.Key)
		}
		if len(change.Key) > MaxKeyBytes {
			return fmt.Errorf("a key of table %c has %d bytes, past the limit of %d", change.Key[0], len(change.Key), MaxKeyBytes)
		}
	}
	return nil
}
