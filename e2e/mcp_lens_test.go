package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// failedBooking is OTLP JSON of a good turn, and then one whose tool fails with a long result.
func failedBooking() any {
	var spans []any
	add := func(turn int, failure string, attributes ...string) {
		start := time.Now().Add(time.Duration(len(spans)-60) * time.Second).UnixNano()
		span := map[string]any{
			"traceId": fmt.Sprintf("%032x", turn), "spanId": fmt.Sprintf("%016x", len(spans)+1), "name": attributes[1],
			"startTimeUnixNano": fmt.Sprint(start), "endTimeUnixNano": fmt.Sprint(start + 1e8),
		}
		if len(spans) > 1 {
			span["parentSpanId"] = fmt.Sprintf("%016x", 2)
		}
		if failure != "" {
			span["status"] = map[string]any{"code": 2, "message": failure}
		}
		var pairs []any
		for attributes = append(attributes, "gen_ai.conversation.id", "trip"); len(attributes) > 0; attributes = attributes[2:] {
			pairs = append(pairs, map[string]any{"key": attributes[0], "value": map[string]string{"stringValue": attributes[1]}})
		}
		span["attributes"], spans = pairs, append(spans, span)
	}
	const operation, hello, reply = "gen_ai.operation.name", `{"role":"user","content":"Hello"}`, `{"role":"assistant","content":"Hi"}`
	add(1, "", operation, "chat", "gen_ai.input.messages", "["+hello+"]", "gen_ai.output.messages", "["+reply+"]")
	add(2, "gave up", operation, "invoke_agent")
	add(2, "", operation, "chat", "gen_ai.input.messages", "["+hello+","+reply+`,{"role":"user","content":"Book it"}]`)
	add(2, "sold out", operation, "execute_tool", "gen_ai.tool.name", "book", "gen_ai.tool.call.arguments", `{"day":3}`,
		"gen_ai.tool.call.result", strings.Repeat("é", 50_000))
	return map[string]any{"resourceSpans": []any{map[string]any{"scopeSpans": []any{map[string]any{"spans": spans}}}}}
}

func TestTheTypeScriptMCPClientDebugsAFailedTurn(t *testing.T) {
	t.Parallel()
	script := filepath.Join(filepath.Dir(lenstest.NeedNodeModules(t)), "lens-client.mjs")
	s := lenstest.Start(t)
	if reply := s.Do(http.MethodPost, s.OTLP+"/v1/traces", s.NewKey("team", auth.Ingest), failedBooking()); reply.Status != http.StatusOK {
		t.Fatalf("ingest: %d %s", reply.Status, reply.Body)
	}
	want := map[string]any{
		"readOnly": true, "failedTurns": 1.0, "tool": "book", "arguments": `{"day":3}`, "error": "sold out",
		"shortResult": true, "resultLength": 50_000.0, "roles": "user assistant user assistant tool assistant", "toolErrors": 1.0,
		"changes": "same 2, added 1", "noTurn": "the turn was not found",
		"badRange": "range must be a period: a number and a unit, such as 30d, 12 hours or 90 min",
	}
	for transport, args := range map[string][]string{"http": {script, s.API}, "stdio": {script, s.API, lenstest.Binary(t)}} {
		client := exec.CommandContext(t.Context(), "node", args...)
		client.Env, client.Stderr = append(os.Environ(), "LENS_API_KEY="+s.NewKey("team", auth.Read)), t.Output()
		out, err := client.Output()
		var got map[string]any
		if err != nil || json.Unmarshal(out, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("over %s: %v\n got %s\nwant %v", transport, err, out, want)
		}
	}
}

func TestLensMCPShowsOnlyTheKeysInstance(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t)
	s.Do(http.MethodPost, s.OTLP+"/v1/traces", s.Key, failedBooking())
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search_turns","arguments":{}}}`
	for _, c := range []struct {
		name, key string
		status    int
		sees      bool
	}{
		{"the owner", s.Key, http.StatusOK, true},
		{"another instance", s.NewKey("team", auth.Read), http.StatusOK, false},
		{"an ingest key", s.NewKey("default", auth.Ingest), http.StatusForbidden, false},
		{"no key", "", http.StatusUnauthorized, false},
	} {
		reply := s.Do(http.MethodPost, s.API+"/mcp", c.key, call, "Accept", "application/json, text/event-stream")
		if reply.Status != c.status || strings.Contains(string(reply.Body), "trip") != c.sees {
			t.Errorf("%s: %d %s", c.name, reply.Status, reply.Body)
		}
	}
}
