package badger

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	badgerdb "github.com/dgraph-io/badger/v4"
)

// manifestMark is how long a tree's MANIFEST once was. Badger takes one that is cut short for whole,
// and deletes the files that it no longer lists.
type manifestMark struct {
	// Start changes when Badger writes the file anew, which it does rarely. Otherwise it only appends.
	Start []byte `json:"start"`
	Bytes int64  `json:"bytes"`
}

const manifestStartBytes = 16

func manifestPath(treeDir string) string {
	return filepath.Join(treeDir, badgerdb.ManifestFilename)
}

func markOf(file *os.File) (manifestMark, error) {
	info, err := file.Stat()
	if err != nil {
		return manifestMark{}, err
	}
	start, err := io.ReadAll(io.NewSectionReader(file, 0, manifestStartBytes))
	return manifestMark{start, info.Size()}, err
}

// markManifest returns a mark that a power cut cannot undo.
func markManifest(treeDir string) (manifestMark, error) {
	file, err := os.OpenFile(manifestPath(treeDir), os.O_RDWR, 0)
	if err != nil {
		return manifestMark{}, err
	}
	mark, err := markOf(file)
	return mark, errors.Join(err, file.Sync(), file.Close(), syncFolder(treeDir))
}

// manifest is what a MANIFEST lists.
type manifest struct {
	files []uint64
	// torn says that it ends in part of a change, as it may after a crash.
	torn bool
}

// readManifest returns a problem if the file is damaged, or does not reach a mark.
func readManifest(treeDir string, reaches manifestMark) (m manifest, problem string, err error) {
	file, err := os.Open(manifestPath(treeDir))
	if errors.Is(err, fs.ErrNotExist) {
		return m, isMissing, nil
	} else if err != nil {
		return m, "", err
	}
	defer file.Close()
	now, err := markOf(file)
	if err != nil {
		return m, "", err
	}
	listed, end, err := badgerdb.ReplayManifestFile(file, 0, badgerdb.Options{})
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return m, "", err
	}
	if err != nil || end < manifestStartBytes || bytes.Equal(now.Start, reaches.Start) && end < reaches.Bytes {
		return m, failsChecksum, nil
	}
	return manifest{slices.Sorted(maps.Keys(listed.Tables)), end < now.Bytes}, "", nil
}
