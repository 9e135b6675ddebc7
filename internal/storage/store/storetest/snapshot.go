package storetest

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// wholeScanIsSnapshot changes the store under a scan that is too long to have been fetched at once.
func wholeScanIsSnapshot(t *testing.T, engine store.Engine) {
	var want []store.Entry
	for i := range 5000 {
		want = append(want, store.Entry{Key: Key(store.TableErased, i), Value: []byte("old")})
	}
	last := store.Entry{Key: Key(store.TableTimeline, 1), Value: []byte("old")}
	want = append(want, store.Entry{Key: Key(store.TablePacks, 1), Value: Noise(1, 5<<20)}, last)
	Write(t, engine, want...)

	var got []store.Entry
	require.NoError(t, engine.Scan(t.Context(), store.Range{}, func(key, value []byte) error {
		if len(got) == 0 {
			Write(t, engine, store.Entry{Key: last.Key, Value: []byte("new")}, store.Entry{Key: Key(store.TableVolumes, 1), Value: []byte("new")})
			require.NoError(t, engine.Drop(t.Context(), space.Key(store.TablePacks)))
			require.Nil(t, Get(t, engine, Key(store.TablePacks, 1)))
		}
		got = append(got, store.Entry{Key: bytes.Clone(key), Value: bytes.Clone(value)})
		return nil
	}))
	RequireSame(t, want, got)
}
