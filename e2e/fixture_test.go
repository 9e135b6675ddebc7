package e2e

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store"
)

var writeStore = flag.Bool("write-store", false, "keep a store of the current format, if there is none yet")

// heldFile lies in a kept store, and says what the store answered when it was written.
const heldFile = "held.json"

// held leaves out what a better dialect may change. Paths give the hash of their reply.
type held struct {
	ReadKey string
	Replies map[string]string
	Erased  string
	Task    string
}

const keptInstance = "/api/v1/instances/default"

func keptStores() string { return filepath.Join(lenstest.Root(), "testdata", "stores") }

func TestEveryReleasedStoreOpensWhole(t *testing.T) {
	t.Parallel()
	current := filepath.Join(keptStores(), fmt.Sprintf("format-%d.zip", store.FormatVersion))
	if *writeStore {
		keepStore(t, current)
	}
	require.FileExists(t, current, "run this test with -write-store")
	paths, err := filepath.Glob(filepath.Join(keptStores(), "*.zip"))
	require.NoError(t, err)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { checkKeptStore(t, path, false) })
		t.Run(filepath.Base(path)+" through a backup", func(t *testing.T) { checkKeptStore(t, path, true) })
	}
}

func checkKeptStore(t *testing.T, path string, throughBackup bool) {
	files, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer files.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	text, err := os.ReadFile(filepath.Join(dir, heldFile))
	require.NoError(t, err)
	want := decodeAs[held](t, text)
	require.NotEmpty(t, want.Replies)
	commands := []string{"verify", "reindex", "compact", "verify"}
	if throughBackup { // which reads the folder as it is, so it has the folder's format
		backup := filepath.Join(t.TempDir(), "lens.backup")
		runOnStore(t, "backup", backup, "--data", dir)
		dir, commands = t.TempDir(), commands[:1]
		runOnStore(t, "restore", backup, "--data", dir)
	}

	s := lenstest.StartEnv(t, []string{auth.OwnerKeyEnv + "=the-key-of-this-test"}, "--data", dir)
	get := func(url string) lenstest.Reply { return s.Do(http.MethodGet, url, want.ReadKey, nil) }
	for _, command := range commands {
		for path, hash := range want.Replies {
			require.Equal(t, hash, hashOfText(string(get(s.API+path).Body)), path)
		}
		require.Equal(t, http.StatusNotFound, get(s.API+want.Erased).Status)
		require.Contains(t, string(get(s.Router+want.Task).Body), `"succeeded"`)
		for _, word := range []string{"saffron", "radishes"} { // one in a repacked volume, one in an open one
			require.Contains(t, string(get(s.API+keptInstance+"/search?q="+word).Body), "traceId")
		}
		s.Stop()
		s.Run(command, "--data", dir)
		s.Restart()
	}
}

// keepStore writes a store with a repacked volume, an open one, an erasure, a key and a task.
func keepStore(t *testing.T, path string) {
	s := lenstest.StartEnv(t, []string{auth.OwnerKeyEnv + "=the-key-of-this-test"})
	importCases := func(pattern string) {
		files, err := filepath.Glob(filepath.Join(lenstest.Root(), "testdata", "cases", pattern, "0*"))
		require.NoError(t, err)
		for _, file := range files {
			body, err := os.ReadFile(file)
			require.NoError(t, err)
			name := strings.Split(filepath.Base(file), ".")
			media := map[string]string{"json": "application/json", "pb": "application/x-protobuf"}[name[2]]
			require.Equal(t, http.StatusOK, s.Do(http.MethodPost, s.OTLP+"/v1/"+name[1], s.Key, body, "Content-Type", media).Status)
		}
	}
	importCases("report-*")
	require.Equal(t, http.StatusOK, s.Do(http.MethodPost, s.API+"/api/v1/compact", s.Key, nil).Status)
	importCases("s*")
	task := s.Do(http.MethodPost, s.Router+"/v1/tasks?wait=30", s.Key,
		`{"task": "Classify as billing or bug: I was charged twice", "budget": {"per_task_usd": 0.01, "per_day_usd": 1}}`)
	kept := held{
		ReadKey: s.NewKey("default", auth.Read), Replies: map[string]string{},
		Erased: keptInstance + "/sessions/bakery-111", Task: "/v1/tasks/" + decodeAs[struct{ ID string }](t, task.Body).ID,
	}
	require.Less(t, s.Do(http.MethodDelete, s.API+kept.Erased, s.Key, nil).Status, 300)
	turns := decodeAs[struct{ Items []struct{ TraceID string } }](t, s.Do(http.MethodGet, s.API+keptInstance+"/search?limit=200", s.Key, nil).Body)
	for _, turn := range turns.Items {
		path := keptInstance + "/turns/" + turn.TraceID + "/otlp"
		kept.Replies[path] = hashOfText(string(s.Do(http.MethodGet, s.API+path, s.Key, nil).Body))
	}
	s.Stop()

	text, err := json.Marshal(kept)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(s.Data, heldFile), text, 0o600))
	require.NoError(t, os.MkdirAll(keptStores(), 0o750))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) // a released store is never replaced
	require.NoError(t, err)
	zipped := zip.NewWriter(file)
	require.NoError(t, zipped.AddFS(os.DirFS(s.Data)))
	require.NoError(t, zipped.Close())
	require.NoError(t, file.Close())
}
