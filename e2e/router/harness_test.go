// Package router tests the router through the doors of the real binary.
package router

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

const (
	bridge   = "The council met to discuss the new bridge. Lunch was good. The bridge will cost 4 million, the council said."
	classify = "Classify as red or green: grass"
)

func TestMain(m *testing.M) { lenstest.Main(m) }

type object = map[string]any

// client calls a server's router with one key.
type client struct {
	t      *testing.T
	server *lenstest.Server
	key    string
}

func configFile(t *testing.T, config string) string {
	file := filepath.Join(t.TempDir(), "router.yaml")
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	return file
}

func start(t *testing.T, config string, env []string, args ...string) client {
	lenstest.AvoidMidnight()
	server := lenstest.StartEnv(t, env, append(args, "--router", configFile(t, config))...)
	return client{t, server, server.Key}
}

func (c client) do(method, path string, body any, headers ...string) lenstest.Reply {
	return lenstest.Do(c.t, method, c.server.Router+path, c.key, body, headers...)
}

// json returns a reply's body, which must have that status.
func (c client) json(status int, reply lenstest.Reply) gjson.Result {
	c.t.Helper()
	require.Equal(c.t, status, reply.Status, "%s", reply.Body)
	return gjson.ParseBytes(bytes.TrimSpace(reply.Body))
}

func (c client) get(path string) gjson.Result {
	c.t.Helper()
	return c.json(http.StatusOK, c.do(http.MethodGet, path, nil))
}

func (c client) lens(path string) gjson.Result {
	c.t.Helper()
	return c.json(http.StatusOK, lenstest.Do(c.t, http.MethodGet, c.server.API+path, c.key, nil))
}

// resource returns a task that was served, which must fit the schema.
func (c client) resource(task gjson.Result) gjson.Result {
	c.t.Helper()
	require.NoError(c.t, routertest.FitsTaskSchema([]byte(task.Raw)), task.Raw)
	return task
}

func request(text string, more object) object {
	body := object{"task": text, "budget": object{"per_task_usd": 1, "per_day_usd": 10}}
	for member, value := range more {
		body[member] = value
	}
	return body
}

// submit returns the id of a task that may still be open.
func (c client) submit(text string, more object) string {
	c.t.Helper()
	return c.resource(c.json(http.StatusCreated, c.do(http.MethodPost, "/v1/tasks", request(text, more)))).Get("id").Str
}

func (c client) await(id string) gjson.Result {
	c.t.Helper()
	return c.resource(c.get("/v1/tasks/" + id + "?wait=60"))
}

// run returns a task that has ended.
func (c client) run(text string, more object, headers ...string) gjson.Result {
	c.t.Helper()
	return c.resource(c.json(http.StatusCreated, c.do(http.MethodPost, "/v1/tasks?wait=60", request(text, more), headers...)))
}

func (c client) callTool(name string, arguments object) gjson.Result {
	c.t.Helper()
	call := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": name, "arguments": arguments}}
	return c.json(http.StatusOK, c.do(http.MethodPost, "/mcp", call, "Accept", "application/json, text/event-stream")).Get("result")
}

func (c client) tool(name string, arguments object) gjson.Result {
	c.t.Helper()
	result := c.callTool(name, arguments)
	require.False(c.t, result.Get("isError").Bool(), result.Raw)
	return result.Get("structuredContent")
}

// refusal returns what a tool says of a call that it must refuse.
func (c client) refusal(name string, arguments object) string {
	c.t.Helper()
	result := c.callTool(name, arguments)
	require.True(c.t, result.Get("isError").Bool(), result.Raw)
	return result.Get("content.0.text").Str
}

// about returns arguments that name a decision.
func about(decision gjson.Result, more object) (arguments object) {
	_ = json.Unmarshal([]byte(decision.Get("{decision_reference,outcome_correlation_token}").Raw), &arguments)
	for member, value := range more {
		arguments[member] = value
	}
	return arguments
}

// tried lists the backends that a task asked, as JSON.
func tried(task gjson.Result) string { return task.Get("explanation.#.selected").Raw }
