package price

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
)

// Catalogue lists providers' prices. Its file has the form of data.json in pydantic's genai-prices.
type Catalogue struct {
	// Source says where it came from, and Date is the day on which it was listed or taken in.
	Source    string      `json:"source"`
	Date      string      `json:"date"`
	Providers []*provider `json:"providers"`
}

type provider struct {
	ID            string   `json:"id"`
	APIPattern    string   `json:"api_pattern,omitempty"`
	ProviderMatch *match   `json:"provider_match,omitempty"`
	ModelMatch    *match   `json:"model_match,omitempty"`
	Fallbacks     []string `json:"fallback_model_providers,omitempty"`
	Models        []*model `json:"models"`

	api *regexp.Regexp
}

type model struct {
	ID    string `json:"id"`
	Match *match `json:"match"`
	// Prices is one set of rates, or a list of conditional ones.
	Prices   json.RawMessage `json:"prices"`
	Variants []conditional   `json:"price_variants,omitempty"`

	periods  []period
	variants map[string][]period // by tier, oldest first
}

type conditional struct {
	When       map[string]string `json:"when,omitempty"`
	Constraint struct {
		StartDate string `json:"start_date,omitempty"`
		StartTime string `json:"start_time,omitempty"`
		EndTime   string `json:"end_time,omitempty"`
	} `json:"constraint,omitzero"`
	Prices map[string]json.RawMessage `json:"prices"`
}

//go:embed catalogue.json
var builtinFile []byte

// Builtin returns the catalogue that the binary was built with.
var Builtin = sync.OnceValue(func() *Catalogue {
	c, err := ParseCatalogue(builtinFile)
	if err != nil {
		panic(err)
	}
	return c
})

// ParseCatalogue reads genai-prices' data.json, or what Encode wrote.
func ParseCatalogue(file []byte) (*Catalogue, error) {
	file = bytes.TrimSpace(bytes.TrimPrefix(file, []byte("\uFEFF")))
	c := &Catalogue{}
	var into any = c
	if bytes.HasPrefix(file, []byte("[")) {
		into = &c.Providers
	}
	if err := json.Unmarshal(file, into); err != nil {
		return nil, fmt.Errorf("this is not a price catalogue in the form of genai-prices' data.json: %w", err)
	}
	for i, p := range c.Providers {
		if p == nil || p.ID == "" {
			return nil, fmt.Errorf("provider %d of the catalogue has no id", i+1)
		}
		if err := p.compile(); err != nil {
			return nil, fmt.Errorf("provider %q: %w", p.ID, err)
		}
	}
	if c.Models() == 0 {
		return nil, errors.New("this lists no model with a price: a price catalogue has the form of genai-prices' data.json")
	}
	return c, nil
}

// Models counts the models of all providers.
func (c *Catalogue) Models() (count int) {
	for _, p := range c.Providers {
		count += len(p.Models)
	}
	return count
}

// Over returns the catalogue with the providers and models of an older one that it lacks, since old turns still need them.
func (c *Catalogue) Over(older *Catalogue) *Catalogue {
	merged := &Catalogue{c.Source, c.Date, slices.Clone(c.Providers)}
	for _, old := range older.Providers {
		i := slices.IndexFunc(merged.Providers, func(p *provider) bool { return p.ID == old.ID })
		if i < 0 {
			merged.Providers = append(merged.Providers, old)
			continue
		}
		p := *merged.Providers[i]
		p.api, p.ProviderMatch, p.ModelMatch = cmp.Or(p.api, old.api), cmp.Or(p.ProviderMatch, old.ProviderMatch), cmp.Or(p.ModelMatch, old.ModelMatch)
		if p.Fallbacks == nil {
			p.Fallbacks = old.Fallbacks
		}
		p.Models = slices.Concat(p.Models, slices.DeleteFunc(slices.Clone(old.Models), func(m *model) bool {
			return slices.ContainsFunc(p.Models, func(newer *model) bool { return newer.ID == m.ID })
		}))
		merged.Providers[i] = &p
	}
	return merged
}

// Encode writes what pricing needs of the catalogue, with a line for each model.
func (c *Catalogue) Encode() []byte {
	file, _ := json.Marshal(c) // it was read from JSON
	return append(bytes.ReplaceAll(file, []byte(`{"id":`), []byte("\n"+`{"id":`)), '\n')
}

func (p *provider) compile() (err error) {
	if p.APIPattern != "" {
		if p.api, err = regexp.Compile("^(?:" + p.APIPattern + ")"); err != nil {
			return err
		}
	}
	if err := errors.Join(p.ProviderMatch.compile(), p.ModelMatch.compile()); err != nil {
		return err
	}
	for i, m := range p.Models {
		if m == nil || m.ID == "" || m.Match == nil {
			return fmt.Errorf("model %d needs an id and a match", i+1)
		}
		if err := errors.Join(m.Match.compile(), m.compile(p)); err != nil {
			return fmt.Errorf("model %q: %w", m.ID, err)
		}
	}
	// Spans do not tell of the hours or pages that some models are billed by. Such a call is unpriced, not free.
	p.Models = slices.DeleteFunc(p.Models, func(m *model) bool { return m.periods == nil })
	return nil
}

func (m *model) compile(seller *provider) (err error) {
	listed := make([]conditional, 1)
	if bytes.HasPrefix(m.Prices, []byte("[")) {
		err = json.Unmarshal(m.Prices, &listed)
	} else {
		err = json.Unmarshal(m.Prices, &listed[0].Prices)
	}
	if err != nil || len(listed) == 0 {
		return errors.New("its prices are missing or cannot be read")
	}
	var firstChange Minute
	for _, c := range listed {
		p, err := c.period()
		if err != nil {
			return err
		}
		if p.rates == (rates{}) && len(c.Prices) > 0 {
			m.periods = nil
			return nil
		}
		// The catalogue cannot give one price both a day and hours. Hours that are listed after a day came with it.
		if firstChange = cmp.Or(firstChange, p.since); p.hours != nil {
			if p.since = firstChange; seller.ID == "deepseek" {
				p.hours.weekdaysSince = deepSeekWeekends
			}
		}
		m.periods = append(m.periods, p)
	}
	for _, c := range m.Variants {
		p, err := c.period()
		if err != nil {
			return err
		}
		if tier := cmp.Or(c.When["service_tier"], c.When["processing"]); tier != "" && len(c.When) == 1 {
			if m.variants == nil {
				m.variants = map[string][]period{}
			}
			m.variants[tier] = append(m.variants[tier], p)
			slices.SortStableFunc(m.variants[tier], func(a, b period) int { return cmp.Compare(a.since, b.since) })
		}
	}
	return nil
}

func (c *conditional) period() (p period, err error) {
	switch limit := c.Constraint; {
	case limit.StartDate != "":
		day, err := time.Parse(time.DateOnly, limit.StartDate)
		if err != nil {
			return p, fmt.Errorf("start_date %q is not a day such as 2026-03-13", limit.StartDate)
		}
		p.since = Minute(day.Unix() / 60)
	case limit.StartTime != "" || limit.EndTime != "":
		from, fromErr := time.Parse("15:04:05Z07:00", limit.StartTime)
		to, toErr := time.Parse("15:04:05Z07:00", limit.EndTime)
		if fromErr != nil || toErr != nil {
			return p, fmt.Errorf("%q to %q are not times such as 16:30:00Z", limit.StartTime, limit.EndTime)
		}
		ofDay := func(t time.Time) Minute { return Minute(t.UTC().Hour()*60 + t.UTC().Minute()) }
		p.hours = &hours{from: ofDay(from), to: ofDay(to)}
	}
	for u, key := range unitKeys {
		if text, listed := c.Prices[key]; listed && string(text) != "null" {
			if p.rates[u], err = parseRate(text); err != nil {
				return p, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return p, nil
}

func parseRate(text []byte) (*rate, error) {
	r := &rate{}
	var into any = &r.Base
	if bytes.HasPrefix(text, []byte("{")) {
		into = r
	}
	err := json.Unmarshal(text, into)
	if err != nil || !isPrice(r.Base) || slices.ContainsFunc(r.Steps, func(s step) bool { return !isPrice(s.Price) }) {
		return nil, fmt.Errorf("%.80s is not a price in dollars", text)
	}
	slices.SortFunc(r.Steps, func(a, b step) int { return cmp.Compare(a.Start, b.Start) })
	return r, nil
}

func isPrice(usd float64) bool { return usd >= 0 && usd <= limits.CallUSD }

// match is a condition on a name in lower case. One member is set.
type match struct {
	Equals     string   `json:"equals,omitempty"`
	StartsWith string   `json:"starts_with,omitempty"`
	EndsWith   string   `json:"ends_with,omitempty"`
	Contains   string   `json:"contains,omitempty"`
	Regex      string   `json:"regex,omitempty"`
	Or         []*match `json:"or,omitempty"`
	And        []*match `json:"and,omitempty"`

	pattern, excluded *regexp.Regexp
}

// lookahead finds the one use that the catalogue makes of a syntax that Go lacks: a leading (?!…).
var lookahead = regexp.MustCompile(`^\^\(\?!((?:[^()]|\([^()]*\))*)\)`)

func (m *match) compile() (err error) {
	if m == nil {
		return nil
	}
	for _, text := range []*string{&m.Equals, &m.StartsWith, &m.EndsWith, &m.Contains} {
		*text = strings.ToLower(*text)
	}
	pattern := m.Regex
	if found := lookahead.FindStringSubmatch(pattern); found != nil {
		pattern = "^" + pattern[len(found[0]):]
		m.excluded, err = regexp.Compile("^(?:" + found[1] + ")")
	}
	if pattern != "" && err == nil {
		m.pattern, err = regexp.Compile(pattern)
	}
	for _, part := range slices.Concat(m.Or, m.And) {
		err = errors.Join(err, part.compile())
	}
	return err
}

func (m *match) holds(name string) bool {
	switch {
	case m == nil:
		return false
	case m.Equals != "":
		return name == m.Equals
	case m.StartsWith != "":
		return strings.HasPrefix(name, m.StartsWith)
	case m.EndsWith != "":
		return strings.HasSuffix(name, m.EndsWith)
	case m.Contains != "":
		return strings.Contains(name, m.Contains)
	case m.pattern != nil:
		return m.pattern.MatchString(name) && (m.excluded == nil || !m.excluded.MatchString(name))
	case len(m.And) > 0:
		return !slices.ContainsFunc(m.And, func(part *match) bool { return !part.holds(name) })
	}
	return slices.ContainsFunc(m.Or, func(part *match) bool { return part.holds(name) })
}
