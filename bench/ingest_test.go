package bench

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// door prepares a request, so that only sending it is timed.
type door func(b *testing.B, s *lenstest.Server) func(ptrace.Traces) (send func() error)

func httpDoor(path string, encode func(ptrace.Traces) ([]byte, error), headers ...string) door {
	return func(b *testing.B, s *lenstest.Server) func(ptrace.Traces) func() error {
		return func(traces ptrace.Traces) func() error {
			body, err := encode(traces)
			require.NoError(b, err)
			return func() error {
				_, err := call(http.MethodPost, s.OTLP+path, s.Key, body, headers...)
				return err
			}
		}
	}
}

const protobuf = "application/x-protobuf"

var (
	asProtobuf   = new(ptrace.ProtoMarshaler).MarshalTraces
	protobufDoor = httpDoor("/v1/traces", asProtobuf, "Content-Type", protobuf)
)

func asGzip(traces ptrace.Traces) ([]byte, error) {
	body, err := asProtobuf(traces)
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, writeErr := w.Write(body)
	err = errors.Join(err, writeErr, w.Close())
	return compressed.Bytes(), err
}

func asLogs(traces ptrace.Traces) ([]byte, error) {
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, span := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
		record := records.AppendEmpty()
		record.SetEventName("gen_ai.client.inference.operation.details")
		record.SetTraceID(span.TraceID())
		record.SetSpanID(span.SpanID())
		span.Attributes().CopyTo(record.Attributes())
	}
	return new(plog.ProtoMarshaler).MarshalLogs(logs)
}

// grpcDoor cannot encode beforehand, so its figure includes the client's encoding.
func grpcDoor(b *testing.B, s *lenstest.Server) func(ptrace.Traces) func() error {
	connection, err := grpc.NewClient(s.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, connection.Close()) })
	return func(traces ptrace.Traces) func() error {
		return func() error {
			_, err := ptraceotlp.NewGRPCClient(connection).Export(context.Background(), ptraceotlp.NewExportRequestFromTraces(traces))
			return err
		}
	}
}

// prepare returns a function that sends the traffic, and says how many milliseconds passed until it was searchable.
func (t *traffic) prepare(b *testing.B, s *lenstest.Server, through door, senders int) func() (float64, error) {
	open := through(b, s)
	sends := make([]func() error, len(t.requests))
	for i, request := range t.requests {
		sends[i] = open(request)
	}
	return func() (ms float64, err error) {
		failures := make([]error, senders)
		ms = millis(func() {
			var next atomic.Int64
			var running sync.WaitGroup
			for sender := range senders {
				running.Go(func() {
					for i := next.Add(1); i <= int64(len(sends)) && failures[sender] == nil; i = next.Add(1) {
						failures[sender] = sends[i-1]()
					}
				})
			}
			running.Wait()
			_, err = call(http.MethodGet, s.API+ownAPI+"/search?q=nowherewritten", s.Key, nil)
		})
		return ms, errors.Join(append(failures, err)...)
	}
}

func (t *traffic) send(b *testing.B, s *lenstest.Server, through door, senders int) float64 {
	ms, err := t.prepare(b, s, through, senders)()
	require.NoError(b, err)
	return ms
}

func (t *traffic) wireBytes() (total float64) {
	for _, request := range t.requests {
		total += float64(new(ptrace.ProtoMarshaler).TracesSize(request))
	}
	return total
}

// BenchmarkIngest sends made-up chats through each door and in each habit, once and ten times over.
func BenchmarkIngest(b *testing.B) {
	var t table
	measure := func(name string, through door, senders, batch, calls int, prompt habit, disk bool) {
		var rate, saving [2]float64
		for i, calls := range [...]int{calls, 10 * calls} {
			s, sent := lenstest.Start(b), newTraffic(batch).chats(calls, prompt)
			rate[i] = float64(calls) * 1000 / sent.send(b, s, through, senders)
			s.Stop()
			saving[i] = sent.wireBytes() / lenstest.DiskBytes(b, s.Data)
		}
		if t.add(name+", spans/s", rate[0], rate[1], rate[1]/rate[0]); disk {
			t.add(name+", wire ÷ disk", saving[0], saving[1], saving[1]/saving[0])
		}
	}
	for range *runs {
		for _, h := range habits {
			measure(h.name, protobufDoor, 8, 100, 2000, h.habit, true)
		}
		measure("gzip", httpDoor("/v1/traces", asGzip, "Content-Type", protobuf, "Content-Encoding", "gzip"), 8, 100, 2000, wholeHistory, false)
		measure("JSON", httpDoor("/v1/traces", new(ptrace.JSONMarshaler).MarshalTraces, "Content-Type", "application/json"), 8, 100, 2000, wholeHistory, false)
		measure("gRPC", grpcDoor, 8, 100, 2000, wholeHistory, false)
		measure("log records", httpDoor("/v1/logs", asLogs, "Content-Type", protobuf), 8, 100, 2000, wholeHistory, false)
		measure("one span a request, 64 senders", protobufDoor, 64, 1, 2000, wholeHistory, false)
		measure("one span a request, one sender", protobufDoor, 1, 1, 500, wholeHistory, false)
	}
	t.print("small", "ten times", "ratio")
}
