package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// smallVolume mounts 160 MiB of memory. The Badger engine's own tests cover low disk without the right to mount.
func smallVolume(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=160m"); err != nil {
		t.Skipf("this test needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// leaveFree sizes a file of ballast so that the volume has that much room.
func leaveFree(t *testing.T, volume string, free int64) {
	ballast, err := os.Create(filepath.Join(volume, "ballast"))
	require.NoError(t, err)
	defer ballast.Close()
	var usage syscall.Statfs_t
	require.NoError(t, syscall.Statfs(volume, &usage))
	if size := int64(usage.Bavail)*usage.Bsize - free; size > 0 {
		require.NoError(t, syscall.Fallocate(int(ballast.Fd()), 0, 0, size))
	}
}

func TestAFullDiskRefusesIngestAndRecovers(t *testing.T) {
	t.Parallel()
	volume := smallVolume(t)
	server, tr := lenstest.Start(t, "--data", filepath.Join(volume, "data")), newTraffic(t, 1)
	for range 10 {
		tr.sender(server)(t.Context())
	}
	requireRefused := func() {
		reply := server.Do(http.MethodPost, server.OTLP+"/v1/traces", server.Key, trafficRequest(trafficSpan{session: 1000}))
		require.Equal(t, http.StatusServiceUnavailable, reply.Status, "%s", reply.Body)
		require.NotEmpty(t, reply.Header.Get("Retry-After"))
		tr.requireCounted(server)
	}

	leaveFree(t, volume, 80<<20)
	requireRefused()
	tr.eraser(server)(t.Context())
	require.Equal(t, map[int]bool{5 * *openSessions: true}, tr.erased, "there is room to erase")
	require.Equal(t, http.StatusOK, server.Do(http.MethodPost, server.API+"/api/v1/compact", server.Key, nil).Status, "and to repack")

	leaveFree(t, volume, 0)
	requireRefused()

	leaveFree(t, volume, 160<<20)
	tr.sender(server)(t.Context())
	tr.requireCounted(server)
	server.Stop()
	require.Contains(t, runOnStore(t, "verify", "--data", server.Data), "Nothing is damaged")
}
