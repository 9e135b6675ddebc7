package badger

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// snapshot is the store at one moment: the trees, and over them the commits that they do not hold yet.
type snapshot struct {
	index, packs    view
	earlier, latest recent
	dir             string
	// skipsLost takes a long pack whose file is lost for absent, where it would be an error.
	skipsLost bool
}

func (s snapshot) treeOf(key []byte) view {
	if isPack(key) {
		return s.packs
	}
	return s.index
}

// get returns a copy of a key's value, or nil.
func (s snapshot) get(key []byte) ([]byte, error) {
	value, err := s.unfollowed(key)
	if err != nil {
		return nil, err
	}
	return s.follow(key, value)
}

// unfollowed is get, but gives a long pack's reference.
func (s snapshot) unfollowed(key []byte) ([]byte, error) {
	change := s.latest.find(key)
	if change == nil {
		change = s.earlier.find(key)
	}
	if change != nil {
		return bytes.Clone(change.Value), nil
	}
	return s.treeOf(key).get(key)
}

func (s snapshot) getAll(keys [][]byte) (values [][]byte, err error) {
	values = make([][]byte, len(keys))
	for i := s.walk(keys, values); i < len(keys); i++ {
		if values[i], err = s.get(keys[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// walk reads sorted keys of one table by a scan, for as long as they lie close together, and returns how many it read.
// Each look-up would inflate its block again, as Badger's cache takes blocks in only some time later.
func (s snapshot) walk(keys, values [][]byte) (done int) {
	const fewestKeys, stepsForKey, grace = 64, 32, 4
	last := len(keys) - 1
	if len(keys) < fewestKeys || len(keys[0]) == 0 || isPack(keys[0]) || !bytes.HasPrefix(keys[last], keys[0][:1]) || !slices.IsSortedFunc(keys, bytes.Compare) {
		return 0
	}
	steps := 0
	err := s.scanTree(keyrange.Bounds{From: keys[0], To: append(slices.Clip(keys[last]), 0)}, false, func(key, value []byte) error {
		for ; done < len(keys) && bytes.Compare(keys[done], key) <= 0; done++ {
			if bytes.Equal(keys[done], key) {
				values[done] = bytes.Clone(value)
			}
		}
		steps++
		return store.StopIf(steps > stepsForKey*(done+grace))
	})
	if err != nil { // look-ups meet any damage that is the keys' own
		return done
	}
	return len(keys)
}

var allPacks = keyrange.Of(store.Range{Prefix: []byte{byte(store.TablePacks)}})

// scan is Engine.Scan. interrupted is asked before each visit.
func (s snapshot) scan(r store.Range, interrupted func() error, visit func(key, value []byte) error) error {
	return s.scanUnfollowed(r, interrupted, func(key, value []byte) error {
		value, err := s.follow(key, value)
		if err != nil || value == nil {
			return err
		}
		return visit(key, value)
	})
}

func (s snapshot) scanUnfollowed(r store.Range, interrupted func() error, visit func(key, value []byte) error) error {
	bounds := keyrange.Of(r)
	stretches := slices.DeleteFunc([]keyrange.Bounds{
		bounds.Within(keyrange.Bounds{To: allPacks.From}),
		bounds.Within(allPacks),
		bounds.Within(keyrange.Bounds{From: allPacks.To, To: keyrange.All.To}),
	}, keyrange.Bounds.Empty)
	if r.Reverse {
		slices.Reverse(stretches)
	}
	for _, stretch := range stretches {
		err := s.scanTree(stretch, r.Reverse, func(key, value []byte) error {
			if err := interrupted(); err != nil || value == nil {
				return err
			}
			return visit(key, value)
		})
		if errors.Is(err, store.Stop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// scanTree visits keys that all belong to one tree. A nil value is a recent deletion.
func (s snapshot) scanTree(bounds keyrange.Bounds, reverse bool, visit func(key, value []byte) error) error {
	tree := s.treeOf(bounds.From)
	changes := walkRuns(slices.Concat(s.earlier.runs, s.latest.runs), bounds, reverse)
	visitChange := func() error {
		defer changes.advance()
		return visit(changes.next.Key, changes.next.Value)
	}
	err := tree.scan(bounds, reverse, func(key []byte, c cell) error {
		if c.kind == kindPart {
			return nil
		}
		for changes.next != nil {
			order := changes.compare(changes.next.Key, key)
			if order > 0 {
				break
			}
			if err := visitChange(); err != nil || order == 0 {
				return err
			}
		}
		value, err := tree.join(key, c)
		if err != nil {
			return err
		}
		return visit(key, value)
	})
	for err == nil && changes.next != nil {
		err = visitChange()
	}
	return err
}

// reader is a read in progress. Compaction keeps every version that it may see.
type reader struct {
	number       uint64
	index, packs uint64
	readsPacks   bool
}

func (e *Engine) snapshot(readsPacks bool) (s snapshot, release func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reads++
	listed := e.readers.PushBack(reader{e.reads, e.index.visible, e.packs.visible, readsPacks})
	return snapshot{index: e.index.at(e.index.visible), packs: e.packs.at(e.packs.visible), earlier: e.earlier, latest: e.latest, dir: e.dir}, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.readers.Remove(listed)
		e.allowDiscard()
	}
}

// allowDiscard lets compaction drop the versions that no reader can see. It needs e.mu.
func (e *Engine) allowDiscard() {
	oldest := reader{index: e.index.visible, packs: e.packs.visible}
	if first := e.readers.Front(); first != nil {
		oldest = first.Value.(reader)
	}
	e.index.db.SetDiscardTs(oldest.index)
	e.packs.db.SetDiscardTs(oldest.packs)
}

func anyReader(reader) bool     { return true }
func packsReader(r reader) bool { return r.readsPacks }

// awaitReaders returns once the chosen ones among the reads now in progress have ended.
func (e *Engine) awaitReaders(ctx context.Context, chosen func(reader) bool) error {
	e.mu.Lock()
	last := e.reads
	e.mu.Unlock()
	remain := func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		for listed := e.readers.Front(); listed != nil; listed = listed.Next() {
			if r := listed.Value.(reader); r.number <= last && chosen(r) {
				return true
			}
		}
		return false
	}
	for remain() {
		if err := e.interrupted(ctx); err != nil {
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

// Get reads all the keys from one snapshot.
func (e *Engine) Get(ctx context.Context, keys ...[]byte) ([][]byte, error) {
	if err := e.enter(ctx); err != nil {
		return nil, err
	}
	defer e.calls.Done()
	s, release := e.snapshot(true)
	defer release()
	return s.getAll(keys)
}

// Scan reads the whole range from one snapshot.
func (e *Engine) Scan(ctx context.Context, r store.Range, visit func(key, value []byte) error) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	s, release := e.snapshot(!keyrange.Of(r).Within(allPacks).Empty())
	defer release()
	return s.scan(r, func() error { return e.interrupted(ctx) }, visit)
}
