package directory

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Waiting is a turn of log records whose spans have not arrived. It is in no list, but erasure must find it.
type Waiting struct {
	ID      otlp.TraceID `json:"-"`
	Session string       `json:"session"`
	User    string       `json:"user,omitempty"`
}

// PutWaiting adds a turn that cannot be shown yet to a batch.
func (d *Directory) PutWaiting(batch *store.Batch, w Waiting) {
	value, _ := json.Marshal(w) // strings only
	batch.Put(d.Space.Key(store.TableWaiting, w.ID[:]), value)
}

// DeleteWaiting undoes PutWaiting.
func (d *Directory) DeleteWaiting(batch *store.Batch, id otlp.TraceID) {
	batch.Delete(d.Space.Key(store.TableWaiting, id[:]))
}

// Waiting returns the chosen turns of those that cannot be shown yet.
func (d *Directory) Waiting(ctx context.Context, chosen func(Waiting) bool) (turns []Waiting, err error) {
	prefix := d.Space.Key(store.TableWaiting)
	err = d.Engine.Scan(ctx, store.Range{Prefix: prefix}, func(key, value []byte) error {
		turn := Waiting{ID: otlp.TraceID(key[len(prefix):])}
		if err := json.Unmarshal(value, &turn); err != nil {
			return errors.Join(state.ErrAstray, err)
		}
		if chosen(turn) {
			turns = append(turns, turn)
		}
		return nil
	})
	return turns, state.Astray(err)
}
