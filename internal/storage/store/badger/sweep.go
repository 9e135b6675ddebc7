package badger

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sweepSoon is sweep for a caller that must not wait for long reads. The next start does what a stop cuts short.
func (e *Engine) sweepSoon(prefixes ...[]byte) {
	e.tidy(func() error {
		if err := e.sweep(context.Background(), prefixes...); !errors.Is(err, errClosed) {
			return err
		}
		return nil
	})
}

// sweep removes the files of long packs to which no key refers, in the volumes that the prefixes touch.
func (e *Engine) sweep(ctx context.Context, prefixes ...[]byte) error {
	folder := filepath.Join(e.dir, longFolder)
	volumes, err := listFolder(folder)
	for _, name := range volumes {
		volume, notHex := hex.DecodeString(name)
		touches := func(prefix []byte) bool { return bytes.HasPrefix(volume, prefix) || bytes.HasPrefix(prefix, volume) }
		if err == nil && notHex == nil && slices.ContainsFunc(prefixes, touches) {
			err = e.sweepVolume(ctx, filepath.Join(folder, name), volume)
		}
	}
	return err
}

func (e *Engine) sweepVolume(ctx context.Context, folder string, volume []byte) error {
	dead, live, err := e.deadFiles(folder, volume)
	if err != nil {
		return err
	}
	if len(dead) == 0 && live > 0 {
		return e.interrupted(ctx)
	}
	if err := e.awaitReaders(ctx, packsReader); err != nil {
		return err
	}
	for _, path := range dead {
		err = errors.Join(err, os.RemoveAll(path))
	}
	e.filing.Lock()
	defer e.filing.Unlock()
	if os.Remove(folder) == nil || !exists(folder) { // the first fails unless it is empty
		folder = filepath.Dir(folder)
	}
	return errors.Join(err, syncFolder(folder))
}

// deadFiles lists those that no later read can ask for, and counts the others.
func (e *Engine) deadFiles(folder string, volume []byte) (dead []string, live int, err error) {
	e.filing.Lock()
	names, err := listFolder(folder)
	s, release := e.snapshot(true)
	e.filing.Unlock()
	defer release()
	// After a failure, the journal may hold a reference that memory does not.
	if err := errors.Join(err, e.failed()); err != nil {
		return nil, 0, err
	}
	for _, name := range names {
		digits, _, _ := strings.Cut(name, "-")
		number, _ := hex.DecodeString(digits) // what is no number finds no reference
		key := slices.Concat(volume, number)
		value, err := s.held(key)
		if err != nil {
			return nil, 0, err
		}
		if path, r := filepath.Join(folder, name), referenceIn(key, value); r == nil || r.path(e.dir, key) != path {
			dead = append(dead, path)
		}
	}
	return dead, len(names) - len(dead), nil
}
