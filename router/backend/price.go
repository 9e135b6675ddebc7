package backend

import (
	"cmp"
	"math"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
)

// Price is what a backend's calls cost. The zero value is free.
type Price struct {
	// tariff is the backend's own, or else what the table held at the start.
	tariff *price.Tariff
	// table is set where the price follows it, since the operator can change it while the router runs.
	table *price.Table
	offer price.Offer
}

// FixedPrice is a price that holds at any time and on any terms.
func FixedPrice(p price.Price) (Price, error) {
	tariff, err := p.Tariff("the backend")
	return Price{tariff: tariff}, err
}

func (p Price) on(tier, region string) *price.Tariff {
	if p.table == nil {
		return p.tariff
	}
	offer := p.offer
	offer.Tier, offer.Region = tier, region
	return cmp.Or(p.table.List().Tariff(offer), p.tariff)
}

// Cost prices a call's usage, each token once.
func (p Price) Cost(u llm.Usage, at time.Time) task.Money {
	tariff := p.on(u.Tier, u.Region)
	if tariff == nil {
		return 0
	}
	return task.Money(tariff.NanoUSD(&price.Usage{Minute: price.MinuteOf(at.UnixNano()), Tokens: u.Tokens, Extras: u.Extras}))
}

// Size is the most that a call may use, and the terms that it asks for.
type Size struct {
	Input, Output int64
	Tier, Region  string
	// Searches is how many the provider may run for a fee.
	Searches int32
	// Spoken is set if the output may be sound.
	Spoken bool
}

// Worst is the most that a call of that size can cost.
func (p Price) Worst(s Size, now time.Time) task.Money {
	tariff := p.on(s.Tier, s.Region)
	if tariff == nil {
		return 0
	}
	// A provider that cannot serve a cheaper tier serves the standard one.
	worst := tariff.WorstNanoUSD(now, s.Input, s.Output)
	if s.Tier != "" {
		worst = max(worst, p.on("", s.Region).WorstNanoUSD(now, s.Input, s.Output))
	}
	if s.Spoken {
		sound := llm.Usage{Tier: s.Tier, Region: s.Region}
		sound.Output, sound.Extras.OutputAudio = s.Output, int32(min(s.Output, math.MaxInt32))
		worst = max(worst, tariff.WorstNanoUSD(now, s.Input, 0)+int64(p.Cost(sound, now)))
	}
	if s.Searches > 0 {
		var fees llm.Usage
		fees.Extras.WebSearches = s.Searches
		worst += int64(p.Cost(fees, now))
	}
	return min(task.Money(worst), task.Unlimited/(4*limits.TaskAttempts))
}

// Rates returns the standard rates of a short prompt.
func (p Price) Rates(now time.Time) price.Price {
	if tariff := p.on("", ""); tariff != nil {
		return tariff.Price(now)
	}
	return price.Price{}
}
