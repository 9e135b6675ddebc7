package price

import (
	"math"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Offer is a model as one provider sells it, on certain terms.
type Offer struct {
	Model, Provider string
	dialect.Terms
}

// Charge is all that one call's cost depends on.
type Charge struct {
	Offer
	Usage
}

// Usage is when a call was made, and what it used.
type Usage struct {
	Minute Minute
	Tokens dialect.Tokens
	Extras dialect.Extras
	Basis  Basis
	// ReportedNanoUSD is the cost, if Basis is Reported.
	ReportedNanoUSD int64
	// NoCall marks usage that is not a call of its own, such as an agent's sum for the calls below it.
	NoCall bool
}

// Basis is what a call's cost can be told from.
type Basis uint8

const (
	// Metered calls are priced by what they used.
	Metered Basis = iota
	// Reported calls came with a cost.
	Reported
	// Unmetered calls came with neither.
	Unmetered
	// Covered calls came with neither, but another charge holds their usage.
	Covered
)

// Minute counts from 1970 in UTC. No price changes within one.
type Minute int32

// MinuteOf returns the minute that a time in Unix nanoseconds lies in.
func MinuteOf(nanos int64) Minute { return Minute(nanos / int64(time.Minute)) }

func (m Minute) time() time.Time { return time.Unix(int64(m)*60, 0).UTC() }

// Bill adds up charges. It counts whole nanodollars, so that their order cannot show.
type Bill struct {
	NanoUSD                 int64
	Calls, Priced, Unpriced int64
}

// Add adds what a call cost under a tariff, which is nil if its offer has none.
func (b *Bill) Add(tariff *Tariff, u *Usage) {
	if !u.NoCall {
		b.Calls++
	}
	switch {
	case u.Basis == Reported:
		b.Merge(Bill{NanoUSD: u.ReportedNanoUSD, Priced: 1})
	case u.Basis == Metered && tariff != nil:
		b.Merge(Bill{NanoUSD: tariff.NanoUSD(u), Priced: 1})
	case u.Basis != Covered:
		b.Unpriced++
	}
}

// Merge adds another bill.
func (b *Bill) Merge(other Bill) {
	b.NanoUSD = min(b.NanoUSD+other.NanoUSD, mostNanoUSD)
	b.Calls, b.Priced, b.Unpriced = b.Calls+other.Calls, b.Priced+other.Priced, b.Unpriced+other.Unpriced
}

// USD returns the sum, and whether any call in it has a known cost.
func (b Bill) USD() (float64, bool) { return float64(b.NanoUSD) / 1e9, b.Priced > 0 }

// mostNanoUSD is where a sum stops growing, so that it cannot overflow: 4.6 billion dollars.
const mostNanoUSD = math.MaxInt64 / 2

func wholeNanoUSD(microUSD float64) int64 {
	return int64(math.Round(min(microUSD*1000, limits.CallUSD*1e9)))
}
