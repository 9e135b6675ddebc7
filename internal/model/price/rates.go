package price

import "slices"

// unit is something that a provider bills for.
type unit uint8

// Tokens are priced by the million, and the rest by the thousand.
const (
	input unit = iota
	output
	cacheRead
	cacheWrite
	cacheWrite1h
	inputAudio
	cacheReadAudio
	inputImage
	outputAudio
	outputImage
	reasoning
	requests
	webSearches
	fileSearches
	units
)

// unitKeys are the catalogue's names for the units.
var unitKeys = [units]string{
	"input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "input_audio_mtok",
	"cache_audio_read_mtok", "input_image_mtok", "output_audio_mtok", "output_image_mtok", "output_reasoning_mtok",
	"requests_kcount", "web_searches_kcount", "storage_searches_kcount",
}

// rate is a unit's price in dollars. A step's price is for the whole of a call whose input is over its start.
type rate struct {
	Base  float64 `json:"base"`
	Steps []step  `json:"tiers"`
}

type step struct {
	Start int64   `json:"start"`
	Price float64 `json:"price"`
}

func (r *rate) at(inputTokens int64) float64 {
	usd := r.Base
	for _, s := range r.Steps {
		if inputTokens > s.Start {
			usd = s.Price
		}
	}
	return usd
}

func (r *rate) times(factor float64) *rate {
	scaled := &rate{r.Base * factor, slices.Clone(r.Steps)}
	for i := range scaled.Steps {
		scaled.Steps[i].Price *= factor
	}
	return scaled
}

// rates has nil for a unit with no price of its own. Its tokens are then billed as those that they are part of.
type rates [units]*rate

// timesTokens leaves the fees as they are.
func (r rates) timesTokens(factor float64) rates {
	for u := range requests {
		if r[u] != nil {
			r[u] = r[u].times(factor)
		}
	}
	return r
}

// microUSD bills each token once, at the most particular rate that it has.
func (r *rates) microUSD(u *Usage) (sum float64) {
	t, x := &u.Tokens, &u.Extras
	bill := func(what unit, count int64, whole *int64) int64 {
		if count = min(count, *whole); count <= 0 || r[what] == nil {
			return 0
		}
		*whole -= count
		sum += float64(count) * r[what].at(t.Input)
		return count
	}
	in, out := t.Input, t.Output
	cachedAudio := min(int64(x.CacheReadAudio), int64(x.InputAudio), t.CacheRead)
	bill(cacheRead, t.CacheRead-bill(cacheReadAudio, cachedAudio, &in), &in)
	bill(cacheWrite, t.CacheWrite-bill(cacheWrite1h, min(int64(x.CacheWrite1h), t.CacheWrite), &in), &in)
	if r[cacheRead] == nil && r[cacheReadAudio] == nil {
		cachedAudio = 0
	}
	bill(inputAudio, int64(x.InputAudio)-cachedAudio, &in)
	bill(inputImage, int64(x.InputImage), &in)
	bill(input, in, &in)
	bill(outputAudio, int64(x.OutputAudio), &out)
	bill(outputImage, int64(x.OutputImage), &out)
	bill(reasoning, t.Reasoning, &out)
	bill(output, out, &out)
	for i, count := range [...]int32{1, x.WebSearches, x.FileSearches} {
		if fee := r[requests+unit(i)]; fee != nil {
			sum += float64(count) * fee.at(t.Input) * 1000
		}
	}
	return sum
}

// worstMicroUSD bills text tokens at the dearest rate that each could have.
func (r *rates) worstMicroUSD(inputTokens, outputTokens int64) float64 {
	dearest := func(among ...unit) (usd float64) {
		for _, u := range among {
			if r[u] != nil {
				usd = max(usd, r[u].Base, r[u].at(inputTokens))
			}
		}
		return usd
	}
	return float64(inputTokens)*dearest(input, cacheRead, cacheWrite, cacheWrite1h) +
		float64(outputTokens)*dearest(output, reasoning) + dearest(requests)*1000
}
