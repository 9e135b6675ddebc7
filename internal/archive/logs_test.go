package archive_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/lenscol/lenscol/internal/archive"
	"github.com/lenscol/lenscol/internal/archive/archivetest"
	"github.com/lenscol/lenscol/internal/otlp"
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
	require.NoError(t, in.Compact(t.Context(), nil))
	expect(50_000)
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
