package query

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/parquet-go/parquet-go"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// TurnIdentity starts each row of a table.
type TurnIdentity struct {
	TraceID   string `parquet:"trace_id"`
	SessionID string `parquet:"session_id"`
	ThreadID  string `parquet:"thread_id"`
	AgentID   string `parquet:"agent_id,dict"`
	UserID    string `parquet:"user_id,optional"`
}

// TurnLabels ends each row of a table. Several values of one label are joined by commas.
type TurnLabels struct {
	Environment   string   `parquet:"environment,optional,dict"`
	Release       string   `parquet:"release,optional,dict"`
	Tags          []string `parquet:"tags,list"`
	PromptVersion string   `parquet:"prompt_version,optional,dict"`
	Experiment    string   `parquet:"experiment,optional,dict"`
	Problems      []string `parquet:"problems,list"`
	// Labels holds attributes by their keys.
	Labels      map[string]string  `parquet:"labels"`
	Scores      map[string]float64 `parquet:"scores"`
	ScoreLabels map[string]string  `parquet:"score_labels"`
}

type turnRow struct {
	TurnIdentity
	TurnFigures
	MoreTurnFigures
	TurnLabels
}

// csvTurnRow keeps the order of the columns that CSV had before it had labels.
type csvTurnRow struct {
	TurnIdentity
	TurnFigures
	Prompt   string `parquet:"prompt"`
	Response string `parquet:"response"`
	Missing  string `parquet:"missing"`
	MoreTurnFigures
	TurnLabels
}

type (
	// TurnFigures is the middle of a turn's row.
	TurnFigures struct {
		StartedAt       time.Time `parquet:"started_at,timestamp(microsecond)"`
		DurationMs      *int64    `parquet:"duration_ms,optional"`
		Outcome         string    `parquet:"outcome,optional,dict"`
		Spans           int64     `parquet:"spans"`
		InputTokens     int64     `parquet:"input_tokens"`
		OutputTokens    int64     `parquet:"output_tokens"`
		CacheReadTokens int64     `parquet:"cache_read_tokens"`
		CostUSD         *float64  `parquet:"cost_usd,optional"`
		UnpricedCalls   int64     `parquet:"unpriced_calls"`
		Models          []string  `parquet:"models,list"`
		Tools           []string  `parquet:"tools,list"`
		Findings        []string  `parquet:"findings,list"`
		Feedback        string    `parquet:"feedback,optional"`
	}
	// MoreTurnFigures follows it.
	MoreTurnFigures struct {
		CacheWriteTokens int64 `parquet:"cache_write_tokens"`
		ReasoningTokens  int64 `parquet:"reasoning_tokens"`
		ModelCalls       int64 `parquet:"model_calls"`
	}
)

type callRow struct {
	TurnIdentity
	// Kind is "model", "tool", or "usage" for tokens or a cost that belong to no one call.
	Kind             string    `parquet:"kind,dict"`
	Model            string    `parquet:"model,optional,dict"`
	Provider         string    `parquet:"provider,optional,dict"`
	ServiceTier      string    `parquet:"service_tier,optional,dict"`
	Tool             string    `parquet:"tool,optional,dict"`
	StartedAt        time.Time `parquet:"started_at,timestamp(microsecond)"`
	DurationMs       *float64  `parquet:"duration_ms,optional"`
	FirstTokenMs     *float64  `parquet:"first_token_ms,optional"`
	Failed           bool      `parquet:"failed"`
	InputTokens      int64     `parquet:"input_tokens"`
	OutputTokens     int64     `parquet:"output_tokens"`
	CacheReadTokens  int64     `parquet:"cache_read_tokens"`
	CacheWriteTokens int64     `parquet:"cache_write_tokens"`
	ReasoningTokens  int64     `parquet:"reasoning_tokens"`
	CostUSD          *float64  `parquet:"cost_usd,optional"`
	TurnOutcome      string    `parquet:"turn_outcome,optional,dict"`
	TurnLabels
}

func identityOf(e *catalog.Entry) TurnIdentity {
	return TurnIdentity{e.ID.String(), e.Session, e.Thread, e.Agent, e.User}
}

func labelsOf(e *catalog.Entry) (l TurnLabels) {
	join := func(before, value string) string {
		if before == "" {
			return value
		}
		return before + ", " + value
	}
	for _, label := range e.Labels {
		switch value := validText(label.Value); label.Key {
		case dialect.LabelEnvironment:
			l.Environment = join(l.Environment, value)
		case dialect.LabelRelease:
			l.Release = join(l.Release, value)
		case dialect.LabelPrompt:
			l.PromptVersion = join(l.PromptVersion, value)
		case dialect.LabelExperiment:
			l.Experiment = join(l.Experiment, value)
		case dialect.LabelTag:
			l.Tags = append(l.Tags, value)
		case dialect.LabelProblem:
			l.Problems = append(l.Problems, value)
		default:
			key := validText(label.Key)
			put(&l.Labels, key, join(l.Labels[key], value))
		}
	}
	for _, score := range e.Scores {
		if score.HasValue {
			put(&l.Scores, score.Name, score.Value)
		}
		if score.Label != "" {
			put(&l.ScoreLabels, score.Name, validText(score.Label))
		}
	}
	return l
}

func (in *Instance) turnRow(e *catalog.Entry) turnRow {
	item, t := in.item(e), &e.Tokens
	return turnRow{identityOf(e), TurnFigures{
		item.StartedAt, item.DurationMs, string(item.Outcome), int64(e.Spans), t.Input, t.Output, t.CacheRead, item.CostUSD, item.UnpricedCalls,
		item.Models, item.Tools, item.Findings, e.Feedback,
	}, MoreTurnFigures{t.CacheWrite, t.Reasoning, item.ModelCalls}, labelsOf(e)}
}

func (in *Instance) callRows(e *catalog.Entry) (rows []callRow) {
	base := callRow{TurnIdentity: identityOf(e), TurnOutcome: string(lens.Summarize(&e.Summary).Outcome), TurnLabels: labelsOf(e)}
	timed := func(kind string, t turn.Timing) callRow {
		row := base
		if row.Kind, row.StartedAt, row.Failed = kind, timeOf(t.Start), t.Failed; t.Nanos >= 0 {
			row.DurationMs = new(millis(time.Duration(t.Nanos)))
		}
		if t.FirstToken > 0 {
			row.FirstTokenMs = new(millis(time.Duration(t.FirstToken)))
		}
		return row
	}
	for i, c := range e.Charges {
		timing := turn.Timing{Start: e.Start, Nanos: -1}
		if len(e.Timings) == len(e.Charges) { // else the turn has just changed
			timing = e.Timings[i]
		}
		row, t := timed(map[bool]string{false: "model", true: "usage"}[c.NoCall], timing), c.Tokens
		row.Model, row.Provider, row.ServiceTier, row.CostUSD = c.Model, c.Provider, c.Tier, costOf(in.bill([]price.Charge{c})).CostUSD
		row.InputTokens, row.OutputTokens, row.ReasoningTokens = t.Input, t.Output, t.Reasoning
		row.CacheReadTokens, row.CacheWriteTokens = t.CacheRead, t.CacheWrite
		rows = append(rows, row)
	}
	for _, call := range e.ToolCalls {
		rows = append(rows, timed("tool", call.Timing))
		rows[len(rows)-1].Tool = call.Name
	}
	slices.SortStableFunc(rows, func(a, b callRow) int { return a.StartedAt.Compare(b.StartedAt) })
	return rows
}

// exportTable writes a row for each turn or each call.
func (s *selection) exportTable(ctx context.Context, e Export, out io.Writer) error {
	switch in := s.in; {
	case e.Of == OfCalls:
		return writeTable(ctx, s, e, out, func(e *catalog.Entry) ([]callRow, error) { return in.callRows(e), nil })
	case e.Format == FormatParquet:
		return writeTable(ctx, s, e, out, func(e *catalog.Entry) ([]turnRow, error) { return []turnRow{in.turnRow(e)}, nil })
	default:
		return writeTable(ctx, s, e, out, func(e *catalog.Entry) ([]csvTurnRow, error) {
			row := in.turnRow(e)
			prompt, response, missing, err := in.exchangeTexts(ctx, e.ID)
			return []csvTurnRow{{row.TurnIdentity, row.TurnFigures, prompt, response, missing, row.MoreTurnFigures, row.TurnLabels}}, err
		})
	}
}

type tableWriter[Row any] interface {
	Write([]Row) (int, error)
	Close() error
}

// rowsPerGroup bounds what Parquet holds in memory.
const rowsPerGroup = 1 << 16

func writeTable[Row any](ctx context.Context, s *selection, e Export, out io.Writer, rowsOf func(*catalog.Entry) ([]Row, error)) error {
	var table tableWriter[Row]
	if e.Format == FormatParquet {
		table = parquet.NewGenericWriter[Row](out, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(rowsPerGroup))
	} else {
		table = newCSVTable[Row](out)
	}
	var waiting []*catalog.Entry
	flush := func() error {
		err := s.addDetails(ctx, waiting, e.Of == OfCalls)
		var all []Row
		for i := 0; i < len(waiting) && err == nil; i++ {
			rows, failed := rowsOf(waiting[i])
			if err = unlessGone(failed); failed == nil {
				all = append(all, rows...)
			}
		}
		if waiting = waiting[:0]; err == nil {
			_, err = table.Write(all)
		}
		return err
	}
	var failed error
	err := s.each(ctx, Oldest, nil, func(t found) bool {
		if waiting = append(waiting, t.Entry); len(waiting) == lastPage/4 {
			failed = flush()
		}
		return failed == nil
	})
	if err = cmp.Or(err, failed); err == nil {
		err = flush()
	}
	if err != nil {
		return err
	}
	return table.Close()
}

// addDetails gives entries their labels, and the times of their calls.
func (s *selection) addDetails(ctx context.Context, entries []*catalog.Entry, withCalls bool) error {
	refs := make([]catalog.Ref, len(entries))
	for i, e := range entries {
		refs[i] = e.Ref()
	}
	return s.read(ctx, func(snapshot *columns.Snapshot) error {
		details, err := snapshot.Details(ctx, refs, withCalls)
		for i, detail := range details {
			entries[i].Detail = *cmp.Or(detail, &turn.Detail{})
		}
		return err
	})
}

// csvTable writes the columns that Parquet would: lists joined by commas, and maps as JSON.
type csvTable[Row any] struct {
	out    *csv.Writer
	fields []reflect.StructField
}

func newCSVTable[Row any](out io.Writer) *csvTable[Row] {
	t := &csvTable[Row]{csv.NewWriter(out), slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Row]()), func(f reflect.StructField) bool { return f.Anonymous })}
	names := make([]string, len(t.fields))
	for i, field := range t.fields {
		names[i], _, _ = strings.Cut(field.Tag.Get("parquet"), ",")
	}
	_ = t.out.Write(names) // Close reports a failure
	return t
}

func (t *csvTable[Row]) Write(rows []Row) (int, error) {
	cells := make([]string, len(t.fields))
	for n := range rows {
		for i, field := range t.fields {
			cells[i] = csvCell(reflect.ValueOf(&rows[n]).Elem().FieldByIndex(field.Index))
		}
		if err := t.out.Write(cells); err != nil {
			return n, err
		}
	}
	return len(rows), nil
}

func (t *csvTable[Row]) Close() error {
	t.out.Flush()
	return t.out.Error()
}

func csvCell(field reflect.Value) string {
	if kind := field.Kind(); (kind == reflect.Pointer || kind == reflect.Map) && field.IsNil() {
		return ""
	}
	switch value := reflect.Indirect(field).Interface().(type) {
	case string:
		return cell(value)
	case []string:
		return cell(value...)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case int64, bool:
		return fmt.Sprint(value)
	default:
		text, _ := json.Marshal(value, json.Deterministic(true)) // valid text and finite numbers
		return string(text)
	}
}
