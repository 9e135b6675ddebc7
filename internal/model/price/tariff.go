package price

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Tariff is what one offer costs at any time.
type Tariff struct {
	// Listing names what the price was taken from: "provider/model" in the catalogue, or the operator's name for the model.
	Listing string
	// periods are tried from the last. The first always applies.
	periods []period
}

// period is the rates from a day on, or in certain hours from that day on.
type period struct {
	since Minute
	hours *hours
	rates rates
}

// hours are the minutes of a UTC day in [from, to), which may pass midnight.
type hours struct {
	from, to Minute
	// weekdaysSince is when they ceased to apply on Saturdays and Sundays in Beijing, or 0.
	weekdaysSince Minute
}

const minutesADay = 24 * 60

func (h *hours) hold(at Minute) bool {
	if h.weekdaysSince != 0 && at >= h.weekdaysSince {
		if day := (at + 8*60).time().Weekday(); day == time.Saturday || day == time.Sunday {
			return false
		}
	}
	return (at-h.from+minutesADay)%minutesADay < (h.to-h.from+minutesADay)%minutesADay
}

func ratesAt(periods []period, at Minute) *rates {
	for i := len(periods) - 1; i > 0; i-- {
		if p := &periods[i]; at >= p.since && (p.hours == nil || p.hours.hold(at)) {
			return &p.rates
		}
	}
	return &periods[0].rates
}

// NanoUSD returns what a call's usage costs, in billionths of a dollar.
func (t *Tariff) NanoUSD(u *Usage) int64 {
	return wholeNanoUSD(ratesAt(t.periods, u.Minute).microUSD(u))
}

// WorstNanoUSD is the most that a call of text within those bounds can cost, at any hour from a time on.
func (t *Tariff) WorstNanoUSD(at time.Time, inputTokens, outputTokens int64) int64 {
	now := MinuteOf(at.UnixNano())
	worst := ratesAt(t.periods, now).worstMicroUSD(inputTokens, outputTokens)
	for i := range t.periods {
		if p := &t.periods[i]; p.hours != nil {
			worst = max(worst, p.rates.worstMicroUSD(inputTokens, outputTokens))
		}
	}
	return int64(math.Ceil(min(worst*1000, mostNanoUSD)))
}

// Price returns the rates of a short prompt at a time.
func (t *Tariff) Price(at time.Time) Price {
	r := ratesAt(t.periods, MinuteOf(at.UnixNano()))
	base := func(u unit) float64 { return cmp.Or(r[u], &rate{}).Base }
	return Price{base(input), base(output), base(cacheRead), base(cacheWrite), base(cacheWrite1h), base(requests) / 1000}
}

// tariff applies an offer's tier and region to a model's standard rates.
func (m *model) tariff(seller *provider, terms Offer) *Tariff {
	t := &Tariff{Listing: seller.ID + "/" + m.ID, periods: slices.Clone(m.periods)}
	variants := m.variants[terms.Tier]
	for i := range t.periods {
		p := &t.periods[i]
		if len(variants) > 0 {
			p.rates = m.vary(p, variants)
		}
		for _, s := range surcharges {
			if (s.tier == "" || len(variants) == 0) && s.applies(seller.ID, m.ID, terms) {
				p.rates = p.rates.timesTokens(s.factor)
			}
		}
	}
	return t
}

// vary returns a period's rates in a service tier. The catalogue dates a tier's rates by when it checked them, so
// at other times they are taken to stand in the same ratio to the standard ones.
func (m *model) vary(standard *period, variants []period) rates {
	variant := &variants[0]
	for i := range variants {
		if variants[i].since <= standard.since {
			variant = &variants[i]
		}
	}
	then, varied := ratesAt(m.periods, variant.since), standard.rates
	for u, own := range variant.rates {
		switch {
		case own == nil:
		case then[u] == varied[u] || then[u] == nil || varied[u] == nil || then[u].Base == 0:
			varied[u] = own
		default:
			varied[u] = varied[u].times(own.Base / then[u].Base)
		}
	}
	return varied
}

// surcharge is a factor on token rates that a provider's own pages give and the catalogue does not.
type surcharge struct {
	providers []string
	models    *regexp.Regexp // nil for all
	tier      string
	region    func(string) bool
	factor    float64
}

func (s *surcharge) applies(provider, model string, terms Offer) bool {
	return slices.Contains(s.providers, provider) && (s.models == nil || s.models.MatchString(model)) &&
		(s.tier == "" || s.tier == terms.Tier) && (s.region == nil || s.region(regionOf(terms)))
}

// regionOf also reads the region in the name of a Vertex AI host.
func regionOf(o Offer) string {
	if region, regional := strings.CutSuffix(o.Host, "-aiplatform.googleapis.com"); regional && o.Region == "" {
		return region
	}
	return strings.ToLower(o.Region)
}

var surcharges = []surcharge{
	{providers: []string{"anthropic", "aws", "azure", "google", "groq", "mistral", "openai"}, tier: "batch", factor: 0.5},
	{providers: []string{"aws", "google", "openai"}, tier: "flex", factor: 0.5},
	{providers: []string{"aws"}, tier: "priority", factor: 1.75},
	{providers: []string{"google"}, models: regexp.MustCompile(`^gemini`), tier: "priority", factor: 1.8},
	{providers: []string{"anthropic"}, models: regexp.MustCompile(`^claude-opus-(4-8|5)`), tier: "fast", factor: 2},
	{providers: []string{"anthropic"}, models: regexp.MustCompile(`^claude-[a-z]+-(4-[6-9]|[5-9])`), factor: 1.1,
		region: func(region string) bool { return region == "us" }},
	{providers: []string{"google"}, models: regexp.MustCompile(`^claude-[a-z]+-(4-[5-9]|[5-9])`), factor: 1.1,
		region: func(region string) bool { return region != "" && region != "global" }},
}

// deepSeekWeekends is the day from which DeepSeek's peak hours are on weekdays only.
var deepSeekWeekends = MinuteOf(time.Date(2026, 8, 23, 0, 0, 0, 0, time.UTC).UnixNano())
