package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// corpusRequests returns what the load tool sends for the first few conversations of each corpus.
func corpusRequests(t *testing.T, dialect string) (requests [][]byte) {
	recorder := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body) // a short one fails to decode below
		requests = append(requests, request)
	}))
	defer recorder.Close()
	lenstest.Agentload(t, "", "send", "-url", recorder.URL, "-workers", "1", "-batch", "16", "-conversations", "3", "-dialect", dialect,
		lenstest.Corpus(t, "support"), lenstest.Corpus(t, "assistant"), lenstest.Corpus(t, "coding"))
	return requests
}

func TestCorporaComeBackAsTheyWereSent(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"genai", "openinference"} {
		t.Run(dialect, func(t *testing.T) {
			requests, c := corpusRequests(t, dialect), startAPI(t)
			turns, spans := map[string][]string{}, map[string]ptrace.Span{}
			for _, request := range requests {
				c.ingest("traces", otlpProtobuf, request)
				traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
				require.NoError(t, err)
				for i, alone := range eachSpanAlone(t, traces) {
					span := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(i)
					turns[span.TraceID().String()] = append(turns[span.TraceID().String()], alone)
					spans[span.SpanID().String()] = span
				}
			}
			c.server.Restart()

			prompts := 0
			for id, sent := range turns {
				require.ElementsMatch(t, sent, c.exportedSpans(id, "application/json"))
				for _, node := range allSpanNodes(c.turn(id)) {
					if node.Kind == lens.SpanKindCLIENT {
						require.Equal(t, lens.ContentKindPROMPT, node.Content[0].Kind)
						checkCorpusPrompt(t, spans[node.SpanID].Attributes(), c.content(id, node.Content[0].Hash).Body)
						prompts++
					}
				}
			}
			require.Greater(t, prompts, 20)
		})
	}
}

// checkCorpusPrompt compares a body with its one attribute, or flattens it again to compare with many.
func checkCorpusPrompt(t *testing.T, sent pcommon.Map, body []byte) {
	if whole, ok := sent.Get("gen_ai.input.messages"); ok {
		require.Equal(t, whole.Str(), string(body))
		return
	}
	want, got := map[string]string{}, map[string]string{}
	for key, value := range sent.All() {
		if rest, ok := strings.CutPrefix(key, "llm.input_messages."); ok && value.Str() != "" {
			want[rest] = value.Str()
		}
	}
	type part struct{ Type, Content, ID, Name, Arguments, Response string }
	for i, message := range decodeAs[[]struct {
		Role  string
		Parts []part
	}](t, body) {
		put := func(key, value string) {
			if value != "" {
				got[fmt.Sprintf("%d.message.%s", i, key)] = value
			}
		}
		put("role", message.Role)
		calls := 0
		for _, part := range message.Parts {
			put("content", part.Content+part.Response)
			if part.Type != "tool_call" {
				put("tool_call_id", part.ID)
				continue
			}
			call := fmt.Sprintf("tool_calls.%d.tool_call.", calls)
			put(call+"id", part.ID)
			put(call+"function.name", part.Name)
			put(call+"function.arguments", part.Arguments)
			calls++
		}
	}
	require.Equal(t, want, got)
}
