// Package columns keeps a row for each turn and each call, column by column, so that totals, filters and sorts by any
// label read a few bytes for each turn. All of it is derived.
//
// Rows lie in blocks, which never change. New rows make a new block, and blocks of like size are merged until they are
// large enough to be sealed. A turn that changes gets a new row, and its old one is marked dead. A block is written
// again without its dead rows when they are many, or when a turn in it is erased or loses its content: at once or, if
// many blocks have such turns, by Tidy.
//
// # Keys
//
// Every key starts with the table's byte and the instance's space. Then:
//
//	(nothing)        the manifest: for each block, id[8] int(rows) int(cells) int(dead rows) int(needs a purge) int(first start)
//	                 int(last - first)
//	id[8] 0          a block's directory: for each column, text(name) int(cells) int(rows that have one) int(distinct texts)
//	                 text(the name of an equal column, if any) text(data)
//	id[8] 1          its dead rows, in two bytes each
//	id[8] 2 name     the data of a column that has neither of the last two in the directory
//
// A column lists cells in the order of their rows, each with a text and some numbers. Its data is int(numbers in a
// cell), and then its texts, each once, as a vector of their lengths and their bytes; a vector of each cell's row,
// unless each row has one cell; a vector of each cell's text; and one for each number.
//
// int is a varint, and text a length and that many bytes. vector.go describes vectors.
package columns

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/base/lru"
	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Version is raised when stored blocks no longer read as they should.
const Version = 3

// The columns of a turn besides its labels, which go by their keys.
const (
	Agent   = "\x00agent"
	User    = "\x00user"
	Session = "\x00session"
	// Model, Tool and Source have a cell for each call or source, with its own numbers.
	Model  = "\x00model"
	Tool   = "\x00tool"
	Source = "\x00source"

	// Outcome, Finding and Kind are read from the numbers of turnColumn. Their texts are numbers: a turn.Outcome, a bit
	// of turn.Findings, and 1 for a plain trace.
	Outcome = "\x00outcome"
	Finding = "\x00finding"
	Kind    = "\x00kind"

	startColumn = "\x00start"
	idColumn    = "\x00id"
	turnColumn  = "\x00turn"
	scoreColumn = "\x00score"
	// namedSession is Session without the turns that are a session of their own, whose id is the turn's.
	namedSession = "\x00named session"
)

// The numbers of turnColumn.
const (
	turnMicros = iota // plus one, or 0 if it has not ended
	turnOutcome
	turnFindings
	turnPlain
	turnSpans
)

// The numbers of a cell of Tool, and with those after them of Model.
const (
	callStart  = iota // milliseconds from the turn's start, in zigzag
	callMicros        // plus one, or 0 if it has not ended
	callFailed
	callFirstToken // in microseconds plus one, or 0
	callBasis
	callNoCall
	callReported
	callTokens // five, in the order of turn.Tokens
	callExtras = callTokens + 5
)

// The numbers of a cell of Source.
const (
	sourceFetched = iota
	sourceJudged
	sourceUsed
)

var (
	errDamaged = fmt.Errorf("%w: the columns cannot be read", store.ErrDamaged)
	// errGone is a block that the manifest named when it was read, and that is not there.
	errGone = fmt.Errorf("%w: a block of the columns is missing", store.ErrDamaged)
)

// Cache holds decoded columns, and what is worked out from them, for all instances.
type Cache struct {
	*lru.Cache[cacheKey, any]
	// lastRead has the ids of each space's blocks.
	lastRead *sync.Map
}

// cacheKey names something of a block, whose random id never stands for other content.
type cacheKey struct {
	block uint64
	what  string
	of    any
}

const cacheBytes = 256 << 20

// NewCache returns an empty cache.
func NewCache() Cache { return Cache{lru.New[cacheKey, any](cacheBytes), new(sync.Map)} }

// cached returns what is kept under a key, or else makes it. make also returns its size.
func cached[T any](c Cache, key cacheKey, make func() (T, int, error)) (T, error) {
	if value, found := c.Get(key); found {
		return value.(T), nil
	}
	value, size, err := make()
	if err == nil {
		c.Put(key, value, size+256)
	}
	return value, err
}

// Columns is one instance's rows. All its state is in the store.
type Columns struct {
	engine   store.Engine
	space    store.Space
	cache    Cache
	OnDamage catalog.OnDamage
}

// New returns the columns in a space.
func New(engine store.Engine, space store.Space, cache Cache) *Columns {
	return &Columns{engine: engine, space: space, cache: cache}
}

func (c *Columns) manifestKey() []byte { return c.space.Key(store.TableColumns) }

// manifest returns the blocks, and the value that lists them.
func (c *Columns) manifest(ctx context.Context) (blocks []*block, value []byte, err error) {
	if value, err = store.GetOne(ctx, c.engine, c.manifestKey()); err != nil {
		return nil, nil, err
	}
	r := packed.NewReader(value)
	for r.More() {
		b := &block{Columns: c, id: r.Uint64(), rows: r.Count(), cells: r.Count(), dead: r.Count(), tainted: r.Count() != 0, first: r.Varint()}
		if b.last = b.first + r.Varint(); r.Failed() || b.rows == 0 || b.rows > mostRows || b.dead > b.rows {
			return nil, nil, errDamaged
		}
		blocks = append(blocks, b)
	}
	return blocks, value, nil
}

func encodeManifest(blocks []*block) (value []byte) {
	for _, b := range blocks {
		value = appendCounts(binary.BigEndian.AppendUint64(value, b.id), b.rows, b.cells, b.dead, one(b.tainted))
		value = binary.AppendVarint(binary.AppendVarint(value, b.first), b.last-b.first)
	}
	return value
}

func appendCounts(to []byte, counts ...int) []byte {
	for _, count := range counts {
		to = binary.AppendUvarint(to, uint64(count))
	}
	return to
}

// Snapshot is the rows as they were at one time, with the prices that their costs are read by.
type Snapshot struct {
	*Columns
	blocks []*block
	prices *price.List
}

// Read hands a snapshot to read. It starts again if a block is replaced meanwhile, so read must be able to.
func (c *Columns) Read(ctx context.Context, prices *price.List, read func(*Snapshot) error) error {
	return c.OnDamage.Check(ctx, c.read(ctx, prices, read))
}

func (c *Columns) read(ctx context.Context, prices *price.List, read func(*Snapshot) error) error {
	var failedWith []byte
	for {
		blocks, value, err := c.manifest(ctx)
		if err != nil {
			return err
		}
		if failedWith != nil && slices.Equal(value, failedWith) {
			return errGone
		}
		c.cache.forgetReplaced(c.space, blocks)
		if err = holdLoose(ctx, blocks); err == nil {
			err = read(&Snapshot{c, blocks, prices})
		}
		if failedWith = value; !errors.Is(err, errGone) {
			return err
		}
	}
}

// holdLoose reads the blocks that are not sealed, which are the soonest replaced. Their directories hold all of their data.
func holdLoose(ctx context.Context, blocks []*block) (err error) {
	for _, b := range slices.Backward(blocks) {
		if !b.sealed() && err == nil {
			if _, err = b.directory(ctx); err == nil {
				_, err = b.deadRows(ctx)
			}
		}
	}
	return err
}

func workers(tasks int) int { return max(1, min(runtime.GOMAXPROCS(0), 8, tasks/2)) }

// inParallel runs tasks 0 to count-1, and tells each which of workers(count) runs it.
func inParallel(ctx context.Context, count int, run func(worker, task int) error) error {
	var next atomic.Int64
	var group errgroup.Group
	for worker := range workers(count) {
		group.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil { // it would end the process
					err = fmt.Errorf("reading the columns: %v", cause)
				}
			}()
			for task := int(next.Add(1) - 1); task < count && err == nil; task = int(next.Add(1) - 1) {
				if err = ctx.Err(); err == nil {
					err = run(worker, task)
				}
			}
			if err != nil {
				next.Store(int64(count))
			}
			return err
		})
	}
	return group.Wait()
}
