package alerts

import (
	"context"
	"time"
)

// lateFor is how long after a window has passed its turns may still come, or end. An agent that times out does so
// long after it started, and senders hold their spans back while the server is down.
const lateFor = 30 * time.Minute

// awaitsLateTurns reports a rule that turns could slip past. A longer window still holds them when they come.
func (w *watch) awaitsLateTurns() bool {
	return w.Above != nil && w.Metric != BudgetShare && w.length < lateFor
}

// lateBreaches tests again the whole windows that have lately passed. It leaves out those before the rule was
// saved, and those that began before their group last cleared, of which that episode has told.
func (j *judge) lateBreaches(ctx context.Context, s *stored, now time.Time) (all []breach, err error) {
	for end := now.Truncate(j.length); now.Sub(end) < lateFor && end.After(s.SavedAt); end = end.Add(-j.length) {
		found, err := j.breaches(ctx, end)
		if err != nil {
			return nil, err
		}
		for _, b := range found {
			if _, isOpen := s.Firing[b.digest]; !isOpen && !j.start(end).Before(s.ClearedAt[b.digest]) {
				b.lateUntil = end
				all = append(all, b)
			}
		}
	}
	return all, nil
}

// lastCleared returns what stored.ClearedAt must be after a check that left some groups firing.
func (w *watch) lastCleared(s *stored, firingNow map[string]firing, now time.Time) map[string]time.Time {
	if !w.awaitsLateTurns() {
		return nil
	}
	cleared := map[string]time.Time{}
	for digest, at := range s.ClearedAt {
		if now.Sub(at) < lateFor+w.length {
			cleared[digest] = at
		}
	}
	for digest := range s.Firing {
		if _, isOpen := firingNow[digest]; !isOpen {
			cleared[digest] = now
		}
	}
	return cleared
}
