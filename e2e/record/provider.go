package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// object is JSON.
type object = map[string]any

// provider mocks the APIs of OpenAI and Anthropic, and keeps the bill.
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

// usd is at the list prices of claude-haiku-4-5 and gpt-4o-mini.
func (s served) usd() float64 {
	t := s.tokens
	input, output, read, write := float64(t.Input-t.CacheRead-t.CacheWrite), float64(t.Output), float64(t.CacheRead), float64(t.CacheWrite)
	if !s.anthropic {
		return (input*0.15 + read*0.075 + output*0.6) / 1e6
	}
	hour := float64(s.hour)
	return (input + read*0.1 + (write-hour)*1.25 + hour*2 + output*5) / 1e6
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
			_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": "The prompt is too long."}})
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

// stream names each event by its type. Chat Completions has no types, and a mark at the end.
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
	if _, named := events[0]["type"]; !named {
		text += "data: [DONE]\n\n"
	}
	_, _ = io.WriteString(w, text)
}
