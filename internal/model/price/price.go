// Package price knows what models cost.
package price

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Price is in US dollars for a million tokens. A cache price of zero means the input price.
type Price struct {
	InputPerMTok      float64 `json:"inputPerMTok" mapstructure:"input_per_mtok"`
	OutputPerMTok     float64 `json:"outputPerMTok" mapstructure:"output_per_mtok"`
	CacheReadPerMTok  float64 `json:"cacheReadPerMTok,omitempty" mapstructure:"cache_read_per_mtok"`
	CacheWritePerMTok float64 `json:"cacheWritePerMTok,omitempty" mapstructure:"cache_write_per_mtok"`
}

// NanoUSD returns what the tokens cost, in billionths of a dollar.
func (p Price) NanoUSD(t dialect.Tokens) int64 {
	microUSD := float64(t.Input-t.CacheRead-t.CacheWrite)*p.InputPerMTok + float64(t.Output)*p.OutputPerMTok +
		float64(t.CacheRead)*cmp.Or(p.CacheReadPerMTok, p.InputPerMTok) +
		float64(t.CacheWrite)*cmp.Or(p.CacheWritePerMTok, p.InputPerMTok)
	return int64(math.Round(microUSD * 1000))
}

// Table is the operator's prices over the built-in ones. It is safe for concurrent use.
type Table struct {
	overrides, builtin map[string]Price
}

// New returns a table in which the overrides, by model name, come before the built-in prices.
func New(overrides map[string]Price) (*Table, error) {
	t := &Table{overrides: map[string]Price{}, builtin: map[string]Price{}}
	for model, p := range builtin {
		t.builtin[spelling(model)] = p
	}
	for model, p := range overrides {
		for _, usd := range [...]float64{p.InputPerMTok, p.OutputPerMTok, p.CacheReadPerMTok, p.CacheWritePerMTok} {
			if usd < 0 || math.IsNaN(usd) || math.IsInf(usd, 0) {
				return nil, fmt.Errorf("the price of %q has %v; use dollars for a million tokens, from 0 up", model, usd)
			}
		}
		name := spelling(model)
		if other, twice := t.overrides[name]; twice && other != p {
			return nil, fmt.Errorf("%q has two prices, under names that differ only in case, dots or dashes; keep one", name)
		}
		t.overrides[name] = p
	}
	return t, nil
}

// spelling makes "Claude-Haiku-4.5" and "claude-haiku-4-5" one name.
func spelling(model string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(model)), ".", "-")
}

// decorations are dropped from a name one after another, until a price is found. What is left after any
// of them is still the same model, so "gpt-4o-mini" never gets the price of "gpt-4o".
var decorations = []*regexp.Regexp{
	regexp.MustCompile(`^.*/|^(openai|anthropic|google[a-z-]*|azure|mistral|xai|deepseek|bedrock):`),
	regexp.MustCompile(`^((us|eu|apac|au|jp|global|us-gov)-)?anthropic-`),
	regexp.MustCompile(`(-v\d+)?:\d+$|-v\d$|\[1m\]$`),
	regexp.MustCompile(`(-v\d)?[-@](\d{4}-\d\d-\d\d|\d{8}|\d\d-\d\d|\d\d-\d{4}|00\d|latest|default)$`),
	regexp.MustCompile(`-preview$`),
}

// Lookup finds a model's price, under its name as it is or without a provider's prefix or a date.
func (t *Table) Lookup(model string) (Price, bool) {
	name := spelling(model)
	var listed Price
	isListed := false
	for i := 0; ; i++ {
		if p, found := t.overrides[name]; found {
			return p, true
		}
		if !isListed {
			listed, isListed = t.builtin[name]
		}
		if i == len(decorations) || isListed && len(t.overrides) == 0 {
			return listed, isListed
		}
		name = decorations[i].ReplaceAllLiteralString(name, "")
	}
}
