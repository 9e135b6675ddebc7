package dataset

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	unicodes "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lenscol/lenscol/internal/evals/refusal"
)

// Columns names a file's columns, or its objects' members, where they are not input and expected.
type Columns struct{ Input, Expected string }

// The parts of an item that a column can be. Any other column is a member of its metadata.
const (
	idColumn       = "id"
	inputColumn    = "input"
	expectedColumn = "expected"
	metadataColumn = "metadata"
	sourceColumn   = "source"
)

// plain leaves out of a name what people vary: letter case, spaces and punctuation.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func (c Columns) partOf(name string) string {
	switch name = plain(name); {
	case name == "":
		return ""
	case name == plain(c.Input), c.Input == "" && name == inputColumn:
		return inputColumn
	case name == plain(c.Expected), c.Expected == "" && (name == expectedColumn || name == "expectedoutput"):
		return expectedColumn
	case name == idColumn, name == metadataColumn:
		return name
	}
	return ""
}

// row is an item as a file has it.
type row struct {
	line    int
	members []member
}

// Parse reads CSV, JSON Lines or a JSON array. A refusal names the line.
func Parse(file []byte, columns Columns) ([]Item, error) {
	file, _, err := transform.Bytes(unicodes.BOMOverride(transform.Nop), file)
	if err != nil || !utf8.Valid(file) || bytes.IndexByte(file, 0) >= 0 {
		return nil, refusal.Invalid("the file is not text in UTF-8: save it as CSV UTF-8 or JSON Lines")
	}
	file = withoutFence(file)
	read := columns.readCSV
	if start := bytes.TrimSpace(file); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		read = readJSON
	}
	rows, err := read(file)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, refusal.Invalid("the file has no items")
	}
	items := make([]Item, len(rows))
	where := func(i int) string { return "line " + strconv.Itoa(rows[i].line) }
	for i, r := range rows {
		if items[i], err = columns.itemOf(r.members); err != nil {
			return nil, refusal.Invalid("%s %s", where(i), err)
		}
	}
	if !slices.ContainsFunc(items, func(i Item) bool { return i.Input != nil }) {
		return nil, columns.noInput()
	}
	if columns.Expected != "" && !slices.ContainsFunc(items, func(i Item) bool { return i.Expected != nil }) {
		return nil, refusal.Invalid("the file has nothing under %q", columns.Expected)
	}
	return items, prepare(items, where)
}

// withoutFence takes off the Markdown fence of a file that was copied from a chat, and keeps the lines' numbers.
func withoutFence(file []byte) []byte {
	fence := []byte("```")
	inside, closed := bytes.CutSuffix(bytes.TrimRight(file, " \r\n"), fence)
	if end := bytes.IndexByte(inside, '\n'); closed && end >= 0 && bytes.HasPrefix(file, fence) {
		return inside[end:]
	}
	return file
}

func (c Columns) noInput() error {
	if c.Input != "" {
		return refusal.Invalid("the file has nothing under %q", c.Input)
	}
	return refusal.Invalid("the file has nothing under \"input\": give its column that name, or say which column is the input")
}

func (c Columns) itemOf(members []member) (item Item, err error) {
	var id jsontext.Value
	var others []member
	parts := map[string]*jsontext.Value{idColumn: &id, inputColumn: &item.Input, expectedColumn: &item.Expected, metadataColumn: &item.Metadata}
	for _, m := range members {
		switch part := c.partOf(m.name); {
		case m.value.Kind() == 'n':
		case m.name == sourceColumn && item.Source.read(m.value):
		case part == "" || part == metadataColumn && m.value.Kind() != '{':
			others = append(others, m)
		case *parts[part] != nil:
			return item, errors.New("gives its " + part + " twice")
		default:
			*parts[part] = m.value
		}
	}
	if item.ID = Text(id); item.Metadata != nil {
		own, _ := membersOf(item.Metadata) // the row was read whole
		others = append(own, others...)
	}
	item.Metadata = objectOf(others)
	return item, nil
}

// read takes the source of an item that was exported, so that erasure still reaches it.
func (s *Source) read(value jsontext.Value) bool {
	var found Source
	if json.Unmarshal(value, &found, json.RejectUnknownMembers(true)) != nil || found.TurnID == "" {
		return false
	}
	*s = found
	return true
}

// lineCounter turns offsets, asked for in order, into line numbers.
type lineCounter struct {
	file          []byte
	offset, lines int
}

func (l *lineCounter) at(offset int64) int {
	end := max(l.offset, min(int(offset), len(l.file)))
	l.lines, l.offset = l.lines+bytes.Count(l.file[l.offset:end], []byte("\n")), end
	return l.lines + 1
}

func readJSON(file []byte) (rows []row, err error) {
	decoder, lines := jsontext.NewDecoder(bytes.NewReader(file)), lineCounter{file: file}
	for {
		var value jsontext.Value
		if kind := decoder.PeekKind(); kind == '[' && decoder.StackDepth() == 0 || kind == ']' {
			_, err = decoder.ReadToken()
		} else {
			value, err = decoder.ReadValue()
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, refusal.Invalid("line %d is not valid JSON: %v", lines.at(syntax.ByteOffset), syntax.Err)
		} else if err != nil {
			return rows, nil // the reader has no failure but its end
		} else if value == nil {
			continue
		}
		r := row{line: lines.at(decoder.InputOffset() - int64(len(value)))}
		if value.Kind() != '{' {
			return nil, refusal.Invalid("line %d is not a JSON object, such as {\"input\": \"…\", \"expected\": \"…\"}", r.line)
		}
		if r.members, err = membersOf(value); err != nil {
			return nil, refusal.Invalid("line %d is not valid JSON: %v", r.line, err)
		}
		rows = append(rows, r)
	}
}

// linesAboveHeader is how far down the header is looked for, past a title or Excel's sep= line.
const linesAboveHeader = 20

func newCSVReader(file []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(file))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// findHeader returns the first line that names the input under any separator, and a reader of what follows.
func (c Columns) findHeader(file []byte) (header []string, rest *csv.Reader) {
	var readers []*csv.Reader
	for _, separator := range ",;\t|" {
		readers = append(readers, newCSVReader(file, separator))
	}
	for range linesAboveHeader {
		for _, reader := range readers {
			// A title need not be valid CSV.
			if names, err := reader.Read(); err == nil && slices.ContainsFunc(names, func(name string) bool {
				return c.partOf(name) == inputColumn && !strings.ContainsAny(name, ",;\t|")
			}) {
				return names, reader
			}
		}
	}
	return nil, nil
}

func (c Columns) readCSV(file []byte) (rows []row, err error) {
	if !bytes.Contains(file, []byte("\n")) {
		file = bytes.ReplaceAll(file, []byte("\r"), []byte("\n"))
	}
	header, reader := c.findHeader(file)
	if header == nil && bytes.Contains(file, []byte("\n{\"")) {
		return nil, refusal.Invalid("the file starts with what is not JSON: remove the lines above its first object")
	} else if header == nil && len(bytes.TrimSpace(file)) > 0 {
		return nil, c.noInput()
	}
	for header != nil {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, refusal.Invalid("line %d is not valid CSV: put quotes around a value that holds a quote, and double the quote inside", bad.StartLine)
		}
		var r row
		r.line, _ = reader.FieldPos(0)
		for i, cell := range cells {
			switch cell = strings.TrimSpace(cell); {
			case cell == "":
			case i >= len(header):
				return nil, refusal.Invalid("line %d has more values than the header has names: put quotes around a value that holds %q", r.line, reader.Comma)
			case plain(header[i]) != "":
				r.members = append(r.members, member{strings.TrimSpace(header[i]), ValueOf(cell)})
			}
		}
		if len(r.members) > 0 && !slices.Equal(cells, header) {
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// ValueOf reads a cell, which is not empty, as text, unless it is a JSON object or array.
func ValueOf(cell string) jsontext.Value {
	if value := jsontext.Value(cell); (cell[0] == '{' || cell[0] == '[') && value.IsValid() {
		return value
	}
	return JSON(cell)
}
