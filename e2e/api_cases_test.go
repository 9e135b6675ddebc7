package e2e

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// expectedCase is testdata/cases/*/expected.json. What it leaves out is not checked.
type expectedCase struct {
	Turns    []map[string]any
	Sessions []struct {
		SessionID, FirstPrompt, LastResponse string
		TurnCount                            *int
	}
	RejectedSpans int64
	V1            expectedV1
	Conversations map[string][]string
}

func TestCasesReadBack(t *testing.T) {
	t.Parallel()
	owner := startAPI(t)
	expectations, err := filepath.Glob(filepath.Join(lenstest.Root(), "testdata", "cases", "*", "expected.json"))
	require.NoError(t, err)
	require.NotEmpty(t, expectations)
	for _, file := range expectations {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			c := owner.fresh(t)
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			want := decodeAs[expectedCase](t, text)
			require.Equal(t, want.RejectedSpans, c.sendCase(filepath.Dir(file)))
			for _, turn := range want.Turns {
				c.checkCaseTurn(turn)
			}
			c.checkCaseV1(want.V1)
			for session, lines := range want.Conversations {
				c.checkCaseConversation(session, lines)
			}
			for _, session := range want.Sessions {
				got := c.session(session.SessionID).Session
				require.Contains(t, got.FirstPromptPreview.Text, session.FirstPrompt)
				require.Contains(t, got.LastResponsePreview.Text, session.LastResponse)
				if session.TurnCount != nil {
					require.Equal(t, *session.TurnCount, got.TurnCount)
				}
			}
		})
	}
}

// sendCase posts a case's requests in order, and returns how many spans were rejected.
func (c *apiClient) sendCase(folder string) (rejected int64) {
	files, err := filepath.Glob(filepath.Join(folder, "[0-9]*"))
	require.NoError(c.t, err)
	for _, file := range files {
		request, err := os.ReadFile(file)
		require.NoError(c.t, err)
		name, response := strings.Split(filepath.Base(file), "."), ptraceotlp.NewExportResponse()
		mediaType, decode := otlpProtobuf, response.UnmarshalProto
		if name[2] == "json" {
			mediaType, decode = "application/json", response.UnmarshalJSON
		}
		if reply := c.ingest(name[1], mediaType, request); name[1] == "traces" {
			require.NoError(c.t, decode(reply))
			rejected += response.PartialSuccess().RejectedSpans()
		}
	}
	return rejected
}

func (c *apiClient) checkCaseTurn(want map[string]any) {
	id := want["traceId"].(string)
	turn, got := c.turn(id), getAs[map[string]any](c, c.lens+"/turns/"+id)
	got["spanCount"] = float64(len(allSpanNodes(turn)))
	got["retrievals"] = float64(len(turn.Manifest.Entries))
	for member, value := range want {
		switch member {
		case "costUsd":
			cost := c.outline(id).Turn.CostUSD
			require.NotNil(c.t, cost, member)
			require.InEpsilon(c.t, value, *cost, costTolerance, member)
		case "tokens":
			require.Subset(c.t, got[member], value)
		case "contains":
			for kind, texts := range value.(map[string]any) {
				bodies := strings.Join(c.bodiesOf(turn, lens.ContentKind(kind)), "\x00")
				for _, text := range texts.([]any) {
					require.Contains(c.t, bodies, text, kind)
				}
			}
		default:
			require.Equal(c.t, value, got[member], member)
		}
	}
	listed := c.session(turn.SessionID).Turns
	i := slices.IndexFunc(listed, func(s lens.TurnSummary) bool { return s.TraceID == id })
	require.GreaterOrEqual(c.t, i, 0, "the turn is not in its session")
	require.Equal(c.t, turn.Tokens, listed[i].Tokens)
	c.explainTurn(turn)
}

// explainTurn asks /api/v1 all that it can say of a turn, so that the replies are held to their schemas.
func (c *apiClient) explainTurn(turn lens.Turn) {
	base := c.v1 + "/turns/" + turn.TraceID
	targets := []string{base, base + "/otlp", base + "/otlp?signal=logs", c.v1 + "/sessions/" + url.PathEscape(turn.SessionID),
		c.v1 + "/search", c.v1 + "/stats?groupBy=agent,model,tool,user,source"}
	for _, span := range allSpanNodes(turn) {
		targets = append(targets, base+"/spans/"+span.SpanID)
	}
	for _, target := range targets {
		c.ok(http.MethodGet, target, nil)
	}
	require.Less(c.t, c.do(http.MethodGet, base+"/diff", nil).Status, http.StatusInternalServerError)
}

func (c *apiClient) bodiesOf(turn lens.Turn, kind lens.ContentKind) (bodies []string) {
	for _, reference := range referencesOf(turn) {
		if reference.Kind == kind && reference.Hash != "" {
			bodies = append(bodies, strings.ToValidUTF8(string(c.content(turn.TraceID, reference.Hash).Body), "\uFFFD"))
		}
	}
	return bodies
}

func referencesOf(turn lens.Turn) (references []lens.ContentReference) {
	for _, span := range allSpanNodes(turn) {
		references = append(references, span.Content...)
	}
	for _, entry := range turn.Manifest.Entries {
		for _, candidate := range entry.Candidates {
			references = append(references, candidate.Content)
		}
	}
	return references
}

func TestUnknownDialectShowsItsTreeAndAttributes(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	c.send(plainSpan{turn: 1}, plainSpan{turn: 1, id: 2, parent: 1, attributes: map[string]any{"acme.thought": "hm", "acme.depth": 3}})

	turn := c.turn(turnNumbered(1))
	require.Equal(t, spanNumbered(2), turn.Spans[0].Children[0].SpanID)
	span := getAs[query.SpanDetail](c, c.v1+"/turns/"+turn.TraceID+"/spans/"+spanNumbered(2))
	require.ElementsMatch(t, []query.Attribute{{Key: "acme.thought", Value: "hm"}, {Key: "acme.depth", Value: "3"}}, span.Attributes)
}

func TestExampleAgentIsRecorded(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	agent := exec.CommandContext(t.Context(), "go", "run", "./examples/agent", "-endpoint", c.server.OTLP, "-session", "demo")
	agent.Dir, agent.Env = lenstest.Root(), append(os.Environ(), "LENS_API_KEY=")
	output, err := agent.CombinedOutput()
	require.NoError(t, err, "%s", output)

	session := c.session("demo")
	require.Len(t, session.Turns, 3)
	require.Equal(t, "Where is order 1042?", session.Session.FirstPromptPreview.Text)
	require.Equal(t, []lens.OutcomeFacet{lens.OutcomeFacetCOMPLETED}, session.Session.Outcomes)
	require.Equal(t, []string{"Order 1042 left the warehouse on Monday."}, c.bodiesOf(c.turn(session.Turns[0].TraceID), lens.ContentKindTOOLRESULT))
	policies := c.turn(session.Turns[1].TraceID).Manifest.Entries[0]
	require.Equal(t, lens.UsageStateENTEREDPROMPT, policies.State)
	require.Equal(t, "returns", policies.Candidates[0].ID)
	require.Equal(t, new(true), policies.Candidates[0].Used)
}
