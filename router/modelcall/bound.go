package modelcall

import (
	"cmp"
	"time"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
)

// A budget is hard only if the provider is given a bound on output, and all of that is reserved. So a call
// that has none is given one: high enough that the reply ends by itself, and low enough that others can run.
const (
	// longestOutput is more than models write in one reply.
	longestOutput = 128_000
	// ampleOutput is what a call waits for, sooner than start with less, if an eighth of the money buys it.
	// usualOutput holds an ordinary reply, and is waited for even if it takes all the money.
	ampleOutput = 16_384
	usualOutput = 4096
	// wholeOutput bounds the first try at a reply that is not streamed. It can be asked for again, and if its
	// caller leaves, the provider may write on and all of the bound is charged.
	wholeOutput = 32_768
)

// bound decides one attempt's bound on output.
type bound struct {
	backend *backend.Backend
	size    backend.Size
	choices int64
	// least is the lowest that is of use, and most what it would be with money enough.
	least, most int64
	// asked is set when most is the caller's own, and greedy when the call may take all that is left.
	asked, greedy bool
	streams       bool
	now           time.Time
	// tokens is the decision.
	tokens int64
}

func newBound(b *backend.Backend, r *llm.Request, inputTokens int64) *bound {
	d := &bound{backend: b, choices: r.Choices, asked: r.MaxTokens > 0, streams: r.Stream, now: time.Now()}
	d.size = backend.Size{Input: inputTokens, Searches: r.Searches()}
	if d.size.Tier, d.size.Region = r.Terms(); r.API.Writes() {
		d.most = cmp.Or(r.MaxTokens, min(cmp.Or(b.MaxOutputTokens, longestOutput), cmp.Or(b.Client.Longest(), longestOutput)))
		d.least = min(d.most, r.LeastOutput()+backend.LeastOutput)
	}
	return d
}

func (d *bound) worst(tokens int64) task.Money {
	size := d.size
	size.Output = tokens * d.choices
	return d.backend.Worst(size, d.now)
}

// buys returns the bound that a share of some money pays for, once the prompt is paid.
func (d *bound) buys(money task.Money, share float64) int64 {
	size, base := d.size, d.worst(d.least)
	size.Output = d.most
	return max(d.least, d.backend.Affordable(size, d.choices, base+task.Money(share*float64(max(0, money-base))), d.now))
}

// decide sets the bound for the room that there is, and returns what to reserve.
func (d *bound) decide(room budget.Room) task.Money {
	switch {
	case d.asked || d.greedy:
		d.tokens = d.buys(room.Unspent, 1)
		return d.worst(d.tokens)
	case room.Free == room.Unspent:
		d.tokens = d.buys(room.Unspent, 2./3)
	default:
		if d.tokens = d.buys(room.Free, 1./16); d.tokens < ampleOutput {
			d.tokens = max(d.tokens, min(ampleOutput, d.buys(room.Unspent, 1./8)))
		}
	}
	if d.tokens < usualOutput {
		d.tokens = min(usualOutput, d.buys(room.Unspent, 1))
	}
	if !d.streams && d.backend.MaxOutputTokens == 0 {
		d.tokens = min(d.tokens, max(d.least, wholeOutput))
	}
	return d.worst(d.tokens)
}

// sent is the bound to give the provider. Where output is free, a call that has none needs none, unless the API does.
func (d *bound) sent(api llm.API) int64 {
	if !d.asked && d.backend.MaxOutputTokens == 0 && api != llm.Messages && d.worst(d.most) == d.worst(0) {
		return 0
	}
	return d.tokens
}

// unmetered is the most that a stream can have cost whose usage never came. A provider stops when the
// connection closes, so it wrote what arrived, and at most what it could reason in that time or have on its way.
// The response is nil if none came.
func (d *bound) unmetered(response *llm.Response, took time.Duration) task.Money {
	const tokensPerSecond, onTheirWay = 500, 1024
	reported, written := cmp.Or(response, &llm.Response{}).Progress()
	size := d.size
	size.Input = cmp.Or(reported.Input, size.Input)
	size.Output = int64(written) + d.choices*(onTheirWay+int64(tokensPerSecond*took.Seconds()))
	return d.backend.Price.Worst(size, d.now)
}
