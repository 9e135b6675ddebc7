package tracefile

import (
	"bufio"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

func (r *reader) text(in *bufio.Reader) error {
	text := bufio.NewReaderSize(&sticky{Reader: transform.NewReader(in, unicode.BOMOverride(transform.Nop))}, 64<<10)
	if t, isTable := findTable(text); isTable {
		return r.table(text, t)
	}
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

	d.lines.begin()
	d.sink.Request()

	found, err := walker{d, d.decoder, 0}.value()
	if d.stopped != nil {
		return
	}
	if err == nil {
		d.lines.rewind(len(d.decoder.UnreadBuffer()))
		if !found {
			d.at.Line = first
			d.foreign("this JSON holds no spans in a form that lenscol reads")
		}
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
	switch {
	case d.lines.failure() != nil:
	case jsonOpening.Match(d.lines.opening):
		d.problem("%v", err)
	default:
		d.foreign(err.Error())
	}
}

// jsonOpening tells JSON that is damaged from other text, such as "[INFO] started".
var jsonOpening = regexp.MustCompile(`^[\[{]\s*(["{]|$)`)

// endsLine reports that the decoder has a line break at an offset.
func (d *documents) endsLine(offset int64) bool {
	unread, i := d.decoder.UnreadBuffer(), offset-d.decoder.InputOffset()
	return i >= 0 && i < int64(len(unread)) && (unread[i] == '\n' || unread[i] == '\r')
}

// mark starts a piece: what follows is reported at this line, and has the full room.
func (d *documents) mark() {
	d.at.Line, d.lines.room = d.lines.number, d.pieceBytes
}
