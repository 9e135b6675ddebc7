package webhook

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/netguard"
	"github.com/lenscol/lenscol/router/task"
)

func TestDeliveriesAreInOrderAndStayOutside(t *testing.T) {
	var mu sync.Mutex
	got := map[string][]string{}
	note := func(key, value string) {
		mu.Lock()
		defer mu.Unlock()
		got[key] = append(got[key], value)
	}
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		note(r.URL.Path, r.Header.Get("X-OpenVibe-Task-State"))
		switch r.URL.Path {
		case "/gone":
			w.WriteHeader(http.StatusGone)
		case "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer endpoint.Close()
	// Names resolve from this table, and every dial lands on the local endpoint.
	addresses := map[string]string{"example.com": "203.0.113.7", "inside.test": "10.0.0.8"}
	guard, err := netguard.New(nil, netguard.Network{
		TLS: endpoint.Client().Transport.(*http.Transport).TLSClientConfig,
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(addresses[host])}, nil
		},
		Dial: func(_ context.Context, address netip.AddrPort) (net.Conn, error) {
			assert.Equal(t, "203.0.113.7:443", address.String())
			return net.Dial("tcp", endpoint.Listener.Addr().String())
		},
	})
	require.NoError(t, err)
	db := records.New(enginetest.Badger(t))
	runner, err := jobs.Start(db, zap.NewNop())
	require.NoError(t, err)
	book := ledger.New(db, runner)
	sender := StartSender(runner, book, guard, nil)

	record := &task.Record{ID: task.NewID(time.Now()), Instance: "a", Webhooks: []task.Webhook{{URL: "https://example.com/all", Events: task.States}}}
	for _, url := range []string{"https://example.com/gone", "https://example.com/moved", "https://inside.test/inside"} {
		record.Webhooks = append(record.Webhooks, task.Webhook{URL: url, Events: []task.State{task.Failed}})
	}
	for _, state := range []task.State{task.Queued, task.Running, task.Verifying, task.Failed} {
		record.Enter(state)
	}
	require.NoError(t, book.Save(ledger.Update{Record: record, New: true, With: func(tx *records.Tx) { sender.Enqueue(tx, record, 0) }}))

	require.Eventually(t, func() bool {
		owed, err := deliveries.Pending(t.Context(), db)
		mu.Lock()
		defer mu.Unlock()
		return err == nil && len(owed) == 1 && owed[0].Work.Webhook == 2 && len(got["/moved"]) > 0
	}, time.Minute, 10*time.Millisecond, "only the redirected delivery is left to try again")
	require.NoError(t, runner.Close())
	endpoint.Close()
	delete(got, "/moved")
	assert.Equal(t, map[string][]string{"/all": {"queued", "running", "verifying", "failed"}, "/gone": {"failed"}}, got)
}

func TestASecretBelongsToOneInstance(t *testing.T) {
	guard, err := netguard.New(nil, netguard.Network{})
	require.NoError(t, err)
	sender := &Sender{guard: guard, secrets: Secrets{"a": {"HOOK": "secret"}}}
	hook := task.Webhook{URL: "https://example.com/", Events: task.States, SecretRef: "HOOK"}
	_, err = sender.Check("a", hook)
	require.NoError(t, err)
	member, err := sender.Check("b", hook)
	require.Error(t, err)
	assert.Equal(t, "secret_ref", member)
}

func TestADeliveryOfFormat1IsStillOwed(t *testing.T) {
	engine, id := enginetest.Badger(t), task.ID{15: 1}
	var batch store.Batch
	batch.Put(store.Space{}.Key(store.TableRouter, []byte("w"), []byte{7: 1}, id[:], []byte{0, 3, 1}),
		[]byte(`{"instance":"a","task":"AAAAAAAAAAAAAAAAAAAAAQ==","state":"failed","seq":3,"webhook":1,"tries":2,"due":"1970-01-01T00:00:00.000001Z"}`))
	require.NoError(t, engine.Write(t.Context(), &batch))
	owed, err := deliveries.Pending(t.Context(), records.New(engine))
	require.NoError(t, err)
	assert.Equal(t, []*jobs.Job[delivery]{{Work: delivery{"a", id, task.Failed, 3, 1}, Tries: 2, Due: time.UnixMicro(1).UTC()}}, owed)
}
