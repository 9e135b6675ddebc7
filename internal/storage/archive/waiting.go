package archive

import (
	"context"
	"encoding/json"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Waiting is a turn of log records whose spans have not arrived. It is in no list, but erasure must find it.
type Waiting struct {
	ID      otlp.TraceID `json:"-"`
	Session string       `json:"session"`
	User    string       `json:"user,omitempty"`
}

func (in *Instance) waitingKey(id otlp.TraceID) []byte {
	return in.space.Key(store.TableWaiting, id[:])
}

// Waiting returns the chosen turns of those that cannot be shown yet.
func (in *Instance) Waiting(ctx context.Context, chosen func(Waiting) bool) (turns []Waiting, err error) {
	if _, err := in.catchUp(ctx); err != nil {
		return nil, err
	}
	prefix := in.space.Key(store.TableWaiting)
	err = in.engine.Scan(ctx, store.Range{Prefix: prefix}, func(key, value []byte) error {
		turn := Waiting{ID: otlp.TraceID(key[len(prefix):])}
		err := json.Unmarshal(value, &turn)
		if err == nil && chosen(turn) {
			turns = append(turns, turn)
		}
		return err
	})
	return turns, err
}
