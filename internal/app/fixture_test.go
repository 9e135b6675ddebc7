package app

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const day = 24 * time.Hour

// clock runs ahead of the real one by what tests have skipped.
type clock struct{ skipped atomic.Int64 }

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

// process is an app, and a key holder's view of one instance.
type process struct {
	*App
	*clock
	t  *testing.T
	by auth.Principal
}

func start(t *testing.T, engine store.Engine, config Config) *process {
	return startWith(t, engine, config, &clock{})
}

func startWith(t *testing.T, engine store.Engine, config Config, c *clock) *process {
	config.Directory, config.Now, config.Logger = t.TempDir(), c.now, zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel))
	a, err := Open(t.Context(), engine, config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return &process{a, c, t, auth.Principal{Instance: auth.DefaultInstance, KeyID: "key_1"}}
}

func (p *process) in(instance string) *process {
	return &process{p.App, p.clock, p.t, auth.Principal{Instance: instance, KeyID: "key_2"}}
}

func (p *process) queries() *query.Instance { return p.Queries.Instance(p.by.Instance) }

// must unwraps a result. A panic fails the test with the line that caused it.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func turnID(n int) otlp.TraceID { return otlp.TraceID{1, 14: byte(n >> 8), 15: byte(n)} }

func (p *process) ingest(signal otlp.Signal, request []byte) intake.Receipt {
	return must(p.Intake.Ingest(p.t.Context(), p.by.Instance, signal, request))
}

func (p *process) send(id otlp.TraceID, session string) {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID(id))
	span.SetSpanID(pcommon.SpanID{1})
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now().Add(-time.Minute)))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	require.NoError(p.t, span.Attributes().FromRaw(map[string]any{"gen_ai.operation.name": "chat", "session.id": session}))
	require.Zero(p.t, p.ingest(otlp.Traces, must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))).Count)
}

func (p *process) sendLog(id otlp.TraceID, at time.Time, attributes map[string]any) {
	logs := plog.NewLogs()
	record := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetTraceID(pcommon.TraceID(id))
	record.SetTimestamp(pcommon.NewTimestampFromTime(at))
	require.NoError(p.t, record.Attributes().FromRaw(attributes))
	require.Zero(p.t, p.ingest(otlp.Logs, must(new(plog.ProtoMarshaler).MarshalLogs(logs))).Count)
}

// evaluation is the attributes of a score as any OpenTelemetry SDK sends it.
func evaluation(name string, value float64) map[string]any {
	return map[string]any{"event.name": "gen_ai.evaluation.result", "gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": value}
}

func (p *process) rate(id otlp.TraceID, f scores.Feedback) {
	require.NoError(p.t, p.Scores.ScoreTurn(p.t.Context(), p.by, id.String(), f))
}

func (p *process) rateSession(session string, f scores.Feedback) {
	require.NoError(p.t, p.Scores.ScoreSession(p.t.Context(), p.by, session, f))
}

// listed returns each turn's line of feedback, on which the list and the turn's own answers must agree.
func (p *process) listed() map[otlp.TraceID]string {
	lines := map[otlp.TraceID]string{}
	for _, item := range must(p.queries().Search(p.t.Context(), query.Search{Limit: 200})).Items {
		id, _ := otlp.ParseTraceID(item.TraceID)
		lines[id] = item.Feedback
		require.Equal(p.t, item.Feedback, must(p.queries().Turn(p.t.Context(), item.TraceID)).Feedback)
		require.Equal(p.t, item.Scores, must(p.queries().Outline(p.t.Context(), item.TraceID)).Turn.Scores)
	}
	return lines
}

func (p *process) history(id otlp.TraceID) []query.Evaluation {
	return must(p.queries().Outline(p.t.Context(), id.String())).Evaluations
}

func (p *process) sessionHistory(session string) []query.Evaluation {
	return must(p.queries().SessionFeedback(p.t.Context(), session))
}

func (p *process) erase(session string) {
	must(deletion.In(p.Deletion, p.by.Instance).Erase(p.t.Context(), deletion.Owner{Kind: deletion.Session, ID: session}))
}

// skip lets time pass, and does the upkeep that would be done meanwhile.
func (p *process) skip(d time.Duration) {
	p.skipped.Add(int64(d))
	require.NoError(p.t, p.Archive.Compact(p.t.Context(), nil))
	require.NoError(p.t, p.holders.Sweep(p.t.Context()))
}

// copyTo imports an export of the instance into another.
func (p *process) copyTo(to *process) {
	var export bytes.Buffer
	require.NoError(p.t, p.queries().Export(p.t.Context(), query.Export{Format: query.FormatProtobuf}, &export))
	for export.Len() > 0 {
		request, signal := export.Next(int(binary.BigEndian.Uint32(export.Next(4)))), otlp.Logs
		if bytes.Contains(request, []byte("gen_ai.operation.name")) {
			signal = otlp.Traces
		}
		require.Zero(p.t, to.ingest(signal, request).Count)
	}
}

// recordsHolding returns the keys of the records that hold a text.
func (p *process) recordsHolding(text string) (keys []string) {
	for _, table := range []store.Table{store.TableRecords, store.TableRouter, store.TableTasks} {
		require.NoError(p.t, p.Engine.Scan(p.t.Context(), store.Range{Prefix: []byte{byte(table)}}, func(key, value []byte) error {
			if bytes.Contains(key, []byte(text)) || bytes.Contains(value, []byte(text)) {
				keys = append(keys, string(key))
			}
			return nil
		}))
	}
	return keys
}
