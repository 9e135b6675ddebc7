package archive_test

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
)

func sendLog(t *testing.T, in *archive.Instance, turn otlp.TraceID, second int, attrs map[string]any) {
	t.Helper()
	logs := plog.NewLogs()
	record := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetTraceID(pcommon.TraceID(turn))
	record.SetTimestamp(pcommon.Timestamp(1e18 + second*1e9))
	for _, key := range slices.Sorted(maps.Keys(attrs)) { // a resend has the same bytes
		require.NoError(t, record.Attributes().PutEmpty(key).FromRaw(attrs[key]))
	}
	body, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	require.Zero(t, archivetest.Send(t, in, otlp.Logs, body))
}

func TestAStreamIsDealtToTurnsAndGoesOnAfterErasure(t *testing.T) {
	in := archivetest.New(t).Instance("default")
	prompt := func(second int) {
		sendLog(t, in, otlp.TraceID{}, second, map[string]any{"event.name": "codex.user_prompt", "conversation.id": "c", "prompt": "go on"})
	}
	call := func(second, tokens int) {
		sendLog(t, in, otlp.TraceID{}, second, map[string]any{
			"event.name": "codex.sse_event", "event.kind": "response.completed", "conversation.id": "c", "input_token_count": tokens,
		})
	}
	expect := func(want ...int64) (ids []otlp.TraceID) {
		t.Helper()
		summaries, err := in.Catalog(t.Context())
		require.NoError(t, err)
		turns, err := summaries.SessionTurns(t.Context(), "c")
		require.NoError(t, err)
		var got []int64
		for _, turn := range turns {
			stored, err := in.Turn(t.Context(), turn.ID)
			require.NoError(t, err)
			require.Len(t, stored.Records, turn.Spans)
			got, ids = append(got, turn.Tokens.Input), append(ids, turn.ID)
		}
		require.Equal(t, want, got)
		return ids
	}
	call(11, 1)
	expect(1)
	prompt(10)
	call(21, 20)
	expect(21)
	prompt(20)
	expect(1, 20)
	call(12, 300)
	require.NoError(t, in.Erase(t.Context(), expect(301, 20)))

	call(22, 4000)
	expect()
	prompt(10)
	prompt(30)
	call(31, 50_000)
	expect(50_000)
	require.NoError(t, in.Archive().Compact(t.Context(), nil))
	expect(50_000)
	require.NoError(t, in.Archive().Repair(t.Context(), nil))
	call(22, 4000)
	expect(50_000)
	require.NoError(t, in.Archive().Compact(t.Context(), nil))
	usage, err := in.Usage(t.Context())
	require.NoError(t, err)
	require.Equal(t, [2]int64{1, 2}, [2]int64{usage.Turns, usage.Records})
}

func TestLogsThatWaitForTheirSpanCanBeFound(t *testing.T) {
	in := archivetest.New(t).Instance("default")
	waiting := func() []archive.Waiting {
		turns, err := in.Waiting(t.Context(), func(archive.Waiting) bool { return true })
		require.NoError(t, err)
		return turns
	}
	for number := range 2 {
		sendLog(t, in, numbered(number).turn, 0, map[string]any{"event.name": "gen_ai.user.message", "session.id": "s", "user.id": "u"})
	}
	archivetest.Send(t, in, otlp.Traces, request(numbered(0)))
	require.Equal(t, []archive.Waiting{{ID: numbered(1).turn, Session: "s", User: "u"}}, waiting())
	require.NoError(t, in.Erase(t.Context(), []otlp.TraceID{numbered(1).turn}))
	require.Empty(t, waiting())
}

// longStream is a request with a prompt, a model call and some tools for each turn, ten minutes apart.
func longStream(t *testing.T, turns, shift int) []byte {
	t.Helper()
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for turn := range turns {
		event := func(second int, name, key string, value any) {
			record := records.AppendEmpty()
			record.SetTimestamp(pcommon.Timestamp(1e18 + (600*turn+shift+second)*1e9))
			record.Attributes().PutStr("event.name", name)
			record.Attributes().PutStr("conversation.id", "c")
			require.NoError(t, record.Attributes().PutEmpty(key).FromRaw(value))
		}
		event(0, "codex.user_prompt", "prompt", "go on")
		event(100, "codex.sse_event", "input_token_count", 7)
		for tool := range 8 {
			event(101+tool, "codex.tool_result", "tool_name", fmt.Sprint("tool", tool))
		}
	}
	body, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	return body
}

func TestAStreamTooLongForOneWriteIsFiledAndRemovedInSeveral(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long, and has nothing for the race detector")
	}
	const turns = 2500
	for _, removal := range []string{"erasure", "expiry"} {
		t.Run(removal, func(t *testing.T) {
			var clock atomic.Int64
			clock.Store(1.8e12)
			a := archivetest.NewWith(t, archive.Options{Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Load()) }})
			in := a.Instance("default")
			expect := func(turns int, tokens int64) (ids []otlp.TraceID) {
				t.Helper()
				summaries, err := in.Catalog(t.Context())
				require.NoError(t, err)
				filed, err := summaries.SessionTurns(t.Context(), "c")
				require.NoError(t, err)
				require.Len(t, filed, turns)
				var listed int64
				for _, turn := range filed {
					listed, ids = listed+turn.Tokens.Input, append(ids, turn.ID)
				}
				require.Equal(t, tokens, listed)
				return ids
			}
			archivetest.Send(t, in, otlp.Logs, longStream(t, turns, 0))
			expect(turns, 7*turns)
			// Each of these prompts takes the calls of the turn before it.
			archivetest.Send(t, in, otlp.Logs, longStream(t, turns, 50))
			expect(2*turns, 14*turns)
			require.NoError(t, a.Reindex(t.Context(), nil))
			if ids := expect(2*turns, 14*turns); removal == "erasure" {
				require.NoError(t, in.Erase(t.Context(), ids))
				archivetest.Send(t, in, otlp.Logs, longStream(t, turns, 0))
			} else {
				require.NoError(t, in.SetRetention(t.Context(), archive.Retention{Turns: time.Hour}))
				clock.Add((2 * time.Hour).Milliseconds())
			}
			require.NoError(t, a.Compact(t.Context(), nil))
			expect(0, 0)
			usage, err := in.Usage(t.Context())
			require.NoError(t, err)
			require.Zero(t, usage)
		})
	}
}

func TestAStreamThatGoesOnLosesOnlyItsErasedAndExpiredTurns(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1.8e12)
	a := archivetest.NewWith(t, archive.Options{Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Load()) }})
	in := a.Instance("default")
	expect := func(turns int) (ids []otlp.TraceID) {
		t.Helper()
		for range 2 {
			summaries, err := in.Catalog(t.Context())
			require.NoError(t, err)
			filed, err := summaries.SessionTurns(t.Context(), "c")
			require.NoError(t, err)
			require.Len(t, filed, turns)
			ids = nil
			for _, turn := range filed {
				stored, err := in.Turn(t.Context(), turn.ID)
				require.NoError(t, err)
				require.Equal(t, [2]int{10, 10}, [2]int{turn.Spans, len(stored.Records)})
				ids = append(ids, turn.ID)
			}
			require.NoError(t, a.Compact(t.Context(), nil))
		}
		return ids
	}
	for hour := range 3 {
		archivetest.Send(t, in, otlp.Logs, longStream(t, 4, 3600*hour))
		clock.Add(time.Hour.Milliseconds())
	}
	ids := expect(12)
	require.NoError(t, in.Erase(t.Context(), []otlp.TraceID{ids[5], ids[11]}))
	archivetest.Send(t, in, otlp.Logs, longStream(t, 1, 3*3600))
	expect(11)

	require.NoError(t, in.SetRetention(t.Context(), archive.Retention{Turns: 150 * time.Minute}))
	require.NoError(t, in.Archive().Upkeep(t.Context()))
	require.Equal(t, ids[4], expect(7)[0])
	clock.Add(2 * time.Hour.Milliseconds())
	require.NoError(t, in.Archive().Upkeep(t.Context()))
	expect(1)
	usage, err := in.Usage(t.Context())
	require.NoError(t, err)
	require.Equal(t, [2]int64{1, 10}, [2]int64{usage.Turns, usage.Records})
}
