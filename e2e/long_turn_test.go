package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/query"
)

var longTurnBytes = flag.Int("long-turn.bytes", 500_000, "the size of the last prompt of the long turn; 2900000 is its long form")

const longTurnCalls = 790

// sendLongTurn sends an agent's loop of model and tool calls, each prompt of which resends all before it.
func sendLongTurn(c *apiClient) (sent int) {
	a, history := newAuthor(c), jsonText(textMessage("user", "Fix the build."))
	var spans []plainSpan
	for i := range longTurnCalls {
		id, result := fmt.Sprint("call-", i), a.words(*longTurnBytes/longTurnCalls-220)
		call := jsonText(object{"role": "assistant", "parts": []object{{"type": "tool_call", "id": id, "name": "read", "arguments": object{"file": i}}}})
		ago := time.Duration(longTurnCalls-i) * 4 * time.Second
		model := chatTurn(1, "long", ago, "gen_ai.input.messages", "["+history+"]", "gen_ai.output.messages", "["+call+"]")
		model.id, model.parent = 2*i+2, 1
		spans = append(spans, model, plainSpan{turn: 1, id: 2*i + 3, parent: 1, ago: ago - 2*time.Second, attributes: object{
			"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "read", "gen_ai.tool.call.id": id, "gen_ai.tool.call.result": result,
		}})
		sent += len(history)
		history += "," + call + "," + jsonText(object{"role": "tool", "parts": []object{{"type": "tool_call_response", "id": id, "response": result}}})
		if len(spans)*len(history) > 8<<20 || i == longTurnCalls-1 {
			c.send(spans...)
			spans = nil
		}
	}
	return sent
}

func TestThreeReadersOfALongTurnNeedLittleMemory(t *testing.T) {
	c := startAPI(t)
	sent := sendLongTurn(c)
	turn := c.v1 + "/turns/" + turnNumbered(1)
	for _, read := range []struct {
		path       string
		leastBytes int
	}{{c.v1 + "/sessions/long", *longTurnBytes / 2}, {turn + "/otlp", sent}} {
		c.server.Stop()
		c.server.Restart() // so that nothing is cached, and the peak is the readers'
		var readers sync.WaitGroup
		began := time.Now()
		for range 3 {
			readers.Go(func() {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, c.server.API+read.path, nil)
				request.Header.Set("Authorization", "Bearer "+c.key)
				if reply, err := http.DefaultClient.Do(request); assert.NoError(t, err) {
					defer reply.Body.Close()
					size, err := io.Copy(io.Discard, reply.Body)
					assert.NoError(t, err)
					assert.Greater(t, int(size), read.leastBytes)
				}
			})
		}
		readers.Wait()
		_, peak := c.server.Memory()
		t.Logf("%s: %.0f MB at the peak, %s", strings.TrimPrefix(read.path, c.v1), peak/1e6, time.Since(began).Round(time.Millisecond))
		require.Less(t, peak, 512e6)
	}
	require.Len(t, getAs[query.Conversation](c, c.v1+"/sessions/long").Turns[0].Messages, 1+2*longTurnCalls)
}
