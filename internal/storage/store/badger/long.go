package badger

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// longFiles writes and removes the files of long packs. It goes by the commits, as the spare has them, and never by
// the tree, where one bruised block could hide thousands of references.
type longFiles struct {
	dir string
	// folders is held to make a file or to remove an empty folder.
	folders sync.Mutex

	mu   sync.Mutex
	live references
	// dead holds the paths that only reads in progress may still want.
	dead map[string]bool
	// removing is set while the background is at that.
	removing bool
}

// removeStrays removes what a crash left: files that were never committed, and those of deleted packs.
// It comes last in a start, when those deletions are durable. It makes the folder, which shows that the start got that far.
func (f *longFiles) removeStrays() error {
	wanted := map[string]bool{}
	for key, r := range f.live {
		wanted[r.path(f.dir, []byte(key))] = true
	}
	folder := filepath.Join(f.dir, longFolder)
	if err := errors.Join(os.MkdirAll(folder, 0o700), syncFolder(f.dir)); err != nil {
		return err
	}
	var strays []string
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !wanted[path] {
			strays = append(strays, path)
		}
		return err
	})
	return errors.Join(err, f.remove(strays))
}

// write returns once the pack's file is durable.
func (f *longFiles) write(key []byte, r reference, pack []byte) error {
	path := r.path(f.dir, key)
	file, err := f.create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(pack)
	volume := filepath.Dir(path)
	return errors.Join(err, file.Sync(), file.Close(), syncFolder(volume), syncFolder(filepath.Dir(volume)))
}

func (f *longFiles) create(path string) (*os.File, error) {
	f.folders.Lock()
	defer f.folders.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// remove also takes the folders that it leaves empty.
func (f *longFiles) remove(paths []string) (err error) {
	volumes := map[string]bool{}
	for _, path := range paths {
		volumes[filepath.Dir(path)] = true
		err = errors.Join(err, os.RemoveAll(path))
	}
	f.folders.Lock()
	defer f.folders.Unlock()
	for folder := range volumes {
		if filepath.Base(folder) != longFolder && (syscall.Rmdir(folder) == nil || !exists(folder)) { // Rmdir fails unless it is empty
			folder = filepath.Dir(folder)
		}
		err = errors.Join(err, syncFolder(folder))
	}
	return err
}

// replace takes in changes that reads can see by now, and returns the paths of the packs that they end.
func (f *longFiles) replace(changes run) (ended []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, change := range changes.within(allPacks) {
		if old := f.live[string(change.Key)]; old != nil {
			ended = append(ended, old.path(f.dir, change.Key))
		}
		f.live.apply(*change)
	}
	return ended
}

// removeSoon leaves the files to the background, since a read such as a backup may want them for long.
func (e *Engine) removeSoon(paths []string) {
	e.long.mu.Lock()
	defer e.long.mu.Unlock()
	for _, path := range paths {
		e.long.dead[path] = true
	}
	if len(paths) > 0 && !e.long.removing {
		e.long.removing = true
		e.tidy(e.keepRemoving)
	}
}

// removeDead removes the files of the packs that have been deleted or overwritten, once no read can want them.
func (e *Engine) removeDead(ctx context.Context) error {
	e.long.mu.Lock()
	paths := slices.Collect(maps.Keys(e.long.dead))
	e.long.mu.Unlock()
	if len(paths) == 0 {
		return nil
	}
	if err := e.awaitReaders(ctx, packsReader); err != nil {
		return err
	}
	if err := e.long.remove(paths); err != nil {
		return err
	}
	e.long.mu.Lock()
	defer e.long.mu.Unlock()
	for _, path := range paths {
		delete(e.long.dead, path)
	}
	return nil
}

// keepRemoving goes on until no file is dead. Close removes those that a read holds up until then.
func (e *Engine) keepRemoving() (err error) {
	for more := true; more; {
		err = e.removeDead(context.Background())
		e.long.mu.Lock()
		more = err == nil && len(e.long.dead) > 0
		e.long.removing = more
		e.long.mu.Unlock()
	}
	if errors.Is(err, errClosed) {
		return nil
	}
	return err
}

// checkReferences fails if the tree has lost one under the prefix. Its pack would pass for lost, and
// go when its volume is dropped, where a repair finds it again.
func (e *Engine) checkReferences(prefix []byte) error {
	e.writing.Lock()
	s, release := e.snapshot(true)
	wanted := references{}
	e.long.mu.Lock()
	for key, r := range e.long.live {
		if strings.HasPrefix(key, string(prefix)) {
			wanted[key] = r
		}
	}
	e.long.mu.Unlock()
	e.writing.Unlock()
	defer release()
	for key, r := range wanted {
		value, err := s.unfollowed([]byte(key))
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return err
		}
		if !bytes.Equal(value, r) {
			return &DamageError{[]Damage{{e.packs.dir, "no longer lists every file of " + filepath.Join(e.dir, longFolder)}}}
		}
	}
	return nil
}
