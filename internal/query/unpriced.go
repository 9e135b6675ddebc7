package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/columns"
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
	f.WithExperiments = true
	s, err := in.selectTurns(ctx, f, in.now().UnixNano())
	if err != nil {
		return UnpricedList{}, err
	}
	models := map[[2]string]UnpricedModel{}
	err = s.all(ctx, func(turns *columns.Selection) error {
		clear(models)
		return turns.EachUnpriced(ctx, func(offer *price.Offer, tokens turn.Tokens) {
			key := [2]string{offer.Model, offer.Provider}
			models[key] = UnpricedModel{offer.Model, offer.Provider, models[key].Calls + 1, models[key].Tokens + tokens.Input + tokens.Output}
		})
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
