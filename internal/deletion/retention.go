package deletion

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Retention is how long an instance keeps things after they arrive. What is not set is not limited.
type Retention struct {
	Turns    string `json:"turns,omitempty"`
	Content  string `json:"content,omitempty"`
	MaxBytes int64  `json:"maxBytes,omitzero"`
}

// ParseMaxBytes reads a size cap as it is typed.
func ParseMaxBytes(text string) (int64, error) {
	size, err := units.Limit(text, units.ParseSize)
	if err != nil {
		return 0, err
	}
	return size, checkMaxBytes(size)
}

func checkMaxBytes(size int64) error {
	if size != 0 && size < limits.SmallestSizeCap {
		return errors.New("must be at least " + units.FormatSize(limits.SmallestSizeCap))
	}
	return nil
}

// parse rounds periods up to whole minutes, in which they are reported.
func (r Retention) parse() (archive.Retention, error) {
	var faults query.Invalid
	note := func(pointer string, err error) {
		if err != nil {
			faults = append(faults, lens.FieldError{Pointer: pointer, Detail: err.Error()})
		}
	}
	period := func(pointer, text string) time.Duration {
		period, err := units.Limit(text, units.ParsePeriod)
		if period != 0 && period < time.Minute {
			err = errors.New("must be at least a minute")
		}
		note(pointer, err)
		return (period + time.Minute - 1).Truncate(time.Minute)
	}
	kept := archive.Retention{Turns: period("/turns", r.Turns), Content: period("/content", r.Content), MaxBytes: r.MaxBytes}
	note("/maxBytes", checkMaxBytes(r.MaxBytes))
	if faults == nil && kept.Turns != 0 && kept.Content > kept.Turns {
		note("/content", errors.New("must not be longer than turns"))
	}
	if faults != nil {
		return kept, faults
	}
	return kept, nil
}

// Retention returns the instance's retention.
func (in *Instance) Retention(ctx context.Context) (Retention, error) {
	r, err := in.archive.Retention(ctx)
	return Retention{units.FormatPeriod(r.Turns), units.FormatPeriod(r.Content), r.MaxBytes}, err
}

// SetRetention replaces the instance's retention.
func (in *Instance) SetRetention(ctx context.Context, r Retention) error {
	audit.Note(ctx, "turns=%q content=%q maxBytes=%d", r.Turns, r.Content, r.MaxBytes)
	kept, err := r.parse()
	if err != nil {
		return err
	}
	return in.archive.SetRetention(ctx, kept)
}

// Loss is what a change of retention would delete at once.
type Loss struct {
	// Turns go whole, and Contents more lose their content, of the Held that there are.
	Turns    int64 `json:"deletedTurns"`
	Contents int64 `json:"expiredContents"`
	Held     int64 `json:"heldTurns"`
}

// IsNothing reports a change that needs no confirmation.
func (l Loss) IsNothing() bool { return l.Turns+l.Contents == 0 }

// String is a sentence for whoever must confirm the loss.
func (l Loss) String() string {
	var parts []string
	if l.Turns > 0 {
		parts = append(parts, readable.Plural(l.Turns, "turn"))
	}
	if l.Contents > 0 {
		parts = append(parts, "the content of "+readable.Plural(l.Contents, "turn"))
	}
	return "This deletes " + strings.Join(parts, " and ") + " for good, of the " + readable.Count(l.Held) + " stored."
}

// ReviewRetention returns what SetRetention would delete, and changes nothing.
func (in *Instance) ReviewRetention(ctx context.Context, r Retention) (Loss, error) {
	next, err := r.parse()
	if err != nil {
		return Loss{}, err
	}
	current, err := in.archive.Retention(ctx)
	if err != nil {
		return Loss{}, err
	}
	return lossOf(ctx, in.archive, current, next, time.Now())
}

// lossOf counts the turns that the current retention keeps and the next does not.
func lossOf(ctx context.Context, in *archive.Instance, current, next archive.Retention, now time.Time) (loss Loss, err error) {
	kept, err := cutoffsOf(ctx, in, current, now)
	if err != nil {
		return loss, err
	}
	cut, err := cutoffsOf(ctx, in, next, now)
	if err != nil {
		return loss, err
	}
	cat, err := in.Catalog(ctx)
	if err != nil {
		return loss, err
	}
	err = cat.Scan(ctx, catalog.Walk{Window: catalog.Always}, func(e *catalog.Entry) bool {
		loss.Held++
		switch arrived := time.Unix(e.Arrived, 0); {
		case isBetween(arrived, kept.turns, cut.turns):
			loss.Turns++
		case isBetween(arrived, kept.content, cut.content) && !arrived.Before(kept.turns):
			loss.Contents++
		}
		return true
	})
	return loss, err
}

// isBetween reports that some of the second in which a turn arrived, which is all that the catalog knows, is in [from, to).
func isBetween(second, from, to time.Time) bool {
	return from.Before(to) && second.Before(to) && second.Add(time.Second).After(from)
}

// cutoffs are the times of arrival before which a retention keeps no turns, and no content.
type cutoffs struct{ turns, content time.Time }

func cutoffsOf(ctx context.Context, in *archive.Instance, r archive.Retention, now time.Time) (c cutoffs, err error) {
	if r.Turns > 0 {
		c.turns = now.Add(-r.Turns)
	}
	if r.Content > 0 {
		c.content = now.Add(-r.Content)
	}
	millis, err := in.SizeCutoff(ctx, r.MaxBytes)
	if bySize := time.UnixMilli(millis); millis > 0 && bySize.After(c.turns) {
		c.turns = bySize
	}
	return c, err
}
