package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

func TestSessionsSortByAnyMeasureAtEveryDoor(t *testing.T) {
	c := cliOf(t, startAPI(t))
	// More sessions match "a" than are ranked by themselves, and the largest of all are another agent's.
	var spans []plainSpan
	for n := 1; n <= 1030; n++ {
		agent := map[bool]string{true: "a", false: "b"}[n <= 1010]
		spans = append(spans, chatTurn(n, fmt.Sprint("s", n), time.Minute, "gen_ai.agent.name", agent, "gen_ai.usage.input_tokens", 10*n, "user.id", fmt.Sprint("U", n%100)))
	}
	c.send(append(spans, chatTurn(2000, "s7", time.Hour, "gen_ai.usage.input_tokens", 50_000, "gen_ai.agent.name", "c"))...)
	for path, value := range map[string]float64{"sessions/s3": 0.9, "sessions/s4": 0.2, "turns/" + turnNumbered(5): 0.1, "turns/" + turnNumbered(6): 0.3} {
		c.ok(http.MethodPost, c.v1+"/"+path+"/feedback", fmt.Sprintf(`{"name":"good","value":%v}`, value))
	}
	for parameters, want := range map[string]string{
		"sort=tokens":                        `[["s7",50074],["s1030",10302]]`,
		"sort=TOKENS&agentId=a":              `[["s7",50074],["s1010",10102]]`,
		"sort=-tokens&agentId=b":             `[["s1011",10112],["s1012",10122]]`,
		"sort=inputTokens&userId=u99":        `[["s999",9990],["s899",8990]]`,
		"sort=duration&sessionIdPrefix=s7":   `[["s7",2000],["s70",1000]]`,
		"sort=turns":                         `[["s7",2],["s1",1]]`,
		"sort=-score.good":                   `[["s5",0.1],["s6",0.3]]`,
		"sort=-sessionScore.good":            `[["s4",0.2],["s3",0.9]]`,
		"sort=sessionScore.good&userId=u4":   `[["s4",0.2]]`,
		"sort=cost&agentId=a&outcome=FAILED": `[]`,
	} {
		assert.Equal(t, want, c.at("/sessions?limit=2&"+parameters, "items.#.[sessionId,value]"), parameters)
	}
	assert.Contains(t, c.problem(http.StatusBadRequest, http.MethodGet, c.v1+"/sessions?sort=size", nil).Detail, "sessionScore.NAME")
	c.problem(http.StatusBadRequest, http.MethodGet, c.v1+"/sessions?sort=toolCalls", nil)

	paged := gjson.Get(c.run("sessions", "--sort", "cost", "--agent", "a", "--limit", "0", "--json"), "items.#.sessionId").Array()
	if assert.Len(t, paged, 1010) {
		assert.Equal(t, "s7 s1010 s811 s1", fmt.Sprint(paged[0], paged[1], paged[200], paged[1009]))
	}
	assert.Regexp(t, `TURNS +GOOD.*\ns4 .* 0\.2 `, c.run("sessions", "--sort", "-sessionScore.good"))
	called := c.server.Do(http.MethodPost, c.server.API+"/mcp", c.key,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_sessions","arguments":{"sort":"tokens","agentId":"b"}}}`, "Accept", "application/json, text/event-stream")
	assert.Equal(t, "s1030", gjson.Get(gjson.GetBytes(called.Body, "result.content.0.text").Str, "items.0.sessionId").Str, "%s", called.Body)

	person := newVisitor(t, c.server)
	person.do(http.MethodPost, "/signin", "key="+url.QueryEscape(c.key))
	page := person.expect(http.StatusOK, http.MethodGet, "/sessions?sort=-sessionScore.good", "")
	assert.Contains(t, page, `<option value="-sessionScore.good" selected>Lowest good</option>`)
	_, afterLowest, _ := strings.Cut(page, "question 4")
	assert.Regexp(t, `(?s)>0\.2<.*>42<.*question 3`, afterLowest)
}

func TestAUserWithManyTriesInExperiments(t *testing.T) {
	c := cliOf(t, startAPI(t))
	spans := []plainSpan{chatTurn(1, "live", time.Hour, "user.id", "ada")}
	for n := 2; n <= 300; n++ { // more than the catalog first reads of one user
		spans = append(spans, chatTurn(n, fmt.Sprint("try", n), time.Minute, "user.id", "ada", "lenscol.experiment", "run"))
	}
	c.send(spans...)
	for _, order := range []string{"newest", "turns"} {
		assert.Equal(t, `["live"]`, c.at("/sessions?userId=ada&limit=2&sort="+order, "items.#.sessionId"), order)
	}
	assert.Equal(t, "1", c.at("/stats?userId=ada", "turns"))
	assert.Equal(t, "299", c.at("/stats?userId=ada&experiment=run", "turns"))
	assert.Equal(t, "300", c.at("/users/ada/erasure", "erasedTurns"))
}
