package lensreceiver

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/extension/extensiontest"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
)

func TestOnlyALoopbackListenerTakesRequestsWithoutAKey(t *testing.T) {
	factory := lensstore.NewFactory()
	store, err := factory.Create(t.Context(), extensiontest.NewNopSettings(factory.Type()), &lensstore.Config{Directory: t.TempDir()})
	require.NoError(t, err)
	require.NoError(t, store.Start(t.Context(), componenttest.NewNopHost()))
	defer func() { require.NoError(t, store.Shutdown(t.Context())) }()

	for address, want := range map[string]error{
		"127.0.0.1:4318": nil, "[::1]:4318": nil,
		"[::]:4318": auth.ErrNoKey, "0.0.0.0:4318": auth.ErrNoKey, "192.0.2.1:4318": auth.ErrNoKey, "/run/otlp.sock": auth.ErrNoKey,
	} {
		d := door{lensReceiver: &lensReceiver{store: store.(*lensstore.Store)}, loopback: IsLoopback(address)}
		_, err := d.authorize(t.Context(), call{host: "localhost:4318", header: http.Header{}})
		require.Equal(t, want, err, address)
	}
}
