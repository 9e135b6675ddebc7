package badger

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	badgerdb "github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// layout is how one of the two trees keeps its files.
type layout struct {
	name        string
	compression options.CompressionType
	blockBytes  int
	// partsPrefix starts the keys that hold the parts of long values.
	partsPrefix []byte
}

var (
	// Larger blocks compress little better, and each look-up inflates one.
	indexLayout = layout{name: "index", compression: options.ZSTD, blockBytes: 8 << 10, partsPrefix: []byte{0}}
	// Badger copies a block twice over if a value outgrows it.
	packsLayout = layout{name: "packs", compression: options.None, blockBytes: partBytes + 32<<10}
)

func isPack(key []byte) bool {
	return len(key) > 0 && store.Table(key[0]) == store.TablePacks
}

// tree is one Badger database. It runs in managed mode, where the engine numbers the versions,
// so that a read never sees a checkpoint half applied. It never syncs its logs, for the journal stands in for them.
type tree struct {
	layout
	dir string
	db  *badgerdb.DB

	// splitKeys holds every key that may have parts, which spares a lookup for each key written.
	// It is nil in the packs tree, where writes are few and parts are too many to list at start.
	splitKeys map[string]bool

	written uint64 // the last version that Badger was given; guarded by Engine.applying
	visible uint64 // the version that reads see; guarded by Engine.mu
	flushed atomic.Uint64
	bytes   atomic.Int64
}

func openIndex(dir string, logger *zap.Logger) (*tree, error) {
	t := &tree{layout: indexLayout, dir: filepath.Join(dir, indexLayout.name), splitKeys: map[string]bool{}}
	err := t.open(t.options(logger).
		WithBlockCacheSize(24 << 20).
		WithBaseTableSize(1 << 20).
		WithBaseLevelSize(48 << 20).
		WithNumLevelZeroTables(8)) // their keys lie all over the level below, which each compaction rewrites
	if err != nil {
		return nil, err
	}
	t.findSplitKeys()
	return t, nil
}

func openPacks(dir string, logger *zap.Logger) (*tree, error) {
	t := &tree{layout: packsLayout, dir: filepath.Join(dir, packsLayout.name)}
	return t, t.open(t.options(logger).
		WithBlockCacheSize(0).
		WithBaseTableSize(3 << 19). // the blocks of such a file fit the first buffer that Badger builds it in
		// Many raw packs are repacked and dropped before they are worth moving. But Badger may merge all these in memory.
		WithNumLevelZeroTables(8).
		WithNumLevelZeroTablesStall(32).
		WithBaseLevelSize(64 << 20).
		WithLevelSizeMultiplier(100)) // each level that a pack passes writes it again
}

// options keeps memtables and files small, because Badger builds each file in memory and keeps the buffers.
func (t *tree) options(logger *zap.Logger) badgerdb.Options {
	return badgerdb.DefaultOptions(t.dir).
		WithLogger(badgerLogger{logger.Sugar()}).
		WithBypassLockGuard(true).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithCompression(t.compression).
		WithBlockSize(t.blockBytes).
		WithMemTableSize(8 << 20).
		WithNumMemtables(1).
		WithNumCompactors(2).
		// Nothing goes to the value log, which cannot be purged on demand.
		WithValueThreshold(partBytes + 1).
		WithValueLogFileSize(partBytes + 1)
}

func (t *tree) open(opts badgerdb.Options) (err error) {
	if t.db, err = badgerdb.OpenManaged(opts); err != nil {
		return err
	}
	t.written = t.db.MaxVersion()
	t.visible = t.written
	t.flushed.Store(t.written)
	t.db.SetDiscardTs(t.written)
	t.measure()
	return nil
}

// clearScratch removes the files of a tree that hold nothing of the store's, so that damage to them stops
// no start. Badger makes them anew. Its logs are among them, except in format 1, which had no journal.
func clearScratch(dir string, keepLogs bool) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		name := file.Name()
		scratch := name == badgerdb.KeyRegistryFileName || name == "DISCARD" || filepath.Ext(name) == ".vlog"
		if filepath.Ext(name) == ".mem" {
			info, infoErr := file.Info()
			scratch = !keepLogs || infoErr == nil && info.Size() == 0
		}
		if scratch {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

func (t *tree) measure() {
	var total int64
	for _, level := range t.db.Levels() {
		total += level.Size
	}
	t.bytes.Store(total)
}

// isLoose reports that its memtables or its first level hold something, in which old versions of keys take room.
func (t *tree) isLoose() bool {
	return t.sortedVersion() < t.written || t.db.Levels()[0].NumTables > 0
}

// sortedVersion is a version up to which all is in sorted files. Badger flushes its memtables in order.
func (t *tree) sortedVersion() uint64 {
	version := t.flushed.Load()
	for _, table := range t.db.Tables() {
		version = max(version, table.MaxVersion)
	}
	return version
}

// openTree is a source that reads through Badger.
type openTree struct {
	txn *badgerdb.Txn
}

func (t *tree) at(version uint64) view {
	return view{&t.layout, openTree{t.db.NewTransactionAt(version, false)}}
}

func (t openTree) lookUp(key []byte) (c cell, found bool, err error) {
	defer catchDamage(&err)
	item, err := t.txn.Get(key)
	if errors.Is(err, badgerdb.ErrKeyNotFound) || errors.Is(err, badgerdb.ErrEmptyKey) {
		return cell{}, false, nil
	} else if err != nil {
		return cell{}, false, err
	}
	c, err = cellOf(item)
	return c, true, err
}

// cellOf borrows the item's own copy of its value, since nothing is in the value log.
func cellOf(item *badgerdb.Item) (c cell, err error) {
	err = item.Value(func(value []byte) error {
		c = cell{item.UserMeta(), value}
		return nil
	})
	return c, err
}

func (t openTree) scan(bounds keyrange.Bounds, reverse bool, visit func(key []byte, c cell) error) error {
	prefix, start := bounds.Shared(), bounds.From
	if reverse {
		// A reverse seek lands on To itself if that is a key, and stops there unless it has the prefix.
		start = bounds.To
		for !bytes.HasPrefix(start, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	items := t.txn.NewIterator(badgerdb.IteratorOptions{Prefix: prefix, Reverse: reverse})
	defer items.Close()
	step := func(move func()) (err error) {
		defer catchDamage(&err)
		move()
		return nil
	}
	err := step(func() { items.Seek(start) })
	for ; err == nil && items.Valid(); err = step(items.Next) {
		item := items.Item()
		if reverse && bytes.Equal(item.Key(), bounds.To) {
			continue
		}
		if !bounds.Holds(item.Key()) {
			break
		}
		c, err := cellOf(item)
		if err == nil {
			err = visit(item.Key(), c)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// badgerLogger passes on errors. The rest is advice on tuning, and may quote keys.
type badgerLogger struct {
	*zap.SugaredLogger
}

func (badgerLogger) Warningf(string, ...any) {}
func (badgerLogger) Infof(string, ...any)    {}
func (badgerLogger) Debugf(string, ...any)   {}
