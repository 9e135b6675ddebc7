package ledger

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

// Day is an instance's spending on one UTC day. An attempt belongs to the day on which it began.
type Day struct {
	Spent, Reserved task.Money
}

var days = records.Declare(records.Type[Day]{Name: "day's spending", Table: store.TableRouter, Tag: "d", Codec: &records.Codec[Day]{
	Encode: func(d *Day) []byte {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(d.Spent)), uint64(d.Reserved))
	},
	Decode: func(value []byte) (*Day, error) {
		if len(value) != 16 {
			return nil, fmt.Errorf("it has %d bytes, not 16", len(value))
		}
		return &Day{task.Money(binary.BigEndian.Uint64(value)), task.Money(binary.BigEndian.Uint64(value[8:]))}, nil
	},
}})

func dayAt(instance string, at time.Time) records.Ref[Day] {
	return days.At(instance, at.UTC().Format(time.DateOnly))
}

// Day returns the spending on the day of a moment.
func (l *Ledger) Day(ctx context.Context, instance string, at time.Time) (Day, error) {
	day, err := dayAt(instance, at).Read(ctx, l.db)
	switch {
	case errors.Is(err, ErrNotFound):
		return Day{}, nil
	case err != nil:
		return Day{}, err
	}
	return *day, nil
}

// OverBudget refuses a reservation that the day has no room for.
type OverBudget struct{ Day Day }

func (*OverBudget) Error() string { return "the day's budget has no room for the attempt" }

// hold is the reservation of the attempt with that number.
type hold struct {
	Attempt  int        `json:"attempt"`
	At       time.Time  `json:"at"`
	Reserved task.Money `json:"reserved"`
}

// settle turns a reservation into what its attempt cost.
func (h *hold) settle(tx *records.Tx, instance string, cost task.Money) error {
	ref := dayAt(instance, h.At)
	day, err := ref.GetOrZero(tx)
	if err == nil {
		ref.Put(tx, &Day{Spent: min(day.Spent+cost, task.Unlimited), Reserved: day.Reserved - h.Reserved})
	}
	return err
}

// account brings the day, and the open task's hold, in line with the record.
func account(tx *records.Tx, r *task.Record, open *openTask) error {
	if hold := open.Hold; hold != nil {
		// A hold with no attempt was written by a save that seemed to fail, so nothing was sent.
		var cost task.Money
		if hold.Attempt <= len(r.Attempts) {
			if r.Attempts[hold.Attempt-1].Status == task.InFlight {
				return nil
			}
			cost = r.Attempts[hold.Attempt-1].Cost
		}
		if err := hold.settle(tx, r.Instance, cost); err != nil {
			return err
		}
		open.Hold = nil
	}
	attempt := r.InFlight()
	if attempt == nil || attempt.Reserved == 0 {
		return nil
	}
	today := dayAt(r.Instance, attempt.StartedAt)
	day, err := today.GetOrZero(tx)
	if err != nil {
		return err
	}
	if day.Spent+day.Reserved+attempt.Reserved > r.Options.Budget.PerDay {
		return &OverBudget{*day}
	}
	day.Reserved += attempt.Reserved
	today.Put(tx, day)
	open.Hold = &hold{Attempt: len(r.Attempts), At: attempt.StartedAt, Reserved: attempt.Reserved}
	return nil
}
