package query

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Format is a form of export.
type Format string

// The formats.
const (
	// FormatOTLP is JSON Lines of OTLP export requests, for traces and for logs.
	FormatOTLP Format = "otlp"
	// FormatProtobuf is the same requests in protobuf, each after its length in 4 big-endian bytes, as the
	// collector's file exporter writes them. Unlike JSON it keeps text that is not UTF-8.
	FormatProtobuf Format = "protobuf"
	// FormatChat is JSON Lines of each turn's answer with the prompt that gave it, as OpenAI chat messages.
	FormatChat Format = "chat"
	// FormatCSV and FormatParquet are a row for each turn, or each call.
	FormatCSV     Format = "csv"
	FormatParquet Format = "parquet"
)

// Rows is what a table has a row for.
type Rows string

// The tables.
const (
	OfTurns Rows = "turns"
	OfCalls Rows = "calls"
)

// MediaType returns the format's Content-Type.
func (f Format) MediaType() string {
	switch f {
	case FormatCSV:
		return "text/csv; charset=utf-8"
	case FormatParquet:
		return "application/vnd.apache.parquet"
	case FormatProtobuf:
		return "application/octet-stream"
	default:
		return "application/jsonl"
	}
}

// Export asks for every turn that matches, oldest first.
type Export struct {
	Filter
	Format Format
	Of     Rows
}

func (f Format) isTable() bool { return f == FormatCSV || f == FormatParquet }

// ParseExport reads what ParseFilter reads, and of and format, which is otlp unless it is given.
func ParseExport(values url.Values) (Export, error) {
	p := readParams(values)
	e := Export{p.filter(), cmp.Or(choice(p, "format", FormatOTLP, FormatProtobuf, FormatChat, FormatCSV, FormatParquet), FormatOTLP), choice(p, "of", OfTurns, OfCalls)}
	if e.Of == OfCalls && !e.Format.isTable() {
		p.fail("of", "can be calls only in the formats csv and parquet")
	}
	return e, p.close()
}

// Export streams turns to w. If it fails, what it has written is incomplete.
func (in *Instance) Export(ctx context.Context, e Export, w io.Writer) error {
	e.WithExperiments = true
	s, err := in.selectTurns(ctx, e.Filter, in.now().UnixNano())
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	if e.Format.isTable() {
		if err := s.exportTable(ctx, e, out); err != nil {
			return err
		}
		return out.Flush()
	}
	var write func(found) error
	switch e.Format {
	case FormatProtobuf:
		write, err = in.otlpWriter(ctx, asProtobuf(out))
	case FormatChat:
		write = func(t found) error { return in.writeChat(ctx, t.Entry, out) }
	default:
		write, err = in.otlpWriter(ctx, asJSONLines(out))
	}
	if err != nil {
		return err
	}
	var failed error
	err = s.each(ctx, Oldest, nil, func(t found) bool {
		failed = unlessGone(write(t))
		return failed == nil
	})
	if err = cmp.Or(err, failed); err != nil {
		return err
	}
	return out.Flush()
}

// unlessGone passes over a turn that was erased or expired since it was listed.
func unlessGone(err error) error {
	if err = publicError(err); errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// exchangeTexts returns a turn's question and answer, and why either is missing.
func (in *Instance) exchangeTexts(ctx context.Context, id otlp.TraceID) (prompt, response, missing string, err error) {
	gist, _, err := in.gist(ctx, id, 0)
	if errors.Is(err, ErrDamaged) {
		gist.Question.Availability, err = dialect.Damaged, nil
	}
	if why := max(gist.Question.Availability, gist.Answer.Availability); !why.HasText() {
		missing = why.String()
	}
	return validText(gist.Question.Text), validText(gist.Answer.Text), missing, err
}

// cell joins texts. An apostrophe goes before what a spreadsheet would run as a formula.
func cell(texts ...string) string {
	text := strings.Join(texts, ", ")
	if strings.IndexAny(text, "\t\r\n") == 0 || strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
