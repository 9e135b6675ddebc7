// Package archivetest gives tests a real archive in a temporary folder.
package archivetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
)

// New opens an archive on Badger, without background upkeep, until the test ends.
func New(t testing.TB) *archive.Archive { return NewWith(t, archive.Options{Manual: true}) }

// NewWith is New with the caller's options.
func NewWith(t testing.TB, options archive.Options) *archive.Archive {
	t.Helper()
	engine, err := badger.Open(t.TempDir(), badger.Options{})
	require.NoError(t, err)
	a, err := archive.Open(t.Context(), engine, options)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, a.Close())
		require.NoError(t, engine.Close())
	})
	return a
}

// Send stores an OTLP protobuf request.
func Send(t testing.TB, instance *archive.Instance, signal otlp.Signal, body []byte) archive.Rejected {
	t.Helper()
	records, err := new(otlp.Parser).Request(signal, body)
	require.NoError(t, err)
	rejected, err := instance.Append(t.Context(), records)
	require.NoError(t, err)
	return rejected
}
