package e2e

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coltrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/lenstest"
)

var (
	overloadSenders = flag.Int("overload.senders", 64, "how many senders TestOverload has at once")
	overloadRounds  = flag.Int("overload.rounds", 1, "how many requests each of them sends")
)

// partsCodec sends a message as its parts, so that senders can share the large one.
type partsCodec struct{}

func (partsCodec) Name() string                         { return "proto" }
func (partsCodec) Unmarshal(mem.BufferSlice, any) error { return nil }
func (partsCodec) Marshal(message any) (parts mem.BufferSlice, _ error) {
	for _, part := range message.([][]byte) {
		parts = append(parts, mem.SliceBuffer(part))
	}
	return parts, nil
}

const exportMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

// TestOverload's long form is: go test ./e2e -run 'TestOverload$' -v -overload.senders 256 -overload.rounds 4
func TestOverload(t *testing.T) {
	s := lenstest.Start(t)
	bystander := s.NewKey("bystander", auth.Ingest)

	// 20 MB of text that neither repeats nor compresses well. Joined requests are one request.
	var spans []*tracepb.Span
	for range 200 {
		noise := make([]byte, 75_000)
		rand.Read(noise)
		spans = append(spans, loneSpan(textAttribute("input.value", base64.StdEncoding.EncodeToString(noise))))
	}
	bulk := encodeSpans(spans...)
	bulkGzip, bomb := gzipOf(bulk), gzipOf(make([]byte, 2*limits.RequestBytes))

	overHTTP := func(declared bool, encoding string, parts ...[]byte) string {
		size, body := len(parts[0])+len(parts[1]), io.MultiReader(bytes.NewReader(parts[0]), bytes.NewReader(parts[1]))
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.OTLP+"/v1/traces", body)
		request.Header = http.Header{"Content-Type": {protobufType}, "Content-Encoding": {encoding}}
		if declared {
			request.ContentLength = int64(size)
		}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer reply.Body.Close()
		if reply.StatusCode == http.StatusTooManyRequests && reply.Header.Get("Retry-After") == "1" {
			return "retry"
		}
		return reply.Status
	}
	ways := []func(own []byte) string{
		func(own []byte) string { return overHTTP(true, "", own, bulk) },
		func(own []byte) string { return overHTTP(false, "", own, bulk) },
		func(own []byte) string { return overHTTP(true, "gzip", gzipOf(own), bulkGzip) },
		func(own []byte) string {
			err := dialGRPC(t, s.GRPC).Invoke(t.Context(), exportMethod, [][]byte{own, bulk}, nil, grpc.ForceCodecV2(partsCodec{}))
			if refusal := status.Convert(err); refusal.Code() == codes.ResourceExhausted && len(refusal.Details()) == 1 {
				return "retry"
			} else if err != nil {
				return err.Error()
			}
			return "200 OK"
		},
		func([]byte) string { return overHTTP(true, "gzip", nil, bomb) },
	}

	var mu sync.Mutex
	outcomes, stored := map[string]int{}, [][]byte{}
	var senders sync.WaitGroup
	for sender := range *overloadSenders {
		senders.Go(func() {
			for round := range *overloadRounds {
				own, way := loneSpan(), (sender+round)%len(ways)
				outcome := ways[way](encodeSpans(own))
				allowed := []string{"retry", "200 OK"}
				if way == len(ways)-1 {
					allowed[1] = "413 Request Entity Too Large"
				}
				assert.Contains(t, allowed, outcome, "way %d", way)
				mu.Lock()
				if outcomes[outcome]++; outcome == "200 OK" {
					stored = append(stored, own.TraceId)
				}
				mu.Unlock()
			}
		})
	}
	for range 20 {
		assert.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", bystander, encodeSpans(loneSpan())).Status)
	}
	senders.Wait()

	require.NotEmpty(t, stored)
	for _, id := range stored {
		storedOTLP(t, s, id)
	}
	_, peak := s.Memory()
	t.Logf("%v, with a peak of %.0f MiB", outcomes, peak/(1<<20))
	require.Less(t, peak, 1.5*(1<<30))
}

// stalledRequest sends a request's headers, and returns once the server has admitted it and wants its body.
func stalledRequest(t *testing.T, s *lenstest.Server, size int) (net.Conn, *bufio.Reader) {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.OTLP, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n", protobufType, size)
	require.NoError(t, err)
	replies := bufio.NewReader(conn)
	require.Equal(t, http.StatusContinue, nextStatus(t, replies))
	return conn, replies
}

func nextStatus(t *testing.T, replies *bufio.Reader) int {
	reply, err := http.ReadResponse(replies, nil)
	require.NoError(t, err)
	return reply.StatusCode
}

func TestOverloadByOneInstanceSparesAnother(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--config", "yaml:receivers::lens::max_in_flight_mib: 2")
	conn, _ := stalledRequest(t, s, 1<<20)
	body := encodeSpans(loneSpan())
	refused := postProtobuf(t, s.OTLP+"/v1/traces", "", body)
	require.Equal(t, http.StatusTooManyRequests, refused.Status)
	require.Equal(t, "1", refused.Header.Get("Retry-After"))
	require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", s.NewKey("other", auth.Ingest), body).Status)

	require.NoError(t, conn.Close())
	s.Await(func() bool { return postProtobuf(t, s.OTLP+"/v1/traces", "", body).Status == http.StatusOK })
	tiny := postProtobuf(t, s.OTLP+"/v1/traces", "", encodeSpans(make([]*tracepb.Span, 20_000)...))
	require.Equal(t, http.StatusRequestEntityTooLarge, tiny.Status, "parsed records count too")
	require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", "", body).Status)
}

func TestOverloadBySlowSendersEnds(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--config", "yaml:receivers::lens::request_timeout: 3s")
	stream, err := dialGRPC(t, s.GRPC).NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, exportMethod)
	require.NoError(t, err)
	_, replies := stalledRequest(t, s, 100)
	require.Equal(t, http.StatusServiceUnavailable, nextStatus(t, replies))
	require.Equal(t, codes.DeadlineExceeded, status.Code(stream.RecvMsg(&coltrace.ExportTraceServiceResponse{})))
}

func TestARequestThatIsSlowToStoreStillGetsItsReply(t *testing.T) {
	t.Parallel()
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(7 * time.Second) }))
	defer slow.Close()
	s := lenstest.Start(t, "--config", "yaml:receivers::lens::request_timeout: 3s",
		"--config", fmt.Sprintf("yaml:exporters::otlp_http: {endpoint: %q, sending_queue: {enabled: false}}", slow.URL),
		"--config", "yaml:service::pipelines::traces::exporters: [lens, otlp_http]")
	require.Equal(t, http.StatusOK, postProtobuf(t, s.OTLP+"/v1/traces", "", encodeSpans(loneSpan())).Status)
}

func TestSIGTERMFinishesWhatWasAccepted(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	span := loneSpan()
	body := encodeSpans(span)
	conn, replies := stalledRequest(t, s, len(body))

	var stopping sync.WaitGroup
	stopping.Go(s.Stop)
	s.Await(func() bool {
		probe, err := new(net.Dialer).DialContext(t.Context(), "tcp", conn.RemoteAddr().String())
		return err != nil || probe.Close() != nil
	})
	_, err := conn.Write(body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, nextStatus(t, replies))
	stopping.Wait()

	s.Restart()
	storedOTLP(t, s, span.TraceId)
}
