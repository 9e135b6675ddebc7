package query

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// params reads URL parameters and gathers every fault. An empty value counts as none, since forms send those.
type params struct {
	unread url.Values
	known  []string
	faults Invalid
}

func readParams(values url.Values) *params { return &params{unread: maps.Clone(values)} }

func (p *params) fail(name, detail string) {
	p.faults = append(p.faults, lens.FieldError{Parameter: name, Detail: detail})
}

func (p *params) all(name string) []string {
	values := slices.DeleteFunc(slices.Clone(p.unread[name]), func(value string) bool { return value == "" })
	delete(p.unread, name)
	if field := FieldOf(name); field == nil || field.Param == name {
		p.known = append(p.known, name)
	}
	return values
}

// only returns the value of a parameter that takes one, if it has any.
func only[T any](p *params, name string, values []T) (value T) {
	if len(values) > 1 {
		p.fail(name, "must be given once")
	}
	if len(values) > 0 {
		value = values[0]
	}
	return value
}

func (p *params) text(name string) string { return only(p, name, p.all(name)) }

// choices reads repeated or comma-separated values, in any letter case, as indexes into allowed.
func (p *params) choices(name string, allowed []string) (chosen []int) {
	for _, value := range strings.FieldsFunc(strings.Join(p.all(name), ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		i := slices.IndexFunc(allowed, func(choice string) bool { return strings.EqualFold(choice, value) })
		if i < 0 {
			p.fail(name, "must be one of "+strings.Join(allowed, ", "))
			return nil
		}
		chosen = append(chosen, i)
	}
	return chosen
}

// choice reads one of allowed, or nothing.
func choice[T ~string](p *params, name string, allowed ...T) T {
	names := make([]string, len(allowed))
	for i, value := range allowed {
		names[i] = string(value)
	}
	var chosen []T
	for _, i := range p.choices(name, names) {
		chosen = append(chosen, allowed[i])
	}
	return only(p, name, chosen)
}

func (p *params) number(name string) *float64 {
	text := p.text(name)
	if text == "" {
		return nil
	}
	number, ok := parseNumber(text)
	if !ok {
		p.fail(name, "must be a number")
	}
	return &number
}

func (p *params) limit() int {
	text := p.text("limit")
	limit, err := strconv.Atoi(text)
	if text != "" && (err != nil || limit < 1 || limit > limits.PageItems) {
		p.fail("limit", fmt.Sprintf("must be a whole number from 1 to %d", limits.PageItems))
	}
	return limit
}

func (p *params) span(name string) Range {
	text := strings.TrimSpace(p.text(name))
	if _, ok := Range(text).Duration(); ok || text == "" {
		return Range(text)
	}
	period, err := units.ParsePeriod(text)
	if err == nil && (period == 0 || period%time.Minute != 0) {
		err = errors.New("must be a whole number of minutes")
	}
	if err != nil {
		p.fail(name, err.Error())
	}
	return rangeOf(period)
}

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// ParseTime reads RFC 3339, or its start. A time that names no zone is in the one given.
func ParseTime(text string, zone *time.Location) (time.Time, bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	text = strings.Replace(text, " ", "+", 1) // a zone's unescaped plus sign arrives as a space
	for _, layout := range timeLayouts {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func (p *params) time(name string) time.Time {
	text := strings.TrimSpace(p.text(name))
	at, ok := ParseTime(text, time.UTC)
	if !ok && text != "" {
		p.fail(name, "must be a date or a time such as 2026-03-01 or 2026-03-01T09:30:00Z")
	}
	return at
}

// close refuses parameters that nothing read: ignoring a misspelled filter would give a wrong answer.
func (p *params) close() error {
	for _, name := range slices.Sorted(maps.Keys(p.unread)) {
		p.fail(name, "is not a parameter here; these are: "+strings.Join(p.known, ", "))
	}
	if len(p.faults) == 0 {
		return nil
	}
	return p.faults
}

func pageSize(limit, usual int) int {
	if limit <= 0 {
		return usual
	}
	return min(limit, limits.PageItems)
}
