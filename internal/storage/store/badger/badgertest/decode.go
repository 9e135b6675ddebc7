// Package badgertest looks into a data folder's files, below the engine.
package badgertest

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// FilesHolding returns the files under dir in which text occurs, as they stand or in any version of any
// entry once decompressed. It looks again if a file was being written or removed meanwhile.
func FilesHolding(t testing.TB, dir string, text []byte) (paths []string) {
	t.Helper()
	look := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		holds := bytes.Contains(content, text)
		if err == nil && !holds && filepath.Ext(path) == ".sst" && filepath.Base(filepath.Dir(path)) == "index" {
			holds, err = tableHolds(content, text)
		}
		if holds {
			paths = append(paths, path)
		}
		return err
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		paths = nil
		require.NoError(t, filepath.WalkDir(dir, look))
	}, time.Minute, 10*time.Millisecond)
	return paths
}

func tableHolds(content, text []byte) (bool, error) {
	// A whole file ends with the length of its checksum. Badger panics on one that is still being filled.
	if len(content) == 0 || content[len(content)-1] == 0 {
		return false, errors.New("a sorted file is unfinished")
	}
	file, err := table.OpenInMemoryTable(content, 1, &table.Options{Compression: options.ZSTD, BlockSize: 4 << 10})
	if err != nil {
		return false, err
	}
	entries := file.NewIterator(table.NOCACHE)
	defer entries.Close()
	var seen uint32
	for entries.Rewind(); entries.Valid(); entries.Next() {
		if seen++; bytes.Contains(entries.Key(), text) || bytes.Contains(entries.Value().Value, text) {
			return true, nil
		}
	}
	if seen != file.KeyCount() {
		return false, errors.New("a sorted file cannot be decoded")
	}
	return false, nil
}
