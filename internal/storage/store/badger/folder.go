package badger

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/storage/store"
)

const formatFile = "FORMAT"

var (
	// ErrLocked means that another process has the folder open.
	ErrLocked = errors.New("is in use by another lenscol")
	// ErrNoStore means that a store which must exist does not.
	ErrNoStore = errors.New("holds no lenscol store")
)

// prepareFolder checks a store's format before Badger touches any file, or stamps a new one.
func prepareFolder(dir string, mustExist bool) error {
	path := filepath.Join(dir, formatFile)
	text, err := os.ReadFile(path)
	switch {
	case err == nil:
		return checkFormat(dir, string(text))
	case !errors.Is(err, fs.ErrNotExist):
		return describeOpenError(dir, err)
	case mustExist:
		return fmt.Errorf("%s %w", dir, ErrNoStore)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return describeOpenError(dir, err)
	}
	return describeOpenError(dir, writeFile(path, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, store.FormatVersion)
		return err
	}))
}

func checkFormat(dir, text string) error {
	version, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return fmt.Errorf("%s does not hold a format version", filepath.Join(dir, formatFile))
	}
	if version > store.FormatVersion {
		return fmt.Errorf("the data folder %s has format %d, newer than this lenscol's %d: upgrade lenscol", dir, version, store.FormatVersion)
	}
	return nil
}

func describeOpenError(dir string, err error) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "Another process is using this Badger database"): // Badger has no error value for it
		return fmt.Errorf("the data folder %s %w: stop that one, or choose another folder", dir, ErrLocked)
	default:
		return fmt.Errorf("cannot open the data folder %s: %w", dir, err)
	}
}

const unfinishedSuffix = ".tmp"

// writeFile makes a file appear whole and durable, or not at all.
func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path+unfinishedSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}
