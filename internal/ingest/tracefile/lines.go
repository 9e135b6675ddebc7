package tracefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
)

// documentStart matches a line that cannot continue a JSON document, because it begins a new one.
var documentStart = regexp.MustCompile(`^\x{feff}?\s*\{\s*"(resource_?(?i:spans|logs|metrics)|batches|data|trace|result)"`)

// traceStart matches a line that begins a Jaeger trace, which is a document unless it is in a reply's list.
var traceStart = regexp.MustCompile(`^\{\s*"traceID":\s*"\w+",\s*"spans"`)

var (
	errCutShort = errors.New("the JSON is cut short")
	errTooLong  = errors.New("too long")
)

// readAhead bounds what is read twice when one line holds many documents.
const readAhead = 8 << 10

// lines feeds a JSON decoder no more than a line at a time. The decoder then never reads ahead, so
// an error is on the current line, and reading can start afresh on the next.
type lines struct {
	in *bufio.Reader
	// unread is the end of chunk, which is from the line of this number. ended says that the line has no more.
	chunk, unread []byte
	number        int
	ended         bool
	// err is the input's own error, such as io.EOF.
	err error

	// Read fails at a line that matches one of guards, and once it has returned room bytes.
	guards []*regexp.Regexp
	room   int
}

func (l *lines) fill() bool {
	starting := l.ended
	chunk, err := l.in.ReadSlice('\n')
	if l.ended = !errors.Is(err, bufio.ErrBufferFull); l.ended {
		l.err = err
	}
	if starting && len(chunk) > 0 {
		l.number++
		// Files that were joined have a byte order mark where each began.
		chunk = bytes.TrimPrefix(chunk, []byte("\ufeff"))
	}
	l.chunk, l.unread = chunk, chunk
	return len(chunk) > 0
}

// head returns the start of the next line.
func (l *lines) head() []byte {
	head, _ := l.in.Peek(80)
	head, _, _ = bytes.Cut(head, []byte("\n"))
	return head
}

func (l *lines) guarded() bool {
	head := l.head()
	return bytes.IndexByte(head, '{') >= 0 && slices.ContainsFunc(l.guards, func(guard *regexp.Regexp) bool { return guard.Match(head) })
}

func (l *lines) Read(p []byte) (int, error) {
	if l.room <= 0 {
		return 0, errTooLong
	}
	if len(l.unread) == 0 {
		if l.ended && l.guarded() {
			return 0, errCutShort
		}
		if !l.fill() {
			return 0, errCutShort
		}
	}
	n := copy(p, l.unread[:min(len(l.unread), readAhead)])
	l.unread, l.room = l.unread[n:], l.room-n
	return n, nil
}

// skipBlank moves to the next text that is not white space, and returns false if there is none.
func (l *lines) skipBlank() bool {
	for {
		if l.unread = bytes.TrimLeft(l.unread, " \t\r\n"); len(l.unread) > 0 {
			return true
		}
		if l.err != nil || !l.fill() && l.err != nil {
			return false
		}
	}
}

// rewind puts back the end of the last Read, which a decoder took beyond its document.
func (l *lines) rewind(size int) {
	l.unread = l.chunk[len(l.chunk)-len(l.unread)-size:]
}

func (l *lines) skipLine() {
	for !l.ended {
		l.fill()
	}
	l.unread = nil
}

// skipDocument moves to the next line that opens an object at its very start.
func (l *lines) skipDocument() {
	for l.skipLine(); l.err == nil; l.skipLine() {
		if head := l.head(); bytes.HasPrefix(head, []byte("{")) || documentStart.Match(head) {
			return
		}
		l.fill()
	}
}

// failure is the input's error, unless it has only ended.
func (l *lines) failure() error {
	if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}
