package badger

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"slices"
	"time"

	badgerdb "github.com/dgraph-io/badger/v4"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// reader is a read in progress. Compaction keeps every version that it may see.
type reader struct {
	tree    *tree
	version uint64
	txn     *badgerdb.Txn
	place   *list.Element
	done    bool
}

// snapshot is some trees at one moment.
type snapshot []*reader

func (e *Engine) snapshot(trees ...*tree) snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := make(snapshot, len(trees))
	for i, t := range trees {
		s[i] = &reader{tree: t, version: t.version, txn: t.db.NewTransactionAt(t.version, false)}
		s[i].place = t.readers.PushBack(s[i])
	}
	return s
}

func (s snapshot) of(t *tree) *badgerdb.Txn {
	return s[slices.IndexFunc(s, func(r *reader) bool { return r.tree == t })].txn
}

func (e *Engine) release(s snapshot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range s {
		r.txn.Discard()
		r.done = true
		r.tree.readers.Remove(r.place)
		r.tree.allowDiscard()
	}
}

// allowDiscard lets compaction drop the versions that no reader can see. It needs the engine's lock.
func (t *tree) allowDiscard() {
	oldest := t.version
	if first := t.readers.Front(); first != nil {
		oldest = first.Value.(*reader).version
	}
	t.db.SetDiscardTs(oldest)
}

// awaitReaders returns once every read of a tree that is now in progress has ended.
func (e *Engine) awaitReaders(ctx context.Context, t *tree) error {
	var waiting []*reader
	e.mu.Lock()
	for place := t.readers.Front(); place != nil; place = place.Next() {
		waiting = append(waiting, place.Value.(*reader))
	}
	e.mu.Unlock()
	for len(waiting) > 0 {
		if err := e.interrupted(ctx); err != nil {
			return err
		}
		time.Sleep(2 * time.Millisecond)
		e.mu.Lock()
		waiting = slices.DeleteFunc(waiting, func(r *reader) bool { return r.done })
		e.mu.Unlock()
	}
	return nil
}

// Get reads all the keys from one snapshot.
func (e *Engine) Get(ctx context.Context, keys ...[]byte) ([][]byte, error) {
	if err := e.enter(ctx); err != nil {
		return nil, err
	}
	defer e.calls.Done()
	s := e.snapshot(e.trees()...)
	defer e.release(s)
	values := make([][]byte, len(keys))
	for i, key := range keys {
		t := e.treeOf(key)
		var err error
		if values[i], err = t.get(s.of(t), key); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// stretch is the part of a range that lies in one tree.
type stretch struct {
	tree *tree
	keyrange.Bounds
}

// stretches cuts a range around the packs table, in key order.
func (e *Engine) stretches(r store.Range) []stretch {
	bounds, packs := keyrange.Of(r), keyrange.Of(store.Range{Prefix: []byte{byte(store.TablePacks)}})
	return slices.DeleteFunc([]stretch{
		{e.index, bounds.Within(keyrange.Bounds{To: packs.From})},
		{e.packs, bounds.Within(packs)},
		{e.index, bounds.Within(keyrange.Bounds{From: packs.To, To: keyrange.All.To})},
	}, stretch.Empty)
}

// Scan reads the whole range from one snapshot.
func (e *Engine) Scan(ctx context.Context, r store.Range, visit func(key, value []byte) error) error {
	value := []byte{}
	return e.scanItems(ctx, r, func(t *tree, txn *badgerdb.Txn, item *badgerdb.Item) (more bool, err error) {
		if value, err = t.appendValue(value[:0], txn, item); err != nil {
			return false, err
		}
		if err = visit(item.Key(), value); errors.Is(err, store.Stop) {
			return false, nil
		}
		return true, err
	})
}

type itemVisitor func(*tree, *badgerdb.Txn, *badgerdb.Item) (more bool, err error)

func (e *Engine) scanItems(ctx context.Context, r store.Range, visit itemVisitor) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	stretches := e.stretches(r)
	if r.Reverse {
		slices.Reverse(stretches)
	}
	trees := e.trees()
	if len(stretches) == 1 {
		trees = []*tree{stretches[0].tree}
	}
	s := e.snapshot(trees...)
	defer e.release(s)
	for _, part := range stretches {
		if more, err := e.scanStretch(ctx, s.of(part.tree), part, r.Reverse, visit); !more || err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) scanStretch(ctx context.Context, txn *badgerdb.Txn, s stretch, reverse bool, visit itemVisitor) (more bool, err error) {
	prefix, start := s.Shared(), s.From
	if reverse {
		// A reverse seek lands on To itself if that is a key, and stops there unless it has the prefix.
		start = s.To
		for !bytes.HasPrefix(start, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	items := txn.NewIterator(badgerdb.IteratorOptions{Prefix: prefix, Reverse: reverse})
	defer items.Close()
	for items.Seek(start); items.Valid(); items.Next() {
		item := items.Item()
		if reverse && bytes.Equal(item.Key(), s.To) {
			continue
		}
		if !s.Holds(item.Key()) {
			break
		}
		if item.UserMeta() == kindPart {
			continue
		}
		if err := e.interrupted(ctx); err != nil {
			return false, err
		}
		if more, err := visit(s.tree, txn, item); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}
