package report

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/pricing"
	"github.com/lenscol/lenscol/internal/query"
)

// Prices prints the catalogue in use, the operator's own prices, and the models that have none.
func Prices(s *terminal.Screen, prices pricing.Prices, unpriced []query.UnpricedModel) {
	c := prices.Catalogue
	fact(s, "Source", fmt.Sprintf("%s of %s, with %s", c.Source, c.Date, readable.Plural(c.Models, "model")))
	var own, without []terminal.Row
	for _, p := range prices.Own {
		cells := []terminal.Text{plain(p.Model)}
		for i, usd := range []float64{p.InputPerMTok, p.OutputPerMTok, p.CacheReadPerMTok, p.CacheWritePerMTok, p.CacheWrite1hPerMTok, p.PerCall} {
			if cells = append(cells, plain("")); usd != 0 || i < 2 {
				cells[i+1] = plain("$" + strconv.FormatFloat(usd, 'f', -1, 64))
			}
		}
		own = append(own, terminal.Row{Cells: cells})
	}
	for _, m := range unpriced {
		without = append(without, row(m.Model, m.Provider, humanize.Comma(m.Calls), number(m.Tokens)))
	}
	printTable(s, own, 1, "YOUR PRICE OF", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "1H WRITE", "CALL")
	printTable(s, without, 2, "UNPRICED", "PROVIDER", "CALLS", "TOKENS")
}

// printTable prints rows, if there are any, whose first cells are texts and whose others are numbers.
func printTable(s *terminal.Screen, rows []terminal.Row, texts int, titles ...string) {
	if len(rows) == 0 {
		return
	}
	s.Print()
	s.PrintTable(columnsOf(texts, titles), rows)
}

func columnsOf(texts int, titles []string) []terminal.Column {
	columns := make([]terminal.Column, len(titles))
	for i, title := range titles {
		columns[i] = terminal.Column{Title: title, Right: i >= texts, Shrinks: i < texts}
	}
	return columns
}
