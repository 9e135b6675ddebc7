package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// langfuseClient calls Langfuse's API at a server's OTLP port.
type langfuseClient struct {
	t *testing.T
	*lenstest.Server
}

func (c langfuseClient) call(status int, method, path string, body any) gjson.Result {
	c.t.Helper()
	reply := c.Do(method, c.OTLP+"/api/public/"+path, c.Key, body)
	assert.Equal(c.t, status, reply.Status, "%s %s: %s", method, path, reply.Body)
	return gjson.ParseBytes(reply.Body)
}

func langfuseEvent(kind string, second int, body object) object {
	return object{"id": rand.Text(), "type": kind, "timestamp": time.Date(2026, 3, 1, 12, 0, second, 0, time.UTC), "body": body}
}

func (c langfuseClient) ingest(events ...object) {
	c.t.Helper()
	assert.Empty(c.t, c.call(http.StatusMultiStatus, http.MethodPost, "ingestion", object{"batch": events}).Get("errors").Array())
}

// upload returns the file's id, and whether the server wanted it.
func (c langfuseClient) upload(trace, mediaType, data string) (id string, wanted bool) {
	sum := sha256.Sum256([]byte(data))
	reply := c.call(http.StatusOK, http.MethodPost, "media", object{
		"traceId": trace, "field": "input", "contentType": mediaType, "contentLength": len(data), "sha256Hash": base64.StdEncoding.EncodeToString(sum[:]),
	})
	if address := reply.Get("uploadUrl").Str; address != "" {
		require.Equal(c.t, http.StatusBadRequest, c.Do(http.MethodPut, address, "", []byte("another file")).Status)
		require.Equal(c.t, http.StatusForbidden, c.Do(http.MethodPut, address+"x", "", nil).Status)
		require.Equal(c.t, http.StatusForbidden, c.Do(http.MethodGet, address, "", nil).Status)
		require.Equal(c.t, http.StatusOK, c.Do(http.MethodPut, address, "", []byte(data)).Status)
		wanted = true
	}
	return reply.Get("mediaId").Str, wanted
}

func (c langfuseClient) download(id string) string {
	return string(c.Do(http.MethodGet, c.call(http.StatusOK, http.MethodGet, "media/"+id, nil).Get("url").Str, "", nil).Body)
}

// checkEventsJoin sends the parts of spans out of order, twice, side by side to two servers, and across a kill.
func checkEventsJoin(t *testing.T, one, other langfuseClient) {
	const calls = 6
	end := func(n int) object {
		return langfuseEvent("generation-update", 5, object{
			"id": fmt.Sprint("call ", n), "traceId": "t 1", "endTime": "2026-03-01T12:00:05Z", "output": "done", "usage": object{"input": 10, "output": 1},
		})
	}
	one.ingest(end(0), langfuseEvent("score-create", 6, object{"id": "s", "traceId": "t 1", "observationId": "call 0", "name": "good", "value": 1}))
	one.Restart()
	var sending sync.WaitGroup
	for n := range calls {
		sending.Go(func() { other.ingest(end(n)) })
		sending.Go(func() {
			one.ingest(langfuseEvent("generation-create", 1, object{
				"id": fmt.Sprint("call ", n), "traceId": "t 1", "name": "ask", "startTime": "2026-03-01T12:00:01Z", "model": "gpt-4o-mini", "input": "go", "output": "not yet",
			}))
		})
	}
	sending.Wait()
	other.ingest(
		langfuseEvent("trace-create", 0, object{"id": "t 1", "timestamp": "2026-03-01T12:00:00Z", "name": "chat", "sessionId": "s1", "userId": "ada"}),
		langfuseEvent("generation-update", 7, object{"id": "call 0", "metadata": object{"late": true}}),
	)
	trace := one.call(http.StatusOK, http.MethodGet, "traces/t%201", nil)
	require.JSONEq(t, `["t 1","chat",5,6,"call 0"]`, trace.Get(`[id,name,latency,observations.#,scores.0.observationId]`).Raw)
	for _, o := range trace.Get("observations").Array() {
		require.JSONEq(t, `["ask","go","done",4,11]`, o.Get(`[name,input,output,latency,usage.total]`).Raw)
	}
	require.True(t, one.call(http.StatusOK, http.MethodGet, "observations/call%200", nil).Get("metadata.late").Bool())
	turns := gjson.GetBytes(other.Do(http.MethodGet, other.API+"/api/v1/instances/default/search?feedback=good", other.Key, nil).Body, "items")
	require.JSONEq(t, `[1,"s1","COMPLETED",6,66]`, turns.Get(`[#,0.sessionId,0.outcome,0.modelCalls,0.tokens.total]`).Raw)

	id, _ := one.upload("t 1", "image/png", "\x89PNG\xff")
	require.Equal(t, "\x89PNG\xff", other.download(id))
	other.call(http.StatusOK, http.MethodDelete, "traces/t%201", nil)
	one.ingest(end(0))
	for _, gone := range []string{"traces/t%201", "media/" + id, "v2/scores/s"} {
		one.call(http.StatusNotFound, http.MethodGet, gone, nil)
	}
}

func TestLangfuseEventsJoin(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t)}
	checkEventsJoin(t, c, c)

	reply := c.call(http.StatusMultiStatus, http.MethodPost, "ingestion", object{"batch": []any{
		langfuseEvent("trace-create", 0, object{"id": "kept"}), 7, langfuseEvent("sdk-log", 0, object{}), langfuseEvent("span-update", 0, object{"id": "unknown"}),
		langfuseEvent("span-create", 0, object{"id": "a", "traceId": "kept", "startTime": "yesterday"}), langfuseEvent("score-create", 0, object{"name": "n", "value": 1}),
	}})
	require.JSONEq(t, `[1,5]`, reply.Get(`[successes.#,errors.#]`).Raw)
	require.Contains(t, string(c.Do(http.MethodGet, c.API+"/api/v1/instances/default/diagnostics", c.Key, nil).Body), "refused_call")
	c.call(http.StatusOK, http.MethodGet, "traces/kept", nil)
	require.Equal(t, http.StatusNotFound, c.Do(http.MethodGet, c.API+"/api/public/traces/kept", c.NewKey("other", auth.Full), nil).Status)
	require.Equal(t, http.StatusUnauthorized, c.Do(http.MethodGet, c.OTLP+"//api/public/projects", "wrong", nil).Status)
}

func TestLangfuseEventsJoinOnMongoDB(t *testing.T) {
	t.Parallel()
	uri := startMongoDB(t, 1).URI("langfuse")
	checkEventsJoin(t, langfuseClient{t, serveMongoDB(t, uri)}, langfuseClient{t, serveMongoDB(t, uri)})
}

func TestLangfuseMediaAreContent(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t, "--mask", "email")}
	v1 := c.API + "/api/v1/instances/default"
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	var id string
	for n := range 8 {
		c.ingest(langfuseEvent("trace-create", 0, object{"id": fmt.Sprint(n), "userId": fmt.Sprint("user", n/4)}))
		id, _ = c.upload(fmt.Sprint(n), "image/png", string(noise))
	}
	c.Stop()
	require.Less(t, lenstest.DiskBytes(t, c.Data), float64(3*len(noise)), "it is stored once")
	c.Restart()
	require.Equal(t, http.StatusOK, c.Do(http.MethodDelete, v1+"/users/user1", c.Key, nil).Status)
	require.True(t, c.download(id) == string(noise), "another user's turns still have it")
	require.Equal(t, http.StatusOK, c.Do(http.MethodDelete, v1+"/users/user0", c.Key, nil).Status)
	c.call(http.StatusNotFound, http.MethodGet, "media/"+id, nil)

	c.ingest(langfuseEvent("trace-create", 0, object{"id": "letter"}))
	id, _ = c.upload("letter", "text/plain", "Write to ada@example.com soon")
	text := c.download(id)
	require.True(t, strings.HasPrefix(text, "Write to ") && !strings.Contains(text, "ada@"), text)

	c.Args = append(c.Args, "--no-content")
	c.Restart()
	_, wanted := c.upload("letter", "image/png", "a picture")
	require.False(t, wanted)
}

func TestLangfuseMediaExpire(t *testing.T) {
	t.Parallel()
	c := langfuseClient{t, lenstest.Start(t, "--content-retention", "2s")}
	c.ingest(langfuseEvent("trace-create", 0, object{"id": "letter"}))
	id, wanted := c.upload("letter", "image/png", "\x89PNG")
	require.True(t, wanted)
	c.Await(func() bool {
		return c.Do(http.MethodGet, c.API+"/api/public/media/"+id, c.Key, nil).Status == http.StatusNotFound
	})
	c.call(http.StatusOK, http.MethodGet, "traces/letter", nil)
}
