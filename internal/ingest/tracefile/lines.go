package tracefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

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

	// opening is how the current document starts.
	opening []byte
	// room is how many more bytes Read returns before it fails.
	room int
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

// begin says that a document starts at what is unread.
func (l *lines) begin() {
	name, _, _ := bytes.Cut(l.unread[:min(len(l.unread), len(`{"resource`))], []byte(":"))
	l.opening = append(l.opening[:0], name...)
}

// upcoming returns the next line and the first byte of the text after it, or 0 if there is none.
// whole is false if those do not fit the buffer.
func (l *lines) upcoming() (line []byte, next byte, whole bool) {
	for size := 128; ; size *= 4 {
		ahead, err := l.in.Peek(min(size, l.in.Size()))
		line, rest, _ := bytes.Cut(ahead, []byte("\n"))
		line, rest = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), bytes.TrimSpace(rest)
		switch {
		case len(rest) > 0:
			return line, rest[0], true
		case err != nil || size >= l.in.Size():
			return line, 0, err != nil
		}
	}
}

// documentFollows reports that the next line cannot continue the current document: it is a whole object, with
// no comma or closing bracket after it. A line that is too long to tell is judged by how it starts.
func (l *lines) documentFollows() bool {
	line, next, whole := l.upcoming()
	switch {
	case !bytes.HasPrefix(line, []byte("{")):
		return false
	case !whole:
		return len(l.opening) > len(`{"`) && bytes.HasPrefix(line, l.opening)
	}
	return line[len(line)-1] == '}' && next != ',' && next != ']' && next != '}' && jsontext.Value(line).IsValid(lenient...)
}

func (l *lines) Read(p []byte) (int, error) {
	if l.room <= 0 {
		return 0, errTooLong
	}
	if len(l.unread) == 0 {
		if l.ended && l.documentFollows() {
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

// skipDocument moves to the next line that opens an object at its very start, or is a document by itself.
func (l *lines) skipDocument() {
	for l.skipLine(); l.err == nil; l.skipLine() {
		if first, _ := l.in.Peek(1); string(first) == "{" || l.documentFollows() {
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
