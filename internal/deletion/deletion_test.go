package deletion

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// storeOn is a real archive without the collector around it.
func storeOn(a *archive.Archive) Store {
	return Store{
		Archive: a, Aliases: func(id string) []string { return []string{id, "masked-" + id} },
		Erased:       func(context.Context, string) error { return nil },
		ForgetUsers:  func(context.Context, string, []string) error { return nil },
		CountDerived: func(context.Context, string, []otlp.TraceID, archive.Owners) (Derived, error) { return Derived{}, nil },
	}
}

type fixture struct {
	*Instance
	t *testing.T
	// ago is how far the archive's clock is behind.
	ago atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	now := func() time.Time { return time.Now().Add(-time.Duration(f.ago.Load())) }
	f.Instance = In(storeOn(archivetest.NewWith(t, archive.Options{Manual: true, Now: now})), "default")
	return f
}

// send stores a turn of one span. A turn with a higher number starts later.
func (f *fixture) send(turn byte, session, user, prompt string) {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{turn})
	span.SetSpanID(pcommon.SpanID{1})
	start := time.Date(2026, 3, 10, 12, int(turn), 0, 0, time.UTC)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(start.Add(time.Second)))
	require.NoError(f.t, span.Attributes().FromRaw(map[string]any{
		"gen_ai.operation.name": "chat", "session.id": session, "user.id": user, "gen_ai.input.messages": prompt,
	}))
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(f.t, err)
	archivetest.Send(f.t, f.archive, otlp.Traces, request)
}

func (f *fixture) left() (turns []byte) {
	cat, err := f.archive.Catalog(f.t.Context())
	require.NoError(f.t, err)
	require.NoError(f.t, cat.Scan(f.t.Context(), catalog.Walk{Window: catalog.Always}, func(e *catalog.Entry) bool {
		turns = append(turns, e.ID[0])
		return true
	}))
	return turns
}

// erases requires that the review, which changes nothing, and then the erasure both answer so.
func (f *fixture) erases(owner Owner, want Erasure) {
	before := f.left()
	review, err := f.ReviewErasure(f.t.Context(), owner)
	require.NoError(f.t, err)
	require.Equal(f.t, want, review)
	require.Equal(f.t, before, f.left())
	erased, err := f.Erase(f.t.Context(), owner)
	require.NoError(f.t, err)
	require.Equal(f.t, want, erased)
	require.Len(f.t, f.left(), len(before)-want.Turns)
}

func TestAReviewCountsWhatGoesAndNamesWhatStays(t *testing.T) {
	f := newFixture(t)
	for i, who := range [][2]string{
		{"own", "Ann"}, {"own", ""}, {"shared", "bo"}, {"shared", "ann"}, {"shared", ""}, {"shared", "bo"},
		{"other", "anna"}, {"own", "masked-ann"}, {"masked-s", ""}, {"joined last", "bo"}, {"joined last", "ann"},
	} {
		f.send(byte(i+1), who[0], who[1], "hello")
	}
	f.erases(Owner{User, "ann"}, Erasure{Turns: 5, Staying: []SharedSession{{"shared", 2}}})
	f.erases(Owner{Session, "s"}, Erasure{Turns: 1})
	require.Equal(t, []byte{3, 5, 6, 7, 10}, f.left())
	f.erases(Owner{User, "ann"}, Erasure{})
}

func TestErasureCoversTurnsInFlight(t *testing.T) {
	for _, owner := range []Owner{{User, "ANN"}, {Session, "s"}} {
		f := newFixture(t)
		f.ago.Store(int64(time.Minute))
		f.send(1, "", "", "her history")
		f.send(2, "", "", "his history")
		f.ago.Store(int64(time.Second))
		f.erases(owner, Erasure{})
		f.ago.Store(0)
		f.send(1, "s", "ann", "her history")
		f.send(2, "t", "bo", "his history")
		f.send(3, "s", "ann", "a new start")
		require.Equal(t, []byte{2, 3}, f.left(), owner)
	}
}

func TestARetryFinishesAnErasureThatWasCutShort(t *testing.T) {
	f := newFixture(t)
	f.send(1, "s", "ann", "hello")
	f.send(2, "s", "", "hello")
	s, err := f.selectFor(t.Context(), Owner{User, "ann"})
	require.NoError(t, err)
	require.NoError(t, f.archive.Erase(t.Context(), []otlp.TraceID{s.turns[0].ID}))
	f.erases(Owner{User, "ann"}, Erasure{Turns: 1})
}

func (f *fixture) loses(r Retention, want Loss) {
	loss, err := f.ReviewRetention(f.t.Context(), r)
	require.NoError(f.t, err)
	require.Equal(f.t, want, loss, r)
}

func TestAReviewCountsWhatARetentionDeletes(t *testing.T) {
	f := newFixture(t)
	for turn := range byte(10) { // they arrived from 10 hours to one hour ago
		f.ago.Store(int64(time.Duration(10-turn) * time.Hour))
		var prompt strings.Builder
		for range 1000 {
			prompt.WriteString(rand.Text())
		}
		f.send(turn+1, "s", "", prompt.String())
	}
	f.ago.Store(0)
	usage, err := f.archive.Usage(t.Context())
	require.NoError(t, err)

	f.loses(Retention{Turns: "30 days", MaxBytes: 2 * usage.StoredBytes}, Loss{Held: 10})
	f.loses(Retention{Turns: "6m"}, Loss{Turns: 10, Held: 10})
	f.loses(Retention{MaxBytes: usage.StoredBytes * 65 / 100}, Loss{Turns: 4, Held: 10})
	next := Retention{Turns: "7.5h", Content: "2 hours 30 min"}
	f.loses(next, Loss{Turns: 3, Contents: 5, Held: 10})

	require.NoError(t, f.SetRetention(t.Context(), next))
	saved, err := f.Retention(t.Context())
	require.NoError(t, err)
	require.Equal(t, Retention{Turns: "450m", Content: "150m"}, saved)
	require.NoError(t, f.store.Archive.Compact(t.Context(), nil))
	f.loses(saved, Loss{Held: 7})
}
