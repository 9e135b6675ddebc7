package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// object is JSON.
type object = map[string]any

// provider mocks the APIs of OpenAI, Anthropic and Gemini, and keeps the bill.
type provider struct {
	mu     sync.Mutex
	served []served
}

// served is one reply. One that was refused has no tokens.
type served struct {
	number   int
	model    string
	streamed bool
	text     string
	calls    []toolCall
	tokens   dialect.Tokens
	// hour is the part of the cache write that is kept for an hour.
	hour      int64
	anthropic bool
}

// Every call reads less from the cache than the rest of its input, so that no count gives away what it leaves out.
const (
	cacheRead, cacheWrite, cacheWrite1h, reasoning = 400, 200, 150, 20

	firstTokenDelay = 30 * time.Millisecond
)

// listPrices are dollars for a million tokens of input, of cached input and of output.
var listPrices = map[string]struct{ input, cached, output float64 }{
	"gpt-4o-mini": {0.15, 0.075, 0.6}, "claude-haiku-4-5": {1, 0.1, 5}, "gemini-2.5-flash": {0.3, 0.03, 2.5},
}

func (s served) usd() float64 {
	t, price := s.tokens, listPrices[s.model]
	input := float64(t.Input-t.CacheRead-t.CacheWrite) + float64(t.CacheWrite-s.hour)*1.25 + float64(s.hour)*2
	return (input*price.input + float64(t.CacheRead)*price.cached + float64(t.Output)*price.output) / 1e6
}

func (s served) callID(i int) string { return fmt.Sprintf("call_%d_%d", s.number, i) }

// chunks cuts a text in two, as a stream would.
func chunks(text string) []string { return []string{text[:len(text)/2], text[len(text)/2:]} }

// api is one provider's form of a reply: whole, or as the events of a stream.
type api struct {
	anthropic bool
	whole     func(served) object
	events    func(served) []object
}

func (p *provider) handle(a api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body is refused below
		var request struct {
			Model  string
			Stream bool
		}
		t, answered := turnOf(string(body))
		refused := json.Unmarshal(body, &request) != nil || t.refused
		if model, method, isGemini := strings.Cut(r.PathValue("call"), ":"); isGemini {
			request.Model, request.Stream = model, method == "streamGenerateContent"
		}
		s := served{model: request.Model, streamed: request.Stream, anthropic: a.anthropic, text: t.answer}
		if !answered {
			s.text, s.calls = "", t.calls
		}
		s = p.bill(s, refused)
		time.Sleep(firstTokenDelay)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case refused:
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "invalid_request_error", "code": http.StatusBadRequest, "message": "The prompt is too long."}})
		case s.streamed:
			stream(w, a.events(s))
		default:
			_ = json.NewEncoder(w).Encode(a.whole(s))
		}
	}
}

func (p *provider) bill(s served, refused bool) served {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.number = len(p.served) + 1
	if n := int64(s.number); !refused {
		s.tokens = dialect.Tokens{Input: 2000 + 10*n, Output: 50 + n, CacheRead: cacheRead, Reasoning: reasoning}
		if s.anthropic {
			s.tokens.CacheWrite, s.hour, s.tokens.Reasoning = cacheWrite, cacheWrite1h, 0
		}
	}
	p.served = append(p.served, s)
	return s
}

// stream names each event by its type, if it has one.
func stream(w http.ResponseWriter, events []object) {
	w.Header().Set("Content-Type", "text/event-stream")
	text := ""
	for _, event := range events {
		data, _ := json.Marshal(event) // cannot fail
		if name, named := event["type"]; named {
			text += fmt.Sprintf("event: %s\n", name)
		}
		text += fmt.Sprintf("data: %s\n\n", data)
	}
	if events[0]["object"] == "chat.completion.chunk" {
		text += "data: [DONE]\n\n"
	}
	_, _ = io.WriteString(w, text)
}
