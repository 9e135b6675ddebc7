package mongo

import (
	"context"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lenscol/lenscol/internal/base/lru"
)

// rememberedTransactions bounds a horizon's memory. Forgetting one costs a later read some time, no more.
const rememberedTransactions = 20_000

// horizon is the cluster time that every read must have reached. Shards commit their shares of a transaction
// at different moments, and it makes a read of a key that was swapped imply the rest of that batch.
//
// It moves only when a read meets a transaction that may be incomplete. An idle shard reaches a time by
// making a majority write, so moving it after every read would cost one at each change of shard.
type horizon struct {
	// passed holds the transactions that every later read sees whole.
	passed *lru.Cache[int64, struct{}]

	mu   sync.Mutex
	time bson.Timestamp
}

func newHorizon() *horizon {
	return &horizon{passed: lru.New[int64, struct{}](rememberedTransactions)}
}

// meet notes that a read returned a document of a transaction.
func (h *horizon) meet(transaction int64, readAt *bson.Timestamp) {
	if _, passed := h.passed.Get(transaction); passed || readAt == nil {
		return
	}
	h.mu.Lock()
	if readAt.After(h.time) {
		h.time = *readAt
	}
	h.mu.Unlock()
	h.pass(transaction)
}

func (h *horizon) pass(transaction int64) {
	h.passed.Put(transaction, struct{}{}, 1)
}

func (h *horizon) now() bson.Timestamp {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.time
}

// read runs do in a session that has reached the horizon.
func (e *Engine) read(ctx context.Context, do func(inSession context.Context) error) error {
	session, err := e.client.StartSession()
	if err != nil {
		return classify(ctx, err)
	}
	defer session.EndSession(ctx)
	if now := e.horizon.now(); !now.IsZero() {
		if err := session.AdvanceOperationTime(&now); err != nil {
			return err
		}
	}
	return classify(ctx, do(driver.NewSessionContext(ctx, session)))
}
