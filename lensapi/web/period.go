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

const allTime = query.AllTime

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
	options = append(append(options, recentRanges...), option{query.Today, "Today"}, option{query.Yesterday, "Yesterday"})
	year, month, _ := time.Now().In(v.zone()).Date()
	for back := range time.Month(months) {
		first := time.Date(year, month-back, 1, 0, 0, 0, 0, time.UTC)
		options = append(options, option{first.Format(query.MonthLayout), first.Format("January 2006")})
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
