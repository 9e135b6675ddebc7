package mongo

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/keyrange"
)

// plan is a batch as MongoDB's writes.
type plan struct {
	// Inserts and swaps each affect one document, unless their condition fails. They go apart: a failed
	// insert aborts the transaction, and the rest of its bulk would report that as a reason to retry.
	inserts, swaps []driver.WriteModel
	plain          []driver.WriteModel
	uploads        []upload
	// transaction is random, or zero for a batch of one key.
	transaction int64
}

// Write returns once a majority has journaled the batch. One change is one operation, and more are a transaction.
func (e *Engine) Write(ctx context.Context, batch *store.Batch) error {
	if err := keyrange.Check(batch); err != nil || len(batch.Changes) == 0 {
		return err
	}
	p, err := planOf(batch)
	if err != nil {
		return err
	}
	return classify(ctx, withTimeout(ctx, func(ctx context.Context) error {
		defer repeat(ctx, e.killSilentSessions)()
		if err := e.upload(ctx, p.uploads); err != nil {
			return err
		}
		err := e.commit(ctx, p)
		if err == nil || errors.Is(err, store.ErrConflict) {
			e.settle(ctx, p.uploads)
		}
		return err
	}))
}

func planOf(batch *store.Batch) (plan, error) {
	expected := make(map[string][]byte, len(batch.Conditions))
	for _, condition := range batch.Conditions {
		other, repeated := expected[string(condition.Key)]
		if repeated && ((other == nil) != (condition.Value == nil) || !bytes.Equal(other, condition.Value)) {
			return plan{}, store.ErrConflict
		}
		expected[string(condition.Key)] = condition.Value
	}
	last := make(map[string]store.Entry, len(batch.Changes))
	for _, change := range batch.Changes {
		last[string(change.Key)] = change
	}
	var p plan
	if len(last) > 1 {
		p.transaction = 1 + rand.Int64N(math.MaxInt64)
	}
	conditions := 0
	for _, key := range slices.Sorted(maps.Keys(last)) {
		old, conditional := expected[key]
		if conditional {
			conditions++
			p.addGuarded(last[key], old)
		} else {
			p.addPlain(last[key])
		}
	}
	if conditions < len(expected) {
		return plan{}, errors.New("the batch does not change the key of one of its conditions")
	}
	return p, nil
}

func (p *plan) documentOf(entry store.Entry) document {
	doc := document{ID: idOf(entry.Key), Partition: partitionOf(entry.Key), Value: entry.Value}
	if len(entry.Value) > partBytes {
		u := newUpload(entry)
		p.uploads = append(p.uploads, u)
		doc.Value, doc.Split = []byte{}, &u.split
	}
	return doc
}

func (p *plan) addPlain(change store.Entry) {
	if change.Value == nil {
		p.plain = append(p.plain, driver.NewDeleteOneModel().SetFilter(keyFilter(change.Key)))
		return
	}
	p.plain = append(p.plain, driver.NewReplaceOneModel().SetFilter(keyFilter(change.Key)).SetReplacement(p.documentOf(change)).SetUpsert(true))
}

func (p *plan) addGuarded(change store.Entry, old []byte) {
	doc := p.documentOf(change)
	doc.Transaction = p.transaction
	switch {
	case old == nil:
		p.inserts = append(p.inserts, driver.NewInsertOneModel().SetDocument(doc))
		if change.Value == nil { // the insert only proves the absence
			p.addPlain(change)
		}
	case change.Value == nil:
		p.swaps = append(p.swaps, driver.NewDeleteOneModel().SetFilter(valueFilter(change.Key, old)))
	default:
		p.swaps = append(p.swaps, driver.NewReplaceOneModel().SetFilter(valueFilter(change.Key, old)).SetReplacement(doc))
	}
}

func (e *Engine) commit(ctx context.Context, p plan) error {
	if len(p.inserts)+len(p.swaps)+len(p.plain) == 1 {
		return e.apply(ctx, p)
	}
	err := e.transact(ctx, func(ctx context.Context) error { return e.apply(ctx, p) })
	if err == nil { // the reply comes after every shard has committed
		e.horizon.pass(p.transaction)
	}
	return err
}

func (e *Engine) apply(ctx context.Context, p plan) error {
	unordered := options.BulkWrite().SetOrdered(false) // lets mongos write to all shards at once
	for _, guarded := range [][]driver.WriteModel{p.inserts, p.swaps} {
		if len(guarded) == 0 {
			continue
		}
		result, err := e.entries.BulkWrite(ctx, guarded, unordered)
		if isTaken(err) || err == nil && result.InsertedCount+result.MatchedCount+result.DeletedCount < int64(len(guarded)) {
			return store.ErrConflict
		}
		if err != nil {
			return err
		}
	}
	if len(p.plain) == 0 {
		return nil
	}
	_, err := e.entries.BulkWrite(ctx, p.plain, unordered)
	return err
}

// isTaken reports that an insert met a document that is there to stay.
func isTaken(err error) bool {
	bulk, isBulk := errors.AsType[driver.BulkWriteException](err)
	return driver.IsDuplicateKeyError(err) && (!isBulk || bulk.WriteConcernError == nil)
}

// Drop deletes each range in one operation.
func (e *Engine) Drop(ctx context.Context, prefixes ...[]byte) error {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	defer repeat(ctx, e.killSilentSessions)()
	for _, prefix := range prefixes {
		bounds := keyrange.Of(store.Range{Prefix: prefix})
		if _, err := e.entries.DeleteMany(ctx, rangeFilter(bounds), options.DeleteMany().SetHint(byID)); err != nil {
			return classify(ctx, err)
		}
		if err := e.sweepParts(ctx, prefix); err != nil {
			return err
		}
	}
	return nil
}

// Reclaim deletes the parts that no key refers to. MongoDB reuses the space of what is deleted,
// and its oplog forgets it, on a schedule of its own.
func (e *Engine) Reclaim(ctx context.Context) error {
	return e.sweepParts(ctx, nil)
}
