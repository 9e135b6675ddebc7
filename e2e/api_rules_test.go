package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/lens"
)

func sessionIDsOf(list lens.SessionList) (ids []string) {
	for _, session := range list.Items {
		ids = append(ids, session.SessionID)
	}
	return ids
}

func TestLensRules(t *testing.T) {
	t.Parallel()
	owner := startAPI(t)
	for name, rule := range map[string]func(*testing.T, *apiClient){
		"agents":            lensListsAgentsOfAnyAge,
		"filters":           lensFiltersSessions,
		"paging":            lensPagesFromItsFirstBound,
		"ranges":            lensClampsRanges,
		"session":           lensSumsASession,
		"ids":               lensTakesAnyID,
		"content":           lensGivesContentOnlyThroughItsTurn,
		"field errors":      lensNamesEachBadParameter,
		"not found":         lensSaysWhatIsNotThere,
		"deep tree":         lensBoundsTheDepthOfATree,
		"capped candidates": lensCountsPastTheCap,
	} {
		t.Run(name, func(t *testing.T) { rule(t, owner.fresh(t)) })
	}
}

func lensListsAgentsOfAnyAge(t *testing.T, c *apiClient) {
	require.JSONEq(t, `{"items":[]}`, string(c.ok(http.MethodGet, c.lens+"/agents", nil)))
	c.send(chatTurn(1, "s1", 0, "gen_ai.agent.name", "zed"), chatTurn(2, "s2", 9000*time.Hour, "gen_ai.agent.name", "old"), chatTurn(3, "s3", 0))
	require.JSONEq(t, `{"items":[{"agentId":"a"},{"agentId":"old"},{"agentId":"zed"}]}`, string(c.ok(http.MethodGet, c.lens+"/agents", nil)))
}

func lensFiltersSessions(t *testing.T, c *apiClient) {
	c.send(
		chatTurn(1, "Trip-1", 3*time.Minute, "iris.turn.outcome", "failed"),
		chatTurn(2, "trip-2", 2*time.Minute, "iris.lens.sdk.version", "0.2.0"),
		chatTurn(3, "a-trip", time.Minute),
		chatTurn(4, "trip-old", 48*time.Hour),
	)
	require.False(t, c.sessions("agentId=a&range=24h").HasUserIDs)
	c.send(chatTurn(5, "other", 0, "gen_ai.agent.name", "b", "user.id", "Émile"))

	for parameters, want := range map[string][]string{
		"agentId=a&range=24h":                              {"a-trip", "trip-2", "Trip-1"},
		"agentId=a&range=1w":                               {"a-trip", "trip-2", "Trip-1", "trip-old"},
		"agentId=a&range=99999999999999999999w&limit=1":    {"a-trip"},
		"agentId=a&range=24h&sessionIdPrefix=TRIP":         {"trip-2", "Trip-1"},
		"agentId=a&range=24h&sessionIdPrefix=rip":          nil,
		"agentId=a&range=24h&outcome=FAILED&outcome=UNSET": {"trip-2", "Trip-1"},
		"agentId=a&range=24h&outcome=TIMEOUT":              nil,
		"agentId=b&range=24h&userId=%C3%A9MILE":            {"other"},
		"agentId=b&range=24h&userId=%C3%89mil":             nil,
		"agentId=nobody&range=24h":                         nil,
	} {
		list := c.sessions(parameters)
		require.Equal(t, want, sessionIDsOf(list), parameters)
		require.True(t, list.HasUserIDs, parameters)
	}
}

func lensPagesFromItsFirstBound(t *testing.T, c *apiClient) {
	var turns []plainSpan
	for n := 1; n <= 55; n++ {
		turns = append(turns, chatTurn(n, turnNumbered(n), time.Duration(n/2)*time.Minute)) // pairs tie
	}
	c.send(turns...)
	first := c.sessions("agentId=a&range=24h")
	require.Len(t, first.Items, 50)

	c.send(chatTurn(100, "new", 0), chatTurn(101, turnNumbered(55), 0))
	rest := c.sessions("agentId=a&range=1d&limit=4&cursor=" + first.NextCursor)
	require.Len(t, rest.Items, 4)
	require.Empty(t, rest.NextCursor)
	for _, id := range append(sessionIDsOf(first), "new", turnNumbered(55)) {
		require.NotContains(t, sessionIDsOf(rest), id)
	}

	for _, other := range []string{"agentId=b&range=24h", "agentId=a&range=2d", "agentId=a&range=24h&outcome=FAILED", "agentId=a&range=24h&userId=u"} {
		problem := c.problem(http.StatusBadRequest, http.MethodGet, c.lens+"/sessions?"+other+"&cursor="+first.NextCursor, nil)
		require.Equal(t, lens.ProblemTypeInvalidCursor, problem.Type, other)
	}
	require.Equal(t, lens.ProblemTypeInvalidCursor, c.problem(http.StatusBadRequest, http.MethodGet, c.lens+"/sessions?agentId=a&range=24h&cursor=abc", nil).Type)
}

func lensClampsRanges(t *testing.T, c *apiClient) {
	require.Equal(t, "52w", c.sessions("agentId=a&range=52w").EffectiveRange)
	c.ok(http.MethodPut, c.v1+"/retention", `{"turns":"7d"}`)
	list := c.sessions("agentId=a&range=30d")
	require.Equal(t, "7d", list.EffectiveRange)
	require.Equal(t, []string{"1h", "24h", "7d"}, list.AvailableRanges)
	require.Equal(t, "90m", c.sessions("agentId=a&range=90m").EffectiveRange)

	// Retention counts from arrival, so an old turn that has just come is not hidden.
	c.send(chatTurn(1, "imported", 20*24*time.Hour))
	require.Equal(t, []string{"imported"}, sessionIDsOf(c.sessions("agentId=a&range=30d")))
}

func lensSumsASession(t *testing.T, c *apiClient) {
	long := `[{"role":"assistant","parts":[{"type":"text","content":"` + strings.Repeat("é", 2000) + `"}]}]`
	c.send(
		chatTurn(3, "s", time.Minute, "iris.turn.outcome", "failed", "gen_ai.output.messages", long),
		chatTurn(1, "s", 3*time.Minute, "user.id", "u"),
		chatTurn(2, "s", 2*time.Minute, "iris.thread.id", "side", "gen_ai.agent.name", "b"),
	)
	got := c.session("s")
	require.Equal(t, []string{turnNumbered(1), turnNumbered(2), turnNumbered(3)}, []string{got.Turns[0].TraceID, got.Turns[1].TraceID, got.Turns[2].TraceID})
	require.Equal(t, []string{"s", "side"}, got.Threads)
	require.Equal(t, []lens.OutcomeFacetCount{{Outcome: "COMPLETED", Count: 2}, {Outcome: "FAILED", Count: 1}}, got.OutcomeFacets)
	require.Equal(t, []string{"a", "b"}, got.Session.AgentIDs)
	require.Equal(t, []string{"u"}, got.Session.UserIDs)
	require.Equal(t, got.Turns[0].StartedAt, got.Session.FirstSeen)
	require.Equal(t, lens.TokenUsage{Input: 10, Output: 2, Total: 12}, got.Turns[0].Tokens)
	require.Equal(t, new(int64(1000)), got.Turns[0].DurationMs)
	require.Equal(t, "question 1", got.Session.FirstPromptPreview.Text)
	require.Contains(t, got.Session.LastResponsePreview.Text, strings.Repeat("é", 500))
	require.Equal(t, got.Session, c.sessions("agentId=b&range=1h").Items[0])
}

func lensTakesAnyID(t *testing.T, c *apiClient) {
	ids := []string{"a/b", "a%2Fb", "a%41", "aA", "50%", "a b", "a+b", "a?b#c", "..", "a;b,c", "日本語/1", "a\x00b", strings.Repeat("é", 256)}
	for i, id := range ids {
		c.send(chatTurn(i+1, id, 0, "gen_ai.agent.name", id))
	}
	for i, id := range ids {
		require.Equal(t, turnNumbered(i+1), c.session(id).Turns[0].TraceID, id)
		require.Equal(t, []string{id}, sessionIDsOf(c.sessions("range=1h&agentId="+url.QueryEscape(id))))
	}

	long := strings.Repeat("x", 300)
	c.send(chatTurn(101, long+"1", 0), chatTurn(102, long+"2", 0))
	require.Len(t, c.session(c.turn(turnNumbered(101)).SessionID).Turns, 1)
}

func lensGivesContentOnlyThroughItsTurn(t *testing.T, c *apiClient) {
	first := chatTurn(1, "s", 0)
	c.send(first, chatTurn(2, "s", 0))
	prompt := first.attributes["gen_ai.input.messages"].(string)
	hash := hashOfText(prompt)

	require.Equal(t, prompt, string(c.content(turnNumbered(1), hash).Body))
	require.NotContains(t, string(c.ok(http.MethodGet, c.lens+"/turns/"+turnNumbered(1), nil)), "question")
	require.Equal(t, lens.Content{Hash: hash, Availability: lens.AvailabilityEXPIRED}, c.content(turnNumbered(2), hash))
	require.Equal(t, lens.AvailabilityEXPIRED, c.content(turnNumbered(1), hashOfText("never sent")).Availability)

	stranger := c.fresh(t)
	stranger.problem(http.StatusNotFound, http.MethodGet, stranger.lens+"/turns/"+turnNumbered(1)+"/content/"+hash, nil)
}

func lensNamesEachBadParameter(t *testing.T, c *apiClient) {
	const valid, rejected = "/sessions?agentId=a&range=1h&", "REJECTED"
	for target, want := range map[string][]string{
		"/sessions":                                            {"agentId", "range"},
		"/sessions?agentId=&range=0h&limit=0":                  {"agentId", "range", "limit"},
		"/sessions?agentId=a&range=" + rejected:                {"range"},
		valid + "range=2h":                                     {"range"},
		valid + "limit=201":                                    {"limit"},
		valid + "limit=" + rejected:                            {"limit"},
		valid + "sessionIdPrefix=%C3%A9&userId=":               {"sessionIdPrefix", "userId"},
		valid + "outcome=" + rejected:                          {"outcome"},
		valid + strings.Repeat("outcome=UNSET&", 7):            {"outcome"},
		valid + "cursor=" + rejected + "!":                     {"cursor"},
		valid + "userId=%zz":                                   nil,
		"/sessions/" + strings.Repeat(rejected, 33):            {"sessionId"},
		"/turns/" + strings.Repeat("A", 32):                    {"turnId"},
		"/turns/" + rejected + "/content/" + rejected:          {"turnId", "hash"},
		"/turns/" + turnNumbered(1) + "/tools/REJECTED/result": {"spanId"},
	} {
		problem := c.problem(http.StatusBadRequest, http.MethodGet, c.lens+target, nil)
		require.Equal(t, lens.ProblemTypeInvalidData, problem.Type, target)
		var named []string
		for _, fault := range problem.Errors {
			named = append(named, fault.Parameter)
			require.NotContains(t, fault.Detail+problem.Detail, rejected)
		}
		require.ElementsMatch(t, want, named, target)
	}
}

func lensSaysWhatIsNotThere(t *testing.T, c *apiClient) {
	c.send(chatTurn(1, "s", 0))
	for _, target := range []string{
		"/sessions/S", "/turns/" + turnNumbered(0), "/turns/" + turnNumbered(2),
		"/turns/" + turnNumbered(1) + "/tools/" + spanNumbered(1) + "/result", // a span, but no Context Retriever call
		"/turns/" + turnNumbered(1) + "/tools/" + spanNumbered(2) + "/result",
	} {
		require.Equal(t, lens.ProblemTypeNotFound, c.problem(http.StatusNotFound, http.MethodGet, c.lens+target, nil).Type)
	}
}

func lensBoundsTheDepthOfATree(t *testing.T, c *apiClient) {
	chain := make([]plainSpan, 6000) // nested, it would be past what encoding/json reads
	for i := range chain {
		chain[i] = plainSpan{turn: 1, id: i + 1, parent: i}
	}
	c.send(chain...)

	level, depth := c.turn(turnNumbered(1)).Spans, 1
	for ; len(level) == 1; depth++ {
		level = level[0].Children
	}
	require.Equal(t, limits.SpanTreeDepth, depth)
	require.Len(t, level, len(chain)-depth+1)
	for i, span := range level {
		require.Equal(t, spanNumbered(depth+i-1), span.ParentSpanID)
	}
}

func lensCountsPastTheCap(t *testing.T, c *apiClient) {
	documents := strings.Repeat(`{"text":"one of many"},`, limits.Candidates+4) + `{"text":"the last"}`
	ids := make([]any, limits.Candidates+5)
	for i := range ids {
		ids[i] = ""
	}
	c.send(
		plainSpan{turn: 1, attributes: map[string]any{"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": "[" + documents + "]"}},
		plainSpan{turn: 1, id: 2, parent: 1, attributes: map[string]any{"iris.component.name": "agent_memory", "iris.memory.result_ids": ids}},
	)
	turn := c.turn(turnNumbered(1))
	require.Len(t, turn.Manifest.Entries[0].Candidates, limits.Candidates)
	require.Equal(t, new(limits.Candidates+5), turn.Manifest.Entries[0].FetchedCount)
	require.Len(t, turn.ComponentOperations[0].AgentMemory.ResultIDs, limits.Candidates)
	require.Equal(t, new(limits.Candidates+5), turn.ComponentOperations[0].AgentMemory.ResultCount)
}
