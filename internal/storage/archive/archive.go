// Package archive keeps spans and log records on a store engine, and everything derived from them current.
//
// Append makes one synced write of a pack for all the requests that are waiting. The fold then turns packs
// into summaries, many at a time; a read that needs them runs it first. Upkeep expires turns and repacks
// volumes. Several processes may do all of this at once: packs are written only where none is, and all
// other writes are conditional on the instance's head.
package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/base/lru"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

var (
	// ErrNotFound reports a turn that is not, or no longer, stored.
	ErrNotFound = errors.New("no such turn")
	// ErrDamaged reports stored bytes that are not what was written.
	ErrDamaged = content.ErrDamaged
)

// Options tune an archive. The zero value is right for a server.
type Options struct {
	// Amend adds to fresh summaries what is kept outside the archive, before they are filed.
	Amend  func(ctx context.Context, instance string, entries []*catalog.Entry) error
	Logger *zap.Logger
	Now    func() time.Time
	// Retention holds for instances that have none of their own.
	Retention Retention
	// Removal takes out content that has expired.
	Removal dialect.Removal
	// Manual leaves upkeep to the caller.
	Manual bool
	// VolumeBytes is how much text, or how many bytes of records, seal a volume.
	VolumeBytes int
}

// What an archive holds in memory.
const (
	volumeBytes     = 64 << 20
	openVolumeBytes = 192 << 20 // over all instances
	packCacheBytes  = 96 << 20
	talliedRecords  = 200_000
)

// Archive is the data of every instance.
type Archive struct {
	engine  store.Engine
	options Options
	// process tells this archive's lease from those of others.
	process string
	packs   *lru.Cache[sectionKey, section]
	tallies *lru.Cache[turnKey, *tally]
	streams *lru.Cache[turnKey, *stream]

	mu        sync.Mutex
	instances map[string]*Instance

	// background ends when the archive closes.
	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup
}

// Open checks the store's format, or stamps an empty store with it, and starts upkeep.
func Open(ctx context.Context, engine store.Engine, options Options) (*Archive, error) {
	if err := stampFormat(ctx, engine); err != nil {
		return nil, err
	}
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.VolumeBytes == 0 {
		options.VolumeBytes = volumeBytes
	}
	a := &Archive{
		engine: engine, options: options, process: rand.Text(), instances: map[string]*Instance{},
		packs:   lru.New[sectionKey, section](packCacheBytes),
		tallies: lru.New[turnKey, *tally](talliedRecords), streams: lru.New[turnKey, *stream](talliedRecords),
	}
	a.background, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	if !options.Manual {
		a.running.Go(a.keepUp)
		if !engine.Exclusive() {
			a.running.Go(a.pulse)
		}
	}
	return a, nil
}

var formatKey = append([]byte{byte(store.TableMeta)}, "format"...)

func stampFormat(ctx context.Context, engine store.Engine) error {
	current := strconv.Itoa(store.FormatVersion)
	stamp, err := store.GetOne(ctx, engine, formatKey)
	switch {
	case err != nil:
		return err
	case stamp == nil:
		var batch store.Batch
		batch.Swap(formatKey, nil, []byte(current))
		if err := engine.Write(ctx, &batch); !errors.Is(err, store.ErrConflict) {
			return err
		}
		return stampFormat(ctx, engine)
	case string(stamp) != current:
		return fmt.Errorf("the store has format %q and this lenscol reads format %s: use a newer lenscol", stamp, current)
	}
	return nil
}

// Close stops background work. It leaves the engine open.
func (a *Archive) Close() error {
	a.stop()
	a.running.Wait()
	return nil
}

// Instance is one tenant's share of an archive.
type Instance struct {
	*Archive
	name    string
	space   store.Space
	catalog *catalog.Catalog
	columns *columns.Columns

	heads    headCache
	writer   writer
	folder   folder
	indexes  liveIndexes
	watchers signal
	upkeep   upkeepState
}

// Instance returns the instance with that id, whether or not it holds data.
func (a *Archive) Instance(id string) *Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	in := a.instances[id]
	if in == nil {
		space := store.SpaceOf(id)
		in = &Instance{Archive: a, name: id, space: space, catalog: catalog.New(a.engine, space), columns: columns.New(a.engine, space, columnCache)}
		a.instances[id] = in
	}
	return in
}

func (a *Archive) allHeads(ctx context.Context) (heads []*head, err error) {
	err = a.engine.Scan(ctx, store.Range{Prefix: []byte{byte(store.TableHeads)}}, func(_, value []byte) error {
		h, err := decodeHead(value)
		if err == nil {
			heads = append(heads, h)
		}
		return err
	})
	return heads, err
}

// Instances returns the ids of the instances that have held data.
func (a *Archive) Instances(ctx context.Context) (ids []string, err error) {
	heads, err := a.allHeads(ctx)
	for _, h := range heads {
		ids = append(ids, h.Instance)
	}
	return ids, err
}

// eachInstance goes on past an instance that fails.
func (a *Archive) eachInstance(ctx context.Context, do func(*Instance) error) error {
	ids, err := a.Instances(ctx)
	for _, id := range ids {
		if failure := do(a.Instance(id)); failure != nil {
			err = errors.Join(err, fmt.Errorf("instance %q: %w", id, failure))
		}
	}
	return err
}

// Catalog returns the instance's summaries, with everything acknowledged so far in them.
func (in *Instance) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	_, err := in.catchUp(ctx)
	return in.catalog, err
}

var columnCache = columns.NewCache()

// Columns returns the instance's columns, with everything acknowledged so far in them.
func (in *Instance) Columns(ctx context.Context) (*columns.Columns, error) {
	_, err := in.catchUp(ctx)
	return in.columns, err
}

func (in *Instance) applyToViews(ctx context.Context, changes []catalog.Change, batch *store.Batch) error {
	if err := in.catalog.Apply(ctx, changes, batch); err != nil {
		return err
	}
	return in.columns.Apply(ctx, changes, batch)
}

func (a *Archive) nowMillis() int64 { return a.options.Now().UnixMilli() }

// report logs a failure of background work, which the next round will try again.
func (a *Archive) report(what string, err error) {
	if err != nil && a.background.Err() == nil {
		a.options.Logger.Warn(what+" failed", zap.Error(err))
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// Progress is told how far long work has come. It may be nil.
type Progress func(done, total int64)

func (p Progress) tell(done, total int64) {
	if p != nil {
		p(done, total)
	}
}
