package badgertest

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Contents returns each file at or under a path. Those of open logs are cut where their holes begin.
func Contents(t testing.TB, root string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[path], err = readUpToHole(path)
		}
		return err
	}))
	return all
}

func readUpToHole(path string) ([]byte, error) {
	if ext := filepath.Ext(path); ext != ".mem" && ext != ".vlog" && filepath.Base(path) != "DISCARD" {
		return os.ReadFile(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content []byte
	chunk, hole := make([]byte, 16<<10), make([]byte, 16<<10)
	for {
		n, _ := file.Read(chunk) // nothing but the end can fail here
		if content = append(content, chunk[:n]...); bytes.Equal(chunk[:n], hole[:n]) {
			return content, nil
		}
	}
}

// Copy copies a data folder. Of an open, idle one it makes what a kill would leave.
func Copy(t testing.TB, from, to string) {
	t.Helper()
	for path, content := range Contents(t, from) {
		name, err := filepath.Rel(from, path)
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(to, name), content, 0o600))
	}
}

// Harm is one way to damage one file or folder.
type Harm struct {
	// Path is relative to the data folder.
	Name, Path string
	// change returns the file's new content. It is nil for a removal.
	change func(content []byte) []byte
}

// Harms lists, for each file in a folder, its loss, cuts by one byte, to a seeded length and to nothing,
// and a flip of a seeded bit. It also lists the loss of each folder inside.
func Harms(t testing.TB, dir string, seed uint64) (harms []Harm) {
	random, contents := rand.New(rand.NewPCG(seed, 2)), Contents(t, dir)
	folders := map[string]bool{".": true}
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		name, err := filepath.Rel(dir, path)
		require.NoError(t, err)
		if folder := filepath.Dir(name); !folders[folder] {
			folders[folder], harms = true, append(harms, Harm{Name: folder + " lost", Path: folder})
		}
		used := len(bytes.TrimRight(contents[path], "\x00"))
		harms = append(harms, Harm{Name: name + " lost", Path: name})
		if used == 0 {
			continue
		}
		cut, bit := random.IntN(used), random.IntN(8*used)
		harms = append(harms,
			Harm{name + " emptied", name, func([]byte) []byte { return nil }},
			Harm{name + " cut by a byte", name, func(content []byte) []byte { return content[:used-1] }},
			Harm{name + " cut", name, func(content []byte) []byte { return content[:cut] }},
			Harm{name + " flipped", name, func(content []byte) []byte {
				content[bit/8] ^= 1 << (bit % 8)
				return content
			}})
	}
	return harms
}

// Do damages a folder.
func (h Harm) Do(t testing.TB, dir string) {
	t.Helper()
	path := filepath.Join(dir, h.Path)
	if h.change == nil {
		require.NoError(t, os.RemoveAll(path))
		return
	}
	require.NoError(t, os.WriteFile(path, h.change(Contents(t, path)[path]), 0o600))
}

// Named returns what a report of the damage must hold. Nothing is left to give the name of a journal's only file.
func (h Harm) Named(dir string) string {
	if filepath.Base(filepath.Dir(h.Path)) == "journal" && h.change == nil {
		return filepath.Join(dir, filepath.Dir(h.Path))
	}
	return filepath.Join(dir, h.Path)
}
