package columns

import (
	"encoding/binary"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// draftColumn is a column while it is being built. Its cells must come in the order of their rows.
type draftColumn struct {
	name      string
	blockRows int
	textSet
	rows, codes []uint32
	// Each of numbers is nil while all are zero, and then as long as the capacity of rows.
	numbers [][]uint64
}

func (c *draftColumn) add(row uint32, text string, numbers ...uint64) {
	cell := len(c.codes)
	if cell > 0 && c.text(c.codes[cell-1]) == text {
		c.addCell(row, c.codes[cell-1])
	} else {
		c.addCell(row, c.numberOf(text))
	}
	for which, number := range numbers {
		if number != 0 {
			c.number(which)[cell] = number
		}
	}
}

func (c *draftColumn) addCell(row, code uint32) {
	if cells := len(c.rows); cells == cap(c.rows) {
		// The rows to come are likely to be like those so far.
		c.grow(32 + min(256*cells, cells/4+cells*(c.blockRows-int(row))/int(row+1)))
	}
	c.rows, c.codes = append(c.rows, row), append(c.codes, code)
}

func (c *draftColumn) grow(cells int) {
	if c.texts() > len(c.rows)/2 { // most cells bring a new text
		c.reserve(c.texts() + cells)
		c.ends, c.blob = slices.Grow(c.ends, cells), slices.Grow(c.blob, cells*len(c.blob)/max(1, len(c.rows)))
	}
	c.rows, c.codes = slices.Grow(c.rows, cells), slices.Grow(c.codes, cells)
	for which, numbers := range c.numbers {
		if numbers != nil {
			c.numbers[which] = append(numbers, make([]uint64, cap(c.rows)-len(numbers))...)
		}
	}
}

func (c *draftColumn) number(which int) []uint64 {
	for len(c.numbers) <= which {
		c.numbers = append(c.numbers, nil)
	}
	if c.numbers[which] == nil {
		c.numbers[which] = make([]uint64, cap(c.rows))
	}
	return c.numbers[which]
}

// rowCount is how many rows have a cell.
func (c *draftColumn) rowCount() (count int) {
	for cell, row := range c.rows {
		count += one(cell == 0 || row != c.rows[cell-1])
	}
	return count
}

// equals is true of many a label and the user, the session or another label. Only columns without numbers are compared.
func (c *draftColumn) equals(other *draftColumn) bool {
	return c.numbers == nil && other.numbers == nil && slices.Equal(c.codes, other.codes) && slices.Equal(c.rows, other.rows) &&
		slices.Equal(c.ends, other.ends) && string(c.blob) == string(other.blob)
}

// blockWriter adds a new block to a batch, a column at a time.
type blockWriter struct {
	*block
	batch *store.Batch
	// listed is the directory so far.
	listed []byte
	// written has columns by a hash of their texts.
	written map[uint64]*draftColumn
	vectorWriter
}

func (c *Columns) newBlock(rows, cells int, first, last int64, batch *store.Batch) *blockWriter {
	b := &block{Columns: c, id: newID(), rows: rows, cells: cells, first: first, last: last}
	w := blockWriters.Get().(*blockWriter)
	w.block, w.batch, w.listed, w.written = b, batch, w.listed[:0], map[uint64]*draftColumn{}
	return w
}

var blockWriters = sync.Pool{New: func() any { return new(blockWriter) }}

// newID is random, so that a block that was never written cannot be taken for a later one.
func newID() uint64 { return rand.Uint64() }

// ownKeyBytes is the size from which a sealed block's column is stored apart, so that it is read only when it is needed.
const ownKeyBytes = 1024

func (w *blockWriter) write(c *draftColumn) {
	rows, hash := c.rowCount(), maphash.Bytes(slotSeed, c.blob)
	w.listed = appendCounts(appendText(w.listed, c.name), len(c.rows), rows, c.texts())
	if same := w.written[hash]; same != nil && c.equals(same) {
		w.listed = appendText(appendText(w.listed, same.name), "")
		return
	}
	if c.numbers == nil {
		w.written[hash] = c
	}
	data := w.encode(c, len(c.rows) == w.rows && rows == w.rows)
	if w.sealed() && len(data) >= ownKeyBytes {
		w.batch.Put(w.key(keyColumn, c.name), slices.Clone(data))
		data = nil
	}
	w.listed = appendText(appendText(w.listed, ""), data)
}

// encode returns bytes that are valid until its next call.
func (w *vectorWriter) encode(c *draftColumn, oneCellEach bool) []byte {
	w.out = appendCounts(w.out[:0], len(c.numbers))
	lengths := slices.Clone(c.ends)
	for i := 1; i < len(lengths); i++ {
		lengths[i] -= c.ends[i-1]
	}
	writeVector(w, lengths)
	w.writeChunk(c.blob)
	if !oneCellEach {
		writeVector(w, c.rows)
	}
	writeVector(w, c.codes)
	for _, numbers := range c.numbers {
		if numbers == nil {
			writeVector(w, []uint8{0}) // equal numbers take the same bytes, however many they are
		} else {
			writeVector(w, numbers[:len(c.rows)])
		}
	}
	return w.out
}

func (w *blockWriter) close() *block {
	b := w.block
	w.batch.Put(w.key(keyDirectory, ""), slices.Clone(w.listed))
	w.block, w.batch, w.written = nil, nil, nil
	blockWriters.Put(w)
	return b
}

func appendText[T string | []byte](to []byte, text T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}
