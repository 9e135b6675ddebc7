// Package tracefile reads the spans and log records of a file that the OpenTelemetry Collector, its Python SDK,
// Tempo, Jaeger or Langfuse wrote. It tells the format from the bytes, and holds one piece of the file at a time.
package tracefile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/langfuserow"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Sink takes what a file holds.
type Sink interface {
	// Request says that the records from here on were sent together.
	Request()
	// Record may keep the record. Its error ends the reading.
	Record(at Place, record *otlp.Record) error
	// Events takes a row of Langfuse's. Its error ends the reading.
	Events(at Place, events []langfuserow.Event) error
	// Metrics says that some were passed over.
	Metrics()
	// Problem says what was left out. The reading goes on wherever it can.
	Problem(at Place, what string)
}

// Place is a line or a length-prefixed message, counted from 1. The zero value is the file as a whole.
type Place struct {
	Line    int `json:"line,omitzero"`
	Message int `json:"message,omitzero"`
}

func (p Place) String() string {
	switch {
	case p.Message > 0:
		return fmt.Sprintf("message %d", p.Message)
	case p.Line > 0:
		return fmt.Sprintf("line %d", p.Line)
	}
	return ""
}

// Read passes a file to a sink, and returns no error but the sink's.
func Read(file io.Reader, sink Sink) error {
	r := reader{sink: sink, pieceBytes: limits.ImportPieceBytes}
	return r.run(file)
}

// wrappers bounds the layers of compression and framing: a compressed file of compressed messages has three.
const wrappers = 4

type reader struct {
	sink       Sink
	pieceBytes int
	at         Place
	// recognised says that something in the file was in a known format. Until then, its problems are held.
	recognised bool
	held       heldProblems
	// stopped is the sink's error.
	stopped error
	// layers hold what each level of wrapping reuses from one message to the next.
	layers [wrappers + 1]struct {
		buffer *bufio.Reader
		zstd   *zstd.Decoder
	}
}

func (r *reader) run(file io.Reader) error {
	r.note(r.stream(file, 0))
	r.finish()
	for _, layer := range r.layers {
		if layer.zstd != nil {
			layer.zstd.Close()
		}
	}
	return r.stopped
}

func (r *reader) tooLarge() error {
	return fmt.Errorf("one resource or trace is larger than %d MiB", r.pieceBytes>>20)
}

func (r *reader) stream(source io.Reader, depth int) (err error) {
	if depth > wrappers {
		return errors.New("the data is compressed or framed too many times over")
	}
	layer := &r.layers[depth]
	if layer.buffer == nil {
		layer.buffer = bufio.NewReaderSize(nil, 256<<10)
	}
	in := layer.buffer
	in.Reset(&sticky{Reader: source})
	head, _ := in.Peek(4096) // an error comes again when it is read

	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		inflated, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		return r.stream(inflated, depth+1)
	case isZstd(head):
		if layer.zstd == nil {
			if layer.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
				return err
			}
		}
		if err := layer.zstd.Reset(in); err != nil {
			return err
		}
		return r.stream(layer.zstd, depth+1)
	case len(head) > 0 && head[0] < '\t':
		return r.messages(in, depth)
	case len(head) > 0 && head[0] == tagFirst && bytes.IndexByte(head, tagSecond) > 0:
		// A line break is protobuf's first tag too, but no text holds its second.
		return r.protobuf(in)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), len(head) > 262 && string(head[257:262]) == "ustar":
		return errors.New("this is a zip or tar archive: unpack it, and import the files in it")
	default:
		return r.text(in)
	}
}

// isZstd knows a frame of data, and the skippable frames that parallel compressors put first.
func isZstd(head []byte) bool {
	return len(head) >= 4 && (binary.LittleEndian.Uint32(head) == 0xfd2fb528 || binary.LittleEndian.Uint32(head)>>4 == 0x184d2a5)
}

// messages reads what the collector's file exporter writes unless it writes lines: each request after
// its length in four bytes, in protobuf or JSON, and perhaps compressed on its own.
func (r *reader) messages(in io.Reader, depth int) error {
	for number := 1; r.stopped == nil; number++ {
		r.at = Place{Message: number}
		var size uint32
		if err := binary.Read(in, binary.BigEndian, &size); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if size == 0 {
			continue
		}
		if int64(size) > int64(r.pieceBytes) {
			r.held.foreign = true
			return errors.New("its length is not that of a message, so the rest of the file cannot be read")
		}
		message := &io.LimitedReader{R: in, N: int64(size)}
		failed := r.stream(message, depth+1)
		if _, err := io.Copy(io.Discard, message); err != nil {
			return err
		}
		if failed == nil && message.N > 0 {
			failed = io.ErrUnexpectedEOF
		}
		r.note(failed)
	}
	return nil
}

// sticky repeats a reader's first error, which a bufio.Reader reports only once.
type sticky struct {
	io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, _ error) {
	if s.err == nil {
		n, s.err = s.Reader.Read(p)
	}
	return n, s.err
}
