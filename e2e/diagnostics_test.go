package e2e

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	colmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	coltrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
)

func resourceOf(service string) *resourcepb.Resource {
	return &resourcepb.Resource{Attributes: []*commonpb.KeyValue{textAttribute("service.name", service)}}
}

func encodeMessage(t *testing.T, message proto.Message) []byte {
	body, err := proto.Marshal(message)
	require.NoError(t, err)
	return body
}

// spansOf is an export request of one service. Several in a row are one request of them all.
func spansOf(t *testing.T, service string, spans ...*tracepb.Span) []byte {
	request := requestOf(spans...)
	request.ResourceSpans[0].Resource = resourceOf(service)
	return encodeMessage(t, request)
}

// modelSpan is a model call of now, in a session, that has its content and usage if it is whole.
func modelSpan(whole bool) *tracepb.Span {
	span := loneSpan(textAttribute("openinference.span.kind", "LLM"), textAttribute("session.id", "s"))
	if whole {
		span.Attributes = append(span.Attributes, textAttribute("llm.token_count.prompt", "3"), textAttribute("llm.input_messages.0.message.content", "Hello"))
	}
	span.StartTimeUnixNano = uint64(time.Now().UnixNano())
	span.EndTimeUnixNano = span.StartTimeUnixNano + 1
	return span
}

// uiDiagnostics goes through the ways to lose a trace, and reads the cause of each on the page.
func uiDiagnostics(t *testing.T, b *browser, c *apiClient) {
	s := c.server
	send := func(client, key string, body []byte) {
		postProtobuf(t, s.OTLP+"/v1/traces", key, body, "User-Agent", client)
	}
	// says reads one sender's card, which has a problem of each name and no other.
	says := func(sender string, problems []string, texts ...string) {
		t.Helper()
		b.open("/settings")
		cards := evaluate[[]string](b, `[...document.querySelectorAll("#senders section")].map(e => e.innerText).filter(text => text.includes(%s))`, sender)
		require.Len(t, cards, 1, "%s in %q", sender, b.texts("#senders section"))
		for _, text := range append(texts, problems...) {
			require.Contains(t, cards[0], text)
		}
		require.Equal(t, len(problems), strings.Count(cards[0], "Last at"), cards[0])
	}

	misdirected := dialGRPC(t, strings.TrimPrefix(s.OTLP, "http://"))
	_, err := coltrace.NewTraceServiceClient(misdirected).Export(metadata.AppendToOutgoingContext(t.Context(), "x-api-key", s.Key), requestOf(modelSpan(true)))
	require.Error(t, err)
	require.NoError(t, misdirected.Close()) // it would dial again, and replace the next cause on the same card
	says("gRPC client called the OTLP/HTTP port", []string{"Wrong port"})
	_, err = coltrace.NewTraceServiceClient(dialGRPC(t, s.GRPC)).Export(t.Context(), requestOf(modelSpan(true)))
	require.NoError(t, err)
	_, err = tls.Dial("tcp", s.GRPC, &tls.Config{ServerName: "localhost"})
	require.Error(t, err)
	says("began TLS", []string{"Wrong port"}, "OTEL_EXPORTER_OTLP_INSECURE")
	for client, url := range map[string]string{"at-grpc": "http://" + s.GRPC, "at-ui": s.API, "at-ui-too": s.API + "/otel", "at-router": s.Router} {
		reply := postProtobuf(t, url+"/v1/traces", s.Key, spansOf(t, "lost", modelSpan(true)), "User-Agent", client+"/1")
		require.Contains(t, string(reply.Body), "4318", client)
		says(client+"/1", []string{"Wrong port"})
	}
	send("at-ui/1", "", spansOf(t, "found", modelSpan(true)))
	says("Mended: Wrong port, 1 time", nil, "at-ui/1")

	send("sdk", "", spansOf(t, "fading", modelSpan(true)))
	says("fading", nil, "Healthy")
	for range 3 {
		send("sdk", "", spansOf(t, "fading", modelSpan(false)))
	}
	says("fading", []string{"No content", "No usage"})
	send("sdk", "", spansOf(t, "fading", modelSpan(true)))
	says("fading", nil, "Healthy", "Mended: No usage")

	key := getAs[struct{ Items []auth.Key }]
	secret := s.NewKey(auth.DefaultInstance, auth.Ingest)
	send("sdk", secret, spansOf(t, "revoked", modelSpan(true)))
	c.do(http.MethodDelete, c.v1+"/keys/"+key(c, c.v1+"/keys").Items[0].ID, nil)
	send("sdk", secret, spansOf(t, "revoked", modelSpan(true)))
	says("revoked", []string{"Bad key"})
	says("fading", nil)
	send("sdk", s.Key, spansOf(t, "revoked", modelSpan(true)))
	says("revoked", nil, "Mended: Bad key")

	log := &logspb.LogRecord{TraceId: modelSpan(true).TraceId, EventName: "gen_ai.user.message"}
	postProtobuf(t, s.OTLP+"/v1/logs", "", encodeMessage(t, &collogs.ExportLogsServiceRequest{ResourceLogs: []*logspb.ResourceLogs{
		{Resource: resourceOf("logger"), ScopeLogs: []*logspb.ScopeLogs{{LogRecords: []*logspb.LogRecord{log}}}},
	}}))
	says("logger", []string{"No spans"})
	for detail, at := range map[string]int64{"in milliseconds": time.Now().UnixMilli(), "2099-01-01": time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()} {
		span := modelSpan(true)
		span.StartTimeUnixNano, span.EndTimeUnixNano = uint64(at), uint64(at+1)
		send("sdk", "", spansOf(t, "clock", span))
		says("clock\n", []string{"Wrong time"}, detail)
	}

	send("collector", "", append(spansOf(t, "innocent", modelSpan(true)), spansOf(t, "guilty", modelSpan(true), &tracepb.Span{})...))
	s.Do(http.MethodPost, s.OTLP+"/v1/traces", "", `{"resourceSpans": [{"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "innocent"}}]}},
		{"scopeSpans": [{"spans": [{"traceId": "no hex"}]}], "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "careless"}}]}}]}`,
		"User-Agent", "collector")
	says("innocent", nil, "Healthy")
	says("guilty", []string{"Rejected records"})
	says("careless", []string{"Rejected records"})

	metrics := &colmetrics.ExportMetricsServiceRequest{ResourceMetrics: []*metricspb.ResourceMetrics{{Resource: resourceOf("meter")}}}
	require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/metrics", "", encodeMessage(t, metrics), "User-Agent", "meter/1").Status)
	acknowledged, err := colmetrics.NewMetricsServiceClient(dialGRPC(t, s.GRPC)).Export(t.Context(), metrics)
	require.NoError(t, err)
	require.Nil(t, acknowledged.GetPartialSuccess())
	says("meter/1", nil, "1 request, acknowledged and not kept")
	b.audit()
}

func TestNoSenderIsBlamedForContentThatTheServerRemoves(t *testing.T) {
	t.Parallel()
	c := startAPI(t, "--no-content")
	postProtobuf(t, c.server.OTLP+"/v1/traces", "", spansOf(t, "shop", modelSpan(true)))
	require.Empty(t, getAs[struct{ Items []diagnostics.Report }](c, c.v1+"/diagnostics").Items[0].Problems)
}
