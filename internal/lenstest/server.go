package lenstest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest/ports"
)

// Server is `lenscol serve` on free loopback ports.
type Server struct {
	*Process
	// API, OTLP and Router are base URLs, and GRPC is a host and port. They stay the same across a Restart.
	API, OTLP, Router, GRPC string
	// SignIn is the link that the latest start printed.
	SignIn string
	// Key is the owner's, and Data is the data folder.
	Key, Data string
	// Args and Env are what Restart adds to the command line and the environment.
	Args, Env []string
}

// Start serves an empty data folder, with more flags, and returns once every port serves.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return StartEnv(t, nil, args...)
}

// StartEnv is Start with more variables, each NAME=value, in the server's environment.
func StartEnv(t testing.TB, env []string, args ...string) *Server {
	t.Helper()
	s := &Server{API: FreeAddress(t), OTLP: FreeAddress(t), Router: FreeAddress(t), GRPC: FreeAddress(t), Data: t.TempDir(), Args: args, Env: env}
	s.start(t)
	return s
}

// FreeAddress returns a host and port on loopback, which nothing else is given until the test ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	port, release, err := ports.Reserve()
	require.NoError(t, err)
	t.Cleanup(release)
	return "127.0.0.1:" + strconv.Itoa(port)
}

// Restart starts the server again on the same folder and ports. It kills one that still runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.start(s.t)
}

func (s *Server) start(t testing.TB) {
	t.Helper()
	args := []string{"serve", "--data", s.Data, "--http", hostOf(s.API), "--otlp-http", hostOf(s.OTLP),
		"--otlp-grpc", s.GRPC, "--router-http", hostOf(s.Router)}
	s.Process = Launch(t, s.Env, Binary(t), append(args, s.Args...)...)
	s.Await(func() bool { return strings.Contains(s.Output(), "OTEL_EXPORTER_OTLP_ENDPOINT") })

	s.API, s.OTLP, s.Router = s.banner("API and UI"), s.banner("OTLP/HTTP"), s.banner("Router")
	s.GRPC, s.SignIn = hostOf(s.banner("OTLP/gRPC")), s.banner("Open")
	if folder := s.banner("Data"); folder != "MongoDB" {
		s.Data = folder
	}
	for _, variable := range s.Env {
		if key, ok := strings.CutPrefix(variable, auth.OwnerKeyEnv+"="); ok {
			s.Key = key
			return
		}
	}
	var err error
	s.Key, err = auth.ReadOwnerKey(s.Data)
	require.NoError(t, err)
}

func (s *Server) banner(name string) string {
	if found := regexp.MustCompile(`(?m)^  ` + name + ` +(.+)$`).FindStringSubmatch(s.Output()); found != nil {
		return found[1]
	}
	return ""
}

func hostOf(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }

// Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request with a key, unless that is empty, and more headers as names and values.
// The body may be nil, bytes, a string, or a value to send as JSON. Its type is JSON unless a header says otherwise.
func (s *Server) Do(method, url, key string, body any, headers ...string) Reply {
	s.t.Helper()
	return Do(s.t, method, url, key, body, headers...)
}

// Do is Server.Do for a process that is no Server.
func Do(t testing.TB, method, url, key string, body any, headers ...string) Reply {
	t.Helper()
	var encoded []byte
	var err error
	switch body := body.(type) {
	case nil:
	case []byte:
		encoded = body
	case string:
		encoded = []byte(body)
	default:
		encoded, err = json.Marshal(body)
		require.NoError(t, err)
	}
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(encoded))
	require.NoError(t, err)
	// A kept connection would outlive a killed server.
	request.Close = true
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, Header: response.Header}
	reply.Body, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply
}

// Run runs a client command against the server as its owner, and returns its standard output.
func (s *Server) Run(args ...string) string {
	s.t.Helper()
	cmd := Command(s.t, args...)
	cmd.Env = append(cmd.Env, "LENS_URL="+s.API, auth.OwnerKeyEnv+"="+s.Key)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(s.t, err, "lenscol %s: %s", strings.Join(args, " "), &stderr)
	return string(stdout)
}

// NewKey returns a new key of an instance, which it creates if need be.
func (s *Server) NewKey(instance string, scope auth.Scope) string {
	s.t.Helper()
	created := s.Do(http.MethodPost, s.API+"/api/v1/instances", s.Key, map[string]string{"id": instance})
	require.Contains(s.t, []int{http.StatusCreated, http.StatusConflict}, created.Status, "%s", created.Body)
	reply := s.Do(http.MethodPost, s.API+"/api/v1/instances/"+instance+"/keys", s.Key, map[string]any{"name": "test", "scope": scope})
	require.Equal(s.t, http.StatusCreated, reply.Status, "%s", reply.Body)
	var key struct{ Secret string }
	require.NoError(s.t, json.Unmarshal(reply.Body, &key))
	return key.Secret
}
