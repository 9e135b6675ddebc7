package badger

import (
	"container/list"
	"os"
	"path/filepath"
	"strings"

	badgerdb "github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/ristretto/v2/z"
	"go.uber.org/zap"
)

// tree is one Badger database. It runs in managed mode, where the engine numbers the commits:
// a read then never waits for a sync, and never sees a commit that failed or is half applied.
type tree struct {
	name string
	db   *badgerdb.DB

	// partsPrefix starts the keys that hold the parts of long values.
	partsPrefix []byte
	// splitKeys holds every key that may have parts, which spares a lookup for each key written.
	// It is nil in the packs tree, where writes are few and parts are too many to list at start.
	splitKeys map[string]bool

	requests chan *request
	holds    chan chan struct{}

	version uint64    // of the last durable commit
	readers list.List // of *reader, oldest first
}

func openIndex(dir string, logger *zap.Logger) (*tree, error) {
	t := &tree{name: "index", partsPrefix: []byte{0}, splitKeys: map[string]bool{}}
	return t, t.open(commonOptions(filepath.Join(dir, t.name), logger).
		WithCompression(options.ZSTD).
		WithBlockSize(8 << 10). // larger ones compress little better, and each look-up inflates one
		WithBlockCacheSize(24 << 20).
		WithBaseTableSize(1 << 20).
		WithBaseLevelSize(16 << 20).
		WithCompactL0OnClose(true))
}

func openPacks(dir string, logger *zap.Logger) (*tree, error) {
	t := &tree{name: "packs"}
	return t, t.open(commonOptions(filepath.Join(dir, t.name), logger).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithBlockSize(256 << 10). // Badger copies a block twice over if a value outgrows it
		WithBaseTableSize(2 << 20).
		WithBaseLevelSize(64 << 20))
}

// commonOptions keeps memtables and files small, because Badger builds each file in memory and keeps the buffers.
func commonOptions(dir string, logger *zap.Logger) badgerdb.Options {
	return badgerdb.DefaultOptions(dir).
		WithLogger(badgerLogger{logger.Sugar()}).
		WithSyncWrites(true).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithMemTableSize(8 << 20).
		WithNumMemtables(2).
		WithNumCompactors(2).
		// Nothing goes to the value log, which cannot be purged on demand.
		WithValueThreshold(partBytes + 1).
		WithValueLogFileSize(partBytes + 1)
}

func (t *tree) open(opts badgerdb.Options) error {
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return err
	}
	// A kill can leave empty log files. Each fails one Open, which also repairs it.
	const attempts = 8
	var err error
	for range attempts {
		if t.db, err = badgerdb.OpenManaged(opts); err == nil || !strings.Contains(err.Error(), z.NewFile.Error()) {
			break
		}
	}
	if err != nil {
		return err
	}
	t.requests, t.holds = make(chan *request), make(chan chan struct{})
	t.version = t.db.MaxVersion()
	t.db.SetDiscardTs(t.version)
	return nil
}

func (t *tree) tableBytes() int64 {
	var total int64
	for _, level := range t.db.Levels() {
		total += level.Size
	}
	return total
}

// badgerLogger passes on errors. The rest is advice on tuning, and may quote keys.
type badgerLogger struct {
	*zap.SugaredLogger
}

func (badgerLogger) Warningf(string, ...any) {}
func (badgerLogger) Infof(string, ...any)    {}
func (badgerLogger) Debugf(string, ...any)   {}
