package evaluator

import (
	"fmt"
	"net/url"

	"github.com/lenscol/lenscol/internal/base/readable"
)

// Scope says what it scores.
func (s *Status) Scope() string {
	text := "turns"
	if s.Sessions {
		text = "sessions"
	}
	if *s.Sample < 1 {
		text = fmt.Sprintf("%.4g%% of %s", 100**s.Sample, text)
	} else {
		text = "all " + text
	}
	if filter, _ := url.QueryUnescape(s.Filter); filter != "" {
		text += " with " + filter
	}
	if s.Paused {
		text += ", but is paused"
	}
	if s.OldWaiting > 0 {
		text += "; " + readable.Count(s.OldWaiting) + " old ones wait"
	}
	return text
}

// Spending sets what a judge has spent today beside its budget. It is empty for a rule.
func (s *Status) Spending() string {
	if s.PerDayUSD == nil {
		return ""
	}
	return readable.Dollars(s.SpentTodayUSD) + " of " + readable.Dollars(*s.PerDayUSD)
}

func (b Backfill) String() string {
	if b.CostUSD == 0 {
		return readable.Count(b.Count) + ", at no cost"
	}
	return readable.Count(b.Count) + ", for about " + readable.Dollars(b.CostUSD)
}
