package e2e

import (
	"bytes"
	"flag"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
	"github.com/lenscol/lenscol/internal/storage/store/storetest"
)

var (
	damageSeed  = flag.Uint64("damage.seed", 1, "seed of the traffic, and of where files are cut and flipped")
	damageEvery = flag.Int("damage.every", 7, "try one in this many of the ways to damage a file; 1 tries them all")
)

// damageable is a store with an older part, which is repacked, and a newer one. Each has an erased session.
type damageable struct {
	traffic       *traffic
	olderSessions int
	olderPacks    []store.Entry
	// readKey works, and revokedKey was deleted after it had reached a sorted file.
	readKey, revokedKey string
	task                string
	// folders holds the store as a kill left it, and as a stop did.
	folders map[string]string
}

func packsIn(t *testing.T, data string) []store.Entry {
	engine, err := badger.OpenReadOnly(lensstore.BadgerDirectory(data))
	require.NoError(t, err)
	defer func() { require.NoError(t, engine.Close()) }()
	return storetest.Scan(t, engine, store.Range{Prefix: []byte{byte(store.TablePacks)}})
}

func newDamageable(t *testing.T) damageable {
	server := lenstest.Start(t)
	d := damageable{traffic: newTraffic(t, *damageSeed), folders: map[string]string{"killed": t.TempDir(), "stopped": server.Data}}
	sendAndErase := func() {
		for range 5 {
			d.traffic.sender(server)(t.Context())
		}
		d.traffic.eraser(server)(t.Context())
	}
	sendAndErase()
	revoked := decodeAs[struct{ ID, Secret string }](t, server.Do(http.MethodPost, server.API+trafficPath+"/keys", server.Key, `{"scope": "read"}`).Body)
	require.Equal(t, http.StatusOK, server.Do(http.MethodGet, server.API+trafficPath+"/search", revoked.Secret, nil).Status)
	server.Stop()
	runOnStore(t, "compact", "--data", server.Data)
	d.olderSessions, d.olderPacks, d.revokedKey = d.traffic.sessions, packsIn(t, server.Data), revoked.Secret

	server.Restart()
	d.readKey = server.NewKey("default", auth.Read)
	require.Less(t, server.Do(http.MethodDelete, server.API+trafficPath+"/keys/"+revoked.ID, server.Key, nil).Status, 300)
	require.Equal(t, http.StatusOK, server.Do(http.MethodPut, server.API+trafficPath+"/retention", server.Key, `{"turns": "90d"}`).Status)
	d.task = server.Do(http.MethodPost, server.Router+"/v1/tasks?wait=60", server.Key,
		`{"task": "Summarize: Disks fail. Repairs help.", "budget": {"per_task_usd": 1, "per_day_usd": 1}}`).Header.Get("Location")
	sendAndErase()
	require.Len(t, d.traffic.erased, 2)
	server.Kill()
	badgertest.Copy(t, server.Data, d.folders["killed"])
	server.Restart()
	server.Stop()
	return d
}

// excused returns the turns of each part that had a pack in a file or folder.
func (d damageable) excused(t *testing.T, packs []store.Entry, path string) (turns []string) {
	files := slices.Collect(maps.Values(badgertest.Contents(t, path)))
	parts := map[bool]bool{}
	for _, pack := range packs {
		if len(pack.Value) > 0 && slices.ContainsFunc(files, func(file []byte) bool { return bytes.Contains(file, pack.Value) }) {
			parts[slices.ContainsFunc(d.olderPacks, func(older store.Entry) bool { return bytes.Equal(older.Key, pack.Key) })] = true
		}
	}
	for i := range d.traffic.sessions * trafficTurns {
		root := trafficSpan{session: i / trafficTurns, turn: i % trafficTurns}
		if parts[root.session < d.olderSessions] && !d.traffic.erased[root.session] {
			turns = append(turns, root.traceID())
		}
	}
	return turns
}

func TestARepairBringsBackAllButTheDamagedFile(t *testing.T) {
	t.Parallel()
	d, tried := newDamageable(t), int(*damageSeed)
	for _, state := range slices.Sorted(maps.Keys(d.folders)) {
		sound := d.folders[state]
		packs := packsIn(t, sound)
		for _, harm := range badgertest.Harms(t, lensstore.BadgerDirectory(sound), *damageSeed) {
			if tried++; tried%*damageEvery != 0 {
				continue
			}
			t.Run(state+"/"+harm.Name, func(t *testing.T) {
				data := t.TempDir()
				badgertest.Copy(t, sound, data)
				excused := d.excused(t, packs, filepath.Join(lensstore.BadgerDirectory(data), harm.Path))
				harm.Do(t, lensstore.BadgerDirectory(data))
				if !verifyAndRepair(t, data, harm) {
					excused = nil
				}
				d.requireLeft(t, lenstest.Start(t, "--data", data), excused)
			})
		}
	}
}

// verifyAndRepair reports whether verify found damage. It need not, in bytes that hold nothing.
func verifyAndRepair(t *testing.T, data string, harm badgertest.Harm) bool {
	before := badgertest.Contents(t, data)
	report, err := lenstest.Command(t, "verify", "--data", data).CombinedOutput()
	require.NotContains(t, string(report), "goroutine")
	if err != nil {
		require.Contains(t, string(report), harm.Named(lensstore.BadgerDirectory(data)))
		require.Contains(t, failOnStore(t, "backup", filepath.Join(t.TempDir(), "lens.backup"), "--data", data), "lenscol repair")
	}
	require.True(t, maps.EqualFunc(before, badgertest.Contents(t, data), bytes.Equal), "verify or backup changed the folder")
	if err != nil {
		require.Contains(t, runOnStore(t, "repair", "--data", data), "Repaired.")
	}
	return err != nil
}

func (d damageable) requireLeft(t *testing.T, server *lenstest.Server, excused []string) {
	left := d.traffic.promises()
	left.t = t
	for session := range left.erased { // the marks of erasure still turn spans away
		require.Equal(t, http.StatusOK, server.Do(http.MethodPost, server.OTLP+"/v1/traces", server.Key, trafficRequest(spansOfSession(session)...)).Status)
	}
	left.sender(server)(t.Context())
	left.requireKept(server, excused...)
	require.Equal(t, http.StatusOK, server.Do(http.MethodGet, server.API+trafficPath+"/search", d.readKey, nil).Status)
	require.Equal(t, http.StatusUnauthorized, server.Do(http.MethodGet, server.API+trafficPath+"/search", d.revokedKey, nil).Status)
	require.Contains(t, string(server.Do(http.MethodGet, server.Router+d.task, d.readKey, nil).Body), `"succeeded"`)
	require.Contains(t, string(server.Do(http.MethodGet, server.API+trafficPath+"/retention", server.Key, nil).Body), `"90d"`)
}
