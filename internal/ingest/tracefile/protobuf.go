package tracefile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// The tags of a message's first and second fields, where those are length-delimited. In OTLP a request's
// resources are its first field, and a resource's scopes and a scope's records are their second.
const (
	tagFirst  = 1<<3 | byte(protowire.BytesType)
	tagSecond = 2<<3 | byte(protowire.BytesType)
)

var errNotProtobuf = errors.New("not OTLP protobuf: a field is cut short or has the wrong type")

// protobuf reads one export request, or Tempo's reply, a resource at a time.
func (r *reader) protobuf(in *bufio.Reader) error {
	r.sink.Request()
	for r.stopped == nil {
		tag, err := in.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kind := protowire.Type(tag & 7)
		if tag < 1<<3 || tag >= 0x80 || kind != protowire.BytesType && kind != protowire.VarintType {
			return errNotProtobuf
		}
		size, err := binary.ReadUvarint(in)
		switch {
		case err != nil:
			return errNotProtobuf
		case kind == protowire.VarintType:
			continue
		case size > uint64(r.pieceBytes):
			return r.tooLarge()
		}
		// The buffer grows as bytes come, in case the length is wrong.
		field := bytes.NewBuffer(make([]byte, 0, min(size, 16<<20)+bytes.MinRead))
		if _, err := io.CopyN(field, in, int64(size)); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		if tag == tagFirst {
			r.note(r.resourceOrTrace(field.Bytes()))
		}
	}
	return nil
}

// resourceOrTrace reads a resource with its scopes. Where there are none, it is the trace in a reply of
// Tempo's second API, which is a whole request, or else it holds nothing.
func (r *reader) resourceOrTrace(message []byte) error {
	_, scopes, err := split(message, 2)
	if err != nil {
		return err
	}
	if len(scopes) == 0 {
		return r.request(message, guessSignal)
	}
	return r.resource(message, guessSignal)
}

// signalOf says what a record is. It returns false for a metric.
type signalOf func(record []byte) (otlp.Signal, bool)

func only(signal otlp.Signal) signalOf {
	return func([]byte) (otlp.Signal, bool) { return signal, true }
}

func (r *reader) request(message []byte, signal signalOf) error {
	_, resources, err := split(message, 1)
	for _, resource := range resources {
		r.note(r.resource(resource, signal))
	}
	return err
}

func (r *reader) resource(message []byte, signal signalOf) error {
	resource, scopes, err := split(message, 2)
	if err != nil {
		return err
	}
	for _, message := range scopes {
		scope, records, err := split(message, 2)
		if err != nil {
			return err
		}
		origin, err := otlp.ParseOrigin(resource, scope)
		if err != nil {
			return err
		}
		for _, record := range records {
			r.record(origin, record, signal)
		}
	}
	return nil
}

func (r *reader) record(origin *otlp.Origin, raw []byte, signalOf signalOf) {
	if r.stopped != nil {
		return
	}
	r.recognise()
	signal, kept := signalOf(raw)
	if !kept {
		r.sink.Metrics()
		return
	}
	switch record, err := otlp.ParseRecord(signal, origin, raw); {
	case err != nil:
		r.problem("a record is left out: %v", err)
	case record.Fault != "":
		r.problem("a record is left out: %s", record.Fault)
	default:
		r.stopped = r.sink.Record(r.at, record)
	}
}

// split returns the members of one repeated field, and the message without them.
func split(message []byte, field protowire.Number) (rest []byte, members [][]byte, err error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, nil, errNotProtobuf
		}
		if number == field && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			member, _ := protowire.ConsumeBytes(message[tagSize:])
			members = append(members, member)
		} else if number <= 3 { // a resource or scope, and its schema's URL
			rest = append(rest, message[:size]...)
		}
		message = message[size:]
	}
	return rest, members, nil
}

// guessSignal tells records apart by their fields, since a protobuf file does not say what it holds.
// The first field of a span or a metric is bytes, and that of a log record a time. A span has times
// or a span id where a metric has data or a description.
func guessSignal(record []byte) (otlp.Signal, bool) {
	const startTime, endTime, traceIDField, spanIDField = 7, 8, 2 + 16, 2 + 8
	named, traceID, spanID := false, false, false
	for len(record) > 0 {
		number, kind, size := protowire.ConsumeField(record)
		if size < 0 {
			return otlp.Traces, true
		}
		switch {
		case kind == protowire.Fixed64Type && (number == startTime || number == endTime):
			return otlp.Traces, true
		case kind == protowire.BytesType && number == 1:
			named, traceID = true, size == traceIDField
		case kind == protowire.BytesType && number == 2:
			spanID = size == spanIDField
		}
		record = record[size:]
	}
	if traceID && spanID {
		return otlp.Traces, true
	}
	return otlp.Logs, !named
}
