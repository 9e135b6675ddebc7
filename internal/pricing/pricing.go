// Package pricing keeps the prices and the catalogue that the owner sets while the server runs.
package pricing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// Refusal says why a price or a catalogue was not taken, in words fit for the owner.
type Refusal struct{ error }

type saved struct {
	// Revision counts the changes, so that a process can tell when another has made one.
	Revision int64
	Prices   []ModelPrice
}

var (
	savedPrices    = records.Declare(records.Type[saved]{Name: "prices"}).At(records.WholeStore, "")
	savedCatalogue = records.Declare(records.Type[price.Catalogue]{
		Name: "price catalogue", Codec: &records.Codec[price.Catalogue]{Encode: (*price.Catalogue).Encode, Decode: price.ParseCatalogue},
	}).At(records.WholeStore, "")
)

// RefreshEvery is how often a process that shares its store should call Refresh.
const RefreshEvery = 2 * time.Second

// Keeper holds a table in step with the config and with what is saved.
type Keeper struct {
	db         *records.DB
	table      price.Table
	configured map[string]price.Price

	mu   sync.Mutex
	last *saved
}

// Open reads what is saved, and puts the config's prices over it.
func Open(ctx context.Context, db *records.DB, configured map[string]price.Price) (*Keeper, error) {
	k := &Keeper{db: db, configured: configured}
	return k, k.Refresh(ctx)
}

// Table always holds the prices in force.
func (k *Keeper) Table() *price.Table { return &k.table }

// Refresh takes in what any process has saved.
func (k *Keeper) Refresh(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	now, err := savedPrices.Read(ctx, k.db)
	if errors.Is(err, records.ErrNotFound) {
		now = &saved{}
	} else if err != nil {
		return err
	}
	if k.last != nil && k.last.Revision == now.Revision {
		return nil
	}
	catalogue, err := savedCatalogue.Read(ctx, k.db)
	switch {
	case errors.Is(err, records.ErrNotFound):
	case err != nil:
		return err
	case catalogue.Date < price.Builtin().Date: // the binary is newer
		catalogue = price.Builtin().Over(catalogue)
	default:
		catalogue = catalogue.Over(price.Builtin())
	}
	own := map[string]price.Price{}
	for _, p := range k.ownPrices(now) {
		own[p.Model] = p.Price
	}
	list, err := price.NewList(catalogue, own)
	if err == nil {
		k.last = now
		k.table.Set(list)
	}
	return err
}

// Prices is what the owner can see and change.
type Prices struct {
	Catalogue Catalogue `json:"catalogue"`
	// Own come before the catalogue. They are sorted by model.
	Own []ModelPrice `json:"own"`
}

// Catalogue describes the one in use.
type Catalogue struct {
	Source string `json:"source"`
	Date   string `json:"date"`
	Models int    `json:"models"`
}

// ModelPrice is the operator's price for a model, or for provider/model.
type ModelPrice struct {
	Model string `json:"model"`
	price.Price
	// Configured prices come from the config file, and can be changed only there.
	Configured bool `json:"configured,omitzero"`
}

func (k *Keeper) ownPrices(s *saved) []ModelPrice {
	own := slices.DeleteFunc(append([]ModelPrice{}, s.Prices...), func(p ModelPrice) bool { return k.isConfigured(p.Model) })
	for model, p := range k.configured {
		own = append(own, ModelPrice{model, p, true})
	}
	slices.SortFunc(own, func(a, b ModelPrice) int { return cmp.Compare(a.Model, b.Model) })
	return own
}

func (k *Keeper) isConfigured(model string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(k.configured)), func(name string) bool { return sameModel(name, model) })
}

func sameModel(a, b string) bool { return price.Spelling(a) == price.Spelling(b) }

// Prices returns those in force.
func (k *Keeper) Prices(ctx context.Context) (Prices, error) {
	if err := k.Refresh(ctx); err != nil {
		return Prices{}, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.table.List().Catalogue()
	return Prices{Catalogue{c.Source, c.Date, c.Models()}, k.ownPrices(k.last)}, nil
}

// Set saves a model's price, or removes it if that is nil.
func (k *Keeper) Set(ctx context.Context, model string, p *price.Price) (Prices, error) {
	model = strings.TrimSpace(model)
	if length := utf8.RuneCountInString(model); length == 0 || length > limits.IDLength {
		return Prices{}, Refusal{fmt.Errorf("a model's name must have 1 to %d characters", limits.IDLength)}
	}
	if k.isConfigured(model) {
		return Prices{}, Refusal{fmt.Errorf("the price of %q is set in the config file: change it there", model)}
	}
	if p != nil {
		if _, err := p.Tariff(model); err != nil {
			return Prices{}, Refusal{err}
		}
	}
	return k.change(ctx, func(_ *records.Tx, s *saved) error {
		had := len(s.Prices)
		s.Prices = slices.DeleteFunc(s.Prices, func(old ModelPrice) bool { return sameModel(old.Model, model) })
		switch {
		case p == nil && len(s.Prices) == had:
			return Refusal{fmt.Errorf("no price is saved for %q", model)}
		case len(s.Prices) >= limits.OwnPrices:
			return Refusal{fmt.Errorf("at most %d prices can be saved: put more in a catalogue", limits.OwnPrices)}
		case p != nil:
			s.Prices = append(s.Prices, ModelPrice{Model: model, Price: *p})
		}
		return nil
	})
}

// Update puts a catalogue file over the built-in one, in place of any earlier file.
func (k *Keeper) Update(ctx context.Context, file []byte) (Prices, error) {
	catalogue, err := price.ParseCatalogue(file)
	if err != nil {
		return Prices{}, Refusal{err}
	}
	catalogue.Source = cmp.Or(catalogue.Source, "an uploaded file")
	if _, err := time.Parse(time.DateOnly, catalogue.Date); err != nil {
		catalogue.Date = time.Now().UTC().Format(time.DateOnly)
	}
	return k.change(ctx, func(tx *records.Tx, _ *saved) error {
		savedCatalogue.Put(tx, catalogue)
		return nil
	})
}

// Reset goes back to the built-in catalogue.
func (k *Keeper) Reset(ctx context.Context) (Prices, error) {
	return k.change(ctx, func(tx *records.Tx, _ *saved) error {
		savedCatalogue.Delete(tx)
		return nil
	})
}

func (k *Keeper) change(ctx context.Context, apply func(*records.Tx, *saved) error) (Prices, error) {
	err := k.db.Update(func(tx *records.Tx) error {
		s, err := savedPrices.GetOrZero(tx)
		if err == nil {
			err = apply(tx, s)
		}
		if err == nil {
			s.Revision++
			savedPrices.Put(tx, s)
		}
		return err
	}, savedPrices)
	if err != nil {
		return Prices{}, err
	}
	return k.Prices(ctx)
}
