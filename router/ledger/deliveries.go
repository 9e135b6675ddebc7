package ledger

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

// Delivery is a state change that one of a task's webhooks has yet to acknowledge. It holds no content.
type Delivery struct {
	Instance string     `json:"instance"`
	Task     task.ID    `json:"task"`
	State    task.State `json:"state"`
	// Seq is the event's number, and Webhook the endpoint's place in the task's list.
	Seq     int       `json:"seq"`
	Webhook int       `json:"webhook"`
	Tries   int       `json:"tries"`
	Due     time.Time `json:"due"`
}

func dueKey(due time.Time) []byte {
	return deliveries.key(everyInstance, binary.BigEndian.AppendUint64(nil, uint64(due.UnixMicro())))
}

func (d *Delivery) key() []byte {
	return append(append(dueKey(d.Due), d.Task[:]...), byte(d.Seq>>8), byte(d.Seq), byte(d.Webhook))
}

// Due returns up to limit deliveries whose time has come, oldest first.
func (l *Ledger) Due(ctx context.Context, now time.Time, limit int) ([]Delivery, error) {
	var due []Delivery
	err := l.scan(ctx, store.Range{Prefix: deliveries.key(everyInstance), To: dueKey(now)}, limit, func(_, value []byte) error {
		delivery, err := decode[Delivery](value)
		if err == nil {
			due = append(due, *delivery)
		}
		return err
	})
	return due, err
}

// Reschedule replaces a delivery with its next try, or removes it if next is nil. Of several processes
// one succeeds, and the others get ErrLost.
func (l *Ledger) Reschedule(delivery Delivery, next *Delivery) error {
	key := delivery.key()
	return l.commit(&change{reads: [][]byte{key}, apply: func(t *tx) error {
		if t.get(key) == nil {
			return ErrLost
		}
		t.delete(key)
		if next != nil {
			t.put(next.key(), task.Encode(next))
		}
		return nil
	}})
}
