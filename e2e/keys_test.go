package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	coltrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

func TestKeysFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	s.Run("instances", "create", "team")
	require.Equal(t, "default\nteam\n", s.Run("instances", "list"))
	create := func(scope string) string {
		return strings.TrimSpace(s.Run("keys", "create", "--instance", "team", "--scope", scope, "--name", scope+"\x1b[2J"))
	}
	ingest, read := create("ingest"), create("READ")
	s.Restart()

	span := loneSpan()
	send := func(key string) int { return postProtobuf(t, s.OTLP+"/v1/traces", key, encodeSpans(span)).Status }
	require.Equal(t, http.StatusForbidden, send(read))
	require.Equal(t, http.StatusOK, send(ingest))
	for key, want := range map[string]int{read: 200, ingest: 403, s.Key: 403, "": 401, "wrong": 401} {
		require.Equal(t, want, exportOf(t, s.API, "team", key, span.TraceId).Status)
	}

	table := s.Run("keys", "list", "--instance", "team")
	require.Contains(t, table, "[2J")
	require.NotContains(t, table, "\x1b")
	require.NotContains(t, table, ingest)
	var listed struct{ Items []auth.Key }
	require.NoError(t, json.Unmarshal([]byte(s.Run("keys", "list", "--instance", "team", "--json")), &listed))
	require.Len(t, listed.Items, 2)
	s.Run("keys", "revoke", "--instance", "team", listed.Items[0].ID)
	require.Equal(t, http.StatusUnauthorized, send(ingest))

	require.NoError(t, lenstest.Command(t, "keys", "list", "--url", s.API, "--data", s.Data).Run(), "the key file is found")
	output, err := lenstest.Command(t, "keys", "create", "--url", s.API, "--instance", "team", "--key", read).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "HTTP 403")
}

func TestIngestWithoutAKey(t *testing.T) {
	t.Parallel()
	s := lenstest.StartEnv(t, []string{"LENS_API_KEY=from-the-environment"})
	require.NoFileExists(t, auth.OwnerKeyFile(s.Data))
	body := encodeSpans(loneSpan())
	for _, host := range []string{"localhost:4318", "LOCALHOST", "[::1]:4318", "127.0.0.1"} {
		require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", "", body, "Host", host).Status, host)
	}
	for _, header := range [][]string{
		{"Host", "rebound.test"}, {"Host", "localhost.rebound.test"}, {"Origin", "null"}, {"Origin", "http://localhost:3000"},
		{"Forwarded", "for=a"}, {"X-Forwarded-For", "a"}, {"X-Forwarded-Proto", "https"}, {"X-Real-IP", "a"}, {"Via", "1.1 proxy"},
		{"Authorization", "Bearer wrong"}, {"Authorization", "Bearer "}, {"X-Api-Key", "wrong"},
	} {
		require.Equal(t, http.StatusUnauthorized, postProtobuf(t, s.OTLP+"/v1/traces", "", body, header...).Status, header)
		withKey := []string{header[0], header[1], "Authorization", "Bearer " + s.Key}
		require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", "", body, withKey...).Status, header)
	}

	overGRPC := func(authority string, pairs ...string) codes.Code {
		client := coltrace.NewTraceServiceClient(dialGRPC(t, s.GRPC, grpc.WithAuthority(authority)))
		_, err := client.Export(metadata.AppendToOutgoingContext(t.Context(), pairs...), requestOf(loneSpan()))
		return status.Code(err)
	}
	require.Equal(t, codes.OK, overGRPC("localhost:4317"))
	require.Equal(t, codes.Unauthenticated, overGRPC("proxy.test"))
	require.Equal(t, codes.Unauthenticated, overGRPC("localhost", "x-forwarded-for", "a"))
	require.Equal(t, codes.Unauthenticated, overGRPC("localhost", "authorization", "Bearer wrong"))
	require.Equal(t, codes.PermissionDenied, overGRPC("localhost", "x-api-key", s.NewKey("default", auth.Read)))
}
