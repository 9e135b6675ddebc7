package modelcall

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sort"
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
	// ampleOutput is what a call waits for, sooner than start with less, if a tenth of the money buys it.
	// usualOutput holds an ordinary reply, and is waited for even if it takes all the money.
	ampleOutput = 16_384
	usualOutput = 4096
	// wholeOutput bounds the first try at a reply that is not streamed. It can be asked for again, and if its
	// caller leaves, the provider may write on and all of the bound is charged.
	wholeOutput = 32_768
)

// bound decides one attempt's bound on output, and its limit on the provider's own tools.
type bound struct {
	backend *backend.Backend
	reading reading
	tools   *llm.OwnTools
	// terms is all of the call's size that no decision changes.
	terms backend.Size
	// passes is 2 if the prompt may be summarised first, and replies how many times the bound may be written.
	passes, replies int64
	// least is the lowest that is of use, and most what it would be with money enough.
	least, most int64
	// asked is set when most is the caller's own, and greedy when the call may take all that is left.
	asked, greedy bool
	streams       bool
	now           time.Time
	// tokens and uses are the decision.
	tokens, uses int64
}

func newBound(b *backend.Backend, r *llm.Request, input reading) *bound {
	d := &bound{backend: b, reading: input, tools: &r.Tools, passes: 1, asked: r.MaxTokens > 0, streams: r.Stream, now: time.Now()}
	if r.Compacts() {
		d.passes = 2
	}
	d.replies, d.uses, d.terms.Spoken = d.passes*r.Choices, min(1, r.Tools.MostUses()), r.Speaks()
	if d.terms.Tier, d.terms.Region = r.Terms(); r.API.Writes() {
		d.most = cmp.Or(r.MaxTokens, min(cmp.Or(b.MaxOutputTokens, longestOutput), cmp.Or(b.Client.Longest(), longestOutput)))
		d.least = min(d.most, r.LeastOutput()+backend.LeastOutput)
	}
	return d
}

// size is the most that the call reads and searches. Nothing bounds what a tool finds but the model's context.
func (d *bound) size() backend.Size {
	size := d.terms
	rounds, searches := d.tools.Within(d.uses)
	size.Input, size.Searches = d.passes*d.reading.most+rounds*d.reading.context, int32(min(searches, math.MaxInt32))
	return size
}

func (d *bound) worst(tokens int64) task.Money {
	size := d.size()
	size.Output = tokens * d.replies
	return d.backend.Worst(size, d.now)
}

// buys returns the bound that a share of some money pays for, once the prompt is paid.
func (d *bound) buys(money task.Money, share float64) int64 {
	size, base := d.size(), d.worst(d.least)
	size.Output = d.most
	return max(d.least, d.backend.Affordable(size, d.replies, base+task.Money(share*float64(max(0, money-base))), d.now))
}

// decide sets the bound for the room that there is, and returns what to reserve.
func (d *bound) decide(room budget.Room) task.Money {
	if most := d.tools.MostUses(); most > 0 {
		const mostUses = 1000
		d.uses = max(1, int64(sort.Search(int(min(most, mostUses)), func(fewer int) bool {
			d.uses = int64(fewer) + 1
			return d.worst(d.least) > room.Free/2
		})))
	}
	switch {
	case d.asked || d.greedy:
		d.tokens = d.buys(room.Unspent, 1)
		return d.worst(d.tokens)
	case room.Free == room.Unspent:
		// It leaves an eighth, or up to a third if another call like it needs that.
		others := min(max(room.Unspent/8, d.worst(usualOutput+usualOutput/4)), room.Unspent/3)
		d.tokens = d.buys(room.Unspent-others, 1)
	default:
		// A stream gets more, since it cannot be asked for again.
		share := 1. / 16
		if d.streams {
			share *= 2
		}
		if d.tokens = d.buys(room.Free, share); d.tokens < ampleOutput {
			d.tokens = max(d.tokens, min(ampleOutput, d.buys(room.Unspent/10, 1)))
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

// explain adds to a budget's refusal why a short request could cost so much.
func (d *bound) explain(err error) error {
	if over, ok := errors.AsType[*budget.Exceeded](err); !ok || !over.Spent {
		return err
	}
	const fills = "may fill the model's context, which is %d tokens unless the backend's context_tokens says otherwise"
	if rounds, _ := d.tools.Within(d.uses); rounds > 0 {
		return fmt.Errorf("%w. Each round of the provider's own tools "+fills, err, d.reading.context)
	} else if d.reading.unsized {
		return fmt.Errorf("%w. A file or a stored conversation that cannot be counted "+fills, err, d.reading.context)
	}
	return err
}

// sentUses is the limit to give the provider's own tools. Where they are free, they need none.
func (d *bound) sentUses() int64 {
	if d.uses == 0 || d.worst(0) == 0 {
		return 0
	}
	return d.uses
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
	reported, written, uses := cmp.Or(response, &llm.Response{}).Progress()
	size := d.size()
	if size.Input = d.passes * d.reading.most; d.passes == 1 {
		size.Input = cmp.Or(reported.Input, size.Input)
	}
	rounds, _ := d.tools.Within(d.uses)
	size.Input += min(rounds, max(int64(uses), d.tools.Unannounced())) * d.reading.context
	size.Output = int64(written) + d.replies*(onTheirWay+int64(tokensPerSecond*took.Seconds()))
	return d.backend.Price.Worst(size, d.now)
}
