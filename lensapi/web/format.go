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

	"github.com/lenscol/lenscol/internal/query"
)

// unknown stands for a figure that was not reported. It is never shown as zero.
const unknown = "–"

type integer interface{ ~int | ~int64 }

func count[N integer](n N) string { return humanize.Comma(int64(n)) }

func plural[N integer](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// short keeps about three digits of a number.
func short(value float64) string {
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

func compact(value float64) string {
	for _, unit := range []string{"", "k", "M", "B"} {
		if math.Abs(value) < 999.5 {
			return short(value) + unit
		}
		value /= 1000
	}
	return short(value) + "T"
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

func millis(ms float64) string {
	switch seconds := int64(math.Round(ms / 1000)); {
	case ms > 0 && ms < 0.01:
		return "<0.01 ms"
	case ms < 999.5:
		return short(ms) + " ms"
	case ms < 59_950:
		return short(ms/1000) + " s"
	case seconds%3600 == 0:
		return count(seconds/3600) + " h"
	case seconds < 3600 && seconds%60 == 0:
		return fmt.Sprintf("%d min", seconds/60)
	case seconds < 3600:
		return fmt.Sprintf("%dm %02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%sh %02dm", count(seconds/3600), seconds/60%60)
	}
}

func duration[N int64 | float64](ms *N) string {
	if ms == nil {
		return unknown
	}
	return millis(float64(*ms))
}

func elapsed(from, to time.Time) float64 { return float64(to.Sub(from)) / float64(time.Millisecond) }

func dollars(usd float64) string {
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

// cost marks a sum that leaves out calls with no known price.
func cost(c query.Cost) string {
	switch {
	case c.CostUSD == nil:
		return unknown
	case c.UnpricedCalls > 0:
		return dollars(*c.CostUSD) + "+"
	default:
		return dollars(*c.CostUSD)
	}
}

func costNote(c query.Cost) string {
	if c.UnpricedCalls == 0 {
		return plural(c.ModelCalls, "model call")
	}
	return fmt.Sprintf("%s of %s unpriced", count(c.UnpricedCalls), plural(c.ModelCalls, "call"))
}

func size[N integer](bytes N) string { return humanize.Bytes(uint64(bytes)) }

func percent(share float64) string {
	if share > 0 && share < 0.0005 {
		return "<0.1%"
	}
	return humanize.FtoaWithDigits(math.Round(share*1000)/10, 1) + "%"
}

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
	return capital(strings.ToLower(strings.ReplaceAll(string(name), "_", " ")))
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
		return s.Name + ": " + short(*s.Value)
	default:
		return s.Name
	}
}
