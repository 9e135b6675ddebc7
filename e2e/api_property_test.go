package e2e

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"
)

// telemetryKeys are keys that mean something to some dialect, each with values that make it do so.
var telemetryKeys = map[string][]string{
	"gen_ai.operation.name":                {"chat", "execute_tool", "retrieval", "invoke_agent", "embeddings"},
	"openinference.span.kind":              {"LLM", "TOOL", "RETRIEVER"},
	"gen_ai.input.messages":                {`[{"role":"user","parts":[{"type":"text","content":"when is the last frost of the spring?"}]}]`, `[{"role":`},
	"gen_ai.output.messages":               {`[{"role":"assistant","parts":[{"type":"text","content":"In May."}],"finish_reason":"length"}]`},
	"gen_ai.tool.call.result":              {`{"results":[{"a":1,"a":"\ud800"},null],"provenance":{"source_version":-1,"retrieved_at":"0000-01-01"}}`, strings.Repeat("[", 20000)},
	"iris.retrieval.documents":             {`[{"id":"","score":1e999,"type":"","created_at":"9999-12-31T23:59:59-23:00","text":"when is the last frost of the spring?"},7]`},
	"iris.component.name":                  {"agent_memory", "playbook", "context_retriever", "CONTEXT_GATEWAY"},
	"iris.turn.outcome":                    {"completed", "refused"},
	"iris.gateway.cache_status":            {"hit"},
	"iris.gateway.handle_ref":              {"0123456789abcdef", "0123456789abcdef\n"},
	"llm.input_messages.0.message.content": {"hello"},
	"session.id":                           {"s1", "s2"}, "user.id": {"u1", "U1"}, "gen_ai.agent.name": {"a"}, "iris.thread.id": {"t"}, "service.name": {"svc"},
	"gen_ai.request.model": {"gpt-4o"}, "gen_ai.usage.input_tokens": {"12"}, "gen_ai.usage.output_tokens": {"3"}, "gen_ai.usage.cost": {"0.5"},
	"gen_ai.tool.name": {"find"}, "gen_ai.tool.call.arguments": {"{}"}, "gen_ai.data_source.id": {"notes"}, "error.type": {"Timeout"},
	"gen_ai.evaluation.name": {"helpful"}, "gen_ai.evaluation.score.value": {"1"}, "http.response.status_code": {"200"},
	"iris.retrieval.document.count": {"3"}, "iris.retrieval.threshold": {"0.5"}, "iris.retrieval.used_count": {"1"},
	"iris.memory.request.limit": {"5"}, "iris.memory.result_ids": {`["a",""]`}, "iris.memory.summary.content": {"so far"},
	"iris.memory.summary.created_at": {"2026-01-01"}, "iris.playbook.action": {"publish"}, "mcp.resource.uri": {"skill://a"},
	"iris.tool.outcome": {"ok", "unknown"}, "iris.gateway.upstream_id": {"up"}, "iris.gateway.cache_age_ms": {"5"},
	"iris.gateway.failure_upstream_code": {"-1"}, "": {"no key"}, "anything.else": {"x"},
}

// telemetrySets are keys that mean most together, and that chance alone would seldom join.
var telemetrySets = [][][2]string{
	nil,
	{{"gen_ai.operation.name", "chat"}, {"gen_ai.input.messages"}, {"gen_ai.output.messages"}, {"gen_ai.usage.input_tokens"}},
	{{"gen_ai.operation.name", "retrieval"}, {"iris.retrieval.documents"}},
	{{"gen_ai.operation.name", "execute_tool"}, {"iris.component.name"}, {"gen_ai.tool.call.result"}, {"iris.gateway.cache_status"}},
}

// telemetry draws the spans and log records of one trace. Its text is valid UTF-8 unless it is rough.
type telemetry struct {
	*rapid.T
	rough bool
}

func drawOne[T any](g telemetry, choices ...T) T { return rapid.SampledFrom(choices).Draw(g.T, "") }

func (g telemetry) number(most int) int { return rapid.IntRange(0, most).Draw(g.T, "") }

func (g telemetry) text() string {
	text := strings.Repeat(rapid.StringN(0, 12, -1).Draw(g.T, ""), drawOne(g, 1, 1, 1, 70, 900))
	if g.rough {
		text += drawOne(g, "", "", "\xff\xc3")
	}
	return text
}

func (g telemetry) value(into pcommon.Value, depth int) {
	switch g.number(7 - 2*min(depth, 1)) {
	case 0:
		into.SetStr(g.text())
	case 1:
		into.SetInt(drawOne[int64](g, 0, 7, -1, math.MaxInt32+1, math.MaxInt64, math.MinInt64))
	case 2:
		into.SetDouble(drawOne(g, 0, 0.25, -3.5, 1e300, math.Inf(1)))
	case 3:
		into.SetBool(g.number(1) == 1)
	case 4:
		into.SetEmptyBytes().FromRaw([]byte("\x00" + g.text()))
	case 6:
		for list := into.SetEmptySlice(); g.number(2) > 0; {
			g.value(list.AppendEmpty(), depth+1)
		}
	case 7:
		for members := into.SetEmptyMap(); g.number(2) > 0; {
			g.value(members.PutEmpty(drawOne(g, "role", "content", "")), depth+1)
		}
	}
}

var sortedTelemetryKeys = slices.Sorted(maps.Keys(telemetryKeys))

func (g telemetry) attributes(into pcommon.Map, most int) {
	for range g.number(most) {
		key := drawOne(g, sortedTelemetryKeys...)
		if g.number(3) == 0 { // these two decide what the others mean
			key = drawOne(g, "gen_ai.operation.name", "iris.component.name")
		}
		if g.number(2) > 0 {
			into.PutStr(key, drawOne(g, telemetryKeys[key]...))
		} else {
			g.value(into.PutEmpty(key), 0)
		}
	}
}

func (g telemetry) time() pcommon.Timestamp {
	return drawOne[pcommon.Timestamp](g, 17e17, 17e17+5e6, 17e17+3e9, 17e17+4e9, 0, 1, math.MaxInt64, math.MaxUint64)
}

var drawnTrace = pcommon.TraceID(bytesOfHex(turnNumbered(1)))

// spans draws each span as a request of its own. A parent may be missing, the span itself, or in a cycle.
func (g telemetry) spans() []ptrace.Traces {
	all := make([]ptrace.Traces, 1+g.number(6))
	for i := range all {
		all[i] = ptrace.NewTraces()
		resource := all[i].ResourceSpans().AppendEmpty()
		g.attributes(resource.Resource().Attributes(), 1)
		resource.SetSchemaUrl(drawOne(g, "", "https://example.com/1"))
		scope := resource.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(drawOne(g, "", "library"))
		span := scope.Spans().AppendEmpty()
		span.SetTraceID(drawnTrace)
		span.SetSpanID(pcommon.SpanID{7: byte(i + 1)})
		span.SetParentSpanID(pcommon.SpanID{7: byte(g.number(len(all) + 1))})
		span.SetName(g.text())
		span.SetKind(ptrace.SpanKind(g.number(6)))
		span.SetFlags(drawOne[uint32](g, 0, 0x301))
		span.TraceState().FromRaw(drawOne(g, "", "a=b"))
		span.Status().SetCode(ptrace.StatusCode(g.number(3)))
		span.Status().SetMessage(drawOne(g, "", "it broke"))
		span.SetStartTimestamp(g.time())
		span.SetEndTimestamp(g.time())
		span.SetDroppedAttributesCount(drawOne[uint32](g, 0, 9))
		for _, key := range drawOne(g, telemetrySets...) {
			span.Attributes().PutStr(key[0], cmp.Or(key[1], drawOne(g, telemetryKeys[key[0]]...)))
		}
		g.attributes(span.Attributes(), 16)
		for range g.number(2) {
			event := span.Events().AppendEmpty()
			event.SetName(drawOne(g, telemetryEvents...))
			event.SetTimestamp(g.time())
			g.attributes(event.Attributes(), 3)
		}
		for range g.number(1) {
			link := span.Links().AppendEmpty()
			link.SetTraceID(pcommon.TraceID{15: byte(g.number(3))})
			g.attributes(link.Attributes(), 1)
		}
	}
	return all
}

var telemetryEvents = []string{"", "exception", "gen_ai.user.message", "gen_ai.choice", "gen_ai.evaluation.result", "gen_ai.client.inference.operation.details"}

// logs draws distinct records, each as a request of its own: equal ones count by their place in a request.
func (g telemetry) logs() []plog.Logs {
	all := make([]plog.Logs, g.number(4))
	for i := range all {
		all[i] = plog.NewLogs()
		record := all[i].ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
		record.SetTraceID(drawnTrace)
		record.SetSpanID(pcommon.SpanID{7: byte(g.number(3))})
		record.SetTimestamp(17e17 + pcommon.Timestamp(i))
		record.SetEventName(drawOne(g, telemetryEvents...))
		g.value(record.Body(), 0)
		g.attributes(record.Attributes(), 4)
	}
	return all
}

// requestsOf encodes each record alone. Export requests of one signal can be joined by appending them.
func requestsOf[T any](t require.TestingT, records []T, marshal func(T) ([]byte, error)) (requests []string) {
	for _, record := range records {
		request, err := marshal(record)
		require.NoError(t, err)
		requests = append(requests, string(request))
	}
	return requests
}

// eachSpanAlone returns every span with its resource and scope, in a form that compares.
func eachSpanAlone(t require.TestingT, traces ptrace.Traces) []string {
	var alone []ptrace.Traces
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				one := ptrace.NewTraces()
				ownResource := one.ResourceSpans().AppendEmpty()
				ownScope := ownResource.ScopeSpans().AppendEmpty()
				resource.Resource().CopyTo(ownResource.Resource())
				ownResource.SetSchemaUrl(resource.SchemaUrl())
				scope.Scope().CopyTo(ownScope.Scope())
				span.CopyTo(ownScope.Spans().AppendEmpty())
				alone = append(alone, one)
			}
		}
	}
	return requestsOf(t, alone, new(ptrace.ProtoMarshaler).MarshalTraces)
}

func (c *apiClient) exportedSpans(turnID, mediaType string) []string {
	decode := new(ptrace.JSONUnmarshaler).UnmarshalTraces
	if mediaType == otlpProtobuf {
		decode = new(ptrace.ProtoUnmarshaler).UnmarshalTraces
	}
	traces, err := decode(c.ok(http.MethodGet, c.v1+"/turns/"+turnID+"/otlp", nil, "Accept", mediaType))
	require.NoError(c.t, err)
	return eachSpanAlone(c.t, traces)
}

func TestWhatGoesInComesOut(t *testing.T) {
	t.Parallel()
	owner := startAPI(t)
	rapid.Check(t, func(t *rapid.T) {
		c, g := owner.fresh(t), telemetry{t, rapid.Bool().Draw(t, "rough")}
		sent := requestsOf(t, g.spans(), new(ptrace.ProtoMarshaler).MarshalTraces)
		c.ingest("traces", otlpProtobuf, []byte(strings.Join(sent, "")))
		require.ElementsMatch(t, sent, c.exportedSpans(turnNumbered(1), otlpProtobuf))
		if !g.rough {
			require.ElementsMatch(t, sent, c.exportedSpans(turnNumbered(1), "application/json"))
		}
	})
}

// lensReplies reads all that the Lens API says of the drawn trace.
func (c *apiClient) lensReplies() (replies []string) {
	turn := c.turn(turnNumbered(1))
	base := c.lens + "/turns/" + turn.TraceID
	targets := []string{base, c.lens + "/agents", c.lens + "/sessions/" + url.PathEscape(turn.SessionID),
		c.lens + "/sessions?range=99999w&agentId=" + url.QueryEscape(turn.AgentID)}
	for _, reference := range referencesOf(turn) {
		if reference.Hash != "" {
			require.Equal(c.t, reference.Availability, c.content(turn.TraceID, reference.Hash).Availability)
		}
	}
	for _, span := range allSpanNodes(turn) {
		if span.Component == "CONTEXT_RETRIEVER" {
			targets = append(targets, base+"/tools/"+span.SpanID+"/result")
		}
	}
	for _, target := range targets {
		reply := c.do(http.MethodGet, target, nil)
		require.True(c.t, reply.Status == http.StatusOK || strings.HasSuffix(target, "/result") && reply.Status == http.StatusNotFound, "%s: %s", target, reply.Body)
		replies = append(replies, string(reply.Body))
	}
	return replies
}

func TestAnySpansInAnyOrderGiveTheSameValidReplies(t *testing.T) {
	t.Parallel()
	owner := startAPI(t)
	rapid.Check(t, func(t *rapid.T) {
		g := telemetry{t, true}
		records := map[string][]string{
			"traces": requestsOf(t, g.spans(), new(ptrace.ProtoMarshaler).MarshalTraces),
			"logs":   requestsOf(t, g.logs(), new(plog.ProtoMarshaler).MarshalLogs),
		}
		whole, piecemeal := owner.fresh(t), owner.fresh(t)
		var batches [][2]string
		for _, signal := range []string{"traces", "logs"} {
			whole.ingest(signal, otlpProtobuf, []byte(strings.Join(records[signal], "")))
			for range 1 + g.number(1) {
				for batch := range slices.Chunk(rapid.Permutation(records[signal]).Draw(t, ""), 1+g.number(3)) {
					batches = append(batches, [2]string{signal, strings.Join(batch, "")})
				}
			}
		}
		for _, batch := range rapid.Permutation(batches).Draw(t, "") {
			piecemeal.ingest(batch[0], otlpProtobuf, []byte(batch[1]))
			if g.number(1) == 1 { // a read between them must leave nothing stale
				piecemeal.do(http.MethodGet, piecemeal.lens+"/turns/"+turnNumbered(1), nil)
			}
		}
		require.Equal(t, whole.lensReplies(), piecemeal.lensReplies())
		turn := whole.turn(turnNumbered(1))
		require.Len(t, allSpanNodes(turn), len(records["traces"]))
		whole.explainTurn(turn)
	})
}
