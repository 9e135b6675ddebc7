//go:build unix

package badger

import (
	"io/fs"
	"syscall"

	"github.com/dgraph-io/ristretto/v2/z"
)

func allocated(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return info.Size()
}

func syncFolder(dir string) error {
	return z.SyncDir(dir)
}
