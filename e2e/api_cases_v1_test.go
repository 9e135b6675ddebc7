package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
)

// expectedV1 is the part of a case that is checked through /api/v1.
type expectedV1 struct {
	Turns  []map[string]any
	Totals map[string]any
	Search []struct {
		Query map[string]string
		Finds string
	}
}

// costTolerance allows for the rounding of the costs in cases.
const costTolerance = 0.005

func (c *apiClient) outline(id string) query.Outline {
	return getAs[query.Outline](c, c.v1+"/turns/"+id)
}

func (c *apiClient) conversation(session string) query.Conversation {
	return getAs[query.Conversation](c, c.v1+"/sessions/"+url.PathEscape(session)+"?limit=100")
}

func (c *apiClient) checkCaseV1(want expectedV1) {
	for _, turn := range want.Turns {
		c.checkCaseOutline(turn)
	}
	if want.Totals != nil {
		c.checkCaseTotals(want.Totals)
	}
	for _, search := range want.Search {
		parameters := url.Values{}
		for name, value := range search.Query {
			parameters.Set(name, value)
		}
		assert.Contains(c.t, string(c.ok(http.MethodGet, c.v1+"/search?"+parameters.Encode(), nil)), search.Finds, search.Query)
	}
}

func (c *apiClient) checkCaseOutline(want map[string]any) {
	outline := c.outline(want["traceId"].(string))
	got := map[string]any{"tools": []any{}, "findings": []any{}, "unpricedCalls": 0.0}
	item, err := json.Marshal(outline.Turn)
	require.NoError(c.t, err)
	require.NoError(c.t, json.Unmarshal(item, &got))
	got["failedSteps"] = float64(len(slices.DeleteFunc(outline.Steps, func(s query.Step) bool { return !s.Failed })))
	for member, value := range want {
		if member != "messages" {
			assert.Equal(c.t, value, got[member], member)
			continue
		}
		shown := c.conversation(outline.Turn.SessionID)
		shown.Turns = slices.DeleteFunc(shown.Turns, func(e query.Exchange) bool { return e.TraceID != outline.Turn.TraceID })
		for text, times := range value.(map[string]any) {
			holding := slices.DeleteFunc(linesOf(shown), func(line string) bool { return !strings.Contains(line, text) })
			assert.Len(c.t, holding, int(times.(float64)), text)
		}
	}
}

func (c *apiClient) checkCaseTotals(want map[string]any) {
	got := map[string]float64{}
	for _, id := range want["traceIds"].([]any) {
		outline := c.outline(id.(string))
		usage := cmp.Or(outline.Usage, new(query.Tokens))
		for name, n := range map[string]int64{"input": usage.Input, "output": usage.Output, "cacheRead": usage.CacheRead,
			"cacheWrite": usage.CacheWrite, "reasoning": usage.Reasoning, "modelCalls": outline.Turn.ModelCalls} {
			got[name] += float64(n)
		}
		got["costUsd"] += *cmp.Or(outline.Turn.CostUSD, new(0.0))
	}
	for name, total := range got {
		if value, given := want[name]; given {
			assert.InDelta(c.t, value, total, 1e-7, "the total of %s", name)
		}
	}
	if chat, given := want["chat"]; given {
		assert.Equal(c.t, chat, c.lastChatRoles(want["sessionId"].(string)))
	}
}

func (c *apiClient) lastChatRoles(session string) (roles []any) {
	lines := bytes.Split(bytes.TrimSpace(c.ok(http.MethodGet, c.v1+"/export?format=chat&sessionId="+url.QueryEscape(session), nil)), []byte("\n"))
	last := decodeAs[struct{ Messages []map[string]any }](c.t, lines[len(lines)-1])
	for _, m := range last.Messages {
		role := m["role"].(string)
		if m["tool_calls"] != nil {
			role += "+call"
		}
		roles = append(roles, role)
	}
	return roles
}

// linesOf gives a conversation a line for each part. Tool calls are numbered, and a result has the number
// of its call. Tools that ran together may have done so in any order, so their lines are sorted.
func linesOf(shown query.Conversation) (lines []string) {
	numbers, calls, traffic := map[string]int{}, 0, 0
	for _, exchange := range shown.Turns {
		for _, m := range exchange.Messages {
			for _, part := range m.Parts {
				label := m.Role
				switch part.Type {
				case dialect.PartText:
				case dialect.PartToolCall:
					calls++
					numbers[part.ID], label = calls, fmt.Sprintf("call %d %s", calls, part.Name)
				case dialect.PartToolResult:
					if label = "result"; part.ID != "" {
						label = fmt.Sprintf("result %d", numbers[part.ID])
					}
				default:
					label += " " + string(part.Type)
				}
				if lines = append(lines, label+": "+part.Text); part.Type != dialect.PartToolCall && part.Type != dialect.PartToolResult {
					traffic = len(lines)
				}
				slices.Sort(lines[traffic:])
			}
		}
	}
	return lines
}

// checkCaseConversation takes a text that starts with an ellipsis for a part of the whole.
func (c *apiClient) checkCaseConversation(session string, want []string) {
	got := linesOf(c.conversation(session))
	for i := range min(len(got), len(want)) {
		label, text, _ := strings.Cut(want[i], ": ")
		part, isPart := strings.CutPrefix(text, "…")
		if isPart && strings.HasPrefix(got[i], label+": ") && strings.Contains(got[i], part) {
			got[i] = want[i]
		}
	}
	assert.Equal(c.t, strings.Join(want, "\n"), strings.Join(got, "\n"), "the conversation of %s", session)
}
