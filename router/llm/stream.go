package llm

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/provider"
)

// Stream is a reply as server-sent events, in the API of the request as it was asked.
type Stream struct {
	call  *Call
	draft *draft
	body  io.ReadCloser
	lines *bufio.Reader
	// writer is nil where the provider's own events are passed on.
	writer eventWriter

	// ready holds events that Next has not returned, and closing those that end the stream.
	ready, closing []byte
	frame          []byte
	ended          error
}

var (
	errCut     = errors.New("the stream ended before the reply did")
	errTooLong = errors.New("the stream is over the limit for a reply")
)

func newStream(call *Call, d *draft, body io.ReadCloser) *Stream {
	s := &Stream{call: call, draft: d, body: body, lines: bufio.NewReader(body)}
	if call.Request != call.Asked {
		s.writer = writerFor(call.Asked)
	}
	return s
}

// streamOf returns a whole reply as the stream that a request asked for.
func streamOf(asked *Request, reply Reply) *Stream {
	writer := writerFor(asked)
	ready := writer.catchUp(nil, &reply, true)
	return &Stream{ready: ready, closing: writer.end(nil, &reply), ended: io.EOF}
}

// begin reads up to the first content, since until then another backend can still be tried.
func (s *Stream) begin() error {
	for s.step() == prelude && s.ended == nil {
	}
	if s.ended == nil || errors.Is(s.ended, io.EOF) {
		return nil
	}
	s.Close()
	return s.ended
}

// Next waits for an event, and returns it with those that have already followed it. They are valid until
// the next call, and may be none if the provider only showed that it is alive. After the last it returns
// io.EOF, and Closing has the events that tell the caller so.
func (s *Stream) Next() ([]byte, error) {
	if len(s.ready) == 0 && s.ended == nil {
		s.step()
	}
	for s.ended == nil && s.hasEvent() {
		s.step()
	}
	if events := s.ready; len(events) > 0 {
		s.ready = s.ready[:0]
		return events, nil
	}
	return nil, s.ended
}

// Closing returns the events that end a whole stream. They are kept back so that the call can be settled
// before its caller sees it end.
func (s *Stream) Closing() []byte { return s.closing }

// Close hangs up on the provider.
func (s *Stream) Close() {
	if s.body != nil {
		s.body.Close()
	}
}

// Drain reads what follows the last event, so that the connection can be used again.
func (s *Stream) Drain() {
	if s.body != nil {
		_, _ = s.lines.Discard(s.lines.Size())
	}
}

func (s *Stream) hasEvent() bool {
	buffered, _ := s.lines.Peek(s.lines.Buffered())
	return bytes.Contains(buffered, []byte("\n\n")) || bytes.Contains(buffered, []byte("\n\r\n"))
}

// step reads one event.
func (s *Stream) step() event {
	frame, data, err := s.readFrame()
	api, d := s.call.API, s.draft
	kind := prelude
	switch {
	case data == "[DONE]" && api == Chat && d.Finish == "" && d.written == 0:
		return s.fail(io.EOF)
	case data == "[DONE]" && api == Chat:
		kind = last
	case err != nil && (data == "" || !isValid(data)):
		// Some servers of Chat Completions send no [DONE].
		if !errors.Is(err, io.EOF) || api != Chat || d.Finish == "" {
			return s.fail(err)
		}
		kind, frame = last, "data: [DONE]\n\n"
	case data != "":
		kind = d.read(api, data)
	}
	switch {
	case kind == failed:
		d.finish(api)
		if inner := gjson.Get(data, "response"); inner.IsObject() {
			data = inner.Raw
		}
		failure := provider.Reported(data)
		failure.Billed = d.written > 0
		s.ended = failure
	case d.written > limits.ModelReplyBytes || len(s.ready) > limits.ModelReplyBytes:
		return s.fail(errTooLong)
	case kind == last:
		d.finish(api)
		if s.ended, s.closing = io.EOF, []byte(frame); s.writer != nil {
			s.ready = s.writer.catchUp(s.ready, &d.Reply, true)
			s.closing = s.writer.end(nil, &d.Reply)
		}
	case s.writer != nil && kind == content:
		s.ready = s.writer.catchUp(s.ready, &d.Reply, false)
	case s.writer != nil:
		// A proxy may close a connection that is silent while the model thinks.
		if len(s.ready) == 0 && len(d.Parts) > 0 {
			s.ready = append(s.ready, ": alive\n\n"...)
		}
	case kind != usageOnly || s.call.wantsUsage():
		s.ready = append(s.ready, frame...)
	}
	return kind
}

func (s *Stream) fail(err error) event {
	if s.ended = err; errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		s.ended = errCut
	}
	// The usage may have come before the break. Counts in the middle of a reply are only those so far.
	if s.draft.Finish != "" {
		s.draft.finish(s.call.API)
	}
	return failed
}

// readFrame returns the lines up to a blank one, and the data in them. It also returns what came before an error.
func (s *Stream) readFrame() (frame, data string, err error) {
	s.frame = s.frame[:0]
	for lineStart := 0; ; {
		var piece []byte
		piece, err = s.lines.ReadSlice('\n')
		if s.frame = append(s.frame, piece...); len(s.frame) > limits.ModelReplyBytes {
			return "", "", errTooLong
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			s.frame = append(bytes.TrimRight(s.frame, "\r\n"), "\n\n"...)
			break
		}
		if len(bytes.TrimRight(s.frame[lineStart:], "\r\n")) == 0 {
			break
		}
		lineStart = len(s.frame)
	}
	frame = s.call.client.Redact(string(s.frame))
	for line := range strings.Lines(frame) {
		if value, ok := strings.CutPrefix(line, "data:"); ok && data == "" {
			data = strings.TrimSpace(value)
		} else if ok {
			data += "\n" + strings.TrimSpace(value)
		}
	}
	return frame, data, err
}
