package query

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

var calendarStep = regexp.MustCompile(`^([1-9][0-9]?) ?(mo|months?|y|years?)$`)

// months reads a step such as 1mo or 1y. It is 0 for any other.
func (r Range) months() int {
	found := calendarStep.FindStringSubmatch(strings.ToLower(string(r)))
	if found == nil {
		return 0
	}
	count, _ := strconv.Atoi(found[1])
	if found[2][0] == 'y' {
		return 12 * count
	}
	return count
}

func (p *params) step() Range {
	if values := p.unread["step"]; len(values) == 1 && Range(strings.TrimSpace(values[0])).months() > 0 {
		return Range(strings.TrimSpace(p.text("step")))
	}
	return p.span("step")
}

func (p *params) zone() *time.Location {
	name := strings.TrimSpace(p.text("tz"))
	if name == "" {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		p.fail("tz", "must name a zone as IANA does, such as Europe/Oslo")
	}
	return zone
}

// stepper returns the function that gives the step in which a time lies. With no zone, steps are counted from 1970 in
// UTC. In a zone, days begin at its midnight and weeks on Monday.
func stepper(step Range, zone *time.Location, now int64) func(at int64) columns.Step {
	width, _ := step.Duration()
	months := step.months()
	if months == 0 && (zone == nil || width < 2*time.Hour) { // such steps keep their length when clocks change
		offset := int64(0)
		if zone != nil {
			_, seconds := timeOf(now).In(zone).Zone()
			offset = int64(seconds) * int64(time.Second) % int64(width)
		}
		return func(at int64) columns.Step {
			start := at - modulo(at%int64(width)+offset, int64(width))
			return columns.Step{Start: start, End: start + min(int64(width), math.MaxInt64-max(start, 0))}
		}
	}
	if zone == nil {
		zone = time.UTC
	}
	seconds, firstDay := int64(width/time.Second), 1
	if width%(7*day) == 0 {
		firstDay = -2
	}
	// startOf returns when the nth step from 1970 begins, by the clock on the wall.
	startOf := func(n int64) int64 {
		if months > 0 {
			return nanos(time.Date(1970, time.Month(1+int(n)*months), 1, 0, 0, 0, 0, zone))
		}
		return nanos(time.Date(1970, 1, firstDay, 0, 0, int(n*seconds), 0, zone))
	}
	return func(at int64) columns.Step {
		t := timeOf(at).In(zone)
		n := int64((t.Year()-1970)*12+int(t.Month())-1) / int64(max(months, 1))
		if months == 0 {
			n = t.Unix() / seconds
		}
		for startOf(n) > at {
			n--
		}
		for next := startOf(n + 1); next <= at && next != math.MaxInt64; next = startOf(n + 1) {
			n++
		}
		return columns.Step{Start: startOf(n), End: startOf(n + 1)}
	}
}

func modulo(number, by int64) int64 {
	if number %= by; number < 0 {
		return number + by
	}
	return number
}

var errTooManySteps = invalid("step", fmt.Sprintf("must cut the range into at most %d steps", limits.SeriesPoints))

// fillSteps adds the empty steps to those that have turns. They run over the window, or from the first turn if it has
// no start, and up to now if it has no end. No empty ones lead to turns from a broken clock.
func fillSteps(steps []columns.Step, stepOf func(int64) columns.Step, w catalog.Window, now int64) ([]columns.Step, error) {
	from, last := w.From, w.To-1
	if w.To == catalog.Always.To || w.To == horizon(now) {
		last = now
	}
	if from == catalog.Always.From {
		from = last
		if i := slices.IndexFunc(steps, func(s columns.Step) bool { return s.Start >= limits.EarliestTime }); i >= 0 {
			from = min(steps[i].Start, last)
		}
	}
	for step, count := stepOf(from), 1; step.Start <= last; step, count = stepOf(step.End), count+1 {
		if count > limits.SeriesPoints {
			return nil, errTooManySteps
		}
		if steps = append(steps, step); step.End == math.MaxInt64 {
			break
		}
	}
	slices.SortFunc(steps, func(a, b columns.Step) int { return timeOf(a.Start).Compare(timeOf(b.Start)) })
	return slices.Compact(steps), nil
}
