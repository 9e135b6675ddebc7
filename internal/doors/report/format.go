// Package report lays out the API's replies for people at a terminal.
package report

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

var (
	plain  = terminal.Plain.Text
	bold   = terminal.Bold.Text
	dim    = terminal.Dim.Text
	red    = terminal.Red.Text
	yellow = terminal.Yellow.Text
)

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
	return readable.Millis(float64(*ms))
}

func percent(share *float64) string {
	if share == nil {
		return ""
	}
	return readable.Percent(*share)
}

// money ends in a plus sign if the sum leaves out calls that have no price.
func money(c query.Cost) string {
	switch usd := c.CostUSD; {
	case usd == nil && c.UnpricedCalls > 0:
		return "unpriced"
	case usd == nil || *usd == 0 && c.ModelCalls == 0:
		return ""
	case c.UnpricedCalls > 0:
		return readable.Dollars(*usd) + "+"
	default:
		return readable.Dollars(*usd)
	}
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

func outcome(outcomes ...lens.OutcomeFacet) terminal.Text {
	var names []string
	style := terminal.Green
	for _, o := range outcomes {
		if o == "" || o == lens.OutcomeFacetUNSET {
			continue
		}
		names = append(names, readable.Spoken(o))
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
