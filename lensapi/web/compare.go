package web

import (
	"errors"
	"math"
	"net/http"
	"net/url"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/query"
)

func compareLink(a, b string) string { return linkWith("/compare", url.Values{"turn": {a, b}}) }

type comparison struct {
	turns [2]query.Outline
	// diff is nil unless both turns have a prompt to compare.
	diff *query.Diff
}

func compare(v *visit) (err error) {
	ids := v.params["turn"]
	if len(ids) != 2 {
		return refusal{http.StatusBadRequest, "Choose two turns", "Tick exactly two in the list of turns, then press Compare."}
	}
	var c comparison
	for i, id := range ids {
		if c.turns[i], err = v.queries.Outline(v.Context(), id); err != nil {
			return err
		}
	}
	diff, err := v.queries.Diff(v.Context(), query.DiffRequest{From: query.CallID{TurnID: ids[0]}, To: query.CallID{TurnID: ids[1]}})
	if err == nil {
		c.diff = &diff
	} else if !errors.Is(err, query.ErrNotFound) {
		return err
	}
	return v.show("Compare", compareView(&c))
}

// waterfalls share one axis, so that their bars can be compared.
func (c *comparison) waterfalls() [2]*waterfall {
	a, b := newWaterfall(&c.turns[0], pruning{}), newWaterfall(&c.turns[1], pruning{})
	a.length = max(a.length, b.length)
	b.length = a.length
	return [2]*waterfall{a, b}
}

// measure is one figure of both turns. An unknown one is NaN.
type measure struct {
	name   string
	values [2]float64
	format func(float64) string
}

func (c *comparison) measures() []measure {
	whole := func(n float64) string { return readable.Count(int64(n)) }
	all := []measure{
		{name: "Duration", format: readable.Millis}, {name: "Input tokens", format: whole}, {name: "Output tokens", format: whole},
		{name: "Cost", format: readable.Dollars}, {name: "Model calls", format: whole}, {name: "Spans", format: whole},
	}
	for side, o := range c.turns {
		ms, input, output, usd := math.NaN(), math.NaN(), math.NaN(), math.NaN()
		if o.Turn.DurationMs != nil {
			ms = float64(*o.Turn.DurationMs)
		}
		if o.Usage != nil && o.Usage.Total > 0 {
			input, output = float64(o.Usage.Input), float64(o.Usage.Output)
		}
		if o.Turn.CostUSD != nil {
			usd = *o.Turn.CostUSD
		}
		for i, value := range []float64{ms, input, output, usd, float64(o.Turn.ModelCalls), float64(o.Turn.SpanCount)} {
			all[i].values[side] = value
		}
	}
	return all
}

func (m measure) text(side int) string {
	if math.IsNaN(m.values[side]) {
		return unknown
	}
	return m.format(m.values[side])
}

// change is how the second turn differs from the first, if both are known and it does.
func (m measure) change() string {
	switch share := m.values[1]/m.values[0] - 1; {
	case math.IsNaN(share) || math.IsInf(share, 0) || share == 0:
		return ""
	case share > 0:
		return "+" + readable.Percent(share)
	default:
		return "−" + readable.Percent(-share)
	}
}
