package badger

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/store"
	"github.com/lenscol/lenscol/internal/store/storetest"
)

func open(t testing.TB, dir string) *Engine {
	t.Helper()
	engine, err := Open(dir, Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func TestBehaviour(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Engine { return open(t, t.TempDir()) })
}
