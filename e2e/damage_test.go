package e2e

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

// flipByteInPack damages the middle of the store's middle pack, in its file.
func flipByteInPack(t *testing.T, data string) {
	engine, err := lensstore.OpenEngine(t.Context(), data, "", nil)
	require.NoError(t, err)
	packs := storetest.Scan(t, engine, store.Range{Prefix: []byte{byte(store.TablePacks)}})
	require.NoError(t, engine.Close())
	pack := packs[len(packs)/2].Value

	files, err := filepath.Glob(filepath.Join(lensstore.BadgerDirectory(data), "packs", "*.sst"))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		if at := bytes.Index(content, pack); at >= 0 {
			content[at+len(pack)/2] ^= 0x10
			require.NoError(t, os.WriteFile(file, content, 0o600))
			return
		}
	}
	t.Fatal("no file holds the pack")
}

func TestAFlippedByteCostsOnlyItsPack(t *testing.T) {
	t.Parallel()
	server, tr := lenstest.Start(t), newTraffic(t, 1)
	for range 20 {
		tr.sender(server)(t.Context())
	}
	tr.requireCounted(server)
	server.Stop()
	flipByteInPack(t, server.Data)

	report := failOnStore(t, "verify", "--data", server.Data)
	require.Contains(t, report, "damage was found in 1 of")
	damaged := regexp.MustCompile(`\b[0-9a-f]{32}\b`).FindAllString(report, -1)
	require.NotEmpty(t, damaged)
	require.LessOrEqual(t, len(damaged), trafficTurns, "only its session shares text with the pack")

	server.Restart()
	reply := server.Do(http.MethodGet, server.API+trafficPath+"/turns/"+damaged[0]+"/otlp", server.Key, nil)
	// Lost bodies are marked, and lost spans fail the read.
	require.True(t, bytes.Contains(reply.Body, []byte(dialect.MarkerDamaged)) || reply.Status == http.StatusInternalServerError, "%s", reply.Body)
	tr.sender(server)(t.Context())
	tr.requireKept(server, damaged...)

	server.Stop()
	runOnStore(t, "compact", "--data", server.Data)
	server.Restart()
	tr.requireKept(server, damaged...)
}
