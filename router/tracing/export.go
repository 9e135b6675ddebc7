package tracing

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
)

const (
	// A reply waits for its turn to be stored, which slows callers to the store's pace. It stops waiting once
	// the pipeline has taken nothing for exportPatience, since one that is stuck must not stop calls.
	exportPatience = 2 * time.Second
	exportTimeout  = 30 * time.Second
	// maxBatchSpans and maxBatchBytes bound one call to the pipeline, and maxWaitingBatches those of an instance behind it.
	maxBatchSpans     = 512
	maxBatchBytes     = 1 << 20
	maxWaitingBatches = limits.GatewayBytesInFlight/maxBatchBytes + 16
	// maxSending is how many full batches are on their way at once, so that one is cut and hashed while another is written.
	maxSending = 8
)

// exporter hands finished turns to the pipeline. Those that end while it is busy share the next call.
type exporter struct {
	next   consumer.Traces
	logger *zap.Logger

	mu sync.Mutex
	// waiting has an entry for each instance that is being drained.
	waiting  map[string]*backlog
	draining sync.WaitGroup
	// exported counts the batches that the pipeline has answered.
	exported atomic.Int64
}

type backlog struct {
	batches []*batch
	senders int
}

type batch struct {
	spans ptrace.SpanSlice
	bytes int
	done  chan struct{}
}

func (b *batch) isFull() bool { return b.spans.Len() >= maxBatchSpans || b.bytes >= maxBatchBytes }

// export takes spans with about that many bytes of content, and returns what waits for the pipeline.
func (e *exporter) export(instance string, spans ptrace.SpanSlice, bytes int) (wait func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	queue := e.waiting[instance]
	if queue == nil {
		queue = &backlog{}
		e.waiting[instance] = queue
	}
	if last := len(queue.batches) - 1; last < 0 || queue.batches[last].isFull() {
		if len(queue.batches) == maxWaitingBatches {
			e.logger.Warn("A turn of the router's was dropped: the pipeline is too far behind")
			return func() {}
		}
		queue.batches = append(queue.batches, &batch{spans: ptrace.NewSpanSlice(), done: make(chan struct{})})
	}
	b := queue.batches[len(queue.batches)-1]
	spans.MoveAndAppendTo(b.spans)
	if b.bytes += bytes; queue.senders == 0 || queue.senders < maxSending && b.isFull() {
		queue.senders++
		e.draining.Go(func() { e.drain(instance, queue) })
	}
	return func() {
		for before := int64(-1); before != e.exported.Load(); {
			before = e.exported.Load()
			select {
			case <-b.done:
				return
			case <-time.After(exportPatience):
			}
		}
	}
}

func (e *exporter) drain(instance string, queue *backlog) {
	for {
		// Turns that are about to end get the chance to join this batch.
		runtime.Gosched()
		e.mu.Lock()
		if len(queue.batches) == 0 || queue.senders > 1 && !queue.batches[0].isFull() {
			if queue.senders--; queue.senders == 0 {
				delete(e.waiting, instance)
			}
			e.mu.Unlock()
			return
		}
		next := queue.batches[0]
		queue.batches[0], queue.batches = nil, queue.batches[1:]
		e.mu.Unlock()

		ctx, cancel := context.WithTimeout(auth.WithInstance(context.Background(), instance), exportTimeout)
		if err := e.next.ConsumeTraces(ctx, tracesOf(next.spans)); err != nil {
			e.logger.Warn("The pipeline refused the router's spans", zap.Error(err))
		}
		cancel()
		e.exported.Add(1)
		close(next.done)
	}
}

func tracesOf(spans ptrace.SpanSlice) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "lenscol-router")
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName("github.com/lenscol/lenscol/router")
	spans.MoveAndAppendTo(scope.Spans())
	return traces
}

func toSpans(spans []sdktrace.ReadOnlySpan) ptrace.SpanSlice {
	all := ptrace.NewSpanSlice()
	all.EnsureCapacity(len(spans))
	for _, span := range spans {
		out := all.AppendEmpty()
		out.SetTraceID(pcommon.TraceID(span.SpanContext().TraceID()))
		out.SetSpanID(pcommon.SpanID(span.SpanContext().SpanID()))
		out.SetParentSpanID(pcommon.SpanID(span.Parent().SpanID()))
		out.SetName(span.Name())
		out.SetKind(ptrace.SpanKind(span.SpanKind()))
		out.SetStartTimestamp(pcommon.NewTimestampFromTime(span.StartTime()))
		out.SetEndTimestamp(pcommon.NewTimestampFromTime(span.EndTime()))
		if status := span.Status(); status.Code == codes.Error {
			out.Status().SetCode(ptrace.StatusCodeError)
			out.Status().SetMessage(status.Description)
		}
		putAll(out.Attributes(), span.Attributes())
	}
	return all
}

func putAll(out pcommon.Map, attributes []attribute.KeyValue) {
	out.EnsureCapacity(len(attributes))
	for _, kv := range attributes {
		switch key := string(kv.Key); kv.Value.Type() {
		case attribute.BOOL:
			out.PutBool(key, kv.Value.AsBool())
		case attribute.INT64:
			out.PutInt(key, kv.Value.AsInt64())
		case attribute.FLOAT64:
			out.PutDouble(key, kv.Value.AsFloat64())
		case attribute.STRINGSLICE:
			list := out.PutEmptySlice(key)
			for _, item := range kv.Value.AsStringSlice() {
				list.AppendEmpty().SetStr(item)
			}
		default:
			out.PutStr(key, kv.Value.AsString())
		}
	}
}
