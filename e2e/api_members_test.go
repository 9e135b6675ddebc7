package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/sdk"
)

// countedIDs numbers traces and spans from 1, as plainSpan does.
type countedIDs struct{ traces, spans byte }

func (c *countedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	c.traces++
	return trace.TraceID{15: c.traces}, c.NewSpanID(ctx, trace.TraceID{})
}

func (c *countedIDs) NewSpanID(context.Context, trace.TraceID) trace.SpanID {
	c.spans++
	return trace.SpanID{7: c.spans}
}

// recordEveryMember sends, through the Go SDK, a turn numbered 2 that has every member of the Lens turn.
func recordEveryMember(t *testing.T, c *apiClient) {
	exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(c.server.OTLP+"/v1/traces"))
	require.NoError(t, err)
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithIDGenerator(new(countedIDs)))
	r := sdk.New(provider)

	around, _ := r.StartStep(t.Context(), "request")
	ctx, turn := r.StartTurn(around, sdk.Turn{Agent: "gardener", Session: "garden", Thread: "beds", User: "u-1"})
	recordRetrievals(ctx, r)
	_, model := r.StartModelCall(ctx, sdk.ModelCall{Model: "m", Messages: []sdk.Message{{Role: "user", Text: "When do I plant out?"}}})
	model.End(sdk.Reply{Text: "After the frost.", Usage: sdk.Usage{Input: 20, Output: 4}}, nil)
	recordComponentCalls(ctx, r)
	recordComponentTools(ctx, r)
	_, silent := r.StartRetrieval(sdk.WithoutContent(ctx), sdk.Retrieval{Source: "late", Via: sdk.ComponentCall{Component: sdk.AgentMemory}})
	silent.Describe(sdk.CallDetails{CaptureState: "omitted"})
	silent.End([]sdk.Document{{ID: "unseen"}}, nil)
	turn.AddFeedback(sdk.Feedback{Name: "helpful", Value: new(1.0)})
	turn.End(nil)
	require.NoError(t, errors.Join(provider.ForceFlush(t.Context()), provider.Shutdown(t.Context())))
}

func recordRetrievals(ctx context.Context, r *sdk.Recorder) {
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	notes := []sdk.Document{
		{ID: "high", Text: "Tomatoes hate frost.", Score: new(0.9)}, {ID: "medium", Text: "Slugs hate copper.", Score: new(0.6)},
		{ID: "low", Text: "Water early.", Score: new(0.1)}, {ID: "unscored", Text: "Mulch in autumn."},
	}
	_, search := r.StartRetrieval(ctx, sdk.Retrieval{Source: "notes", Query: "planting", Threshold: new(0.05), Stage: "search"})
	search.End(notes, nil)

	via := sdk.ComponentCall{Component: sdk.AgentMemory, Operation: "search_long_term_memory", ResourceID: "store-7"}
	_, recall := r.StartRetrieval(ctx, sdk.Retrieval{Source: "store-7", Memory: true, Via: via})
	recall.Describe(sdk.MemoryDetails{Limit: 5, FilterOp: "all", FilterFields: []string{"ownerId"}, HasNextPage: new(false)})
	recall.Describe(sdk.MemorySummary{Text: "They grow tomatoes.", CreatedAt: day, Used: new(false)})
	recall.End([]sdk.Document{{ID: "m-1", Text: "Has a greenhouse.", Type: "semantic", CreatedAt: day, Memory: sdk.MemoryEntry{SessionID: "earlier", Snapshot: "memory as stored"}}}, nil)

	via = sdk.ComponentCall{Component: sdk.Playbook, Operation: "search_entries", ResourceID: "book-1"}
	_, lookUp := r.StartRetrieval(ctx, sdk.Retrieval{Source: "book-1", Via: via})
	lookUp.Describe(sdk.PlaybookDetails{Truncated: new(true), BudgetTruncated: new(false), RequestedEntryID: "e-1", RequestedVersion: "3"})
	entry := sdk.Document{ID: "e-1", Text: "Harden seedlings off first.", Playbook: sdk.PlaybookEntry{
		Version: "3", Selection: "pinned", ContentDigest: "sha256:ab", Capture: "full", Snapshot: "entry as stored", EntryKey: "seedlings",
	}}
	lookUp.End([]sdk.Document{entry}, nil)

	_, failed := r.StartRetrieval(ctx, sdk.Retrieval{Source: "almanac"})
	failed.Describe(sdk.CallDetails{HTTPStatus: http.StatusGatewayTimeout})
	failed.End(nil, context.DeadlineExceeded)
	r.DeclareUsed(ctx, notes[0], entry)
}

func recordComponentCalls(ctx context.Context, r *sdk.Recorder) {
	call := func(component sdk.Component, operation, input string, err error, details ...sdk.Details) {
		_, span := r.StartComponentCall(ctx, sdk.ComponentCall{Component: component, Operation: operation, ResourceID: "r-1"}, input)
		for _, more := range details {
			span.Describe(more)
		}
		span.End(err)
	}
	call(sdk.AgentMemory, "create_memories", "Likes basil.", context.DeadlineExceeded, sdk.CallDetails{CaptureState: "captured", HTTPStatus: http.StatusMultiStatus},
		sdk.MemoryDetails{
			SessionID: "garden", EventID: "ev-1", RequestMemoryIDs: []string{"m-2", ""}, RequestCount: new(9), ResultIDs: []string{"m-2"},
			ErrorIDs: []string{"m-3"}, ErrorCount: new(8), HasNextPage: new(true), WrittenHashes: []string{"h-1", ""},
		})
	call(sdk.Playbook, "get_skill_resource", "", context.Canceled, sdk.PlaybookDetails{RequestedEntryID: "e-2", RequestedVersion: "4"},
		sdk.ResourceRead{URI: "skill://beds", ID: "res-1", ContentType: "text/markdown", ContentDigest: "sha256:cd", ContentLength: new(120)})
	call(sdk.Playbook, "publish_proposal", "", context.DeadlineExceeded, sdk.PlaybookDetails{
		Action: "publish", RequestedProposalID: "p-0", RequestedEvidenceID: "v-0", ExpectedRevision: "1", RequestedEntryID: "e-3", RequestedVersion: "5",
		ProposalID: "p-1", ProposalStatus: "open", ProposalRevision: "2", EvidenceID: "v-1", EvidenceDisposition: "kept", EvidenceCount: new(0),
		ResultEntryID: "e-4", ResultVersion: "6", PublishedVersion: "7",
	})
}

const retrievedBeds = `{"query_type":"filter","results":[{"bed":3,"provenance":{"hybrid_score":0.5}}],
	"provenance":{"source":"beds","source_version":4,"retrieved_at":"2026-03-01T00:00:00Z","usage":{"reads":1}}}`

func recordComponentTools(ctx context.Context, r *sdk.Recorder) {
	_, gateway := r.StartComponentTool(ctx, sdk.ComponentTool{Component: sdk.ContextGateway, Name: "weather.today", Title: "Today's weather"})
	gateway.Describe(sdk.GatewayDetails{
		UpstreamID: "up-1", OriginalToolName: "today", CatalogRevision: "c-9", UpstreamServerName: "weather", UpstreamServerVersion: "1.2",
		UpstreamComponent: "playbook", UpstreamDurationMs: new(31), CacheStatus: "hit", CacheAgeMs: new(32), FailureReason: "slow",
		FailureStage: "call", FailureCompletion: "unknown", FailureUpstreamCode: new(-32000), HandleRef: "0123456789abcdef",
		HandleShape: "text", HandleCompleteness: "partial", HandleBytes: new(33), HandleItems: new(34), SearchResultCount: new(0),
	})
	gateway.End("", context.Canceled)

	ctx, step := r.StartToolCall(ctx, sdk.ToolCall{ID: "call-1", Name: "find_bed", Description: "Finds a bed.", Arguments: `{"sun":true}`})
	ctx, between := r.StartStep(ctx, "retry")
	for _, result := range []string{retrievedBeds, `{"count":2}`, `{"error":"no such field"}`, "plain words", ""} {
		_, call := r.StartComponentTool(ctx, sdk.ComponentTool{Component: sdk.ContextRetriever, Name: "filter_beds"})
		call.Describe(sdk.CallDetails{CaptureState: "captured"})
		if result == "" {
			call.End("", context.DeadlineExceeded)
		} else {
			call.End(result, nil)
		}
	}
	between.End(nil)
	step.End("bed 3", nil)
}

// withoutClock drops the members of a reply that differ from run to run.
func withoutClock(value any) any {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(key string, _ any) bool { return key == "startedAt" || key == "endedAt" || key == "durationMs" })
		for _, member := range value {
			withoutClock(member)
		}
	case []any:
		for _, item := range value {
			withoutClock(item)
		}
	}
	return value
}

// readEveryMember returns the recorded turn, and then the result of each of its Context Retriever calls.
func readEveryMember(c *apiClient) (replies []any) {
	base := c.lens + "/turns/" + turnNumbered(2)
	replies = append(replies, getAs[any](c, base))
	for _, call := range c.turn(turnNumbered(2)).ContextRetrieverToolSteps[0].Operations {
		replies = append(replies, getAs[any](c, base+"/tools/"+call.SpanID+"/result"))
	}
	return replies
}

func TestSDKFillsTheLensTurn(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	recordEveryMember(t, c)
	got, err := json.Marshal(withoutClock(readEveryMember(c)))
	require.NoError(t, err)
	want, err := os.ReadFile("testdata/every_member.json")
	require.NoError(t, err)
	require.JSONEq(t, string(want), string(got))

	turn := c.turn(turnNumbered(2))
	entries := turn.Manifest.Entries
	for text, reference := range map[string]*lens.ContentReference{
		"planting": entries[0].Input, "They grow tomatoes.": &entries[1].AgentMemory.Summary.Content, "memory as stored": entries[1].Candidates[0].AgentMemory.Snapshot,
		"entry as stored": entries[2].Candidates[0].Playbook.Snapshot, "seedlings": entries[2].Candidates[0].Playbook.EntryKey, "Likes basil.": turn.ComponentOperations[0].Input,
	} {
		require.Equal(t, text, string(c.content(turn.TraceID, reference.Hash).Body))
	}
}

func TestEveryMemberAndValueOfTheContractIsProduced(t *testing.T) {
	t.Parallel()
	lenstest.NeedShared(t, "contracts", "lens.openapi.json")
	contract, err := lensSchema()
	require.NoError(t, err)
	offered := features{}
	for _, item := range contract.Paths.Map() {
		offered.offer(item.Get.Responses.Status(http.StatusOK).Value.Content["application/json"].Schema)
	}

	c := startAPI(t, "--mask", "email")
	recordEveryMember(t, c)
	readEveryMember(c)
	c.session("garden")
	c.send(
		chatTurn(10, "s", 0, "iris.turn.outcome", "failed"), chatTurn(11, "s", 0, "iris.turn.outcome", "abandoned"),
		chatTurn(12, "s", 0, "iris.turn.outcome", "refused"), chatTurn(13, "s", 0, "iris.turn.outcome", "timeout"),
		chatTurn(14, "t", time.Minute, "gen_ai.input.messages", "Write to ann@example.com"), chatTurn(15, "s", 0, "iris.lens.sdk.version", "0.2.0"),
		plainSpan{turn: 14, id: 2, parent: 1, kind: ptrace.SpanKindServer, status: ptrace.StatusCodeOk},
		plainSpan{turn: 14, id: 5, parent: 1, attributes: map[string]any{"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": "[]"}},
		plainSpan{turn: 14, id: 3, parent: 1, kind: ptrace.SpanKindProducer},
		plainSpan{turn: 14, id: 4, parent: 1, kind: ptrace.SpanKindConsumer, open: true, attributes: map[string]any{"iris.component.name": "agent_memory"}},
	)
	c.session("s")
	c.sessions("agentId=a&range=1h&limit=1")
	c.ok(http.MethodGet, c.lens+"/agents", nil)
	bodies := c.turn(turnNumbered(14)).Spans[0].Content
	require.Equal(t, lens.AvailabilityMASKED, c.content(turnNumbered(14), bodies[0].Hash).Availability)
	require.Equal(t, lens.AvailabilityAVAILABLE, c.content(turnNumbered(14), bodies[1].Hash).Availability)
	c.content(turnNumbered(14), hashOfText("never sent"))
	maps.Copy(c.seen, readDamagedTurn(t))

	require.Greater(t, len(offered), 200)
	require.Empty(t, offered.without(c.seen))
}

// readDamagedTurn checks what is said of a body whose stored bytes have changed.
func readDamagedTurn(t *testing.T) features {
	c := startAPI(t)
	var prompt strings.Builder
	for range 1000 { // most of its pack, even when compressed
		prompt.WriteString(rand.Text())
	}
	c.send(chatTurn(1, "s", 0, "gen_ai.input.messages", prompt.String()))
	c.turn(turnNumbered(1))
	c.server.Stop()
	flipByteInPack(t, c.server.Data)
	c.server.Restart()

	require.Equal(t, lens.AvailabilityFETCHFAILED, c.turn(turnNumbered(1)).Spans[0].Content[0].Availability)
	problem := c.problem(http.StatusInternalServerError, http.MethodGet, c.lens+"/turns/"+turnNumbered(1)+"/content/"+hashOfText(prompt.String()), nil)
	require.Equal(t, lens.ProblemTypeIntegrity, problem.Type)
	return c.seen
}

func TestContentExpiresAndItsTurnStays(t *testing.T) {
	t.Parallel()
	c := startAPI(t, "--content-retention", "1s")
	call := map[string]any{"gen_ai.operation.name": "execute_tool", "iris.component.name": "context_retriever", "gen_ai.tool.call.result": retrievedBeds}
	c.send(chatTurn(1, "s", 0), plainSpan{turn: 1, id: 2, parent: 1, attributes: call})
	c.turn(turnNumbered(1)) // what this leaves in a cache must expire too
	time.Sleep(1100 * time.Millisecond)

	require.Equal(t, lens.AvailabilityEXPIRED, c.content(turnNumbered(1), hashOfText(retrievedBeds)).Availability)
	turn := c.turn(turnNumbered(1))
	require.Equal(t, int64(12), turn.Tokens.Total)
	require.Equal(t, lens.AvailabilityEXPIRED, turn.Spans[0].Content[0].Availability)
	require.Equal(t, lens.Preview{Availability: lens.AvailabilityEXPIRED}, c.session("s").Session.FirstPromptPreview)
	result := getAs[lens.RetrieverResult](c, c.lens+"/turns/"+turn.TraceID+"/tools/"+spanNumbered(2)+"/result")
	require.Equal(t, lens.AvailabilityEXPIRED, result.Availability)
	require.Equal(t, lens.ClassificationUNAVAILABLE, result.Classification)
}
