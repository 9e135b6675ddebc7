package query

import (
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Range is a length of time in minutes, hours, days or weeks, such as 24h.
type Range string

const rangeRule = "must be a whole number and one of m, h, d or w, such as 24h"

const day = units.Day

var (
	rangePattern = regexp.MustCompile(`^[1-9][0-9]*[mhdw]$`)
	rangeUnits   = map[byte]time.Duration{'m': time.Minute, 'h': time.Hour, 'd': day, 'w': 7 * day}
	usualRanges  = []Range{"1h", "24h", "7d", "30d", "90d"}
)

// Duration reads the range. One too long for a time.Duration is the longest there is.
func (r Range) Duration() (time.Duration, bool) {
	if !rangePattern.MatchString(string(r)) {
		return 0, false
	}
	unit := rangeUnits[r[len(r)-1]]
	count, err := strconv.ParseInt(string(r[:len(r)-1]), 10, 64)
	if err != nil || count > math.MaxInt64/int64(unit) {
		return math.MaxInt64, true
	}
	return time.Duration(count) * unit, true
}

// rangeOf returns the shortest range that is at least d, or none for 0.
func rangeOf(d time.Duration) Range { return Range(units.FormatPeriod(d)) }

// before returns the time that the range reaches back to. No range reaches back for ever.
func (r Range) before(now int64) int64 {
	d, ok := r.Duration()
	if !ok || d == math.MaxInt64 {
		return catalog.Always.From
	}
	return now - int64(d)
}

// clamp cuts a range to what an instance can hold, and lists the ranges worth offering. Retention
// counts from arrival, so the oldest turn may be older than it, and then sets the reach.
func clamp(asked Range, retention, oldest time.Duration) (effective Range, available []Range) {
	reach := retention
	if longest, _ := usualRanges[len(usualRanges)-1].Duration(); retention == 0 {
		reach = longest
	}
	if oldest > reach {
		reach = min(oldest, math.MaxInt64-day).Truncate(day) + day
	}
	for _, r := range usualRanges {
		if d, _ := r.Duration(); d < reach {
			available = append(available, r)
		}
	}
	available = append(available, rangeOf(reach))
	if d, _ := asked.Duration(); retention != 0 && d > reach {
		return rangeOf(reach), available
	}
	return asked, available
}

// nanos is a time in Unix nanoseconds, held to the years that those can express.
func nanos(at time.Time) int64 { return int64(at.Sub(time.Unix(0, 0))) }

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }
