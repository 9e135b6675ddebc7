package web

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/query"
)

// unknown stands for a figure that was not reported. It is never shown as zero.
const unknown = "–"

type integer interface{ ~int | ~int64 }

func compact(value float64) string {
	for _, unit := range []string{"", "k", "M", "B"} {
		if math.Abs(value) < 999.5 {
			return readable.Short(value) + unit
		}
		value /= 1000
	}
	return readable.Short(value) + "T"
}

func tokenCount(n int64) string {
	if n == 0 {
		return unknown
	}
	return compact(float64(n))
}

func totalTokens(t *query.Tokens) int64 {
	if t == nil {
		return 0
	}
	return t.Total
}

func duration[N int64 | float64](ms *N) string {
	if ms == nil {
		return unknown
	}
	return readable.Millis(float64(*ms))
}

func elapsed(from, to time.Time) float64 { return float64(to.Sub(from)) / float64(time.Millisecond) }

// cost marks a sum that leaves out calls with no known price.
func cost(c query.Cost) string {
	switch {
	case c.CostUSD == nil:
		return unknown
	case c.UnpricedCalls > 0:
		return readable.Dollars(*c.CostUSD) + "+"
	default:
		return readable.Dollars(*c.CostUSD)
	}
}

func costNote(c query.Cost) string {
	if c.UnpricedCalls == 0 {
		return readable.Plural(c.ModelCalls, "model call")
	}
	return fmt.Sprintf("%s of %s unpriced", readable.Count(c.UnpricedCalls), readable.Plural(c.ModelCalls, "call"))
}

func size[N integer](bytes N) string { return humanize.Bytes(uint64(bytes)) }

// ratio is part over whole, or 0 of nothing.
func ratio[N integer | float64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// extent is a share as an SVG length. The policy forbids style attributes, so bars are drawn in SVG.
func extent(share float64) string {
	return strconv.FormatFloat(min(max(share, 0), 1)*100, 'f', 2, 64) + "%"
}

// label turns a name such as CUT_OFF into words.
func label[T ~string](name T) string {
	return capital(readable.Spoken(name))
}

func capital(text string) string {
	first, width := utf8.DecodeRuneInString(text)
	if width == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[width:]
}

func sentence(text string) string { return capital(strings.TrimSuffix(text, ".")) + "." }

// head returns a text's first bytes, ending at a line if there is an end of one near.
func head(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	if line := strings.LastIndexByte(text[:bytes], '\n'); line > bytes*3/4 {
		return text[:line+1]
	}
	for bytes > 1 && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:bytes]
}

// oneLine is as much of a text as a row can show.
func oneLine(text string) string { return strings.Join(strings.Fields(head(text, 240)), " ") }

// scoreText writes feedback as "name value".
func scoreText(s query.Score) string {
	switch {
	case s.Label == "true":
		return s.Name + ": yes"
	case s.Label == "false":
		return s.Name + ": no"
	case s.Label != "":
		return s.Name + ": " + s.Label
	case s.Value != nil:
		return s.Name + ": " + readable.Short(*s.Value)
	default:
		return s.Name
	}
}
