package lensapi

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// handler returns an error only while it has written nothing.
type handler func(w http.ResponseWriter, r *http.Request) error

func (s *server) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := h(w, r); err != nil {
			s.fail(w, r, err)
		}
	}
}

// answer serves a function's result as JSON with the status 200.
func answer[T any](get func(r *http.Request) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if timeout := r.Context().Value(http.ServerContextKey).(*http.Server).WriteTimeout; timeout > 0 && r.Method == http.MethodGet {
			// A read gives up while there is still time to say so.
			ctx, cancel := context.WithTimeout(r.Context(), timeout-timeout/10)
			defer cancel()
			r = r.WithContext(ctx)
		} else {
			// A change, such as a large erasure, takes as long as it needs. Its reply is too small to block.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		}
		value, err := get(r)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, &value)
	}
}

// items is the reply that holds a whole list.
type items[T any] struct {
	Items []T `json:"items"`
}

// replyOptions turns invalid UTF-8 into U+FFFD, and passes on recorded JSON that repeats a name.
var replyOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

// pooledBytes keeps one huge reply from holding its memory for good.
const pooledBytes = 8 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Reset(); buffer.Cap() <= pooledBytes {
			buffers.Put(buffer)
		}
	}()
	if err := json.MarshalWrite(buffer, value, replyOptions); err != nil {
		return err
	}
	buffer.WriteByte('\n')
	writeBody(w, status, "application/json", buffer.Bytes())
	return nil
}

func writeBody(w http.ResponseWriter, status int, mediaType string, body []byte) {
	setHeaders(w, mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // only a caller that has gone fails this
}

func setHeaders(w http.ResponseWriter, mediaType string) {
	header := w.Header()
	header.Set("Content-Type", mediaType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

// stream is a reply of any length. The write timeout applies to each write rather than to the whole,
// so it drops a reader that has stalled and spares one that is only slow.
type stream struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	timeout   time.Duration
	mediaType string
	begun     bool
}

// streamed serves what write writes. An error before the first byte is a problem reply. A later one
// breaks the connection, so that a part is never taken for the whole.
func (s *server) streamed(w http.ResponseWriter, r *http.Request, mediaType string, write func(*stream) error) error {
	out := &stream{w: w, control: http.NewResponseController(w), timeout: s.config.Server.WriteTimeout, mediaType: mediaType}
	// HTTP/2 resets a stream at its deadline, whether or not it is being written.
	if err := out.control.SetWriteDeadline(time.Time{}); err != nil {
		return err
	}
	err := write(out)
	if err == nil {
		_, err = out.Write(nil)
	}
	if err == nil || !out.begun {
		return err
	}
	if r.Context().Err() == nil {
		_ = s.explain(r, err) // for the log alone
	}
	panic(http.ErrAbortHandler)
}

// Write sends p at once.
func (s *stream) Write(p []byte) (n int, err error) {
	if !s.begun {
		s.begun = true
		setHeaders(s.w, s.mediaType)
	}
	if s.timeout > 0 {
		_ = s.control.SetWriteDeadline(time.Now().Add(s.timeout)) // streamed saw this work
		defer func() { _ = s.control.SetWriteDeadline(time.Time{}) }()
	}
	if n, err = s.w.Write(p); err != nil {
		return n, err
	}
	return n, s.control.Flush()
}

// event writes a value as a server-sent event.
func (s *stream) event(name string, value any) error {
	data, err := json.Marshal(value, replyOptions)
	if err == nil {
		_, err = fmt.Fprintf(s, "event: %s\ndata: %s\n\n", name, data)
	}
	return err
}
