package storetest

import (
	"bytes"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
)

var (
	seed  = flag.Uint64("store.seed", 1, "seed of the store's model-based test")
	steps = flag.Int("store.steps", 600, "operations in the store's model-based test")
)

// model is the contract as a map.
type model map[string][]byte

func (m model) write(batch *store.Batch) error {
	for _, condition := range batch.Conditions {
		value, present := m[string(condition.Key)]
		if present != (condition.Value != nil) || !bytes.Equal(value, condition.Value) {
			return store.ErrConflict
		}
	}
	for _, change := range batch.Changes {
		if change.Value == nil {
			delete(m, string(change.Key))
		} else {
			m[string(change.Key)] = change.Value
		}
	}
	return nil
}

func (m model) scan(r store.Range) []store.Entry {
	var entries []store.Entry
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(key, string(r.Prefix)) && key >= string(r.From) && (r.To == nil || key < string(r.To)) {
			entries = append(entries, store.Entry{Key: []byte(key), Value: m[key]})
		}
	}
	if r.Reverse {
		slices.Reverse(entries)
	}
	return entries
}

// dice draws keys from a small set, so that they collide and are prefixes of each other.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T {
	return choices[d.IntN(len(choices))]
}

func (d dice) key() []byte {
	key := space.Key(pick(d, store.TableAuth, store.TablePacks, store.TableListings, store.TableTimeline))
	for range d.IntN(4) {
		key = append(key, bytes.Repeat([]byte{pick[byte](d, 0, 0x80, 0xff)}, pick(d, 1, 8))...)
	}
	return key
}

func (d dice) prefix() []byte {
	key := d.key()
	return key[:pick(d, len(key), len(key), 1+d.IntN(len(key)))]
}

func (d dice) value() []byte {
	if d.IntN(100) == 0 {
		return Noise(byte(d.Uint()), pick(d, 1<<20-1, 1<<20, 4<<20+1))
	}
	return Noise(byte(d.Uint()), pick(d, 0, 1, 1, 30, 2000))
}

func (d dice) batch(m model) *store.Batch {
	var batch store.Batch
	for range pick(d, 1, 1, 2, 6) {
		key := d.key()
		switch d.IntN(10) {
		case 0, 1:
			batch.Conditions = append(batch.Conditions, store.Entry{Key: key, Value: m[string(key)]})
		case 2:
			batch.Conditions = append(batch.Conditions, store.Entry{Key: key, Value: pick(d, nil, d.value())})
		}
		if d.IntN(4) == 0 {
			batch.Delete(key)
		} else {
			batch.Put(key, d.value())
		}
	}
	return &batch
}

func (d dice) keyRange() store.Range {
	return store.Range{
		Prefix:  pick(d, nil, d.prefix()),
		From:    pick(d, nil, nil, d.prefix()),
		To:      pick(d, nil, nil, d.prefix()),
		Reverse: pick(d, true, false),
		Expect:  pick(d, 0, 1, 3),
	}
}

func agreesWithModel(t *testing.T, engine store.Engine) {
	t.Logf("-store.seed=%d", *seed)
	d, m := dice{rand.New(rand.NewPCG(*seed, 0))}, model{}
	for step := range *steps {
		switch roll := d.IntN(100); {
		case roll < 55:
			batch := d.batch(m)
			require.ErrorIs(t, engine.Write(t.Context(), batch), m.write(batch), "step %d", step)
		case roll < 70:
			keys := [][]byte{d.key(), d.key(), d.key()}
			values, err := engine.Get(t.Context(), keys...)
			require.NoError(t, err)
			for i, key := range keys {
				RequireSame(t, []store.Entry{{Key: key, Value: m[string(key)]}}, []store.Entry{{Key: key, Value: values[i]}})
			}
		case roll < 90:
			r := d.keyRange()
			RequireSame(t, m.scan(r), Scan(t, engine, r))
		case roll < 96:
			r, visits := d.keyRange(), 0
			require.NoError(t, engine.Scan(t.Context(), r, func(_, _ []byte) error { visits++; return store.StopIf(visits == 2) }))
			require.Equal(t, min(2, len(m.scan(r))), visits, "step %d", step)
		case roll < 99:
			prefix := d.prefix()
			require.NoError(t, engine.Drop(t.Context(), prefix))
			maps.DeleteFunc(m, func(key string, _ []byte) bool { return strings.HasPrefix(key, string(prefix)) })
		default:
			require.NoError(t, engine.Reclaim(t.Context()))
		}
	}
	RequireSame(t, m.scan(store.Range{}), Scan(t, engine, store.Range{}))
}
