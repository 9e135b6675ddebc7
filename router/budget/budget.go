// Package budget keeps spending within hard limits, in any number of processes. Before a call, the most that
// it can cost is reserved in every account that it counts against. Afterwards it is settled at what it did cost.
package budget

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/task"
)

// Account is one spender in an instance, with its limits. Start from NewAccount, since a limit of 0 allows nothing.
type Account struct {
	// ID is what its totals are kept under. It holds no personal data.
	ID string
	// Name is how a refusal speaks of it, such as "the key".
	Name string
	// Days and months are those of UTC. InAll is for an account that is never renewed, such as an experiment's.
	PerDay, PerMonth, InAll task.Money
	// These are no limit at 0.
	RequestsPerMinute, TokensPerMinute int64
}

// NewAccount returns an account with no limits.
func NewAccount(id, name string) Account {
	return Account{ID: id, Name: name, PerDay: task.Unlimited, PerMonth: task.Unlimited, InAll: task.Unlimited}
}

// Whole is the account of the instance itself, which every call counts against.
func Whole(perDay, perMonth task.Money) Account {
	return Account{Name: "the instance", PerDay: perDay, PerMonth: perMonth, InAll: task.Unlimited}
}

// Total is an account's spending in one period. A call belongs to the period in which it began.
type Total struct{ Spent, Reserved task.Money }

// totals is under the period and then the account, so that old ones lie together.
var totals = records.Declare(records.Type[Total]{Name: "budget total", Table: store.TableRouter, Tag: "d", Codec: &records.Codec[Total]{
	Encode: func(t *Total) []byte { return encodePair(int64(t.Spent), int64(t.Reserved)) },
	Decode: func(value []byte) (*Total, error) {
		spent, reserved, err := decodePair(value)
		if task.Money(max(spent, reserved)) > task.Unlimited {
			err = errors.New("it holds more than can be spent")
		}
		return &Total{task.Money(spent), task.Money(reserved)}, err
	},
}})

func encodePair(a, b int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(a)), uint64(b))
}

func decodePair(value []byte) (a, b int64, err error) {
	if len(value) != 16 {
		return 0, 0, fmt.Errorf("it has %d bytes, not 16", len(value))
	}
	if a, b = int64(binary.BigEndian.Uint64(value)), int64(binary.BigEndian.Uint64(value[8:])); min(a, b) < 0 {
		return 0, 0, fmt.Errorf("it holds %d and %d, of which none can be negative", a, b)
	}
	return a, b, nil
}

// Period is what a limit is for.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
	Ever  Period = "ever"
)

// id names an account's total for the period that a moment lies in.
func (p Period) id(account string, at time.Time) string {
	id := string(Ever)
	if p != Ever {
		if id = at.UTC().Format(time.DateOnly); p == Month {
			id = id[:len("2006-01")]
		}
	}
	if account != "" {
		id += "/" + account
	}
	return id
}

// End returns when the period that a moment lies in ends, or the zero time if it never does.
func (p Period) End(at time.Time) time.Time {
	switch year, month, day := at.UTC().Date(); p {
	case Day:
		return time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
	case Month:
		return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Time{}
}

// Read returns an account's totals for the periods that a moment lies in.
func Read(ctx context.Context, db *records.DB, instance, account string, at time.Time, periods ...Period) ([]Total, error) {
	refs := make([]records.Ref[Total], len(periods))
	for i, period := range periods {
		refs[i] = totals.At(instance, period.id(account, at))
	}
	stored, err := records.ReadAll(ctx, db, refs...)
	all := make([]Total, len(periods))
	for i, total := range stored {
		all[i] = *cmp.Or(total, &Total{})
	}
	return all, err
}

// Sweep removes what was kept for the months before last month.
func Sweep(ctx context.Context, db *records.DB, instance string, now time.Time) error {
	year, month, _ := now.UTC().Date()
	old := records.Range{Instance: instance, To: Month.id("", time.Date(year, month-1, 1, 0, 0, 0, 0, time.UTC))}
	if err := sweep(ctx, db, totals, old); err != nil {
		return err
	}
	return sweep(ctx, db, paces, old)
}

func sweep[T any](ctx context.Context, db *records.DB, kind *records.Type[T], old records.Range) error {
	ids, err := kind.IDs(ctx, db, old)
	for some := range slices.Chunk(ids, store.BatchEntries/2) {
		if err != nil {
			break
		}
		err = db.Update(func(tx *records.Tx) error {
			for _, id := range some {
				kind.At(old.Instance, id).Delete(tx)
			}
			return nil
		})
	}
	return err
}
