package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/pricing"
	"github.com/lenscol/lenscol/internal/query"
)

const pricesPath = "/settings/prices"

type pricesPage struct {
	pricing.Prices
	unpriced []query.UnpricedModel
	refused  string
}

// priceFields are the figures of a price, as the form and the table show them.
var priceFields = []struct {
	name, title, otherwise string
	of                     func(*price.Price) *float64
}{
	{"input", "Input", "", func(p *price.Price) *float64 { return &p.InputPerMTok }},
	{"output", "Output", "", func(p *price.Price) *float64 { return &p.OutputPerMTok }},
	{"cacheRead", "Cache read", "as input", func(p *price.Price) *float64 { return &p.CacheReadPerMTok }},
	{"cacheWrite", "Cache write", "as input", func(p *price.Price) *float64 { return &p.CacheWritePerMTok }},
	{"cacheWrite1h", "1-hour write", "as any write", func(p *price.Price) *float64 { return &p.CacheWrite1hPerMTok }},
	{"perCall", "Each call", "none", func(p *price.Price) *float64 { return &p.PerCall }},
}

func plainNumber(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// editPriceLink leads to the form, filled in with a price.
func editPriceLink(p pricing.ModelPrice) string {
	params := []string{"model", p.Model}
	for _, field := range priceFields {
		if usd := *field.of(&p.Price); usd != 0 || field.otherwise == "" {
			params = append(params, field.name, plainNumber(usd))
		}
	}
	return link(pricesPath, params...)
}

func pricesScreen(v *visit) error { return v.showPrices(http.StatusOK, "") }

func (v *visit) showPrices(status int, refused string) error {
	prices, err := v.site.App.Pricing.Prices(v.Context())
	if err != nil {
		return err
	}
	unpriced, err := v.queries.Unpriced(v.Context(), query.Filter{})
	if err != nil {
		return err
	}
	return v.render(status, "Prices", pricesView(pricesPage{prices, unpriced.Items, refused}))
}

func setPrice(v *visit) (err error) {
	var p price.Price
	for _, field := range priceFields {
		text := strings.TrimSpace(strings.Trim(strings.TrimSpace(v.PostFormValue(field.name)), "$"))
		if text == "" && field.otherwise != "" {
			continue
		}
		if *field.of(&p), err = strconv.ParseFloat(text, 64); err != nil {
			return v.showPrices(http.StatusBadRequest, field.title+" must be a number of dollars with a decimal point, such as 0.5, or 0 if it is free.")
		}
	}
	return v.changePrice(v.PostFormValue("model"), &p)
}

func removePrice(v *visit) error { return v.changePrice(v.params.Get("model"), nil) }

func (v *visit) changePrice(model string, p *price.Price) error {
	if _, err := v.site.App.Pricing.Set(v.Context(), model, p); err != nil {
		refused := v.explain(err)
		return v.showPrices(refused.status, refused.detail)
	}
	return v.redirect(link(pricesPath, "saved", "1"))
}
