package query

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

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
	// FormatCSV is a row for each turn.
	FormatCSV Format = "csv"
)

// MediaType returns the format's Content-Type.
func (f Format) MediaType() string {
	switch f {
	case FormatCSV:
		return "text/csv; charset=utf-8"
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
}

// ParseExport reads what ParseFilter reads, and format, which is otlp unless it is given.
func ParseExport(values url.Values) (Export, error) {
	p := readParams(values)
	e := Export{p.filter(), cmp.Or(choice(p, "format", FormatOTLP, FormatProtobuf, FormatChat, FormatCSV), FormatOTLP)}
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
	var write func(found) error
	switch e.Format {
	case FormatProtobuf:
		write, err = in.otlpWriter(ctx, asProtobuf(out))
	case FormatChat:
		write = func(t found) error { return in.writeChat(ctx, t.Entry, out) }
	case FormatCSV:
		rows := csv.NewWriter(out) // shares out's buffer
		if err := rows.Write(csvHeader); err != nil {
			return err
		}
		write = func(t found) error { return in.writeRow(ctx, t, rows) }
	default:
		write, err = in.otlpWriter(ctx, asJSONLines(out))
	}
	if err != nil {
		return err
	}
	var failed error
	err = s.each(ctx, Oldest, nil, func(t found) bool {
		if failed = publicError(write(t)); errors.Is(failed, ErrNotFound) {
			failed = nil // erased or expired since it was listed
		}
		return failed == nil
	})
	if err = cmp.Or(err, failed); err != nil {
		return err
	}
	return out.Flush()
}

var csvHeader = []string{
	"trace_id", "session_id", "thread_id", "agent_id", "user_id", "started_at", "duration_ms", "outcome", "spans",
	"input_tokens", "output_tokens", "cache_read_tokens", "cost_usd", "unpriced_calls", "models", "tools", "findings", "feedback",
	"prompt", "response", "missing",
}

func (in *Instance) writeRow(ctx context.Context, t found, rows *csv.Writer) error {
	gist, _, err := in.gist(ctx, t.ID, 0)
	if errors.Is(err, ErrDamaged) {
		gist.Question.Availability = dialect.Damaged
	} else if err != nil {
		return err
	}
	missing := ""
	if why := max(gist.Question.Availability, gist.Answer.Availability); !why.HasText() {
		missing = why.String()
	}
	item := in.item(t.Entry)
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	duration, cost := "", ""
	if item.DurationMs != nil {
		duration = number(*item.DurationMs)
	}
	if item.CostUSD != nil {
		cost = strconv.FormatFloat(*item.CostUSD, 'f', -1, 64)
	}
	return rows.Write([]string{
		item.TraceID, cell(t.Session), cell(t.Thread), cell(t.Agent), cell(t.User), item.StartedAt.Format(time.RFC3339Nano),
		duration, string(item.Outcome), strconv.Itoa(t.Spans), number(t.Tokens.Input), number(t.Tokens.Output),
		number(t.Tokens.CacheRead), cost, number(item.UnpricedCalls), cell(item.Models...), cell(item.Tools...),
		cell(item.Findings...), cell(t.Feedback), cell(validText(gist.Question.Text)), cell(validText(gist.Answer.Text)), missing,
	})
}

// cell joins texts. An apostrophe goes before what a spreadsheet would run as a formula.
func cell(texts ...string) string {
	text := strings.Join(texts, ", ")
	if strings.IndexAny(text, "\t\r\n") == 0 || strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
