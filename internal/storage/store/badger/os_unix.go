//go:build unix

package badger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// folderLock holds a data folder, and its index folder, which is what format 1 locked.
type folderLock []*os.File

// lockFolder writes nothing. Any number of readers may share a folder.
func lockFolder(dir string, shared bool) (io.Closer, error) {
	how := syscall.LOCK_EX
	if shared {
		how = syscall.LOCK_SH
	}
	var lock folderLock
	for _, path := range []string{dir, filepath.Join(dir, indexLayout.name)} {
		folder, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			break
		}
		if err == nil {
			lock = append(lock, folder)
			err = syscall.Flock(int(folder.Fd()), how|syscall.LOCK_NB)
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrLocked
		}
		if err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return lock, nil
}

func (l folderLock) Close() (err error) {
	for _, folder := range l {
		// A child process that is starting has the file open too, and would keep the lock.
		err = errors.Join(err, syscall.Flock(int(folder.Fd()), syscall.LOCK_UN), folder.Close())
	}
	return err
}
