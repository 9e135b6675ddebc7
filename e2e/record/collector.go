package main

import (
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// collector keeps the spans that it is sent, less what tells of this machine.
type collector struct {
	mu       sync.Mutex
	traces   ptrace.Traces
	traceIDs []string
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	traces, err := readTraces(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range traces.ResourceSpans().All() {
		scrub(resource.Resource().Attributes())
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				c.keep(span)
			}
		}
	}
	traces.ResourceSpans().MoveAndAppendTo(c.traces.ResourceSpans())
}

func readTraces(r *http.Request) (traces ptrace.Traces, err error) {
	body := io.Reader(r.Body)
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return traces, err
		}
	}
	request, err := io.ReadAll(body)
	if err != nil {
		return traces, err
	}
	return new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
}

func (c *collector) keep(span ptrace.Span) {
	if id := span.TraceID().String(); !slices.Contains(c.traceIDs, id) {
		c.traceIDs = append(c.traceIDs, id)
	}
	scrub(span.Attributes())
	span.Status().SetMessage(withoutFolders(span.Status().Message()))
	for _, event := range span.Events().All() {
		scrub(event.Attributes())
	}
}

func scrub(attributes pcommon.Map) {
	attributes.RemoveIf(func(key string, value pcommon.Value) bool {
		if value.Type() == pcommon.ValueTypeStr {
			value.SetStr(withoutFolders(value.Str()))
		}
		return strings.HasPrefix(key, "host.") || strings.HasPrefix(key, "process.") || strings.HasSuffix(key, "stacktrace") ||
			strings.HasSuffix(key, "stack_trace") || strings.HasSuffix(key, ".revision_id")
	})
}

var sourcePath = regexp.MustCompile(`(?:file://)?(?:/[\w.@+-]+)+/([\w.-]+\.(?:py|[cm]?js))`)

func withoutFolders(text string) string { return sourcePath.ReplaceAllString(text, "$1") }
