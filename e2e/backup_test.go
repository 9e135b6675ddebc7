package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// backUpUnderLoad returns a backup, and what was acknowledged before it began.
func backUpUnderLoad(t *testing.T, server *lenstest.Server) (string, *traffic) {
	tr := newTraffic(t, 1)
	defer inBackground(t, tr.sender(server), tr.sender(server))()
	tr.awaitSessions(30)
	file, promised := filepath.Join(t.TempDir(), "lens.backup"), tr.promises()
	require.Contains(t, server.Run("backup", file), "Saved")
	return file, promised
}

func TestBackupUnderLoad(t *testing.T) {
	t.Parallel()
	server := lenstest.Start(t)
	readKey := server.NewKey("default", auth.Read)
	task := server.Do(http.MethodPost, server.Router+"/v1/tasks?wait=60", server.Key,
		`{"task": "Summarize: Backups are useful. Restores are more so.", "budget": {"per_task_usd": 1, "per_day_usd": 1}}`)
	require.Equal(t, http.StatusCreated, task.Status, "%s", task.Body)
	file, promised := backUpUnderLoad(t, server)

	data := filepath.Join(t.TempDir(), "restored")
	require.Contains(t, runOnStore(t, "restore", file, "--data", data), "Restored")
	require.Contains(t, runOnStore(t, "verify", "--data", data), "Nothing is damaged")
	require.Contains(t, failOnStore(t, "restore", file, "--data", data), "already holds a store")

	restored := lenstest.Start(t, "--data", data)
	promised.requireKept(restored)
	require.Equal(t, http.StatusOK, restored.Do(http.MethodGet, restored.Router+task.Header.Get("Location"), readKey, nil).Status)
}

func TestBackupFiles(t *testing.T) {
	t.Parallel()
	server, dir := lenstest.Start(t), t.TempDir()
	file := filepath.Join(dir, "lens.backup")
	require.Contains(t, server.Run("backup", file), "Saved the running server")
	first, err := os.ReadFile(file)
	require.NoError(t, err)
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())

	require.Contains(t, failOnStore(t, "backup", file, "--url", server.API, "--key", server.NewKey("default", auth.Full)), "403")
	kept, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, first, kept, "a failed backup leaves the last good one")

	require.Contains(t, failOnStore(t, "compact", "--data", server.Data), "in use by another lenscol")
	server.Stop()
	backup := lenstest.Command(t, "backup", file, "--data", server.Data)
	backup.Env = append(backup.Env, "LENS_MONGODB_URI=mongodb://127.0.0.1:1/unused")
	output, err := backup.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "Saved the folder")

	require.NoError(t, os.WriteFile(file, first[:len(first)-1], 0o600))
	require.Contains(t, failOnStore(t, "restore", file, "--data", filepath.Join(dir, "new")), "damaged or incomplete")
	for _, empty := range []string{"new", "mistyped"} {
		require.Contains(t, failOnStore(t, "verify", "--data", filepath.Join(dir, empty)), "no lenscol store")
	}
}
