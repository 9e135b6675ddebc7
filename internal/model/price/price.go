// Package price knows what model calls cost.
package price

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/lru"
)

// Price is the operator's own for a model, in US dollars. A cache price of zero means the input price,
// and one of zero for an hour's cache means that of any write.
type Price struct {
	InputPerMTok        float64 `json:"inputPerMTok" mapstructure:"input_per_mtok"`
	OutputPerMTok       float64 `json:"outputPerMTok" mapstructure:"output_per_mtok"`
	CacheReadPerMTok    float64 `json:"cacheReadPerMTok,omitzero" mapstructure:"cache_read_per_mtok"`
	CacheWritePerMTok   float64 `json:"cacheWritePerMTok,omitzero" mapstructure:"cache_write_per_mtok"`
	CacheWrite1hPerMTok float64 `json:"cacheWrite1hPerMTok,omitzero" mapstructure:"cache_write_1h_per_mtok"`
	PerCall             float64 `json:"perCall,omitzero" mapstructure:"per_call"`
}

// Tariff returns the price as one that holds at any time and on any terms.
func (p Price) Tariff(name string) (*Tariff, error) {
	var r rates
	for u, usd := range map[unit]float64{
		input: p.InputPerMTok, output: p.OutputPerMTok, cacheRead: p.CacheReadPerMTok, cacheWrite: p.CacheWritePerMTok,
		cacheWrite1h: p.CacheWrite1hPerMTok, requests: p.PerCall,
	} {
		if !isPrice(usd) {
			return nil, fmt.Errorf("the price of %q has %v; use dollars for a million tokens, from 0 to %d", name, usd, limits.CallUSD)
		}
		if u == requests {
			usd *= 1000
		}
		if usd != 0 {
			r[u] = &rate{Base: usd}
		}
	}
	return &Tariff{Listing: name, periods: []period{{rates: r}}}, nil
}

// Spelling makes "Claude-Haiku-4.5" and "claude-haiku-4-5" one name.
func Spelling(model string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(model)), ".", "-")
}

// List is the operator's prices over a catalogue. It never changes, and is safe for concurrent use.
type List struct {
	catalogue *Catalogue
	own       map[string]*Tariff // by Spelling
	// found spares matching a name for every call.
	found *lru.Cache[Offer, *Tariff]
}

const rememberedOffers = 4096

// NewList puts the operator's prices, by model or by provider/model, over a catalogue. Nil is the built-in one.
func NewList(catalogue *Catalogue, own map[string]Price) (*List, error) {
	l := &List{catalogue, map[string]*Tariff{}, lru.New[Offer, *Tariff](rememberedOffers)}
	for name, p := range own {
		tariff, err := p.Tariff(name)
		if err != nil {
			return nil, err
		}
		if other := l.own[Spelling(name)]; other != nil && own[other.Listing] != p {
			return nil, fmt.Errorf("%q has two prices, under names that differ only in case, dots or dashes; keep one", Spelling(name))
		}
		l.own[Spelling(name)] = tariff
	}
	return l, nil
}

// Catalogue returns the catalogue in use.
func (l *List) Catalogue() *Catalogue {
	if l.catalogue == nil {
		return Builtin()
	}
	return l.catalogue
}

// Tariff returns what an offer costs, or nil if that is not known.
func (l *List) Tariff(o Offer) *Tariff {
	tariff, known := l.found.Get(o)
	if !known {
		if tariff = l.ownTariff(o); tariff == nil {
			tariff = l.Catalogue().find(o)
		}
		for _, text := range []*string{&o.Model, &o.Provider, &o.RequestedModel, &o.Tier, &o.Host, &o.Region} {
			*text = strings.Clone(*text) // it may be part of something large
		}
		l.found.Put(o, tariff, 1)
	}
	return tariff
}

func (l *List) ownTariff(o Offer) *Tariff {
	for _, name := range []string{o.Model, o.RequestedModel} {
		for _, form := range plainerForms(Spelling(name)) {
			for _, key := range []string{Spelling(o.Provider) + "/" + form, form} {
				if tariff := l.own[key]; tariff != nil && form != "" {
					return tariff
				}
			}
		}
	}
	return nil
}

// Bill adds up charges.
func (l *List) Bill(charges ...Charge) (b Bill) {
	var tariff *Tariff
	for i := range charges {
		if i == 0 || charges[i].Offer != charges[i-1].Offer {
			tariff = l.Tariff(charges[i].Offer)
		}
		b.Add(tariff, &charges[i].Usage)
	}
	return b
}

// Table holds the list that is in force, which the operator can change while the server runs.
type Table struct {
	list atomic.Pointer[List]
}

// New returns a table of the operator's prices over the built-in catalogue.
func New(own map[string]Price) (*Table, error) {
	list, err := NewList(nil, own)
	t := &Table{}
	t.Set(list)
	return t, err
}

// List returns the prices in force. Use one list for all of an answer.
func (t *Table) List() *List { return t.list.Load() }

// Set puts another list in force.
func (t *Table) Set(list *List) { t.list.Store(list) }
