package web

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/query"
)

const (
	rowsPerPage = 60
	// deepestIndent is the depth beyond which rows move no further right.
	deepestIndent = 10
	indentPixels  = 14
)

// waterfall lays a turn's steps on one time axis.
type waterfall struct {
	turnID string
	start  time.Time
	// length is the axis, in milliseconds.
	length float64
	rows   []row
}

type row struct {
	*query.Step
	// below counts the steps under it, and folded says that they are left out.
	below  int
	folded bool
}

// pruning says which steps a waterfall leaves out.
type pruning struct {
	folded     []string
	find       string
	failedOnly bool
}

func (p *pruning) searching() bool { return p.find != "" || p.failedOnly }

func (p *pruning) matches(s *query.Step) bool {
	return (s.Failed || !p.failedOnly) &&
		(p.find == "" || strings.Contains(strings.ToLower(strings.Join([]string{s.Name, s.Model, s.Subject, s.Operation, s.SpanID}, " ")), p.find))
}

func newWaterfall(o *query.Outline, p pruning) *waterfall {
	w := &waterfall{turnID: o.Turn.TraceID, start: o.Turn.StartedAt}
	below := make([]int, len(o.Steps))
	var path []int
	for i := range o.Steps {
		s := &o.Steps[i]
		for _, ended := range path[s.Depth:] {
			below[ended] = i - ended - 1
		}
		path = append(path[:s.Depth], i)
		w.length = max(w.length, elapsed(w.start, s.StartedAt)+*cmp.Or(s.DurationMs, new(float64)))
	}
	for _, ended := range path {
		below[ended] = len(o.Steps) - ended - 1
	}
	for i := 0; i < len(o.Steps); i++ {
		r := row{Step: &o.Steps[i]}
		if !p.searching() {
			r.below, r.folded = below[i], slices.Contains(p.folded, r.SpanID)
		}
		if p.matches(r.Step) {
			w.rows = append(w.rows, r)
		}
		if r.folded {
			i += r.below
		}
	}
	return w
}

func (w *waterfall) offset(s *query.Step) float64 {
	return ratio(elapsed(w.start, s.StartedAt), w.length)
}

// width keeps the shortest step visible.
func (w *waterfall) width(s *query.Step) float64 {
	return max(ratio(*cmp.Or(s.DurationMs, new(float64)), w.length), 0.01)
}

// ticks are round times along the axis.
func (w *waterfall) ticks() (ticks []float64) {
	least := w.length / 4.5
	step := roundUp(least)
	for _, unit := range []float64{60e3, 3600e3} {
		if least > unit/2 {
			step = unit * roundUp(max(least/unit, 1))
		}
	}
	for at := 0.0; at < w.length*0.88; at += step {
		ticks = append(ticks, at)
	}
	return ticks
}

// roundUp returns the first of 1, 2, 5, 10, 20… times a power of ten that is at least value.
func roundUp(value float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= value {
			return factor * power
		}
	}
	return 10 * power
}

// heading names a row. Of a name such as "execute_tool grep" the icon already says the first word.
func heading(s *query.Step) (name, caption string) {
	detail := cmp.Or(s.Model, s.Subject)
	switch _, rest, _ := strings.Cut(s.Name, " "); {
	case detail != "" && rest == detail:
		return detail, ""
	case strings.Contains(s.Name, detail):
		return s.Name, ""
	default:
		return s.Name, detail
	}
}

func toggled(ids []string, id string) string {
	if i := slices.Index(ids, id); i >= 0 {
		return strings.Join(slices.Delete(slices.Clone(ids), i, i+1), ".")
	}
	return strings.Join(append(slices.Clip(ids), id), ".")
}
