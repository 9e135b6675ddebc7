package tracefile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/lenscol/lenscol/internal/ingest/langfuserow"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func (o *object) langfuseKind() langfuserow.Kind {
	if o.members["id"] == nil {
		return langfuserow.Unknown
	}
	return langfuserow.KindOf(o.names)
}

// langfuseObject passes on a row, and those that a trace lists.
func (w walker) langfuseObject(o *object) {
	w.langfuse(langfuserow.Parse(o.text()))
	for _, list := range []string{"observations", "scores", "corrections"} {
		if o.has(list) && w.stopped == nil {
			w.within(o.members[list])
		}
	}
}

func (r *reader) langfuse(row *langfuserow.Row) {
	r.recognise()
	if events, err := row.Events(); err != nil {
		r.problem("%s is left out: %v", row.Name(), err)
	} else if r.stopped == nil {
		r.stopped = r.sink.Events(r.at, events)
	}
}

// table is how one of Langfuse's exports in CSV starts.
type table struct {
	separator rune
	// linesAbove and bytesAbove come before the header: a title, or Excel's sep= line.
	linesAbove, bytesAbove int
	// crAlone ends each line, as in the CSV of Excel for the Mac.
	crAlone bool
}

func (t table) reader(in io.Reader) *csv.Reader {
	rows := csv.NewReader(in)
	rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = t.separator, -1, t.separator != '\t'
	return rows
}

// findTable looks for the header in a text's first lines.
func findTable(text *bufio.Reader) (t table, found bool) {
	const headerLines = 20
	start, _ := text.Peek(16 << 10) // an error comes again when it is read
	if t.crAlone = !bytes.Contains(start, []byte("\n")); t.crAlone {
		start = bytes.ReplaceAll(start, []byte("\r"), []byte("\n"))
	}
	for line := range bytes.Lines(start) {
		if trimmed := bytes.TrimSpace(line); t.linesAbove == headerLines || bytes.HasPrefix(trimmed, []byte("{")) || bytes.HasPrefix(trimmed, []byte("[")) {
			break
		}
		for _, t.separator = range ",;\t|" {
			if header, _ := t.reader(bytes.NewReader(line)).Read(); langfuserow.KindOf(header) != langfuserow.Unknown {
				return t, true
			}
		}
		t.linesAbove, t.bytesAbove = t.linesAbove+1, t.bytesAbove+len(line)
	}
	return t, false
}

func (r *reader) table(text *bufio.Reader, t table) error {
	r.recognise()
	_, _ = text.Discard(t.bytesAbove) // they are in the buffer
	piece := &io.LimitedReader{R: text}
	if t.crAlone {
		piece.R = transform.NewReader(text, runes.Map(crToLF))
	}
	var header []string
	for rows := t.reader(piece); r.stopped == nil; {
		piece.N = int64(r.pieceBytes)
		cells, err := rows.Read()
		switch bad, isCSV := errors.AsType[*csv.ParseError](err); {
		case piece.N == 0:
			return r.tooLarge()
		case isCSV:
			r.at.Line = t.linesAbove + bad.StartLine
			r.problem("not CSV: a quote is missing, or is not doubled inside a value")
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		line, _ := rows.FieldPos(0)
		r.at.Line = t.linesAbove + line
		switch {
		case header == nil:
			header = cells
		case isBlank(cells), slices.Equal(cells, header): // exports that were joined repeat their header
		case len(cells) < len(header) && !isBlank(header[len(cells):]) && cutsFields(header, len(cells)), !isBlank(cells[min(len(cells), len(header)):]):
			r.problem("a row is left out: the header has %d columns, and it has %d", len(header), len(cells))
		default:
			r.langfuse(tableRow(header, cells))
		}
	}
	return nil
}

func crToLF(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

// cutsFields reports that a row with so few cells is not one whose last, empty cells a spreadsheet has left off.
func cutsFields(header []string, cells int) bool {
	return langfuserow.KindOf(header[:cells]) == langfuserow.Unknown
}

func isBlank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }

func tableRow(header, cells []string) *langfuserow.Row {
	return langfuserow.New(func(yield func(string, jsontext.Value) bool) {
		for i, name := range header[:min(len(header), len(cells))] {
			if !yield(strings.TrimSpace(name), otlp.AppendJSONString(nil, cells[i])) {
				return
			}
		}
	})
}
