package langfusecopy

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/importer"
)

// checkpoint is what an unfinished copy has done. It holds no key and no content.
type checkpoint struct {
	// Until is when the copy began. What is newer would move the pages.
	Until time.Time            `json:"until"`
	Lists map[string]*position `json:"lists"`
	// Runs has the server's id of each of Langfuse's runs, which their scores name.
	Runs   map[string]string `json:"runs"`
	Result *importer.Result  `json:"result"`

	path string
}

// openCheckpoint reads that of the copy which some words name, or else makes a new one.
func openCheckpoint(result *importer.Result, words ...string) (c *checkpoint, resumed bool, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, false, fmt.Errorf("there is no folder in which to note the copy's progress: %w", err)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", words))
	c = &checkpoint{
		Until: time.Now(), Lists: map[string]*position{}, Runs: map[string]string{}, Result: result,
		path: filepath.Join(cache, "lenscol", fmt.Sprintf("langfuse-%x.json", sum[:8])),
	}
	saved, err := os.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, false, os.MkdirAll(filepath.Dir(c.path), 0o700)
	} else if err == nil {
		err = json.Unmarshal(saved, c)
	}
	if err != nil {
		return nil, false, fmt.Errorf("the copy's progress cannot be read; delete %s to start again: %w", c.path, err)
	}
	return c, true, nil
}

func (c *checkpoint) position(name string) *position {
	if c.Lists[name] == nil {
		c.Lists[name] = &position{}
	}
	return c.Lists[name]
}

// save replaces the file in one step, so that a kill leaves the old one or the new.
func (c *checkpoint) save() error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(c.path+".new", c.path)
}
