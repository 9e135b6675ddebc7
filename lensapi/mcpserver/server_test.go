package mcpserver

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/lenscol/lenscol/internal/app"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/query"
)

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	handler := Handler(&app.App{Queries: query.New(query.Sources{})}, "test") // with no store, every query panics
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(auth.WithInstance(r.Context(), "default")))
	}))
	defer server.Close()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: server.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for range 2 {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_stats"})
		if err != nil || !result.IsError || !strings.Contains(result.Content[0].(*mcp.TextContent).Text, "get_stats failed unexpectedly") {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
}
