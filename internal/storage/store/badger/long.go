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

// openLongFiles removes what a crash left: files that were never committed, and those of deleted packs.
func openLongFiles(dir string, live references) (*longFiles, error) {
	f, wanted := &longFiles{dir: dir, live: references{}, dead: map[string]bool{}}, map[string]bool{}
	for key, r := range live {
		f.live[key] = r
		wanted[r.path(dir, []byte(key))] = true
	}
	folder := filepath.Join(dir, longFolder)
	if err := errors.Join(os.MkdirAll(folder, 0o700), syncFolder(dir)); err != nil {
		return nil, err
	}
	var left []string
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !wanted[path] {
			left = append(left, path)
		}
		return err
	})
	return f, errors.Join(err, f.remove(left))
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
		volumes[filepath.Dir(path)], err = true, errors.Join(err, os.RemoveAll(path))
	}
	f.folders.Lock()
	defer f.folders.Unlock()
	for folder := range volumes {
		if filepath.Base(folder) != longFolder && (os.Remove(folder) == nil || !exists(folder)) { // Remove fails unless it is empty
			folder = filepath.Dir(folder)
		}
		err = errors.Join(err, syncFolder(folder))
	}
	return err
}

// commit takes in changes that reads can see by now, and reports that the caller must start removing files.
func (f *longFiles) commit(changes run) (start bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, change := range changes.within(allPacks) {
		if old := f.live[string(change.Key)]; old != nil {
			f.dead[old.path(f.dir, change.Key)] = true
			start, f.removing = start || !f.removing, true
		}
		f.live.apply(*change)
	}
	return start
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

// keepRemoving leaves the rest to Close.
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

// checkReferences fails if the tree has lost one under the prefix. Its pack would pass for lost, and a
// repack would drop the rest of its volume, where a repair loses nothing.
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
			return &DamageError{[]Damage{{e.packs.dir, "has lost the place of a pack in " + longFolder}}}
		}
	}
	return nil
}
