package lensapi

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/pricing"
	"github.com/lenscol/lenscol/internal/query"
)

func (s *server) prices(r *http.Request) (pricing.Prices, error) {
	return s.app.Pricing.Prices(r.Context())
}

func (s *server) setPrice(r *http.Request) (pricing.Prices, error) {
	var p price.Price
	if err := readJSON(r, &p); err != nil {
		return pricing.Prices{}, err
	}
	return s.app.Pricing.Set(r.Context(), pathParam(r, "model"), &p)
}

func (s *server) removePrice(r *http.Request) (pricing.Prices, error) {
	return s.app.Pricing.Set(r.Context(), pathParam(r, "model"), nil)
}

func (s *server) updateCatalogue(r *http.Request) (pricing.Prices, error) {
	file, err := httpkit.ReadBody(r, limits.CatalogueBytes)
	if err != nil {
		return pricing.Prices{}, err
	}
	return s.app.Pricing.Update(r.Context(), file)
}

func (s *server) resetCatalogue(r *http.Request) (pricing.Prices, error) {
	return s.app.Pricing.Reset(r.Context())
}

func (s *server) unpriced(r *http.Request) (query.UnpricedList, error) {
	return ask(r, query.ParseFilter, s.in(r).Unpriced)
}
