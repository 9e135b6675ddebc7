package web

import (
	"net/url"
	"time"

	"github.com/lenscol/lenscol/internal/query"
)

// zone is the visitor's, which the script leaves in a cookie.
func (v *visit) zone() *time.Location {
	if zone, err := time.LoadLocation(v.cookie("lenscol-zone")); err == nil {
		return zone
	}
	return time.UTC
}

// The ranges that only pages know. A month is written 2026-03.
const (
	allTime     = "all"
	today       = "today"
	yesterday   = "yesterday"
	monthLayout = "2006-01"
)

var recentRanges = []option{
	{"1h", "Last hour"}, {"24h", "Last 24 hours"}, {"7d", "Last 7 days"}, {"30d", "Last 30 days"}, {"90d", "Last 90 days"}, {allTime, "All time"},
}

// rangeOptions are the recent ranges, and where turns are listed, the last days and months of the calendar.
func (v *visit) rangeOptions() []option {
	const months = 6
	if v.listsSessions() {
		return recentRanges
	}
	var options []option
	if hasOwnDates(v.params) {
		options = append(options, option{"", "Chosen dates"})
	}
	options = append(append(options, recentRanges...), option{today, "Today"}, option{yesterday, "Yesterday"})
	year, month, _ := time.Now().In(v.zone()).Date()
	for back := range time.Month(months) {
		first := time.Date(year, month-back, 1, 0, 0, 0, 0, time.UTC)
		options = append(options, option{first.Format(monthLayout), first.Format("January 2006")})
	}
	return options
}

func (v *visit) chosenRange() string {
	if v.params.Has("range") || hasOwnDates(v.params) {
		return v.params.Get("range")
	}
	return allTime
}

func hasOwnDates(params url.Values) bool { return params.Has("from") || params.Has("to") }

// calendarRange returns the bounds of today, yesterday or a month.
func calendarRange(name string, now time.Time) (from, to time.Time, ok bool) {
	year, month, day := now.Date()
	switch first, err := time.Parse(monthLayout, name); {
	case err == nil:
		return startOfDay(first.Year(), first.Month(), 1, now.Location()), startOfDay(first.Year(), first.Month()+1, 1, now.Location()), true
	case name == yesterday:
		day--
	case name != today:
		return from, to, false
	}
	return startOfDay(year, month, day, now.Location()), startOfDay(year, month, day+1, now.Location()), true
}

// startOfDay allows for zones whose summer time skips midnight.
func startOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() > 12 {
		_, start = start.ZoneBounds()
	}
	return start
}

// tidyDates lets chosen dates replace a range, which would cut them short, and reads them in the visitor's zone.
func (v *visit) tidyDates(params url.Values) {
	for _, name := range []string{"from", "to"} {
		if !params.Has(name) {
			continue
		}
		params.Del("range")
		local, ok := query.ParseTime(params.Get(name), v.zone())
		if _, err := time.Parse(time.RFC3339, params.Get(name)); ok && err != nil {
			params.Set(name, spellTime(local))
		}
	}
}

func spellTime(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

// staleAfter is how long a page stays true with no new data, since turns grow too old for its range.
func (v *visit) staleAfter() time.Duration {
	if reach, ok := query.Range(v.params.Get("range")).Duration(); ok {
		return min(reach/60, time.Minute)
	}
	return time.Minute
}
