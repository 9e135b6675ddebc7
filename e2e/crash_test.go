package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/storage/store/badger/badgertest"
)

var (
	crashKills = flag.Int("crash.kills", 5, "how often to kill the server")
	crashSeed  = flag.Uint64("crash.seed", 1, "seed of the traffic and of the moments of the kills")
)

// A new store every few kills keeps repacks short, so that kills fall in all of their steps.
const killsPerStore = 10

func TestKillsDuringIngestRepackAndErasure(t *testing.T) {
	t.Parallel()
	for done := 0; done < *crashKills; done += killsPerStore {
		seed := *crashSeed + uint64(done)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { killRepeatedly(t, seed, min(killsPerStore, *crashKills-done)) })
	}
}

func killRepeatedly(t *testing.T, seed uint64, kills int) {
	server, tr, random := lenstest.Start(t), newTraffic(t, seed), rand.New(rand.NewPCG(seed, 0))
	api, key := server.API, server.Key
	compact := func(ctx context.Context) { attempt(ctx, http.MethodPost, api+"/api/v1/compact", key, nil) }
	for kill := range kills {
		stop := inBackground(t, tr.sender(server), tr.sender(server), tr.eraser(server), compact)
		tr.awaitSessions(3)
		tr.awaitErasure()
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		server.Kill()
		stop()
		if kill%2 == 1 { // otherwise it is the server that recovers the folder
			require.Contains(t, runOnStore(t, "verify", "--data", server.Data), "Nothing is damaged")
		}
		server.Restart()
		tr.requireCounted(server)
	}

	server.Kill()
	runOnStore(t, "compact", "--data", server.Data)
	require.Contains(t, runOnStore(t, "verify", "--data", server.Data), "Nothing is damaged")
	name := func(session int) []byte { return []byte(trafficSpan{session: session}.sessionID()) }
	require.NotEmpty(t, badgertest.FilesHolding(t, server.Data, name(tr.whole[0])))
	erasures := 0
	for session, confirmed := range tr.erased {
		if confirmed {
			erasures++
			require.Empty(t, badgertest.FilesHolding(t, server.Data, name(session)), "erased session %d", session)
		}
	}
	require.Positive(t, erasures)
	runOnStore(t, "reindex", "--data", server.Data)
	server.Restart()
	tr.requireCounted(server)
	stop := inBackground(t, tr.sender(server))
	require.Contains(t, server.Run("reindex", "--data", server.Data, "--url", server.API), "Reindexed the running server")
	stop()
	tr.requireCounted(server)
	t.Logf("%d kills, %d spans acknowledged, %d sessions erased", kills, len(tr.acknowledged), erasures)
}
