// Package report lays out the API's replies for people at a terminal.
package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lenscol/lenscol/internal/lens"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/terminal"
)

var (
	plain  = terminal.Plain.Text
	bold   = terminal.Bold.Text
	dim    = terminal.Dim.Text
	red    = terminal.Red.Text
	yellow = terminal.Yellow.Text
)

// Count writes a number with a noun, which takes an s unless there is one.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// The figures below are empty where nothing is known.

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return humanize.Comma(n)
}

func moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.DateTime)
}

func duration[N int64 | float64](ms *N) string {
	if ms == nil {
		return ""
	}
	switch ms := float64(*ms); {
	case ms < 999.5:
		return fmt.Sprintf("%.0fms", ms)
	case ms < 59_950:
		return fmt.Sprintf("%.1fs", ms/1000)
	default:
		return time.Duration(ms * float64(time.Millisecond)).Round(time.Second).String()
	}
}

func percent(share *float64) string {
	if share == nil {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100**share)
}

// money ends in a plus sign if the sum leaves out calls that have no price.
func money(c query.Cost) string {
	var text string
	switch usd := c.CostUSD; {
	case usd == nil && c.UnpricedCalls > 0:
		return "unpriced"
	case usd == nil || *usd == 0 && c.ModelCalls == 0:
		return ""
	case *usd >= 1:
		text = "$" + humanize.FormatFloat("#,###.##", *usd)
	case *usd > 0 && *usd < 0.00005:
		text = "<$0.0001"
	default:
		text = fmt.Sprintf("$%.4f", *usd)
	}
	if c.UnpricedCalls > 0 {
		text += "+"
	}
	return text
}

func usage(t *query.Tokens) string {
	if t == nil || t.Total == 0 {
		return ""
	}
	cached := ""
	if t.CacheRead > 0 {
		cached = " (" + number(t.CacheRead) + " cached)"
	}
	return humanize.Comma(t.Input) + " in" + cached + ", " + humanize.Comma(t.Output) + " out"
}

// spoken turns one of the API's constants into words.
func spoken[T ~string](constant T) string {
	return strings.ToLower(strings.ReplaceAll(string(constant), "_", " "))
}

func outcome(outcomes ...lens.OutcomeFacet) terminal.Text {
	var names []string
	style := terminal.Green
	for _, o := range outcomes {
		if o == "" || o == lens.OutcomeFacetUNSET {
			continue
		}
		names = append(names, spoken(o))
		if o != lens.OutcomeFacetCOMPLETED {
			style = terminal.Red
		}
	}
	return style.Text(strings.Join(names, ","))
}

// joined leaves out empty parts.
func joined(separator string, parts ...string) string {
	var text strings.Builder
	for _, part := range parts {
		if part != "" && text.Len() > 0 {
			text.WriteString(separator)
		}
		text.WriteString(part)
	}
	return text.String()
}

// labelWidth holds the longest label, and a gap.
const labelWidth = 11

func label(style terminal.Style, text string) terminal.Text {
	return style.Text(terminal.Pad(terminal.Clip(terminal.Line(text), labelWidth-1), labelWidth))
}

// fact prints a value beside its name, unless it is empty.
func fact(s *terminal.Screen, name, value string) {
	if value != "" {
		s.PrintBlock(label(terminal.Dim, name), terminal.Plain, value)
	}
}
