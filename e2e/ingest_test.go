package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	coltrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/lenstest"
)

const protobufType = "application/x-protobuf"

func textAttribute(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: value}}}
}

// loneSpan returns the only span of a new trace.
func loneSpan(attributes ...*commonpb.KeyValue) *tracepb.Span {
	return &tracepb.Span{TraceId: []byte(rand.Text()[:16]), SpanId: []byte("12345678"), Name: "turn",
		StartTimeUnixNano: 1_700_000_000e9, EndTimeUnixNano: 1_700_000_001e9, Attributes: attributes}
}

func requestOf(spans ...*tracepb.Span) *coltrace.ExportTraceServiceRequest {
	return &coltrace.ExportTraceServiceRequest{ResourceSpans: []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{{Spans: spans}}}}}
}

func encodeSpans(spans ...*tracepb.Span) []byte {
	encoded, _ := proto.Marshal(requestOf(spans...)) // it fails only on invalid UTF-8
	return encoded
}

func postProtobuf(t *testing.T, url, key string, body []byte, headers ...string) lenstest.Reply {
	t.Helper()
	return lenstest.Do(t, http.MethodPost, url, key, body, append([]string{"Content-Type", protobufType}, headers...)...)
}

func exportOf(t *testing.T, api, instance, key string, traceID []byte) lenstest.Reply {
	t.Helper()
	return lenstest.Do(t, http.MethodGet, fmt.Sprintf("%s/api/v1/instances/%s/turns/%x/otlp", api, instance, traceID), key, nil)
}

// storedOTLP returns a turn of the default instance as OTLP JSON.
func storedOTLP(t *testing.T, s *lenstest.Server, traceID []byte) string {
	t.Helper()
	reply := exportOf(t, s.API, "default", s.Key, traceID)
	require.Equal(t, http.StatusOK, reply.Status, "%s", reply.Body)
	return string(reply.Body)
}

func dialGRPC(t *testing.T, address string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func gzipOf(plain []byte) []byte {
	var sent bytes.Buffer
	w := gzip.NewWriter(&sent)
	_, _ = w.Write(plain) // a buffer takes everything
	w.Close()
	return sent.Bytes()
}

func zstdOf(plain []byte) []byte {
	encoder, _ := zstd.NewWriter(nil) // it fails only on a bad option
	return encoder.EncodeAll(plain, nil)
}

// exportThroughSDK records one span and exports it, and returns its trace's id.
func exportThroughSDK(t *testing.T, exporter *otlptrace.Exporter, attributes ...attribute.KeyValue) []byte {
	recorder := tracetest.NewSpanRecorder()
	_, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test").Start(t.Context(), "chat", trace.WithAttributes(attributes...))
	span.End()
	require.NoError(t, exporter.Start(t.Context()))
	require.NoError(t, exporter.ExportSpans(t.Context(), recorder.Ended()))
	require.NoError(t, exporter.Shutdown(context.Background()))
	id := span.SpanContext().TraceID()
	return id[:]
}

// eachIngestPath runs a test with requests going straight to the store, and through the pipeline.
func eachIngestPath(t *testing.T, test func(*testing.T, *lenstest.Server)) {
	t.Run("direct", func(t *testing.T) { test(t, lenstest.Start(t)) })
	t.Run("pipeline", func(t *testing.T) { test(t, lenstest.Start(t, "--config", "yaml:receivers::lens::direct: false")) })
}

func TestIngestFromTheSDK(t *testing.T) {
	t.Parallel()
	eachIngestPath(t, func(t *testing.T, s *lenstest.Server) {
		overHTTP := otlptracehttp.WithEndpointURL(s.OTLP + "/v1/traces")
		overGRPC := otlptracegrpc.WithEndpointURL("http://" + s.GRPC)
		// Past gRPC's own default limit.
		prompt := strings.Repeat("a long prompt ", 400_000)
		for name, exporter := range map[string]*otlptrace.Exporter{
			"HTTP":      otlptracehttp.NewUnstarted(overHTTP),
			"HTTP gzip": otlptracehttp.NewUnstarted(overHTTP, otlptracehttp.WithCompression(otlptracehttp.GzipCompression)),
			"gRPC":      otlptracegrpc.NewUnstarted(overGRPC),
			"gRPC gzip": otlptracegrpc.NewUnstarted(overGRPC, otlptracegrpc.WithCompressor("gzip"), otlptracegrpc.WithHeaders(map[string]string{"x-api-key": s.Key})),
		} {
			id := exportThroughSDK(t, exporter, attribute.String("input.value", prompt+name))
			require.True(t, strings.Contains(storedOTLP(t, s, id), prompt+name), name)
		}
	})
}

func TestIngestPathsOfOtherSDKs(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	key := s.NewKey("team", "full")
	basic := &http.Request{Header: http.Header{}}
	basic.SetBasicAuth("pk-lf-1", key)
	for path, header := range map[string][]string{
		"/iris/data/v1beta1/lens/v1/traces": {"Authorization", "Bearer " + key},
		"/api/public/otel/v1/traces":        {"Authorization", basic.Header.Get("Authorization")},
		"/otel/v1/traces":                   {"X-Api-Key", key},
		"//v1/traces":                       {"Authorization", key},
	} {
		span := loneSpan()
		reply := postProtobuf(t, s.OTLP+path, "", zstdOf(encodeSpans(span)), append(header, "Content-Encoding", "zstd")...)
		require.Equal(t, http.StatusOK, reply.Status, path)
		require.Equal(t, http.StatusOK, exportOf(t, s.API, "team", key, span.TraceId).Status, path)
		require.Equal(t, http.StatusNotFound, exportOf(t, s.API, "default", s.Key, span.TraceId).Status, path)
	}
}

func TestIngestRejectsABadRecordAlone(t *testing.T) {
	t.Parallel()
	eachIngestPath(t, func(t *testing.T, s *lenstest.Server) {
		conn := dialGRPC(t, s.GRPC)
		good, short := loneSpan(), loneSpan()
		short.SpanId = []byte("short")
		traces, err := coltrace.NewTraceServiceClient(conn).Export(t.Context(), requestOf(short, good, &tracepb.Span{}))
		require.NoError(t, err)
		require.EqualValues(t, 2, traces.PartialSuccess.GetRejectedSpans())
		require.Contains(t, traces.PartialSuccess.GetErrorMessage(), "span id")

		logs, err := collogs.NewLogsServiceClient(conn).Export(t.Context(), &collogs.ExportLogsServiceRequest{
			ResourceLogs: []*logspb.ResourceLogs{{ScopeLogs: []*logspb.ScopeLogs{{LogRecords: []*logspb.LogRecord{
				{TraceId: good.TraceId, SpanId: good.SpanId, EventName: "kept"}, {TraceId: []byte("short")},
			}}}}},
		})
		require.NoError(t, err)
		require.EqualValues(t, 1, logs.PartialSuccess.GetRejectedLogRecords())

		reply := s.Do(http.MethodPost, s.OTLP+"/v1/traces", "", fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[
			{"traceId":"zz","spanId":"0102030405060708"},{},{"traceId":"%X","spanId":"0102030405060708","name":"from JSON"}]}]}]}`, good.TraceId),
			"Content-Type", "Application/JSON; charset=utf-8")
		require.Equal(t, "application/json", reply.Header.Get("Content-Type"))
		require.JSONEq(t, `{"partialSuccess":{"rejectedSpans":"2","errorMessage":"traceId is not 16 bytes in hex or base64"}}`, string(reply.Body))
		require.Contains(t, storedOTLP(t, s, good.TraceId), "from JSON")
	})
}

func deepSpan() *tracepb.Span {
	value := &commonpb.AnyValue{}
	for range limits.ValueDepth + 1 {
		value = &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: &commonpb.ArrayValue{Values: []*commonpb.AnyValue{value}}}}
	}
	return loneSpan(&commonpb.KeyValue{Key: "deep", Value: value})
}

func TestIngestRefusesBadInput(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	good := encodeSpans(loneSpan())
	huge := make([]byte, limits.RequestBytes+1)
	empties := make([]*tracepb.Span, limits.RequestRecords+1)
	deepJSON := `{"resourceSpans":[{"resource":{"attributes":[{"value":` + strings.Repeat(`{"arrayValue":{"values":[`, 100_000)
	for name, c := range map[string]struct {
		body    []byte
		headers []string
		status  int
		cause   string
	}{
		"empty":            {nil, nil, 200, ""},
		"cut protobuf":     {good[:len(good)-3], nil, 400, "not OTLP protobuf"},
		"JSON as protobuf": {[]byte(`{"resourceSpans":[]}`), nil, 400, "not OTLP protobuf"},
		"cut JSON":         {[]byte(`{"resourceSpans":[`), []string{"Content-Type", "application/json"}, 400, "not OTLP JSON"},
		"deep protobuf":    {encodeSpans(deepSpan()), nil, 400, "nested more than"},
		"deep JSON":        {[]byte(deepJSON), []string{"Content-Type", "application/json"}, 400, "nested more than"},
		"not gzip":         {good, []string{"Content-Encoding", "gzip"}, 400, "not valid gzip"},
		"cut zstd":         {zstdOf(good)[:20], []string{"Content-Encoding", "zstd"}, 400, "not valid zstd"},
		"media type":       {good, []string{"Content-Type", "text/plain"}, 415, "text/plain"},
		"encoding":         {good, []string{"Content-Encoding", "br"}, 415, "use gzip, zstd"},
		"large":            {huge, nil, 413, "larger than 67108864 bytes"},
		"gzip bomb":        {gzipOf(huge), []string{"Content-Encoding", "gzip"}, 413, "after decompression"},
		"zstd bomb":        {zstdOf(huge), []string{"Content-Encoding", "zstd"}, 413, "after decompression"},
		"many spans":       {encodeSpans(empties...), nil, 413, "a request may hold"},
	} {
		reply := postProtobuf(t, s.OTLP+"/v1/traces", "", c.body, c.headers...)
		require.Equal(t, c.status, reply.Status, "%s: %.200s", name, reply.Body)
		require.Contains(t, string(reply.Body), c.cause, name)
	}
	require.Equal(t, http.StatusNotFound, postProtobuf(t, s.OTLP+"/v1/profiles", "", good).Status)
	require.Equal(t, http.StatusMethodNotAllowed, s.Do(http.MethodGet, s.OTLP+"/v1/traces", "", nil).Status)

	client := coltrace.NewTraceServiceClient(dialGRPC(t, s.GRPC))
	_, err := client.Export(t.Context(), requestOf(deepSpan()))
	require.Equal(t, codes.InvalidArgument, status.Code(err), err)
	for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor("gzip")}} {
		_, err = client.Export(t.Context(), requestOf(loneSpan(textAttribute("k", string(huge)))), options...)
		require.Equal(t, codes.ResourceExhausted, status.Code(err), err)
		require.Empty(t, status.Convert(err).Details(), "it must not ask to be sent again")
	}
	_, err = client.Export(t.Context(), requestOf(loneSpan()))
	require.NoError(t, err)
}

func TestIngestDiagnostics(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	key := s.NewKey("team", "full")
	problems := func(instance, key string) map[string][]diagnostics.Code {
		var reply struct{ Items []diagnostics.Report }
		require.NoError(t, json.Unmarshal(s.Do(http.MethodGet, s.API+"/api/v1/instances/"+instance+"/diagnostics", key, nil).Body, &reply))
		found := map[string][]diagnostics.Code{}
		for _, report := range reply.Items {
			sender := strings.Join(append([]string{report.UserAgent}, report.Dialects...), " ")
			found[sender] = []diagnostics.Code{}
			for _, problem := range report.Problems {
				require.NotEmpty(t, problem.Fix)
				found[sender] = append(found[sender], problem.Code)
			}
		}
		return found
	}
	send := func(sender, key string, body []byte) {
		postProtobuf(t, s.OTLP+"/v1/traces", key, body, "User-Agent", sender)
	}

	model := textAttribute("openinference.span.kind", "LLM")
	bare := loneSpan(model)
	bare.DroppedAttributesCount = 3
	send("bare", key, encodeSpans(bare))
	send("whole", key, encodeSpans(loneSpan(model, textAttribute("session.id", "s"), textAttribute("llm.token_count.prompt", "3"),
		textAttribute("llm.input_messages.0.message.content", "Hello"))))
	send("plain", key, encodeSpans(loneSpan(), &tracepb.Span{}))
	send("broken", key, []byte("not protobuf"))
	send("stranger", "a wrong key", nil)

	require.Equal(t, map[string][]diagnostics.Code{
		"bare OpenInference":  {diagnostics.DroppedAttributes, diagnostics.NoContent, diagnostics.NoSession, diagnostics.NoUsage},
		"whole OpenInference": {},
		"plain":               {diagnostics.NoSession, diagnostics.RejectedRecords, diagnostics.UnknownDialect},
		"broken":              {diagnostics.Malformed},
	}, problems("team", key))
	require.Equal(t, map[string][]diagnostics.Code{"stranger": {diagnostics.BadKey}}, problems("default", s.Key))
}
