package e2e

import (
	"net/http"
	"strings"

	"github.com/lenscol/lenscol/internal/auth"
)

const agentsRun = `{"name":"run","dataset":"set","agent":"mine","checks":[{"kind":"equals"}],"replace":true}`

// evalRequests returns a request for each operation on data sets, evaluators and experiments.
func (c *apiClient) evalRequests() []apiRequest {
	const get, post, del = http.MethodGet, http.MethodPost, http.MethodDelete
	set, rule, run := c.v1+"/datasets/set", c.v1+"/evaluators/rule", c.v1+"/experiments/run"
	return []apiRequest{
		{auth.Full, post, set, `{"description":"d","items":[{"id":"1","input":{"a":1},"expected":"x","metadata":{"b":2}}]}`},
		{auth.Full, post, set + "/import?input=q", "q,expected\nwhy,because\n"},
		{auth.Full, post, set + "/turns", `{"filter":"userId=u","keepAnswers":true}`},
		{auth.Read, get, set + "?limit=2", nil},
		{auth.Read, get, c.v1 + "/datasets", nil},
		{auth.Full, http.MethodPut, rule, `{"kind":"contains","value":"a","sample":0.5}`},
		{auth.Read, get, c.v1 + "/evaluators", nil},
		{auth.Read, get, rule + "/agreement", nil},
		{auth.Read, get, rule + "/backfill?range=1h", nil},
		{auth.Full, post, rule + "/backfill?range=1h", nil},
		{auth.Read, get, c.v1 + "/review?score=rule&reviewer=Ada", nil},
		{auth.Full, post, c.v1 + "/experiments", agentsRun},
		{auth.Read, get, run + "/pending", nil},
		{auth.Full, post, run + "/answers", `{"items":[{"itemId":"1","output":"x","startedAt":"2026-01-01T00:00:00Z","endedAt":"2026-01-01T00:00:01Z"}]}`},
		{auth.Full, post, run + "/stop", nil},
		{auth.Read, get, run, nil},
		{auth.Read, get, run + "/report?baseline=run&min=equals=0.5", nil},
		{auth.Read, get, c.v1 + "/experiments?dataset=set", nil},
		{auth.Full, post, c.v1 + "/demo/evals", nil},
		{auth.Full, del, rule, nil},
		{auth.Full, del, run, nil},
		{auth.Full, del, set, nil},
	}
}

// restoreDeleted lets each key delete the same thing.
func (c *apiClient) restoreDeleted(r apiRequest) {
	switch {
	case r.method != http.MethodDelete:
	case strings.Contains(r.target, "/evaluators/"):
		c.ok(http.MethodPut, r.target, `{"kind":"contains","value":"a"}`)
	case strings.Contains(r.target, "/experiments/"):
		c.ok(http.MethodPost, c.v1+"/experiments", agentsRun)
	case strings.Contains(r.target, "/datasets/"):
		c.do(http.MethodDelete, c.v1+"/experiments/run", nil) // it was restored for a key that may then have been refused
		c.ok(http.MethodPost, r.target, `{}`)
	}
}
