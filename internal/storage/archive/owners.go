package archive

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Owners are sessions, and users in any letter case.
type Owners struct{ Sessions, Users []string }

// EraseOwners has each turn that has begun to arrive erased, if it later turns out to belong to one of these.
func (in *Instance) EraseOwners(ctx context.Context, owners Owners) error {
	return updateEach(ctx, in, in.ownerKeys(owners), func(h *head, batch *store.Batch, p *portion[[]byte]) error {
		h.Erasures++
		for _, key := range p.items {
			batch.Put(key, binary.BigEndian.AppendUint64(nil, uint64(in.nowMillis())))
		}
		return nil
	})
}

func (in *Instance) ownerKeys(owners Owners) (keys [][]byte) {
	add := func(id string) {
		sum := sha256.Sum256([]byte(id))
		keys = append(keys, in.space.Key(store.TableErased, sum[:]))
	}
	for _, session := range owners.Sessions {
		add("s" + session)
	}
	for _, user := range owners.Users {
		add("u" + catalog.Fold(user))
	}
	return keys
}

// ofErasedOwners returns the changed turns that began to arrive before their session or user was erased.
func (in *Instance) ofErasedOwners(ctx context.Context, changes []catalog.Change, began map[otlp.TraceID]int64) (ids []otlp.TraceID, err error) {
	var keys [][]byte
	var turns []otlp.TraceID
	for _, change := range changes {
		if e := change.New; e != nil && began[e.ID] != 0 && !dialect.IsStream(e.ID) {
			keys, turns = append(keys, in.ownerKeys(Owners{[]string{e.Session}, []string{e.User}})...), append(turns, e.ID, e.ID)
		}
	}
	if keys == nil {
		return nil, nil
	}
	marks, err := in.engine.Get(ctx, keys...)
	for i, mark := range marks {
		if len(mark) == 8 && began[turns[i]] < int64(binary.BigEndian.Uint64(mark)) {
			ids = append(ids, turns[i])
		}
	}
	return ids, err
}
