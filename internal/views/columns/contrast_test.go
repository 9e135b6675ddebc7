package columns

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// One turn in fifty is in each set, and two in five of those with the set's planted pair, if it has one.
func TestContrastsFindAPlantedPairAndNothingElse(t *testing.T) {
	const turns, sets = 100_000, 40
	w := newWorld(t, enginetest.Badger(t))
	sizes := []int{3, 6, 12, 4, 8, 20}
	trait := func(label, value int) Trait { return Trait{fmt.Sprint("label", label), fmt.Sprint("v", value)} }
	traits, planted := make([][]Trait, len(sizes)), make([][]Trait, sets)
	for label, size := range sizes {
		for value := range size {
			traits[label] = append(traits[label], trait(label, value))
		}
	}
	for set := range sets / 2 {
		for _, label := range w.rng.Perm(len(sizes))[:2] {
			planted[set] = append(planted[set], pick(w.rng, traits[label]...))
		}
	}
	members, customers := make([][]catalog.Ref, sets), rand.NewZipf(w.rng, 1.2, 8, 4999)
	var changes []catalog.Change
	for n := range turns {
		e := &catalog.Entry{Summary: turn.Summary{ID: otlp.TraceID{1}, Start: int64(n), User: fmt.Sprint(customers.Uint64(), "-", w.rng.IntN(20))}}
		e.ID[1], e.ID[2], e.ID[3] = byte(n), byte(n>>8), byte(n>>16)
		for label := range sizes {
			e.Labels = append(e.Labels, turn.Label{Key: traits[label][0].Column, Value: pick(w.rng, traits[label]...).Name})
		}
		hasTrait := func(t Trait) bool { return e.Labels[t.Column[len("label")]-'0'].Value == t.Name }
		for set, pair := range planted {
			if w.rng.IntN(50) == 0 || pair != nil && hasTrait(pair[0]) && hasTrait(pair[1]) && w.rng.IntN(5) < 2 {
				members[set] = append(members[set], e.Ref())
			}
		}
		if changes = append(changes, catalog.Change{New: e}); len(changes) == 10_000 {
			w.apply(changes...)
			changes = nil
		}
	}
	w.read(func(s *Snapshot) {
		all := must(s.Select(w.ctx, Where{Window: catalog.Always}, nil))
		for set, pair := range planted {
			chosen := must(s.Select(w.ctx, Where{Window: catalog.Always, Among: members[set]}, nil))
			contrasts := must(all.Contrasts(w.ctx, chosen, func(Trait) Relevance { return Telling }))
			if assert.Len(t, contrasts, len(pair)/2, "set %d", set) && pair != nil {
				assert.ElementsMatch(t, pair, contrasts[0].Traits, "set %d", set)
			}
		}
	})
}
