package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/price"
)

// UnpricedList is the models whose calls have tokens but no cost, the most called first.
type UnpricedList struct {
	Items []UnpricedModel `json:"items"`
}

// UnpricedModel is a model that a price would give a cost.
type UnpricedModel struct {
	Model    string `json:"model"`
	Provider string `json:"provider,omitempty"`
	Calls    int64  `json:"calls"`
	Tokens   int64  `json:"tokens"`
}

// Unpriced lists the models without a price among the turns that match.
func (in *Instance) Unpriced(ctx context.Context, f Filter) (UnpricedList, error) {
	s, err := in.selectTurns(ctx, f, in.now().UnixNano())
	if err != nil {
		return UnpricedList{}, err
	}
	prices, models := in.service.store.Prices.List(), map[[2]string]UnpricedModel{}
	err = s.each(ctx, Oldest, nil, func(t found) bool {
		for _, c := range t.Charges {
			if key := [2]string{c.Model, c.Provider}; c.Basis == price.Metered && prices.Tariff(c.Offer) == nil {
				models[key] = UnpricedModel{c.Model, c.Provider, models[key].Calls + 1, models[key].Tokens + c.Tokens.Input + c.Tokens.Output}
			}
		}
		return true
	})
	items := make([]UnpricedModel, 0, len(models))
	for _, m := range models {
		items = append(items, m)
	}
	slices.SortFunc(items, func(a, b UnpricedModel) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Provider, b.Provider))
	})
	return UnpricedList{items[:min(len(items), limits.PageItems)]}, err
}
