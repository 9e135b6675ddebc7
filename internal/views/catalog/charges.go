package catalog

import (
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
)

// The flags of a charge. The commonest fit one byte.
const (
	chargeOffer = 1 << iota
	chargeMinute
	chargeCacheRead
	chargeCacheWrite
	chargeReasoning
	chargeExtras
	chargeNoCall

	basisShift = 10
)

// offerReach is how many charges back an offer is looked for before it is written again.
const offerReach = 32

func (w *writer) charges(e *Entry) {
	w.count(len(e.Charges))
	minute := price.MinuteOf(e.Start)
	for i := range e.Charges {
		c, back := &e.Charges[i], 0
		for j := range slices.Backward(e.Charges[max(0, i-offerReach):i]) {
			if j += max(0, i-offerReach); e.Charges[j].Offer == c.Offer {
				back = i - j
				break
			}
		}
		t := &c.Tokens
		set := flags(back != 1, c.Minute != minute, t.CacheRead != 0, t.CacheWrite != 0, t.Reasoning != 0, c.Extras != dialect.Extras{}, c.NoCall)
		if w.int(set | int64(c.Basis)<<basisShift); back != 1 {
			w.count(back)
		}
		if back == 0 {
			w.offer(&c.Offer)
		}
		w.nonZero(int64(c.Minute - minute))
		w.int(t.Input, t.Output)
		w.nonZero(t.CacheRead, t.CacheWrite, t.Reasoning)
		if set&chargeExtras != 0 {
			for _, count := range c.Extras.Counts() {
				w.int(int64(*count))
			}
		}
		if minute = c.Minute; c.Basis == price.Reported {
			w.int(c.ReportedNanoUSD)
		}
	}
}

func (r *reader) charges(e *Entry) {
	e.Charges = list[price.Charge](r)
	minute := price.MinuteOf(e.Start)
	for i := range e.Charges {
		c, set, back := &e.Charges[i], r.int(), 1
		optional := func(flag int64) int64 {
			if set&flag == 0 {
				return 0
			}
			return r.int()
		}
		if set&chargeOffer != 0 {
			back = r.count()
		}
		switch {
		case back == 0:
			c.Offer = r.offer()
		case back < 0 || back > i:
			r.Fail()
		default:
			c.Offer = e.Charges[i-back].Offer
		}
		minute += price.Minute(optional(chargeMinute))
		c.Minute, c.Basis, c.NoCall = minute, price.Basis(set>>basisShift), set&chargeNoCall != 0
		c.Tokens = dialect.Tokens{
			Input: r.int(), Output: r.int(),
			CacheRead: optional(chargeCacheRead), CacheWrite: optional(chargeCacheWrite), Reasoning: optional(chargeReasoning),
		}
		for _, count := range c.Extras.Counts() {
			*count = int32(optional(chargeExtras))
		}
		if c.Basis == price.Reported {
			c.ReportedNanoUSD = r.int()
		}
	}
	e.SumCharges()
}

// nonZero writes the values that a flag says are there.
func (w *writer) nonZero(values ...int64) {
	for _, value := range values {
		if value != 0 {
			w.int(value)
		}
	}
}

func (w *writer) offer(o *price.Offer) {
	w.text(o.Model, o.Provider)
	hasTerms := o.Terms != dialect.Terms{}
	if w.int(flags(hasTerms)); hasTerms {
		w.text(o.RequestedModel, o.Tier, o.Host, o.Region)
	}
}

func (r *reader) offer() price.Offer {
	o := price.Offer{Model: r.text(), Provider: r.text()}
	if r.int() != 0 {
		o.Terms = dialect.Terms{RequestedModel: r.text(), Tier: r.text(), Host: r.text(), Region: r.text()}
	}
	return o
}
