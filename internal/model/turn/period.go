package turn

import (
	"cmp"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// period is when a turn ran. A time from a broken clock counts only if the turn has no other, so
// that one such span neither moves its turn to 1970 nor makes it last a century.
type period struct{ sound, all ends }

type ends struct{ start, end int64 }

func (e *ends) widen(start, end int64) {
	if start != 0 && (e.start == 0 || start < e.start) {
		e.start = start
	}
	e.end = max(e.end, end)
}

func (p *period) note(start, end int64) {
	p.all.widen(start, end)
	p.sound.widen(cmp.Or(ifSound(start), ifSound(end)), ifSound(end))
}

func ifSound(at int64) int64 {
	if at < limits.EarliestTime || at > limits.LatestTime {
		return 0
	}
	return at
}

func (p *period) ends() (start, end int64) {
	e := cmp.Or(p.sound, p.all)
	return e.start, e.end
}
