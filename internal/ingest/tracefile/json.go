package tracefile

import (
	"bufio"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
)

// lenient reads what real exporters write.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// documents reads JSON documents, each on one line or on many.
type documents struct {
	*reader
	lines   lines
	decoder *jsontext.Decoder
	wrapped []byte
}

func (r *reader) json(in *bufio.Reader) error {
	text := bufio.NewReaderSize(&sticky{Reader: transform.NewReader(in, unicode.BOMOverride(transform.Nop))}, 64<<10)
	d := documents{reader: r, lines: lines{in: text, ended: true}, decoder: new(jsontext.Decoder)}
	for r.stopped == nil && d.lines.skipBlank() {
		d.document()
	}
	return d.lines.failure()
}

func (d *documents) document() {
	first := d.lines.number
	d.mark()
	d.decoder.Reset(&d.lines, lenient...)

	var err error
	if d.lines.unread[0] == '[' {
		d.lines.guards = nil
		err = d.list(d.request)
	} else {
		d.lines.guards = []*regexp.Regexp{documentStart, traceStart}
		err = d.request()
	}
	if d.stopped != nil {
		return
	}
	if err == nil {
		d.lines.rewind(len(d.decoder.UnreadBuffer()))
		return
	}

	d.at.Line = d.lines.number
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, errCutShort):
		d.at.Line, err = first, errCutShort
	case errors.Is(err, errTooLong):
		err = d.tooLarge()
	case isSyntax && d.endsLine(syntax.ByteOffset):
		err = errCutShort
	case isSyntax:
		err = fmt.Errorf("not JSON: %w", syntax.Err)
	}
	// What is left of a document of many lines is not reported line by line.
	if failed := d.lines.number; failed == first {
		d.lines.skipLine()
	} else if d.lines.skipDocument(); d.lines.number > failed {
		err = fmt.Errorf("%w; reading goes on after line %d", err, d.lines.number)
	}
	if d.lines.failure() == nil {
		d.problem("%v", err)
	}
}

// endsLine reports that the decoder has a line break at an offset.
func (d *documents) endsLine(offset int64) bool {
	unread, i := d.decoder.UnreadBuffer(), offset-d.decoder.InputOffset()
	return i >= 0 && i < int64(len(unread)) && (unread[i] == '\n' || unread[i] == '\r')
}

// mark starts a piece: what follows is reported at this line, and has the full room.
func (d *documents) mark() {
	d.at.Line, d.lines.room = d.lines.number, d.pieceBytes
}

var errNotTraces = errors.New("not an OTLP request or a Jaeger trace")

func (d *documents) request() error {
	d.sink.Request()
	return d.object(true)
}

// object reads an OTLP request, a Jaeger reply or one Jaeger trace. The outer object may only wrap one.
func (d *documents) object(outer bool) error {
	if token, err := d.decoder.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errNotTraces
	}
	at := d.at
	var trace jaegerTrace
	members, unknown := 0, 0
	for ; d.decoder.PeekKind() != '}'; members++ {
		token, err := d.decoder.ReadToken()
		if err != nil {
			return err
		}
		name, kind := token.String(), d.decoder.PeekKind()
		switch {
		case kind == '[' && slices.Contains([]string{"resourceSpans", "resource_spans", "batches"}, name):
			err = d.list(func() error { return d.otlp(otlp.Traces, "resourceSpans") })
		case kind == '[' && (name == "resourceLogs" || name == "resource_logs"):
			err = d.list(func() error { return d.otlp(otlp.Logs, "resourceLogs") })
		case name == "resourceMetrics" || name == "resource_metrics":
			d.sink.Metrics()
			err = d.decoder.SkipValue()
		case outer && kind == '{' && (name == "trace" || name == "result"): // Tempo's second API, Jaeger's third
			err = d.object(false)
		case outer && kind == '[' && name == "data":
			d.lines.guards = slices.DeleteFunc(d.lines.guards, func(guard *regexp.Regexp) bool { return guard == traceStart })
			err = d.list(func() error { return d.object(false) })
		case kind == '[' && name == "spans":
			err = d.list(func() error { return trace.readSpan(d.decoder) })
		case kind == '{' && name == "processes":
			err = trace.readProcesses(d.decoder)
		default:
			unknown++
			err = d.decoder.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	if _, err := d.decoder.ReadToken(); err != nil {
		return err
	}
	d.at = at
	if members > 0 && unknown == members {
		d.problem("%v", errNotTraces)
	}
	d.jaeger(trace)
	d.lines.room = d.pieceBytes
	return d.stopped
}

func (d *documents) list(member func() error) error {
	if _, err := d.decoder.ReadToken(); err != nil {
		return err
	}
	for d.decoder.PeekKind() != ']' {
		d.at.Line = d.lines.number
		if err := member(); err != nil {
			return err
		}
	}
	_, err := d.decoder.ReadToken()
	return err
}

// otlp converts one resource with its records.
func (d *documents) otlp(signal otlp.Signal, list string) error {
	d.mark()
	resource, err := d.decoder.ReadValue()
	if err != nil {
		return err
	}
	d.wrapped = append(append(append(d.wrapped[:0], `{"`+list+`":[`...), resource...), "]}"...)
	request, dropped, err := otlpjson.ToProto(make([]byte, 0, len(resource)), signal, d.wrapped)
	if err == nil {
		err = d.reader.request(request, only(signal))
	}
	d.note(err)
	if dropped.Count == 1 {
		d.problem("a record is left out: %s", dropped.Reason)
	} else if dropped.Count > 1 {
		d.problem("%d records are left out, the first because %s", dropped.Count, dropped.Reason)
	}
	return d.stopped
}
