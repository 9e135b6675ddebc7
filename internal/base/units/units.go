// Package units reads periods and sizes as people type them, for flags, files, the API and the UI alike.
// A limit that is misread deletes data, so whatever can be read in two ways is refused.
//
// Its errors follow the name of what was typed, as in "turns needs a unit", and never repeat the value.
package units

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// Day is always 24 hours.
const Day = 24 * time.Hour

var (
	errNoPeriod   = errors.New("must be a period: a number and a unit, such as 30d, 12 hours or 90 min")
	errPeriodUnit = errors.New("needs a unit to be a period, as in 30d or 12h")
	errCapitalM   = errors.New("could be a period of minutes or of months: write min, or days as in 180d")
	errCalendar   = errors.New("must be a period of fixed length, which months and years are not: write days, as in 180d")
	errLongPeriod = errors.New("must be a period of less than 292 years")
	errNoSize     = errors.New("must be a size: a number and a unit, such as 10GB or 512MiB")
	errSizeUnit   = errors.New("needs a unit to be a size, as in 10GB")
	errComma      = errors.New("has a comma, which could mark decimals or thousands: write 1.5 or 1500")
	errPoint      = errors.New("has a point that could mark decimals or thousands: write 1.5 or 1500")
	errZero       = errors.New("must be more than zero")
)

var periodUnits = func() map[string]time.Duration {
	byName := map[string]time.Duration{}
	for unit, names := range map[time.Duration]string{
		time.Nanosecond: "ns", time.Microsecond: "us µs μs", time.Millisecond: "ms",
		time.Second: "s sec secs second seconds", time.Minute: "m min mins minute minutes",
		time.Hour: "h hr hrs hour hours", Day: "d day days", 7 * Day: "w wk wks week weeks",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = unit
		}
	}
	return byName
}()

var (
	calendarUnit = regexp.MustCompile(`^(mo|mos|mon|mth|mths|months?|y|yrs?|years?)$`)
	quantity     = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?(\pL*) ?`)
	// roundThousands is how much of Europe writes 1500, and how nobody writes 1.5.
	roundThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d\d0$`)
	sizeUnit       = regexp.MustCompile(`^(?:([kmgtp]i?)b?|(kilo|mega|giga|tera)bytes?|b|bytes?)$`)
)

// tidy undoes what editors, spreadsheets and the clipboard add around and between words.
func tidy(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }), " ")
}

// ParsePeriod reads one or more numbers, each with a unit: "30d", "30 Days", "1.5h" or "1d 12h".
func ParsePeriod(text string) (total time.Duration, err error) {
	text = tidy(text)
	if strings.Contains(text, ",") {
		return 0, errComma
	}
	for first := true; first || text != ""; first = false {
		part := quantity.FindStringSubmatch(text)
		if part == nil {
			return 0, errNoPeriod
		}
		text = text[len(part[0]):]
		name := strings.ToLower(part[2])
		unit, known := periodUnits[name]
		switch {
		case name == "" && text == "":
			return 0, errPeriodUnit
		case part[2] == "M":
			return 0, errCapitalM
		case calendarUnit.MatchString(name):
			return 0, errCalendar
		case !known:
			return 0, errNoPeriod
		case unit >= time.Minute && roundThousands.MatchString(part[1]): // clocks do print 1.500s
			return 0, errPoint
		}
		count, _ := strconv.ParseFloat(part[1], 64) // too many digits give +Inf
		if count*float64(unit)+float64(total) >= math.MaxInt64 {
			return 0, errLongPeriod
		}
		whole, fraction := math.Modf(count)
		total += time.Duration(whole)*unit + time.Duration(math.Round(fraction*float64(unit)))
	}
	return total, nil
}

// FormatPeriod writes a period in whole minutes, hours or days, rounded up. It writes nothing for none.
func FormatPeriod(period time.Duration) string {
	minutes := int64((period-1)/time.Minute + 1)
	switch {
	case period <= 0:
		return ""
	case minutes%(24*60) == 0:
		return strconv.FormatInt(minutes/(24*60), 10) + "d"
	case minutes%60 == 0:
		return strconv.FormatInt(minutes/60, 10) + "h"
	default:
		return strconv.FormatInt(minutes, 10) + "m"
	}
}

// ParseSize reads a number with a unit, such as "10GB" or "512 MiB". A number alone is bytes, unless it is
// so small that a unit was surely forgotten.
func ParseSize(text string) (int64, error) {
	text = strings.ToLower(tidy(text))
	if strings.Contains(text, ",") {
		return 0, errComma
	}
	part := quantity.FindStringSubmatch(text)
	if part == nil || len(part[0]) < len(text) {
		return 0, errNoSize
	}
	unit := sizeUnit.FindStringSubmatch(part[2])
	if unit == nil && part[2] != "" {
		return 0, errNoSize
	}
	number := part[1]
	if roundThousands.MatchString(number) {
		return 0, errPoint
	}
	if unit != nil {
		number += unit[1] + unit[2][:min(1, len(unit[2]))]
	}
	size, err := humanize.ParseBytes(number)
	switch {
	case err != nil || size > math.MaxInt64:
		return 0, errNoSize
	case unit == nil && size < humanize.MByte:
		return 0, errSizeUnit
	}
	return int64(size), nil
}

// FormatSize writes a size that ParseSize reads back exactly. It writes nothing for none.
func FormatSize(size int64) string {
	if size <= 0 {
		return ""
	}
	for _, text := range []string{humanize.Bytes(uint64(size)), humanize.IBytes(uint64(size))} {
		if parsed, _ := ParseSize(text); parsed == size {
			return text
		}
	}
	return strconv.FormatInt(size, 10) + " B"
}

// Limit reads a period or a size that may also be absent, and returns 0 for no limit.
func Limit[T ~int64](text string, parse func(string) (T, error)) (T, error) {
	if slices.Contains([]string{"", "0", "off", "none", "never", "forever", "unlimited", "no limit"}, strings.ToLower(tidy(text))) {
		return 0, nil
	}
	limit, err := parse(text)
	if err == nil && limit == 0 { // "0d" could mean to keep nothing, or everything
		return 0, errZero
	}
	return limit, err
}
