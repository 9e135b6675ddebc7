package lens

import (
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// maxExact is the largest integer that JavaScript holds exactly.
const maxExact = 1<<53 - 1

// The functions here read what a producer recorded. A value that the schema has no room for is absent.

func integer(value otlp.Value, least, most int64) *int64 {
	if n, ok := value.Int(); ok && n >= least && n <= most {
		return &n
	}
	return nil
}

func count(value otlp.Value) *int {
	if n := integer(value, 0, math.MaxInt32); n != nil {
		return new(int(*n))
	}
	return nil
}

func number(value otlp.Value) *float64 {
	if n, ok := value.Float(); ok {
		return &n
	}
	return nil
}

func flag(value otlp.Value) *bool {
	if b, ok := value.Bool(); ok {
		return &b
	}
	return nil
}

// instant reads RFC 3339, with T or a space and with UTC for no zone, or Unix time in seconds or any
// thousandth of them down to nanoseconds.
func instant(value otlp.Value) time.Time {
	if n, ok := value.Int(); ok && n >= 1e8 {
		for n <= math.MaxInt64/1000 { // from 1973 to 2262, its size tells its unit
			n *= 1000
		}
		return timeOf(n)
	}
	text := strings.Replace(strings.ToUpper(value.Str()), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil && at.UTC().Year() > 0 && at.UTC().Year() <= 9999 {
			return at.UTC()
		}
	}
	return time.Time{}
}

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

// period gives when something ran. Without an end it has no duration either.
func period(start, end int64) (startedAt, endedAt time.Time, durationMs *int64) {
	startedAt = timeOf(start)
	if end == 0 {
		return startedAt, endedAt, nil
	}
	endedAt = timeOf(max(start, end))
	return startedAt, endedAt, new(endedAt.Sub(startedAt).Milliseconds())
}

// oneOf reads an enum's value in any letter case, or returns "".
func oneOf[T interface {
	~string
	Valid() bool
}](text string) T {
	if value := T(strings.ToUpper(text)); value.Valid() {
		return value
	}
	return ""
}

// unlessEmpty leaves out an object that has no member.
func unlessEmpty[T any](object T) *T {
	if reflect.ValueOf(&object).Elem().IsZero() {
		return nil
	}
	return &object
}
