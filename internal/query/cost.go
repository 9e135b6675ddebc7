package query

import (
	"strings"

	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Cost is what model calls cost: what their producer reported, else their tokens at today's prices.
type Cost struct {
	// CostUSD leaves out UnpricedCalls. It is absent if there are turns but no call with a known cost.
	CostUSD       *float64 `json:"costUsd,omitzero"`
	ModelCalls    int64    `json:"modelCalls,omitzero"`
	UnpricedCalls int64    `json:"unpricedCalls,omitzero"`
}

// bill adds up in whole nanodollars, so that the order of its items cannot show.
type bill struct {
	nanoUSD                 float64
	calls, priced, unpriced int64
}

func (b *bill) add(s *Service, model string, spend catalog.Spend) {
	b.nanoUSD += float64(spend.ReportedNanoUSD)
	b.calls += spend.Calls
	b.priced += spend.Reported
	b.unpriced += spend.Unknown
	if spend.Metered == 0 {
		return
	}
	if p := s.priceOf(model); p != nil {
		b.nanoUSD += float64(p.NanoUSD(spend.MeteredTokens))
		b.priced += spend.Metered
	} else {
		b.unpriced += spend.Metered
	}
}

// priceOf returns nil for a model with no price. Matching a name is too slow to do for every turn.
func (s *Service) priceOf(model string) *price.Price {
	found, cached := s.prices.Get(model)
	if !cached {
		if p, known := s.store.Prices().Lookup(model); known {
			found = &p
		}
		s.prices.Put(strings.Clone(model), found, 1)
	}
	return found
}

func (b *bill) usd() (float64, bool) { return b.nanoUSD / 1e9, b.priced > 0 }

func (b *bill) cost() Cost {
	c := Cost{ModelCalls: b.calls, UnpricedCalls: b.unpriced}
	if usd, known := b.usd(); known {
		c.CostUSD = &usd
	}
	return c
}

func (in *Instance) bill(models []turn.ModelUse) *bill {
	var b bill
	for i := range models {
		b.add(in.service, models[i].Model, catalog.SpendOf(&models[i]))
	}
	return &b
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
