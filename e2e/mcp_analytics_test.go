package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

func TestAnMCPClientFindsWhyTurnsFail(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	c.sendReleases()
	c.server.Run("views", "set", "failures", "--shape", "list", "--outcome", "failed", "--sort", "oldest", "--limit", "2")
	c.server.Run("dashboards", "set", "daily", "failures")
	c.ok(http.MethodPost, c.v1+"/sessions/s5/feedback", `{"name":"solved","value":false}`)
	relay := exec.CommandContext(t.Context(), lenstest.Binary(t), "mcp", "lens", "--url", c.server.API)
	relay.Env = append(os.Environ(), "LENS_API_KEY="+c.server.NewKey(auth.DefaultInstance, auth.Read))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: relay}, nil)
	require.NoError(t, err)
	defer session.Close()

	type arguments = map[string]any
	for _, call := range []struct {
		tool       string
		arguments  arguments
		path, want string
	}{
		{"list_labels", arguments{"contains": "plan"}, "items.0.name", "attr.plan"},
		{"list_labels", arguments{"of": "release", "outcome": "FAILED"}, "items.#.turns", "[20]"},
		{"get_stats", arguments{"groupBy": "release*attr.plan", "sort": "failureRate", "minTurns": 10}, "groups.*.0.names.1", awkwardPlan},
		{"get_stats", arguments{"groupBy": "attr.plam"}, "note", "No turn has the label attr.plam. Did you mean attr.plan?"},
		{"get_stats", arguments{"figures": "sessionScores", "sessionFeedback": "any"}, "[turns,sessionScores.solved.mean]", "[1,0]"},
		{"explain_turns", arguments{"outcome": "FAILED", "among": "kind=agent"}, "[others,items.0.where.release]", `[100,"v2"]`},
		{"list_problems", arguments{"range": "7d"}, "items.#.[turns,releases.0.name]", `[[20,"v2"]]`},
		{"list_prompt_versions", nil, "items.#.turns", "[60,60]"},
		{"list_saved", nil, "dashboards.0.views.0", "failures"},
		{"get_view", arguments{"name": "failures"}, "chart.items.0.traceId", turnNumbered(119)},
		{"get_dashboard", arguments{"name": "daily", "range": "all"}, "views.0.chart.[total.turns,items.#]", "[20,2]"},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: call.tool, Arguments: call.arguments})
		require.NoError(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		assert.Equal(t, call.want, gjson.Get(text, call.path).String(), "%s: %s", call.tool, text)
	}
}
