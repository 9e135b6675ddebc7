package badger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// A repair writes a whole new store into repairingFolder. Renamed to repairedFolder, it is the one that counts,
// and its parts then take the places of the old.
const (
	repairingFolder = "repairing"
	repairedFolder  = "repaired"
)

// Salvage is what a repair found and did.
type Salvage struct {
	// Damage is empty if the files were sound, and were left as they are.
	Damage []Damage
	// LostPacks is how many packs no file holds any longer.
	LostPacks int
	// Unchecked says that there was damage but no second copy to go by, as in a format 1 folder.
	// Records may then be missing, or be back after their deletion.
	Unchecked bool
}

// Repair replaces the files of a damaged folder by a copy of all that can be saved, and the marks. It leaves
// out the derived tables, which the caller must rebuild. If it is cut short, the next call finishes it.
// progress hears how many of about how many bytes have been copied.
func Repair(ctx context.Context, dir string, marks []store.Entry, progress func(done, total int64)) (salvage Salvage, err error) {
	if !holdsStore(dir) {
		return salvage, fmt.Errorf("%s %w", dir, ErrNoStore)
	}
	lock, err := lockFolder(dir, false)
	if err != nil {
		return salvage, describeOpenError(dir, err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, repairingFolder)), moveRepairedIn(dir)); err != nil {
		return salvage, err
	}
	if salvage, err = copyIfDamaged(ctx, dir, marks, progress); err != nil || len(salvage.Damage) == 0 {
		return salvage, errors.Join(err, os.RemoveAll(filepath.Join(dir, repairingFolder)))
	}
	if err := errors.Join(os.Rename(filepath.Join(dir, repairingFolder), filepath.Join(dir, repairedFolder)), syncFolder(dir)); err != nil {
		return salvage, err
	}
	return salvage, moveRepairedIn(dir)
}

func moveRepairedIn(dir string) error {
	repaired := filepath.Join(dir, repairedFolder)
	if !exists(repaired) {
		return nil
	}
	for _, name := range storeParts() {
		if from, to := filepath.Join(repaired, name), filepath.Join(dir, name); exists(from) {
			if err := os.RemoveAll(to); err != nil {
				return err
			}
			if err := os.Rename(from, to); err != nil {
				return err
			}
		}
	}
	for _, path := range format1Journals(dir) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return errors.Join(syncFolder(dir), os.RemoveAll(repaired), syncFolder(dir))
}

func copyIfDamaged(ctx context.Context, dir string, marks []store.Entry, progress func(done, total int64)) (salvage Salvage, err error) {
	from, err := readFolder(dir)
	if err != nil {
		return salvage, describeOpenError(dir, err)
	}
	defer from.closeFiles()
	err = from.Check(ctx)
	damage, isDamaged := errors.AsType[*DamageError](err)
	if !isDamaged {
		return salvage, err
	}
	salvage.Damage = damage.Files

	total := from.survey.spare.end
	for _, r := range from.survey.long {
		total += r.size()
	}
	for _, file := range from.survey.packs.files {
		total += file.size
	}
	if err := diskOf(dir, 0).require(2*reserveBytes + total); err != nil {
		return salvage, fmt.Errorf("a repair copies the store: %w", err)
	}
	to, err := Open(filepath.Join(dir, repairingFolder), Options{})
	if err != nil {
		return salvage, err
	}
	loader := store.Loader{To: to, Written: func(_ []byte, loaded store.Size) error {
		progress(min(loaded.Bytes, total), total)
		return nil
	}}
	// add takes references too, and nil for a pack that is lost.
	add := func(key, value []byte) error {
		value, err := from.snapshot.follow(key, value)
		if value == nil {
			salvage.LostPacks++
			return err
		}
		return loader.Add(ctx, key, value)
	}
	switch s := from.survey; {
	case s.spare.commit > 0:
		err = from.copySpared(add)
	case s.format1: // its upgrade may need more than a later format can derive
		salvage.Unchecked, err = true, from.Scan(ctx, store.Range{}, add)
	default:
		salvage.Unchecked, err = len(damage.Files) > 1, from.snapshot.scanUnfollowed(underived, ctx.Err, add)
	}
	if err == nil {
		err = errors.Join(loader.Flush(ctx), to.Write(ctx, &store.Batch{Changes: marks}))
	}
	return salvage, errors.Join(err, to.Close())
}

// copySpared takes the truth from the spare, and each pack that it lists from wherever that still is.
func (r *ReadOnly) copySpared(add func(key, value []byte) error) error {
	var strays recent
	for _, file := range r.survey.journal {
		for _, commit := range file.strays() {
			strays = strays.with(runOfPacks(commit.changes()))
		}
	}
	logs, err := r.packsInLogs()
	if err != nil {
		return err
	}
	defer logs.close()
	certain := view{&packsLayout, &treeFiles{tables: r.packs.certain}}
	places := []snapshot{r.snapshot, {packs: certain}, {packs: view{&packsLayout, logs}}, {packs: certain, latest: strays}}
	return r.eachSpared(func(want *store.Entry) error {
		if !isPack(want.Key) || referenceIn(want.Key, want.Value) != nil {
			return add(want.Key, want.Value)
		}
		if bytes.Equal(want.Value, fingerprint(nil)) { // a seal
			return add(want.Key, []byte{})
		}
		for _, s := range places {
			pack, err := s.unfollowed(want.Key)
			if err != nil {
				return err
			}
			if pack != nil && bytes.Equal(fingerprint(pack), want.Value) {
				return add(want.Key, pack)
			}
		}
		// A bruised pack has checksums of its own for its parts, and most of it may still be read.
		if pack, err := r.snapshot.packs.get(want.Key); err != nil || pack != nil && r.packs.doubtful[string(want.Key)] {
			return errors.Join(err, add(want.Key, pack))
		}
		return add(want.Key, nil)
	})
}

func runOfPacks(changes run) (packs run) {
	for _, change := range changes {
		if isPack(change.Key) {
			packs = append(packs, change)
		}
	}
	return packs
}

// packsInLogs reads the logs that Badger left at a crash. They have what a lost journal file had, if it was full.
func (r *ReadOnly) packsInLogs() (*treeFiles, error) {
	var t surveyedTree
	paths, _ := logsIn(filepath.Join(r.survey.dir, packsLayout.name)) // the folder may be what is lost
	for _, path := range paths {
		versions, _, err := readLog(path)
		if err != nil {
			return nil, err
		}
		t.logged = append(t.logged, versions...)
	}
	return openFiles(&packsLayout, t)
}
