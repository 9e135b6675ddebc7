// Package routertest mocks paid models for the router's tests.
package routertest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Call is one request that a Model got.
type Call struct {
	Prompt    string
	MaxTokens int64
}

// Answer is how a Model replies. The zero Status is 200, and the zero Output 10 tokens.
type Answer struct {
	Text   string
	Status int
	Output int64
}

// Model serves OpenAI's Chat Completions on loopback. It bills a token for every four bytes of the
// prompt, and bills a call that its caller abandons, as providers do.
type Model struct {
	URL string

	mu     sync.Mutex
	calls  []Call
	tokens map[string]int64
}

// NewModel starts a model that lasts as long as the test.
func NewModel(t testing.TB, behave func(context.Context, Call) Answer) *Model {
	m := &Model{tokens: map[string]int64{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages  []struct{ Content string }
			MaxTokens int64 `json:"max_tokens"`
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil || r.URL.Path != "/v1/chat/completions" || len(request.Messages) != 2 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		call := Call{request.Messages[1].Content, request.MaxTokens}
		m.mu.Lock()
		m.calls = append(m.calls, call)
		m.mu.Unlock()
		answer := behave(r.Context(), call)
		if answer.Status != 0 {
			w.WriteHeader(answer.Status)
			_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"message": answer.Text}})
			return
		}
		input, output := int64(len(request.Messages[0].Content)+len(call.Prompt))/4, min(cmp.Or(answer.Output, 10), call.MaxTokens)
		m.mu.Lock()
		m.tokens[call.Prompt] += input + output
		m.mu.Unlock()
		_ = json.NewEncoder(w).Encode(map[string]any{
			"choices": []any{map[string]any{"message": map[string]string{"content": answer.Text}, "finish_reason": "stop"}},
			"usage":   map[string]int64{"prompt_tokens": input, "completion_tokens": output},
		})
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL + "/v1"
	return m
}

// Calls returns the requests so far.
func (m *Model) Calls() []Call {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.calls)
}

// Billed returns the tokens billed for each prompt.
func (m *Model) Billed() map[string]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.tokens)
}

// Entry is the model as an item of the router's backends, at one price for input and output. more is
// further members of a YAML flow mapping.
func (m *Model) Entry(id string, perMTok float64, more string) string {
	return fmt.Sprintf("- {id: %s, type: openai, model: %[1]s, url: %q, price: {input_per_mtok: %v, output_per_mtok: %[3]v}, %s}\n", id, m.URL, perMTok, more)
}
