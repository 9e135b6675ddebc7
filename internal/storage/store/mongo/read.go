package mongo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

const (
	// queryKeyBytes keeps the keys of one query within a command's 16 MiB.
	queryKeyBytes = 4 << 20
	// fetchEntries is how many entries one reply holds, unless 16 MiB come first.
	fetchEntries = 2000
)

// Get makes one query, to the shards that hold the keys.
func (e *Engine) Get(ctx context.Context, keys ...[]byte) ([][]byte, error) {
	found := make(map[string][]byte, len(keys))
	for rest := keys; len(rest) > 0; {
		var ids []string
		partitions := map[int32]bool{}
		for size := 0; len(rest) > 0 && size < queryKeyBytes; rest = rest[1:] {
			ids = append(ids, idOf(rest[0]))
			partitions[partitionOf(rest[0])] = true
			size += len(rest[0]) + 16
		}
		filter := bson.M{"_id": bson.M{"$in": ids}, "p": bson.M{"$in": slices.Collect(maps.Keys(partitions))}}
		err := e.find(ctx, filter, options.Find().SetBatchSize(int32(len(ids)+1)), func(key, value []byte) bool {
			found[string(key)] = value
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = found[string(key)]
	}
	return values, nil
}

// Scan reads the whole store from one snapshot. A part of it is read as it stands when the scan gets there.
func (e *Engine) Scan(ctx context.Context, r store.Range, visit func(key, value []byte) error) error {
	var ended error // kept apart, so that it is not taken for one of the database's errors
	err := e.scan(ctx, r, func(key, value []byte) bool {
		ended = visit(key, value)
		return ended == nil
	})
	if errors.Is(ended, store.Stop) {
		return err
	}
	return cmp.Or(ended, err)
}

func (e *Engine) scan(ctx context.Context, r store.Range, visit func(key, value []byte) bool) error {
	bounds := keyrange.Of(r)
	if bounds.Empty() {
		return ctx.Err()
	}
	order := 1
	if r.Reverse {
		order = -1
	}
	sorted := options.Find().SetSort(bson.M{"_id": order}).SetBatchSize(fetchEntries)
	if len(r.Prefix) == 0 && r.From == nil && r.To == nil && r.Expect == 0 {
		return e.scanSnapshot(ctx, sorted, visit)
	}
	// A limit leaves no cursor to close. If the visitor wants more, the next query asks for more.
	for limit := r.Expect; !bounds.Empty(); limit *= 4 {
		count, more := 0, true
		var last []byte
		err := e.find(ctx, rangeFilter(bounds), sorted.SetLimit(int64(limit)), func(key, value []byte) bool {
			count, last = count+1, key
			more = visit(key, value)
			return more
		})
		if err != nil || !more || limit == 0 || count < limit {
			return err
		}
		if r.Reverse {
			bounds.To = last
		} else {
			bounds.From = append(bytes.Clone(last), 0)
		}
	}
	return nil
}

func (e *Engine) scanSnapshot(ctx context.Context, sorted *options.FindOptionsBuilder, visit func(key, value []byte) bool) error {
	// Asking every shard first puts the snapshot after all writes, whichever mongos took them.
	if err := e.find(ctx, bson.M{"_id": ""}, options.Find(), visit); err != nil {
		return err
	}
	session, err := e.client.StartSession(options.Session().SetSnapshot(true))
	if err != nil {
		return classify(ctx, err)
	}
	defer session.EndSession(ctx)
	err = e.eachEntry(driver.NewSessionContext(ctx, session), rangeFilter(keyrange.All), sorted, visit)
	if hasCode(err, codeSnapshotTooOld) {
		return fmt.Errorf("reading the whole store took longer than MongoDB keeps a snapshot: raise minSnapshotHistoryWindowInSeconds: %w", err)
	}
	return classify(ctx, err)
}

// find visits the entries that match. The visitor may keep what it is given.
func (e *Engine) find(ctx context.Context, filter any, opts *options.FindOptionsBuilder, visit func(key, value []byte) bool) error {
	return e.read(ctx, func(inSession context.Context) error { return e.eachEntry(inSession, filter, opts, visit) })
}

func (e *Engine) eachEntry(inSession context.Context, filter any, opts *options.FindOptionsBuilder, visit func(key, value []byte) bool) error {
	return eachDocument(inSession, e.entries, filter, opts, func(doc document) (bool, error) {
		if doc.Transaction != 0 {
			e.horizon.meet(doc.Transaction, driver.SessionFromContext(inSession).OperationTime())
		}
		key, err := hex.DecodeString(doc.ID)
		if err == nil && doc.Split != nil {
			doc.Value, err = e.download(inSession, key, doc.Split)
		}
		if doc.Value == nil {
			doc.Value = []byte{}
		}
		return err == nil && visit(key, doc.Value), err
	})
}

// eachDocument gives each round trip its own deadline, so that a slow visitor uses none of it.
func eachDocument[T any](ctx context.Context, from *driver.Collection, filter any, opts *options.FindOptionsBuilder, visit func(T) (bool, error)) error {
	var cursor *driver.Cursor
	err := withTimeout(ctx, func(ctx context.Context) (err error) {
		cursor, err = from.Find(ctx, filter, opts.SetHint(byID))
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = withTimeout(context.WithoutCancel(ctx), cursor.Close) }() // the server expires it otherwise
	for {
		var more bool
		if cursor.RemainingBatchLength() > 0 {
			more = cursor.Next(ctx)
		} else {
			err = withTimeout(ctx, func(ctx context.Context) error {
				more = cursor.Next(ctx)
				return cursor.Err()
			})
		}
		if !more {
			return cmp.Or(err, cursor.Err())
		}
		var doc T
		if err := cursor.Decode(&doc); err != nil {
			return err
		}
		if more, err := visit(doc); !more || err != nil {
			return err
		}
	}
}

func withTimeout(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return do(ctx)
}
