package columns

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// draft is a block while it is being built. Its cells may come in any order of rows.
type draft struct {
	columns map[string]*draftColumn
	// recent are the columns of the last turn's labels, which the next turn's mostly repeat.
	recent []*draftColumn
}

type draftColumn struct {
	name        string
	texts       []string
	index       map[string]uint32
	rows, codes []uint32
	numbers     [][]uint64
	last        uint32 // the code that was asked for last
}

func (d *draft) column(name string) *draftColumn {
	c := d.columns[name]
	if c == nil {
		c = &draftColumn{name: name, index: map[string]uint32{}}
		d.columns[name] = c
	}
	return c
}

func (c *draftColumn) code(text string) uint32 {
	if len(c.texts) > 0 && c.texts[c.last] == text {
		return c.last
	}
	code, known := c.index[text]
	if !known {
		code = uint32(len(c.texts))
		c.texts, c.index[text] = append(c.texts, text), code
	}
	c.last = code
	return code
}

func (c *draftColumn) add(row uint32, text string, numbers ...uint64) {
	for i, number := range numbers {
		c.set(i, len(c.rows), number)
	}
	c.rows, c.codes = append(c.rows, row), append(c.codes, c.code(text))
}

// set gives a cell one of its numbers. Zeros are left out until a later cell has something else.
func (c *draftColumn) set(which, cell int, number uint64) {
	if number == 0 {
		return
	}
	for len(c.numbers) <= which {
		c.numbers = append(c.numbers, nil)
	}
	c.numbers[which] = append(padded(c.numbers[which], cell), number)
}

func padded(numbers []uint64, length int) []uint64 {
	if len(numbers) == length {
		return numbers
	}
	return append(numbers, make([]uint64, length-len(numbers))...)
}

func cellsIn(e *catalog.Entry) int {
	return 6 + len(e.Labels) + len(e.Charges) + len(e.ToolCalls) + len(e.Sources) + len(e.Scores)
}

func (d *draft) addTurn(row uint32, e *catalog.Entry) {
	d.column(startColumn).add(row, "", uint64(e.Start)^startBias)
	d.column(idColumn).add(row, "", binary.BigEndian.Uint64(e.ID[:8]), binary.BigEndian.Uint64(e.ID[8:]))
	took, ended := e.Duration()
	d.column(turnColumn).add(row, "", uint64(took.Microseconds())+uint64(one(ended)), uint64(e.Outcome), uint64(e.Findings),
		uint64(one(e.Plain)), uint64(e.Spans))
	d.column(Agent).add(row, e.Agent)
	d.column(User).add(row, e.User)
	if len(e.Session) != 2*len(e.ID) || e.Session != e.ID.String() {
		d.column(namedSession).add(row, e.Session)
	}
	for i, label := range e.Labels {
		if i == len(d.recent) {
			d.recent = append(d.recent, d.column(label.Key))
		} else if d.recent[i].name != label.Key {
			d.recent[i] = d.column(label.Key)
		}
		d.recent[i].add(row, label.Value)
	}
	d.addCalls(row, e)
	for _, s := range e.Sources {
		d.column(Source).add(row, s.Name, uint64(s.Fetched), uint64(s.Judged), uint64(s.Used))
	}
	for _, s := range e.Scores {
		d.column(scoreColumn).add(row, joinTexts(s.Name, s.Label), uint64(one(s.HasValue)), math.Float64bits(s.Value))
	}
}

const nanosPerMilli = 1e6

func (d *draft) addCalls(row uint32, e *catalog.Entry) {
	var room [callExtras + 8]uint64
	timing := func(t turn.Timing) []uint64 {
		return append(room[:0], protowire.EncodeZigZag(t.Start/nanosPerMilli-e.Start/nanosPerMilli), uint64(t.Nanos/1000+int64(one(t.Nanos >= 0))),
			uint64(one(t.Failed)), uint64(t.FirstToken/1000+int64(one(t.FirstToken > 0))))
	}
	for _, call := range e.ToolCalls {
		d.column(Tool).add(row, call.Name, timing(call.Timing)...)
	}
	offer := ""
	for i := range e.Charges {
		c, t := &e.Charges[i], &e.Charges[i].Tokens
		if i == 0 || c.Offer != e.Charges[i-1].Offer {
			offer = joinTexts(c.Model, c.Provider, c.RequestedModel, c.Tier, c.Host, c.Region)
		}
		numbers := append(timing(e.Timings[i]), uint64(c.Basis), uint64(one(c.NoCall)), uint64(c.ReportedNanoUSD),
			uint64(t.Input), uint64(t.Output), uint64(t.CacheRead), uint64(t.CacheWrite), uint64(t.Reasoning))
		for _, count := range c.Extras.Counts() {
			numbers = append(numbers, uint64(*count))
		}
		d.column(Model).add(row, offer, numbers...)
	}
}

// separator is a byte that is in no name, since names are valid UTF-8.
const separator = "\xff"

func joinTexts(texts ...string) string { return strings.Join(texts, separator) }

func offerIn(text string) price.Offer {
	parts := append(strings.SplitN(text, separator, 6), make([]string, 5)...)
	return price.Offer{Model: parts[0], Provider: parts[1], Terms: dialect.Terms{RequestedModel: parts[2], Tier: parts[3], Host: parts[4], Region: parts[5]}}
}

// nameIn returns the name that a column's text stands for.
func nameIn(column, text string) string {
	if column == Model {
		text, _, _ = strings.Cut(text, separator)
	}
	return text
}

const nowhere = math.MaxUint32

// addBlock copies the rows of a block to those that moved gives them, unless that is nowhere.
func (d *draft) addBlock(ctx context.Context, b *block, moved []uint32) error {
	listed, err := b.directory(ctx)
	for name := range listed {
		from, err := b.peek(ctx, name)
		if err != nil {
			return err
		}
		var to *draftColumn
		codes := slices.Repeat([]uint32{nowhere}, from.texts())
		for cell := range uint32(from.cells) {
			row, code := moved[from.rowOf(cell)], from.codes.at(cell)
			if row == nowhere {
				continue
			}
			if to == nil {
				to = d.column(name)
			}
			if codes[code] == nowhere {
				codes[code] = to.code(from.text(int(code)))
			}
			for i := range from.numbers {
				to.set(i, len(to.rows), from.numbers[i].at(cell))
			}
			to.rows, to.codes = append(to.rows, row), append(to.codes, codes[code])
		}
	}
	return err
}

// ownKeyBytes is the size from which a sealed block's column is stored apart, so that it is read only when it is needed.
const ownKeyBytes = 2048

// write adds the draft to a batch, as the block of some sorted refs.
func (d *draft) write(c *Columns, refs []catalog.Ref, batch *store.Batch) *block {
	b := &block{Columns: c, id: newID(), rows: len(refs), first: refs[0].Start, last: refs[len(refs)-1].Start}
	for _, column := range d.columns {
		b.cells += len(column.rows)
	}
	var listed []byte
	stored := map[string]string{} // columns by their data
	for _, name := range slices.Sorted(maps.Keys(d.columns)) {
		l, home := d.columns[name].encode(b.rows), ""
		if b.sealed() && len(l.data) >= ownKeyBytes {
			if home = stored[string(l.data)]; home == "" {
				home, stored[string(l.data)] = name, name
				batch.Put(b.key(keyColumn, name), l.data)
			}
			l.data = nil
		}
		listed = appendText(appendText(appendCounts(appendText(listed, name), l.rows, l.texts), home), string(l.data))
	}
	batch.Put(b.key(keyDirectory, ""), listed)
	return b
}

// newID is random, so that a block that was never written cannot be taken for a later one.
func newID() uint64 { return rand.Uint64() }

func appendText(to []byte, text string) []byte { return append(appendCounts(to, len(text)), text...) }

func (c *draftColumn) encode(blockRows int) listing {
	cells := ascending(len(c.rows))
	if !slices.IsSorted(c.rows) {
		slices.SortFunc(cells, func(a, b uint32) int { return cmp.Or(cmp.Compare(c.rows[a], c.rows[b]), cmp.Compare(a, b)) })
	}
	byText := ascending(len(c.texts))
	slices.SortFunc(byText, func(a, b uint32) int { return strings.Compare(c.texts[a], c.texts[b]) })
	var blob []byte
	lengths, sortedCodes := make([]uint64, len(byText)), make([]uint64, len(byText))
	for i, code := range byText {
		blob, lengths[i], sortedCodes[code] = append(blob, c.texts[code]...), uint64(len(c.texts[code])), uint64(i)
	}
	l := listing{texts: len(c.texts)}
	l.data = appendChunk(appendVector(appendCounts(nil, len(cells), len(c.numbers)), lengths), blob)
	values := make([]uint64, len(cells))
	for i, cell := range cells {
		values[i] = uint64(c.rows[cell])
		l.rows += one(i == 0 || values[i] != values[i-1])
	}
	if len(cells) != blockRows || l.rows != blockRows {
		l.data = appendVector(l.data, values)
	}
	for i, cell := range cells {
		values[i] = sortedCodes[c.codes[cell]]
	}
	l.data = appendVector(l.data, values)
	for _, numbers := range c.numbers {
		numbers = padded(numbers, len(cells))
		for i, cell := range cells {
			values[i] = numbers[cell]
		}
		l.data = appendVector(l.data, values)
	}
	return l
}

func ascending(count int) []uint32 {
	numbers := make([]uint32, count)
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	return numbers
}
