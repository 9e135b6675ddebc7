package columns

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// The sizes of blocks. One of either sealed size is no longer merged with others.
const (
	sealedRows  = 8192
	sealedCells = 256 << 10
	mostRows    = 2 * sealedRows
	mostCells   = 2 * sealedCells
)

// block is some turns' rows, in the order of their refs.
type block struct {
	*Columns
	id         uint64
	rows, dead int
	// cells is about how many its columns have in all.
	cells int
	// tainted says that its dead rows must leave the disk.
	tainted bool
	// first and last are the earliest start and the latest.
	first, last int64
	// listed holds the directory for as long as the snapshot lives.
	listed atomic.Pointer[directory]
}

func (b *block) sealed() bool { return b.rows >= sealedRows || b.cells >= sealedCells }

// The parts of a block's keys.
const (
	keyDirectory = iota
	keyDead
	keyColumn
)

func (b *block) key(part byte, name string) []byte {
	return b.space.Key(store.TableColumns, binary.BigEndian.AppendUint64(nil, b.id), []byte{part}, []byte(name))
}

func (b *block) get(ctx context.Context, part byte, name string) ([]byte, error) {
	value, err := store.GetOne(ctx, b.engine, b.key(part, name))
	if err == nil && value == nil {
		err = errGone
	}
	return value, err
}

// directory lists a block's columns by name.
type directory map[string]listing

type listing struct {
	// rows counts those that have a cell.
	cells, rows, texts int
	// same names the column whose data this one shares, if any.
	same string
	// data is empty if it is stored apart.
	data []byte
}

func (b *block) directory(ctx context.Context) (directory, error) {
	if d := b.listed.Load(); d != nil {
		return *d, nil
	}
	d, err := cached(b.cache, cacheKey{b.id, "directory", nil}, func() (directory, int, error) { return b.readDirectory(ctx) })
	if err == nil {
		b.listed.Store(&d)
	}
	return d, err
}

func (b *block) readDirectory(ctx context.Context) (d directory, size int, err error) {
	value, err := b.get(ctx, keyDirectory, "")
	if err != nil {
		return nil, 0, err
	}
	d = directory{}
	for r := packed.NewReader(value); r.More(); {
		name := string(r.Bytes(r.Count()))
		if d[name] = (listing{r.Count(), r.Count(), r.Count(), string(r.Bytes(r.Count())), r.Bytes(r.Count())}); r.Failed() {
			return nil, 0, errDamaged
		}
	}
	for _, name := range []string{startColumn, idColumn, turnColumn} {
		if d[name].rows != b.rows {
			return nil, 0, errDamaged
		}
	}
	return d, len(value) + 100*len(d), nil
}

// column is the cells of one name in a block.
type column struct {
	cells int
	// rows gives each cell's row. It is nil if each row has one cell.
	rows []uint32
	// codes gives each cell's text, by its number.
	codes   vector
	numbers []vector
	textList
}

func (c *column) code(cell uint32) uint32 { return uint32(c.codes.at(cell)) }

func (c *column) textOf(cell uint32) string { return c.text(c.code(cell)) }

func (c *column) rowOf(cell uint32) uint32 {
	if c.rows == nil {
		return cell
	}
	return c.rows[cell]
}

// cellsOf returns the range of a row's cells.
func (c *column) cellsOf(row uint32) (from, to uint32) {
	if c.rows == nil {
		return min(row, uint32(c.cells)), min(row+1, uint32(c.cells))
	}
	first, _ := slices.BinarySearch(c.rows, row)
	count, _ := slices.BinarySearch(c.rows[first:], row+1)
	return uint32(first), uint32(first + count)
}

// number returns one of the numbers of all cells. Those that a column lacks are zero.
func (c *column) number(which int) *vector {
	if which >= len(c.numbers) {
		return &vector{}
	}
	return &c.numbers[which]
}

func (c *column) size() int {
	size := 4*len(c.rows) + c.codes.size() + c.textBytes()
	for i := range c.numbers {
		size += c.numbers[i].size() + 96
	}
	return size
}

// column returns a column, which has no cells if the block lacks it.
func (b *block) column(ctx context.Context, name string) (*column, error) {
	if which, derived := ofTurnNumbers[name]; derived {
		return b.derivedColumn(ctx, name, which)
	}
	return cached(b.cache, cacheKey{b.id, "column", name}, func() (*column, int, error) {
		c, err := b.readColumn(ctx, name, allNumbers)
		if err != nil {
			return nil, 0, err
		}
		return c, c.size(), nil
	})
}

// lookup returns a column's texts so that they can be found.
func (b *block) lookup(ctx context.Context, name string) (*textSet, error) {
	return cached(b.cache, cacheKey{b.id, "lookup", name}, func() (*textSet, int, error) {
		c, err := b.column(ctx, name)
		if err != nil {
			return nil, 0, err
		}
		set := &textSet{textList: c.textList}
		set.reserve(c.texts())
		return set, set.textBytes() + 4*len(set.slots), nil
	})
}

// numberSet has a bit for each of a column's numbers that is to be decoded.
type numberSet uint64

const noNumbers, allNumbers = numberSet(0), ^numberSet(0)

// peek is column for a reader that keeps something else in the cache. Only the wanted numbers are sure to be there.
func (b *block) peek(ctx context.Context, name string, wanted numberSet) (*column, error) {
	if _, derived := ofTurnNumbers[name]; derived {
		return b.column(ctx, name)
	}
	if c, found := b.cache.Get(cacheKey{b.id, "column", name}); found {
		return c.(*column), nil
	}
	return b.readColumn(ctx, name, wanted)
}

func (b *block) readColumn(ctx context.Context, name string, wanted numberSet) (*column, error) {
	d, err := b.directory(ctx)
	if err == nil && name == Session {
		return b.sessions(ctx)
	}
	l, found := d[name]
	if err != nil || !found {
		return &column{}, err
	}
	if l.same != "" {
		name = l.same
	}
	if l.data = d[name].data; len(l.data) == 0 {
		if l.data, err = b.get(ctx, keyColumn, name); err != nil {
			return nil, err
		}
	}
	return b.decodeColumn(l, wanted)
}

func (b *block) decodeColumn(l listing, wanted numberSet) (*column, error) {
	const mostNumbers, cellLimit = 64, 1 << 26
	r := vectorReaders.Get().(*vectorReader)
	defer vectorReaders.Put(r)
	r.Reader = packed.NewReader(l.data)
	c, numbers := &column{cells: l.cells}, r.Count()
	if c.cells > cellLimit || l.texts > c.cells || l.texts == 0 || numbers > mostNumbers {
		return nil, errDamaged
	}
	size := uint64(0)
	c.ends = make([]uint32, l.texts)
	for i, length := range r.read(l.texts) {
		size += min(length, math.MaxUint32)
		c.ends[i] = uint32(size)
	}
	if size > math.MaxInt32 {
		return nil, errDamaged
	}
	c.blob = r.readChunk(make([]byte, 0, size))
	if c.cells != b.rows || l.rows != b.rows {
		rows := r.read(c.cells)
		if c.rows = convert[uint32](rows); !slices.IsSorted(rows) || rows[c.cells-1] >= uint64(b.rows) {
			return nil, errDamaged
		}
	}
	codes := r.read(c.cells)
	if c.codes = vectorOf(codes); slices.Max(codes) >= uint64(l.texts) {
		return nil, errDamaged
	}
	c.numbers = make([]vector, numbers)
	for which := range numbers {
		if wanted>>which&1 == 0 {
			r.skip()
		} else {
			c.numbers[which] = r.readVector(c.cells)
		}
	}
	if r.Failed() || r.More() {
		return nil, errDamaged
	}
	return c, nil
}

func (b *block) sessions(ctx context.Context) (*column, error) {
	named, err := b.readColumn(ctx, namedSession, noNumbers)
	if err != nil || named.cells == b.rows {
		return named, err
	}
	refs, err := b.refs(ctx)
	if err != nil {
		return nil, err
	}
	all := &draftColumn{blockRows: b.rows}
	for row := range uint32(b.rows) {
		if cell, end := named.cellsOf(row); cell < end {
			all.add(row, named.textOf(cell))
		} else {
			all.add(row, refs.of(row).ID.String())
		}
	}
	return &column{cells: b.rows, codes: vectorOf(all.codes), textList: all.textList}, nil
}

var ofTurnNumbers = map[string]int{Outcome: turnOutcome, Finding: turnFindings, Kind: turnPlain}

// derivedColumn presents one of a turn's small numbers as a column whose texts are the digits.
func (b *block) derivedColumn(ctx context.Context, name string, which int) (*column, error) {
	return cached(b.cache, cacheKey{b.id, "column", name}, func() (*column, int, error) {
		turns, err := b.column(ctx, turnColumn)
		if err != nil {
			return nil, 0, err
		}
		c := &column{textList: textList{[]byte("01234567"), []uint32{1, 2, 3, 4, 5, 6, 7, 8}}}
		codes := make([]uint8, 0, b.rows)
		for row := range uint32(b.rows) {
			value := turns.number(which).at(row)
			if name != Finding {
				codes = append(codes, uint8(value%8))
				continue
			}
			for bit := range uint8(8) {
				if value&(1<<bit) != 0 {
					codes, c.rows = append(codes, bit), append(c.rows, row)
				}
			}
		}
		c.cells, c.codes = len(codes), vectorOf(codes)
		return c, c.size(), nil
	})
}

// Starts are stored with the top bit flipped, so that they rise.
const startBias = 1 << 63

type starts []uint64

func (s starts) of(row uint32) int64 { return int64(s[row] ^ startBias) }

func (b *block) starts(ctx context.Context) (starts, error) {
	c, err := b.column(ctx, startColumn)
	if err != nil {
		return nil, err
	}
	if wide := c.number(0).u64; wide != nil {
		return wide, nil
	}
	all := make(starts, b.rows)
	for row := range all {
		all[row] = c.number(0).at(uint32(row))
	}
	return all, nil
}

// rowFrom returns the first row that starts at a time or later.
func (b *block) rowFrom(ctx context.Context, at int64) (int, error) {
	if at <= b.first || at > b.last {
		return b.rows * one(at > b.last), nil
	}
	starts, err := b.starts(ctx)
	if err != nil {
		return 0, err
	}
	return int(starts.seek(0, at)), nil
}

type refs struct {
	starts starts
	ids    *column
}

func (b *block) refs(ctx context.Context) (r refs, err error) {
	if r.starts, err = b.starts(ctx); err == nil {
		r.ids, err = b.column(ctx, idColumn)
	}
	return r, err
}

func (r refs) of(row uint32) catalog.Ref {
	ref := catalog.Ref{Start: r.starts.of(row)}
	binary.BigEndian.PutUint64(ref.ID[:8], r.ids.number(0).at(row))
	binary.BigEndian.PutUint64(ref.ID[8:], r.ids.number(1).at(row))
	return ref
}

// find returns the rows, dead ones too, of those of some sorted refs that the block has, and which of the refs they are.
func (b *block) find(ctx context.Context, wanted []catalog.Ref) (rows []uint32, which []int, err error) {
	from := sort.Search(len(wanted), func(i int) bool { return wanted[i].Start >= b.first })
	if from == len(wanted) || wanted[from].Start > b.last {
		return nil, nil, nil
	}
	refs, err := b.refs(ctx)
	for i, row := from, uint32(0); err == nil && i < len(wanted) && wanted[i].Start <= b.last; i++ {
		row = refs.starts.seek(row, wanted[i].Start)
		if int(row) == b.rows || refs.starts.of(row) != wanted[i].Start {
			continue
		}
		if j, found := sort.Find(b.rows-int(row), func(j int) int { return wanted[i].Compare(refs.of(row + uint32(j))) }); found {
			rows, which = append(rows, row+uint32(j)), append(which, i)
		}
	}
	return rows, which, err
}

// seek returns the first row, from one on, that starts at a time or later. Long strides come first, since it may be far.
func (s starts) seek(row uint32, at int64) uint32 {
	for _, stride := range [...]uint32{256, 16, 1} {
		for int(row+stride) <= len(s) && s.of(row+stride-1) < at {
			row += stride
		}
	}
	return row
}

// deadRows returns them in the order that they died. The list only grows, so its start is what the manifest counted.
func (b *block) deadRows(ctx context.Context) ([]uint16, error) {
	if b.dead == 0 {
		return nil, nil
	}
	key := cacheKey{b.id, "dead", nil}
	if dead, found := b.cache.Get(key); found && len(dead.([]uint16)) >= b.dead {
		return dead.([]uint16)[:b.dead], nil
	}
	value, err := b.get(ctx, keyDead, "")
	if err != nil {
		return nil, err
	}
	dead := make([]uint16, b.dead)
	if _, err := binary.Decode(value, binary.BigEndian, dead); err != nil || int(slices.Max(dead)) >= b.rows {
		return nil, errDamaged
	}
	b.cache.Put(key, dead, 2*len(dead))
	return dead, nil
}

func marks(rows int, marked []uint16) []bool {
	all := make([]bool, rows)
	for _, row := range marked {
		all[row] = true
	}
	return all
}

// liveRows returns those of a block's rows that are not dead.
func liveRows(rows int, dead []uint16) []uint32 {
	if len(dead) == 0 {
		return everyRow[:rows:rows]
	}
	live := make([]uint32, 0, rows-len(dead))
	for row, isDead := range marks(rows, dead) {
		if !isDead {
			live = append(live, uint32(row))
		}
	}
	return live
}

// live is liveRows for a reader. Nobody may change what it returns.
func (b *block) live(ctx context.Context) ([]uint32, error) {
	if b.dead == 0 {
		return liveRows(b.rows, nil), nil
	}
	return cached(b.cache, cacheKey{b.id, "live", b.dead}, func() ([]uint32, int, error) {
		dead, err := b.deadRows(ctx)
		return liveRows(b.rows, dead), 4 * b.rows, err
	})
}

// everyRow is shared by all lists of consecutive rows, which so must not be changed.
var everyRow = func() []uint32 {
	rows := make([]uint32, mostRows)
	for i := range rows {
		rows[i] = uint32(i)
	}
	return rows
}()
