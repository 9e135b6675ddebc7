package badger

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	formatFile = "FORMAT"
	// folderFormat is stamped on a folder before anything is written that an earlier lenscol would misread.
	// A folder of format 2 differs only in having no long packs.
	folderFormat = max(3, store.FormatVersion)
)

var (
	// ErrLocked means that another process has the folder open.
	ErrLocked = errors.New("is in use by another lenscol")
	// ErrNoStore means that a store which must exist does not.
	ErrNoStore = errors.New("holds no lenscol store")
)

// holdsStore reports whether a folder has any part of a store. One whose making was cut short has none.
func holdsStore(dir string) bool {
	if exists(filepath.Join(dir, formatFile)) || exists(filepath.Join(dir, longFolder)) {
		return true
	}
	return !exists(filepath.Join(dir, formatFile+unfinishedSuffix)) &&
		slices.ContainsFunc(append(storeParts(), repairedFolder), func(name string) bool { return exists(filepath.Join(dir, name)) })
}

func storeParts() []string {
	return []string{indexLayout.name, packsLayout.name, longFolder, journalFolder, spareFile, formatFile}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// readFormat returns 0 if the file is missing or holds no number.
func readFormat(dir string) (int, error) {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	version, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return max(version, 0), nil
}

func stampFormat(dir string) error {
	return writeFile(filepath.Join(dir, formatFile), func(w io.Writer) error {
		_, err := fmt.Fprintln(w, folderFormat)
		return err
	})
}

func describeOpenError(dir string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrLocked):
		return fmt.Errorf("the data folder %s %w: stop that one, or choose another folder", dir, ErrLocked)
	case errors.Is(err, store.ErrDamaged):
		return err
	default:
		return fmt.Errorf("cannot open the data folder %s: %w", dir, err)
	}
}

const unfinishedSuffix = ".tmp"

// writeFile makes a file appear whole and durable, or not at all.
func writeFile(path string, write func(io.Writer) error) error {
	file, err := createUnfinished(path)
	if err != nil {
		return err
	}
	return finishFile(file, write(file))
}

func createUnfinished(path string) (*os.File, error) {
	return os.OpenFile(path+unfinishedSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// finishFile gives an unfinished file its name, or removes it if writing it failed.
func finishFile(file *os.File, written error) error {
	if err := errors.Join(written, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), strings.TrimSuffix(file.Name(), unfinishedSuffix)); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(file.Name()))
}

func openSized(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
