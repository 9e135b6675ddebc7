package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/provider"
	"github.com/lenscol/lenscol/router/task"
)

// mcpTool calls one tool of an MCP server, over streamable HTTP or a child process's stdio.
type mcpTool struct {
	anyTask
	config  Config
	service *provider.Service
	// link holds the one connection, or nil. Whoever takes it out may connect.
	link chan *mcpLink
}

type mcpLink struct {
	session  *mcp.ClientSession
	argument string
}

func newMCPTool(config Config, service *provider.Service) *mcpTool {
	t := &mcpTool{config: config, service: service, link: make(chan *mcpLink, 1)}
	t.link <- nil
	return t
}

// RoundTrip adds the key to the SDK's requests.
func (t *mcpTool) RoundTrip(request *http.Request) (*http.Response, error) {
	if key := t.service.Header.Get("Authorization"); key != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", key)
	}
	response, err := t.service.Transport.RoundTrip(request)
	// The SDK's errors keep neither the status nor Retry-After. A 404 ends a session, and a new one may work.
	if refusal, ok := request.Context().Value(refusalKey{}).(*atomic.Pointer[Failure]); ok && err == nil && response.StatusCode >= http.StatusBadRequest {
		failure := provider.Refusal(response.StatusCode, response.Header, "")
		if response.StatusCode == http.StatusNotFound && request.Header.Get("Mcp-Session-Id") != "" {
			failure.Status = task.Unavailable
		}
		refusal.Store(failure)
	}
	return response, err
}

type refusalKey struct{}

func (t *mcpTool) transport() mcp.Transport {
	if len(t.config.Command) == 0 {
		noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		client := &http.Client{Transport: t, CheckRedirect: noRedirects}
		return &mcp.StreamableClientTransport{Endpoint: t.service.Endpoint(""), HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true}
	}
	command := exec.Command(t.config.Command[0], t.config.Command[1:]...)
	// The child gets its own key, and none of the others.
	command.Env = []string{}
	for _, name := range []string{"PATH", "HOME", "LANG", "TMPDIR", "SYSTEMROOT", t.config.APIKeyEnv} {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	return &mcp.CommandTransport{Command: command}
}

func (t *mcpTool) connect(ctx context.Context) (link *mcpLink, err error) {
	select {
	case link = <-t.link:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { t.link <- link }()
	if link != nil {
		return link, nil
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "lenscol-router", Version: "1"}, nil).Connect(ctx, t.transport(), nil)
	if err != nil {
		return nil, err
	}
	argument := t.config.Argument
	if argument == "" {
		if argument, err = t.findArgument(ctx, session); err != nil {
			return nil, errors.Join(err, session.Close())
		}
	}
	return &mcpLink{session, argument}, nil
}

// findArgument picks the tool's first required argument that the config leaves open, or its only one.
func (t *mcpTool) findArgument(ctx context.Context, session *mcp.ClientSession) (string, error) {
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return "", err
		}
		if tool.Name != t.config.Tool {
			continue
		}
		schema := gjson.ParseBytes(task.Encode(tool.InputSchema))
		names := schema.Get("required").Array()
		if all := schema.Get("properties.@keys").Array(); len(all) == 1 {
			names = all
		}
		for _, name := range names {
			if _, fixed := t.config.Arguments[name.Str]; !fixed {
				return name.Str, nil
			}
		}
		return "", fmt.Errorf("set argument to the one that takes the task's text in the tool %s", tool.Name)
	}
	return "", fmt.Errorf("the server has no tool %s", t.config.Tool)
}

// drop forgets a connection that has failed, so that the next call makes a new one.
func (t *mcpTool) drop(failed *mcpLink) error {
	link := <-t.link
	if link == nil || failed != nil && link != failed {
		t.link <- link
		return nil
	}
	t.link <- nil
	return link.session.Close()
}

func (t *mcpTool) Close() error { return t.drop(nil) }

func (t *mcpTool) Call(ctx context.Context, request Request) (Reply, error) {
	var refusal atomic.Pointer[Failure]
	ctx = context.WithValue(ctx, refusalKey{}, &refusal)
	link, err := t.connect(ctx)
	if err != nil {
		failure := cmp.Or(refusal.Load(), provider.Unreachable(err, false))
		failure.Billed = false
		return Reply{}, failure
	}
	arguments := map[string]any{}
	maps.Copy(arguments, t.config.Arguments)
	arguments[link.argument] = request.Spec.Text
	if request.Spec.Capability == intent.Search {
		arguments[link.argument] = request.Spec.Query
	}
	refusal.Store(nil)
	ctx, sent := provider.WatchSending(ctx)
	result, err := link.session.CallTool(ctx, &mcp.CallToolParams{Name: t.config.Tool, Arguments: arguments})
	if err != nil {
		if ctx.Err() == nil {
			go t.drop(link) //nolint:errcheck // Closing waits for the other calls, and the connection is already lost.
		}
		return Reply{}, cmp.Or(refusal.Load(), provider.Unreachable(err, sent.Load() || len(t.config.Command) > 0))
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	if len(texts) == 0 && result.StructuredContent != nil {
		texts = append(texts, string(task.Encode(result.StructuredContent)))
	}
	text := strings.Join(texts, "\n")
	if result.IsError {
		return Reply{}, &Failure{Status: task.Refused, Detail: "the tool failed: " + text, Billed: true}
	}
	return Reply{Text: text}, nil
}
