// Package badgertest looks into a data folder's files, below the engine.
package badgertest

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/stretchr/testify/require"
)

// FilesHolding returns the files under dir in which text occurs, as they stand or in any version of any
// entry once decompressed. Nothing may be writing there.
func FilesHolding(t testing.TB, dir string, text []byte) []string {
	t.Helper()
	var paths []string
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		compressed := filepath.Ext(path) == ".sst" && filepath.Base(filepath.Dir(path)) == "index"
		if bytes.Contains(content, text) || compressed && tableHolds(t, content, text) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func tableHolds(t testing.TB, content, text []byte) bool {
	file, err := table.OpenInMemoryTable(content, 1, &table.Options{Compression: options.ZSTD, BlockSize: 4 << 10})
	require.NoError(t, err)
	entries := file.NewIterator(table.NOCACHE)
	defer entries.Close()
	var seen uint32
	for entries.Rewind(); entries.Valid(); entries.Next() {
		if seen++; bytes.Contains(entries.Key(), text) || bytes.Contains(entries.Value().Value, text) {
			return true
		}
	}
	require.Equal(t, file.KeyCount(), seen, "entries decoded")
	return false
}
