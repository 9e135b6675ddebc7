package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// relayMCP serves a running server's tools over standard input and output, until the input ends.
func relayMCP(ctx context.Context, endpoint, key string) error {
	transport := &mcp.StreamableClientTransport{
		Endpoint: endpoint, DisableStandaloneSSE: true,
		HTTPClient: &http.Client{
			Transport:     bearer(key),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the key goes nowhere else
		},
	}
	remote, err := mcp.NewClient(&mcp.Implementation{Name: "lenscol"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return fmt.Errorf("reach %s (is lenscol serving there, and is the key right?): %w", endpoint, err)
	}
	defer remote.Close()

	about := remote.InitializeResult()
	server := mcp.NewServer(about.ServerInfo, &mcp.ServerOptions{Instructions: about.Instructions})
	for tool, err := range remote.Tools(ctx, nil) {
		if err != nil {
			return fmt.Errorf("list the tools of %s: %w", endpoint, err)
		}
		server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			call := &mcp.CallToolParams{Name: tool.Name}
			if parent, ok := request.Params.Meta["traceparent"]; ok {
				call.Meta = mcp.Meta{"traceparent": parent}
			}
			if len(request.Params.Arguments) > 0 {
				call.Arguments = request.Params.Arguments
			}
			return remote.CallTool(ctx, call)
		})
	}
	if err := server.Run(ctx, &mcp.StdioTransport{}); ctx.Err() == nil {
		return err
	}
	return nil
}

// bearer sends a key with each request.
type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}
