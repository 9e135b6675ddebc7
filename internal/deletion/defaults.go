package deletion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Defaults are a server's settings that decide what is deleted. The store remembers them, so that the next server
// can tell a change, and a command that has no settings removes no more than the server would.
type Defaults struct {
	Retention archive.Retention `json:"retention"`
	Removal   dialect.Removal   `json:"removal"`
}

// The usual encoding of records has no form for a time.Duration.
var lastDefaults = records.Declare(records.Type[Defaults]{Name: "deletion defaults", Codec: &records.Codec[Defaults]{
	Encode: func(d *Defaults) []byte {
		encoded, _ := json.Marshal(d) // numbers and strings always encode
		return encoded
	},
	Decode: func(encoded []byte) (d *Defaults, err error) {
		d = new(Defaults)
		return d, json.Unmarshal(encoded, d)
	},
}}).At(records.WholeStore, "last")

// LastDefaults returns those that a server last started with.
func LastDefaults(ctx context.Context, db *records.DB) (Defaults, error) {
	last, err := lastDefaults.Read(ctx, db)
	if errors.Is(err, records.ErrNotFound) {
		return Defaults{}, nil
	} else if err != nil {
		return Defaults{}, err
	}
	return *last, nil
}

// Confirm asks whoever started a server, and fails unless they agree.
type Confirm func(question string) error

type confirmKey struct{}

// WithConfirm has Adopt ask. The collector hands a component nothing else of the command that runs it.
func WithConfirm(ctx context.Context, confirm Confirm) context.Context {
	return context.WithValue(ctx, confirmKey{}, confirm)
}

// Adopt remembers a server's defaults, before its archive is opened. It first says what a changed retention deletes:
// to someone who can refuse if there is anyone, and else in the log.
func Adopt(ctx context.Context, engine store.Engine, db *records.DB, next Defaults, logger *zap.Logger) error {
	last, err := LastDefaults(ctx, db)
	if err != nil && !errors.Is(err, records.ErrMalformed) {
		return err
	}
	if err == nil && last.Retention == next.Retention && slices.Equal(last.Removal.Keep, next.Removal.Keep) {
		return nil
	}
	if next.Retention != last.Retention && next.Retention != (archive.Retention{}) {
		loss, err := lossToAll(ctx, engine, db, last.Retention, next, logger)
		if err != nil {
			return fmt.Errorf("count what the new retention deletes: %w", err)
		}
		switch confirm, attended := ctx.Value(confirmKey{}).(Confirm); {
		case loss.IsNothing():
		case attended:
			if err := confirm("The retention has changed. " + loss.String() + " Go on?"); err != nil {
				return err
			}
		default:
			logger.Warn("The retention has changed. " + loss.String())
		}
	}
	return db.Update(func(tx *records.Tx) error {
		lastDefaults.Put(tx, &next)
		return nil
	})
}

// lossToAll counts over the instances that have no retention of their own.
func lossToAll(ctx context.Context, engine store.Engine, db *records.DB, last archive.Retention, next Defaults, logger *zap.Logger) (total Loss, err error) {
	// Opened with no retention, it deletes nothing that the answer could still save.
	opened, err := archive.Open(ctx, engine, archive.Options{Logger: logger, Manual: true, Removal: next.Removal, Amend: scores.Amend(db)})
	if err != nil {
		return total, err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	ids, err := opened.Instances(ctx)
	if err != nil {
		return total, err
	}
	for _, id := range ids {
		in := opened.Instance(id)
		if own, err := in.HasOwnRetention(ctx); err != nil {
			return total, err
		} else if own {
			continue
		}
		loss, err := lossOf(ctx, in, last, next.Retention, time.Now())
		if err != nil {
			return total, err
		}
		total = Loss{total.Turns + loss.Turns, total.Contents + loss.Contents, total.Held + loss.Held}
	}
	return total, nil
}
