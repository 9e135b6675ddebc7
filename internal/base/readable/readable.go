// Package readable writes numbers for people, so that the web UI and the command line agree.
package readable

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Count groups thousands.
func Count[N ~int | ~int64](n N) string { return humanize.Comma(int64(n)) }

// Plural writes a number with a noun, which takes an s unless there is one.
func Plural[N ~int | ~int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// List joins some phrases as a sentence does.
func List(phrases []string) string {
	if last := len(phrases) - 1; last > 0 {
		return strings.Join(phrases[:last], ", ") + " and " + phrases[last]
	}
	return strings.Join(phrases, "")
}

// Short keeps about three digits of a number.
func Short(value float64) string {
	decimals := 0
	if magnitude := math.Abs(value); magnitude != 0 && magnitude < 100 {
		decimals = min(2-int(math.Floor(math.Log10(magnitude))), 9)
	}
	text := strconv.FormatFloat(value, 'f', decimals, 64)
	if decimals > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

// Millis writes a duration in the unit that suits it.
func Millis(ms float64) string {
	switch seconds := int64(math.Round(ms / 1000)); {
	case ms > 0 && ms < 0.01:
		return "<0.01 ms"
	case ms < 999.5:
		return Short(ms) + " ms"
	case ms < 59_950:
		return Short(ms/1000) + " s"
	case seconds%3600 == 0:
		return Count(seconds/3600) + " h"
	case seconds < 3600 && seconds%60 == 0:
		return fmt.Sprintf("%d min", seconds/60)
	case seconds < 3600:
		return fmt.Sprintf("%dm %02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%sh %02dm", Count(seconds/3600), seconds/60%60)
	}
}

// Dollars never rounds a cost down to nothing.
func Dollars(usd float64) string {
	switch {
	case usd == 0:
		return "$0"
	case usd < 0.00005:
		return "<$0.0001"
	case usd < 0.1:
		return fmt.Sprintf("$%.4f", usd)
	default:
		return "$" + humanize.FormatFloat("#,###.##", usd)
	}
}

// Percent writes a share of 1.
func Percent(share float64) string {
	if share > 0 && share < 0.0005 {
		return "<0.1%"
	}
	return humanize.FtoaWithDigits(math.Round(share*1000)/10, 1) + "%"
}

// Spoken turns one of the API's constants, such as CUT_OFF, into words.
func Spoken[T ~string](constant T) string {
	return strings.ToLower(strings.ReplaceAll(string(constant), "_", " "))
}
