// Command generate writes the built-in price catalogue. `make prices` runs it.
//
// It reads the data of pydantic's genai-prices on its input. Models that it lacks are taken from the lists of pi-ai,
// which follow models.dev and are often newer, and from extra.json, which has some from providers' own pages.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/price"
)

//go:embed extra.json
var extra []byte

// piLists gives the file of each provider in pi-ai.
var piLists = map[string]string{
	"anthropic": "anthropic", "aws": "amazon-bedrock", "cerebras": "cerebras", "deepseek": "deepseek", "google": "google", "groq": "groq",
	"mistral": "mistral", "moonshotai": "moonshotai", "openai": "openai", "together": "together", "x-ai": "xai",
}

func main() {
	source := flag.String("source", "", "the releases that it is made from")
	date := flag.String("date", "", "the day of that of genai-prices")
	pi := flag.String("pi", "", "the folder of pi-ai's lists")
	flag.Parse()
	catalogue := must(price.ParseCatalogue(must(io.ReadAll(os.Stdin))))
	catalogue = catalogue.Over(must(price.ParseCatalogue(extra)))
	catalogue = catalogue.Over(must(price.ParseCatalogue(missingFrom(catalogue, *pi))))
	catalogue.Source, catalogue.Date = *source, *date
	must(os.Stdout.Write(catalogue.Encode()))
}

type object = map[string]any

// missingFrom returns pi-ai's models that a catalogue lacks, in the form of its file.
func missingFrom(catalogue *price.Catalogue, folder string) []byte {
	known := must(price.NewList(catalogue, nil))
	var providers []object
	for _, provider := range slices.Sorted(maps.Keys(piLists)) {
		var models []object
		for _, m := range gjson.GetBytes(must(os.ReadFile(filepath.Join(folder, piLists[provider]+".json"))), "@values.#.@values|@flatten").Array() {
			id := m.Get("id").Str
			if tariff := known.Tariff(price.Offer{Model: id, Provider: provider}); m.Get("cost.input").Num > 0 &&
				(tariff == nil || !strings.HasPrefix(tariff.Listing, provider+"/")) {
				models = append(models, object{"id": id, "match": object{"equals": id}, "prices": pricesOf(m.Get("cost"), strings.Contains(id, "claude"))})
			}
		}
		providers = append(providers, object{"id": provider, "models": models})
	}
	return must(json.Marshal(providers))
}

func pricesOf(cost gjson.Result, isClaude bool) object {
	prices := object{}
	add := func(key, member string, factor float64) {
		var steps []object
		for _, tier := range cost.Get("tiers").Array() {
			steps = append(steps, object{"start": tier.Get("inputTokensAbove").Int(), "price": factor * tier.Get(member).Num})
		}
		if base := factor * cost.Get(member).Num; base > 0 && steps != nil {
			prices[key] = object{"base": base, "tiers": steps}
		} else if base > 0 {
			prices[key] = base
		}
	}
	for key, member := range map[string]string{"input_mtok": "input", "output_mtok": "output", "cache_read_mtok": "cacheRead", "cache_write_mtok": "cacheWrite"} {
		add(key, member, 1)
	}
	if isClaude { // Anthropic's rule for all its models
		add("cache_write_1h_mtok", "input", 2)
	}
	return prices
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
