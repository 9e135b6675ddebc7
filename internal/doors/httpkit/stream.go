package httpkit

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// Stream is a reply of any length. Its timeout applies to each write rather than to the whole, so it
// drops a reader that has stalled and spares one that is only slow.
type Stream struct {
	w         http.ResponseWriter
	control   *http.ResponseController
	timeout   time.Duration
	mediaType string
	begun     bool
}

// Stream serves what write writes. It returns an error that came before the first byte. A later one breaks
// the connection, so that a part is never taken for the whole.
func (d *Door) Stream(w http.ResponseWriter, r *http.Request, mediaType string, timeout time.Duration, write func(*Stream) error) error {
	out := &Stream{w: w, control: http.NewResponseController(w), timeout: timeout, mediaType: mediaType}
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
		_ = d.Explain(r, err) // for the log alone
	}
	panic(http.ErrAbortHandler)
}

// Write sends p at once.
func (s *Stream) Write(p []byte) (n int, err error) {
	if !s.begun {
		s.begun = true
		if setHeaders(s.w, s.mediaType); s.mediaType == EventStream {
			s.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back
		}
	}
	if s.timeout > 0 {
		_ = s.control.SetWriteDeadline(time.Now().Add(s.timeout)) // Door.Stream saw this work
		defer func() { _ = s.control.SetWriteDeadline(time.Time{}) }()
	}
	if n, err = s.w.Write(p); err != nil {
		return n, err
	}
	return n, s.control.Flush()
}

// Event sends a value as a server-sent event. The id may be empty.
func (s *Stream) Event(id, name string, value any) error { return WriteEvent(s, id, name, value) }

// WriteEvent is Event for a writer that is a Stream.
func WriteEvent(s io.Writer, id, name string, value any) error {
	data, err := json.Marshal(value, ReplyOptions)
	if err != nil {
		return err
	}
	if id != "" {
		id = "id: " + id + "\n"
	}
	_, err = fmt.Fprintf(s, "%sevent: %s\ndata: %s\n\n", id, name, data)
	return err
}

// Comment sends a line that readers of events ignore, so that proxies keep the connection.
func (s *Stream) Comment(text string) error {
	_, err := fmt.Fprintf(s, ": %s\n\n", text)
	return err
}
