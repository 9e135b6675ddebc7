// Package enginetest runs a test on both engines.
package enginetest

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/store/mongo"
	"github.com/lenscol/lenscol/internal/storage/store/mongo/cluster"
)

// Test is given an empty store.
type Test = func(t *testing.T, engine store.Engine)

// Run runs each test on Badger and on MongoDB. They share one MongoDB server, which takes seconds to start.
func Run(t *testing.T, tests map[string]Test) {
	each := func(t *testing.T, open func(*testing.T) store.Engine) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(t, open(t)) })
		}
	}
	t.Run("badger", func(t *testing.T) { each(t, func(t *testing.T) store.Engine { return Badger(t) }) })
	t.Run("mongodb", func(t *testing.T) {
		lenstest.NeedProgram(t, "mongod")
		server, err := cluster.Start(t.Context(), cluster.Options{Dir: t.TempDir(), Members: []int{1}})
		require.NoError(t, err)
		t.Cleanup(server.Stop)
		each(t, func(t *testing.T) store.Engine {
			engine, err := mongo.Open(t.Context(), server.URI(rand.Text()))
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, engine.Close()) })
			return engine
		})
	})
}

// Badger opens an empty store until the test ends.
func Badger(t testing.TB) store.Engine {
	engine, err := badger.Open(t.TempDir(), badger.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// Shared lets a test play several processes on one engine.
type Shared struct{ store.Engine }

// Exclusive implements store.Engine.
func (Shared) Exclusive() bool { return false }
