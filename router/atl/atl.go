// Package atl is the router's MCP door: the four tools of Agent Traffic Lab.
package atl

import (
	"context"
	_ "embed" // the tools
	"encoding/json"
	"errors"
	"net/http"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/task"
)

//go:embed tools.json
var toolList []byte

const instructions = "Hand over a task in plain words with atl_complete_task, and get a checked result and its cost. " +
	"To set a budget, privacy or preferences, call atl_decide and then atl_execute with its next_step."

type door struct{ engine *engine.Engine }

// handler answers one call. The answer is a failure of the tool only if err is not nil.
type handler func(ctx context.Context, caller engine.Caller, arguments []byte) (answer any, err error)

// Handler serves the tools over streamable HTTP, and keeps no state between requests. Each request's
// context must hold its principal.
func Handler(e *engine.Engine, version string) (http.Handler, error) {
	d := door{e}
	handlers := map[string]handler{"atl_complete_task": d.completeTask, "atl_decide": d.decide, "atl_execute": d.execute, "atl_outcome": d.outcome}
	var tools []*mcp.Tool
	if err := json.Unmarshal(toolList, &tools); err != nil {
		return nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "lenscol-router", Version: version}, &mcp.ServerOptions{Instructions: instructions})
	for _, tool := range tools {
		server.AddTool(tool, d.serve(tool, handlers[tool.Name]))
	}
	// Every request carries a key, so a name that is rebound to this host gains nothing, and a proxy's Host can pass.
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true}
	return http.NewCrossOriginProtection().Handler(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)), nil
}

func (d door) serve(tool *mcp.Tool, handle handler) mcp.ToolHandler {
	required := gjson.GetBytes(task.Encode(tool.InputSchema), "required").Array()
	return func(ctx context.Context, request *mcp.CallToolRequest) (result *mcp.CallToolResult, _ error) {
		defer func() {
			// The SDK does not recover, and a panic would end ingest too.
			if recover() != nil {
				result = d.failure(errors.New("panic: " + string(debug.Stack())))
			}
		}()
		arguments := request.Params.Arguments
		for _, name := range required {
			if gjson.GetBytes(arguments, name.Str).Type == gjson.Null {
				return d.failure(invalid(name.Str, "is required")), nil
			}
		}
		header := request.Extra.Header
		if parent, ok := request.Params.Meta["traceparent"].(string); ok {
			header = http.Header{"Traceparent": {parent}}
		}
		answer, err := handle(ctx, engine.CallerOf(ctx, tool.Name, header), arguments)
		if err != nil {
			return d.failure(err), nil
		}
		data := task.Encode(answer)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}, StructuredContent: json.RawMessage(data)}, nil
	}
}

func invalid(member, problem string) error { return &engine.Invalid{Member: member, Problem: problem} }

func (d door) failure(err error) *mcp.CallToolResult {
	_, isInvalid := errors.AsType[*engine.Invalid](err)
	switch {
	case isInvalid, errors.Is(err, engine.ErrNoDecision), errors.Is(err, engine.ErrBusy), errors.Is(err, engine.ErrClosed), errors.Is(err, context.Canceled):
	case errors.Is(err, engine.ErrNotFound):
		err = errors.New("the task was erased")
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("no decision was made within timeout_ms")
	case errors.Is(err, store.ErrUnavailable):
		err = errors.New("the router cannot take this now: try again")
	default:
		d.engine.Logger.Error("A call to the router failed", zap.Error(err))
		err = errors.New("the call failed: the router's log has the cause")
	}
	result := &mcp.CallToolResult{}
	result.SetError(err)
	return result
}
