package query

import (
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// Cost is what model calls cost: what their producer reported, else what they used at the prices of their time.
type Cost struct {
	// CostUSD leaves out UnpricedCalls. It is absent if there are turns but no call with a known cost.
	CostUSD       *float64 `json:"costUsd,omitzero"`
	ModelCalls    int64    `json:"modelCalls,omitzero"`
	UnpricedCalls int64    `json:"unpricedCalls,omitzero"`
}

func costOf(b price.Bill) Cost {
	c := Cost{ModelCalls: b.Calls, UnpricedCalls: b.Unpriced}
	if usd, known := b.USD(); known {
		c.CostUSD = &usd
	}
	return c
}

func (in *Instance) bill(charges []price.Charge) price.Bill {
	return in.service.store.Prices.List().Bill(charges...)
}

// Tokens counts usage. Input includes both cache counts, and Output includes Reasoning.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	Total      int64 `json:"total"`
	CacheRead  int64 `json:"cacheRead,omitzero"`
	CacheWrite int64 `json:"cacheWrite,omitzero"`
	Reasoning  int64 `json:"reasoning,omitzero"`
}

func tokensOf(t turn.Tokens) *Tokens {
	return &Tokens{t.Input, t.Output, t.Input + t.Output, t.CacheRead, t.CacheWrite, t.Reasoning}
}
