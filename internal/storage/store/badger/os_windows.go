package badger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func allocated(info fs.FileInfo) int64 {
	return info.Size()
}

// syncFolder does nothing: Windows cannot sync a folder.
func syncFolder(string) error {
	return nil
}

// lockFolder holds a file that Windows lets no one else open, and removes when it is closed.
func lockFolder(dir string, _ bool) (io.Closer, error) {
	const (
		deleteOnClose    = 0x04000000
		sharingViolation = syscall.Errno(32)
	)
	path := filepath.Join(dir, "LOCK")
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, 0, nil, syscall.OPEN_ALWAYS, deleteOnClose, 0)
	if errors.Is(err, sharingViolation) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}
