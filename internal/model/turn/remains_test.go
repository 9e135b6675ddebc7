package turn_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// withoutContent also checks that a second removal changes nothing.
func withoutContent(t *testing.T, marker string, all ...*stored) (left []*stored) {
	for _, r := range all {
		once := dialect.Removal{}.Record(r.Record, marker)
		require.Same(t, once, dialect.Removal{}.Record(once, marker))
		require.NotContains(t, string(once.Raw), "SECRET")
		left = append(left, &stored{Record: once, id: r.id})
	}
	return left
}

func eachMarker(t *testing.T, all []*stored, check func(got *turn.Turn, want dialect.Availability)) {
	for _, marker := range []string{dialect.MarkerExpired, dialect.MarkerNotCaptured} {
		check(assembleRecords(t, traceID, withoutContent(t, marker, all...)), dialect.Absence(marker))
	}
}

func TestUsageInsideContentRemains(t *testing.T) {
	reply := `{"content":{"role":"model","parts":[{"text":"SECRET"}]},"finish_reason":"MAX_TOKENS",
		"usage_metadata":{"prompt_token_count":50,"candidates_token_count":7,"thoughts_token_count":10,"total_token_count":67}}`
	all := records(span{id: 1, name: "call_llm", attrs: usage(50, 7).with("gcp.vertex.agent.llm_response", reply)})
	eachMarker(t, all, func(got *turn.Turn, want dialect.Availability) {
		assert.Equal(t, turn.Tokens{Input: 50, Output: 17, Reasoning: 10}, got.Tokens)
		assert.True(t, got.Root.CutOff)
		assert.Equal(t, []turn.Ref{{Kind: dialect.KindCompletion, Availability: want}}, got.Root.Refs)
	})
}

func TestUsageInsideALogBodyRemains(t *testing.T) {
	all := records(span{id: 1, attrs: operation("chat")})
	for name, body := range map[string]object{
		"gen_ai.client.inference.operation.details": {"gen_ai.usage.input_tokens": 9, "gen_ai.input.messages": "SECRET", "note": "SECRET"},
		"gen_ai.choice": {"finish_reason": "length", "message": object{"content": "SECRET"}},
	} {
		logs := plog.NewLogs()
		log := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
		log.SetEventName(name)
		log.SetSpanID([8]byte(spanID(1)))
		require.NoError(t, log.Body().FromRaw(body))
		request, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
		require.NoError(t, err)
		all = append(all, &stored{Record: parse(otlp.Logs, request)[0].Record, id: spanID(len(all))})
	}
	eachMarker(t, all, func(got *turn.Turn, want dialect.Availability) {
		assert.Equal(t, turn.Tokens{Input: 9}, got.Tokens)
		assert.True(t, got.Root.CutOff)
		assert.Equal(t, []turn.Ref{{Kind: dialect.KindPrompt, Availability: want}, {Kind: dialect.KindCompletion, Availability: want}}, got.Root.Refs)
	})
}

func TestCandidatesRemain(t *testing.T) {
	documents := []any{object{"id": "a", "score": 0.9, "text": "SECRET a", "type": "episodic", "agent_memory": object{"session_id": "s", "snapshot": "SECRET"}}}
	for range limits.Candidates {
		documents = append(documents, object{"id": "b", "text": "SECRET b", "used": false})
	}
	retriever := attrs{"langsmith.span.kind", "retriever", "gen_ai.completion"}
	all := records(
		span{id: 1, attrs: retrieval(documents...).with("iris.prompt_assembly.used_hashes", []any{hashOf("SECRET a")})},
		span{id: 2, attrs: retriever.with(`{"documents":[{"page_content":"SECRET","metadata":{"source":"x"}}]}`)},
		span{id: 3, attrs: retriever.with(`[{"id":"SECRET"},"SECRET"]`)},
		span{id: 4, attrs: retrieval()})
	before := assembleRecords(t, traceID, all)
	eachMarker(t, all, func(got *turn.Turn, want dialect.Availability) {
		first := got.Retrievals[0]
		assert.Equal(t, turn.EnteredPrompt, first.State)
		assert.Equal(t, uses(before.Retrievals[0]), uses(first))
		candidate := before.Retrievals[0].Candidates[0]
		candidate.Content = turn.Ref{Kind: dialect.KindDocument, Availability: want}
		candidate.Snapshot = turn.Ref{Kind: dialect.KindMemorySnapshot, Availability: want}
		assert.Equal(t, candidate, first.Candidates[0])
		assert.Equal(t, "x", got.Retrievals[1].Candidates[0].ID)
		assert.Equal(t, want, got.Retrievals[2].Candidates[1].Content.Availability)
		for i, fetched := range []int{limits.Candidates + 1, 1, 2, 0} {
			assert.Equal(t, fetched, got.Retrievals[i].Fetched)
		}
	})
}

func TestNoCaseCountsOtherwiseWithoutContent(t *testing.T) {
	files, err := filepath.Glob(casesDir + "/*/[0-9]*")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, r := range parse(readRequest(t, file)) {
			was, is := dialect.Extract(r.Record), dialect.Extract(withoutContent(t, dialect.MarkerExpired, r)[0].Record)
			name := strings.TrimPrefix(file, casesDir) + " " + r.Name
			// Only text can tell these.
			is.HasPrompt, is.HasCompletion, is.Arguments = was.HasPrompt, was.HasCompletion, was.Arguments
			is.Labels, is.Resource = was.Labels, new(*is.Resource)
			is.Resource.Labels = was.Resource.Labels
			assert.Equal(t, was, is, name)
		}
	}
}
