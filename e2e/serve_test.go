package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"google.golang.org/grpc/credentials"

	"github.com/lenscol/lenscol/internal/lenstest"
)

func TestServeSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	for cause, args := range map[string][]string{
		s.GRPC + " is already in use: stop what listens there, or give --otlp-grpc": {"--otlp-grpc", s.GRPC},
		"the data folder " + s.Data:        {"--data", s.Data},
		`--retention needs a unit`:         {"--retention", "30"},
		`--http: "here" is not an address`: {"--http", "here"},
		`there is no masking rule "phone"`: {"--mask", "phone"},
	} {
		free := []string{"serve", "--data", t.TempDir(), "--http", "0", "--otlp-http", "0", "--otlp-grpc", "0", "--router-http", "0"}
		output, err := lenstest.Command(t, append(free, args...)...).CombinedOutput()
		require.Error(t, err)
		require.Regexp(t, `^lenscol: `+regexp.QuoteMeta(cause)+`.*\n$`, string(output))
	}
}

func TestServeSaysWhichFreePortsItTook(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--http", "0", "--otlp-http", "0", "--otlp-grpc", "0", "--router-http", "0")
	for _, exporter := range []*otlptrace.Exporter{
		otlptracehttp.NewUnstarted(otlptracehttp.WithEndpointURL(s.OTLP + "/v1/traces")),
		otlptracegrpc.NewUnstarted(otlptracegrpc.WithEndpointURL("http://" + s.GRPC)),
	} {
		storedOTLP(t, s, exportThroughSDK(t, exporter))
	}
	require.Equal(t, http.StatusOK, s.Do(http.MethodGet, s.Router+"/v1/tasks", s.Key, nil).Status)
}

func TestServeTLS(t *testing.T) {
	t.Parallel()
	// The standard library's test certificate is good for 127.0.0.1.
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	require.NoError(t, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(donor.Certificate())

	s := lenstest.Start(t, "--tls-cert", file, "--tls-key", file)
	for _, exporter := range []*otlptrace.Exporter{
		otlptracehttp.NewUnstarted(otlptracehttp.WithEndpointURL(s.OTLP+"/v1/traces"), otlptracehttp.WithTLSClientConfig(trust)),
		otlptracegrpc.NewUnstarted(otlptracegrpc.WithEndpoint(s.GRPC), otlptracegrpc.WithTLSCredentials(credentials.NewTLS(trust))),
	} {
		url := fmt.Sprintf("%s/api/v1/instances/default/turns/%x/otlp", s.API, exportThroughSDK(t, exporter))
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		request.Header.Set("X-Api-Key", s.Key)
		reply, err := donor.Client().Do(request)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, reply.StatusCode)
		require.NotNil(t, reply.TLS)
		reply.Body.Close()
	}
	require.Contains(t, failOnStore(t, "sessions", "--key", s.Key, "--url", s.API), "SSL_CERT_FILE")
	require.Contains(t, failOnStore(t, "sessions", "--key", s.Key, "--url", "http"+s.API[len("https"):]), "https://")
	trusting := lenstest.Command(t, "stats", "--key", s.Key, "--url", s.API)
	trusting.Env = append(trusting.Env, "SSL_CERT_FILE="+file)
	require.NoError(t, trusting.Run())
}

func TestServeMetrics(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--metrics", "0")
	postProtobuf(t, s.OTLP+"/v1/traces", "", encodeSpans(loneSpan(), loneSpan(), nil))
	postProtobuf(t, s.OTLP+"/v1/traces", "wrong", nil)
	metrics := string(s.Do(http.MethodGet, regexp.MustCompile(`http://\S+/metrics`).FindString(s.Output()), "", nil).Body)
	for _, line := range []string{
		`otelcol_receiver_accepted_spans\{.*transport="http".*\} 2`, `lenscol_receiver_rejected_records 1`,
		`lenscol_receiver_refused_requests\{reason="bad_key"\} 1`, `lenscol_store_disk_bytes [1-9]`,
	} {
		require.Regexp(t, `(?m)^`+line, metrics)
	}
	require.NotContains(t, metrics, "otelcol_exporter_sent_spans", "by default requests go straight to the store")
}

func TestServeRunsAnAddedProcessor(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--config", `yaml:processors::filter::traces::span: ['name == "turn"']`,
		"--config", "yaml:service::pipelines::traces::processors: [filter]")
	span := loneSpan()
	require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", "", encodeSpans(span)).Status)
	require.Equal(t, http.StatusNotFound, exportOf(t, s.API, "default", s.Key, span.TraceId).Status)
}

func TestServePrintsAConfigThatRuns(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	s.Stop()
	config, err := lenstest.Command(t, "serve", "--print-config", "--data", s.Data, "--http", "0", "--otlp-http", s.GRPC, "--otlp-grpc", "0",
		"--router-http", "0", "--retention", "30d", "--mask-pattern", "${never}$", "--log-level", "info").Output()
	require.NoError(t, err)
	collector := runCollector(t, lenstest.Binary(t), string(config))
	require.Equal(t, http.StatusOK, postProtobuf(t, "http://"+s.GRPC+"/v1/traces", s.Key, encodeSpans(loneSpan())).Status)
	collector.Stop()
}

func runCollector(t *testing.T, binary, config string, env ...string) *lenstest.Process {
	file := filepath.Join(t.TempDir(), "collector.yaml")
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	collector := lenstest.Launch(t, env, binary, "--config", file)
	collector.Await(func() bool { return strings.Contains(collector.Output(), "Everything is ready") })
	return collector
}

// checkStockPipeline runs the example config of the docs, which has stock components in front of the store.
func checkStockPipeline(t *testing.T, binary string) {
	grpc, otlp, api := lenstest.FreeAddress(t), lenstest.FreeAddress(t), lenstest.FreeAddress(t)
	config, err := os.ReadFile(filepath.Join(lenstest.Root(), "deploy", "collector.yaml"))
	require.NoError(t, err)
	moved := strings.NewReplacer("127.0.0.1:4317", grpc, "127.0.0.1:4318", otlp, "127.0.0.1:4319", api)
	otlp, api = "http://"+otlp, "http://"+api
	collector := runCollector(t, binary, moved.Replace(string(config)), "LENS_API_KEY=owner", "LENS_DATA="+t.TempDir())

	kept, filtered := loneSpan(), loneSpan()
	filtered.Name = "GET /health"
	require.Equal(t, http.StatusOK, postProtobuf(t, otlp+"/v1/traces", "", encodeSpans(kept, filtered)).Status)
	require.Equal(t, http.StatusOK, exportOf(t, api, "default", "owner", kept.TraceId).Status)
	require.Equal(t, http.StatusNotFound, exportOf(t, api, "default", "owner", filtered.TraceId).Status)
	require.Equal(t, http.StatusBadRequest, postProtobuf(t, otlp+"/v1/traces", "", encodeSpans(deepSpan())).Status)
	collector.Stop()

	runCollector(t, binary, strings.Replace(moved.Replace(string(config)), "instance: default", "", 1), "LENS_DATA="+t.TempDir())
	refused := postProtobuf(t, otlp+"/v1/traces", "", encodeSpans(kept))
	require.Equal(t, http.StatusInternalServerError, refused.Status)
	require.Contains(t, string(refused.Body), "names no instance")
}

func TestCollectorConfig(t *testing.T) {
	t.Parallel()
	checkStockPipeline(t, lenstest.Binary(t))
}

func TestCollectorBuilder(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it builds a collector")
	}
	raw, err := os.ReadFile(filepath.Join(lenstest.Root(), "builder-config.yaml"))
	require.NoError(t, err)
	dir := t.TempDir()
	config := strings.Replace(string(raw), "=> ..", "=> "+lenstest.Root(), 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "builder.yaml"), []byte(config), 0o600))
	// The builder's own compiler flags would miss the build cache, and take minutes.
	builder := regexp.MustCompile(`\S+/cmd/builder@\S+`).FindString(config)
	for _, args := range [][]string{{"run", builder, "--config", "builder.yaml", "--skip-compilation"}, {"build", "-C", "build", "-o", "../collector"}} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	built := filepath.Join(dir, "collector")
	checkStockPipeline(t, built)

	names := func(binary string) []string {
		output, err := exec.CommandContext(t.Context(), binary, "components").Output()
		require.NoError(t, err)
		return regexp.MustCompile(`- name: \w+`).FindAllString(string(output), -1)
	}
	require.Equal(t, names(lenstest.Binary(t)), names(built))
}
