package modelcall

import (
	"context"
	"strings"
	"time"

	"github.com/lenscol/lenscol/router/llm"
)

// countWithin is how long a provider gets to count a prompt.
const countWithin = 10 * time.Second

// reading is the most that a model can read for one attempt.
type reading struct {
	// likely and most are the prompt's tokens, and context is what the model holds at once.
	likely, most, context int64
	// unsized is set when most is the whole context, since nothing tells how large the prompt is.
	unsized bool
}

// sizeInput sizes the prompt for a candidate, once. What the request hides is known from the reply that it
// continues, or is counted by the provider, or else may fill the model's context.
func (c *Call) sizeInput(to *candidate) reading {
	if to.reading.most > 0 {
		return to.reading
	}
	in := to.prepared.Input(to.Model)
	r := reading{likely: in.Likely, most: in.Most, context: to.ContextTokens}
	if strings.Contains(strings.Join(c.Header["Anthropic-Beta"], ","), "context-1m") {
		r.context = max(r.context, 1_000_000)
	}
	switch {
	case in.Hidden == llm.NothingHidden || c.request.API == llm.CountTokens || to.Price.Rates(time.Now()).InputPerMTok == 0:
	case in.Hidden == llm.EarlierResponse && c.thread.earlierTokens > 0:
		r.likely, r.most = r.likely+c.thread.earlierTokens, r.most+c.thread.earlierTokens
	default:
		if counted := c.count(to, in.Hidden); counted > 0 {
			// Providers call their count an estimate.
			r.likely, r.most = counted, max(r.most, counted+counted/10+1000)
		} else {
			r.most, r.unsized = max(r.most, r.context), true
		}
	}
	to.reading = r
	return r
}

func (c *Call) count(to *candidate, hidden llm.Hidden) int64 {
	if hidden == llm.Changeable {
		return 0
	}
	ctx, cancel := context.WithTimeout(c.ctx, countWithin)
	defer cancel()
	return to.prepared.Count(ctx, c.Header)
}
