package archive_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// failing is an engine whose writes fail once a number of them have passed.
type failing struct {
	store.Engine
	writesLeft atomic.Int64
	// lands makes the first write that fails take effect all the same.
	lands bool
}

func (f *failing) attempt(write func() error) error {
	left := f.writesLeft.Add(-1)
	if left >= 0 {
		return write()
	}
	if left == -1 && f.lands {
		_ = write() // its caller never learns how it went
	}
	return store.ErrUnavailable
}

func (f *failing) Write(ctx context.Context, batch *store.Batch) error {
	return f.attempt(func() error { return f.Engine.Write(ctx, batch) })
}

func (f *failing) Drop(ctx context.Context, prefixes ...[]byte) error {
	return f.attempt(func() error { return f.Engine.Drop(ctx, prefixes...) })
}

const never = 1 << 60

func openArchive(t *testing.T, engine store.Engine) *archive.Archive {
	t.Helper()
	a, err := archive.Open(t.Context(), engine, archive.Options{Manual: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return a
}

func numbered(number int) call {
	return call{otlp.TraceID{1, byte(number)}, otlp.SpanID{1}, "s", fmt.Sprint(strings.Repeat("Be brief. ", 30), "Question", number), 1}
}

func promptOf(t *testing.T, in *archive.Instance, id otlp.TraceID) string {
	t.Helper()
	stored, err := in.Turn(t.Context(), id)
	require.NoError(t, err)
	require.Len(t, stored.Records, 1)
	loaded, err := stored.Records[0].Load()
	require.NoError(t, err)
	return loaded.Attrs.Get("gen_ai.input.messages").Str()
}

func packKeys(t *testing.T, engine store.Engine, instance string) (keys [][]byte) {
	t.Helper()
	require.NoError(t, engine.Scan(t.Context(), store.Range{Prefix: store.SpaceOf(instance).Key(store.TablePacks)}, func(key, value []byte) error {
		if len(value) > 0 {
			keys = append(keys, append([]byte{}, key...))
		}
		return nil
	}))
	return keys
}

// Each instance is stopped one write later than the last, until the work gets through.
func TestWorkStoppedAtAnyWriteIsFinishedLater(t *testing.T) {
	for name, work := range map[string]func(*archive.Archive, context.Context, archive.Progress) error{
		"compact": (*archive.Archive).Compact, "reindex": (*archive.Archive).Reindex,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for writes, finished := int64(0), false; !finished; writes++ {
				t.Run(fmt.Sprint(writes), func(t *testing.T) {
					engine := &failing{Engine: enginetest.Badger(t)}
					engine.writesLeft.Store(never)
					in := openArchive(t, engine).Instance("default")
					archivetest.Send(t, in, otlp.Traces, request(numbered(1), numbered(2), numbered(3)))
					require.NoError(t, in.Erase(t.Context(), []otlp.TraceID{numbered(2).turn}))
					engine.writesLeft.Store(writes)
					finished = work(in.Archive(), t.Context(), nil) == nil

					in = openArchive(t, engine.Engine).Instance("default")
					for range 2 {
						require.Equal(t, numbered(1).prompt, promptOf(t, in, numbered(1).turn))
						require.Equal(t, numbered(3).prompt, promptOf(t, in, numbered(3).turn))
						_, err := in.Turn(t.Context(), numbered(2).turn)
						require.ErrorIs(t, err, archive.ErrNotFound)
						require.NoError(t, in.Archive().Compact(t.Context(), nil))
					}
					usage, err := in.Usage(t.Context())
					require.NoError(t, err)
					require.Equal(t, [2]int64{2, 2}, [2]int64{usage.Turns, usage.Records})
					require.Len(t, packKeys(t, engine, "default"), 1)
				})
				require.False(t, t.Failed())
			}
		})
	}
}

func TestAFailedCommitCostsOnlyItsRequest(t *testing.T) {
	for _, lands := range []bool{false, true} {
		engine := &failing{Engine: enginetest.Badger(t), lands: lands}
		engine.writesLeft.Store(never)
		in := openArchive(t, engine).Instance("default")
		archivetest.Send(t, in, otlp.Traces, request(numbered(1)))
		_, err := in.Catalog(t.Context())
		require.NoError(t, err)

		// The next request would borrow this one's text, were it remembered.
		unlucky := numbered(2)
		unlucky.prompt = strings.Repeat("Something else entirely. ", 100)
		records, err := new(otlp.Parser).Request(otlp.Traces, request(unlucky))
		require.NoError(t, err)
		engine.writesLeft.Store(0)
		_, err = in.Append(t.Context(), records)
		require.ErrorIs(t, err, store.ErrUnavailable)
		engine.writesLeft.Store(never)
		unlucky.turn = numbered(3).turn
		archivetest.Send(t, in, otlp.Traces, request(numbered(4), unlucky))

		restarted := openArchive(t, engine).Instance("default")
		for _, c := range []call{numbered(1), numbered(4), unlucky} {
			require.Equal(t, c.prompt, promptOf(t, restarted, c.turn))
		}
	}
}

func TestDamagedTextCostsOnlyItsBodies(t *testing.T) {
	engine := enginetest.Badger(t)
	first := openArchive(t, engine).Instance("default")
	hurt, whole := numbered(1), numbered(2)
	hurt.prompt = "Nothing else is like this one, so its text is its own."
	archivetest.Send(t, first, otlp.Traces, request(hurt))
	archivetest.Send(t, first, otlp.Traces, request(whole))
	key := packKeys(t, engine, "default")[0]
	pack, err := store.GetOne(t.Context(), engine, key)
	require.NoError(t, err)
	pack[len(pack)-30] ^= 1
	require.NoError(t, engine.Write(t.Context(), &store.Batch{Changes: []store.Entry{{Key: key, Value: pack}}}))

	in := openArchive(t, engine).Instance("default")
	report, err := in.Archive().Verify(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, report.Damage, 1)
	require.Equal(t, []otlp.TraceID{hurt.turn}, report.Damage[0].Turns)
	for range 2 {
		require.Equal(t, dialect.MarkerDamaged, promptOf(t, in, hurt.turn))
		require.Equal(t, whole.prompt, promptOf(t, in, whole.turn))
		require.NoError(t, in.Archive().Compact(t.Context(), nil))
	}
}

func TestAHeldTurnOutlivesARepack(t *testing.T) {
	engine := enginetest.Badger(t)
	writer, reader := openArchive(t, enginetest.Shared{Engine: engine}).Instance("default"), openArchive(t, enginetest.Shared{Engine: engine}).Instance("default")
	archivetest.Send(t, writer, otlp.Traces, request(numbered(1)))
	_, err := writer.Catalog(t.Context())
	require.NoError(t, err)
	held, err := reader.Turn(t.Context(), numbered(1).turn)
	require.NoError(t, err)
	require.NoError(t, writer.Archive().Compact(t.Context(), nil))
	loaded, err := held.Records[0].Load()
	require.NoError(t, err)
	require.Equal(t, numbered(1).prompt, loaded.Attrs.Get("gen_ai.input.messages").Str())
}

// The seal of a volume goes with it, so the writer must notice some other way.
func TestAWriterWhoseVolumeWasDroppedStartsAnother(t *testing.T) {
	engine := enginetest.Shared{Engine: enginetest.Badger(t)}
	idle, other := openArchive(t, engine).Instance("default"), openArchive(t, engine).Instance("default")
	archivetest.Send(t, idle, otlp.Traces, request(numbered(1)))
	require.NoError(t, other.Archive().Compact(t.Context(), nil))
	archivetest.Send(t, idle, otlp.Traces, request(numbered(2)))
	require.Equal(t, numbered(2).prompt, promptOf(t, other, numbered(2).turn))
	require.NoError(t, other.Archive().Compact(t.Context(), nil))
	require.Len(t, packKeys(t, engine, "default"), 1)
}

func TestANewerFormatIsRefused(t *testing.T) {
	engine := enginetest.Badger(t)
	require.NoError(t, engine.Write(t.Context(), &store.Batch{Changes: []store.Entry{{Key: []byte("Mformat"), Value: []byte("99")}}}))
	_, err := archive.Open(t.Context(), engine, archive.Options{})
	require.ErrorContains(t, err, "use a newer lenscol")
}

func TestARepackKeepsTheTurnsThatADamagedIndexHasLost(t *testing.T) {
	engine := enginetest.Badger(t)
	in := openArchive(t, engine).Instance("default")
	archivetest.Send(t, in, otlp.Traces, request(numbered(1), numbered(2), numbered(3)))
	require.NoError(t, in.Erase(t.Context(), []otlp.TraceID{numbered(3).turn}))
	lost := numbered(1)
	require.NoError(t, engine.Drop(t.Context(), store.SpaceOf("default").Key(store.TableListings, lost.turn[:])))

	_, err := in.Archive().Verify(t.Context(), nil)
	require.ErrorIs(t, err, archive.ErrIndexDamaged)
	require.NoError(t, in.Archive().Compact(t.Context(), nil))
	require.Equal(t, lost.prompt, promptOf(t, in, lost.turn))
	_, err = in.Turn(t.Context(), numbered(3).turn)
	require.ErrorIs(t, err, archive.ErrNotFound)
}

// outrun is an engine on which another process always gets in before a large write.
type outrun struct{ store.Engine }

func (o outrun) Write(ctx context.Context, batch *store.Batch) error {
	if len(batch.Changes) > 300 {
		return store.ErrConflict
	}
	return o.Engine.Write(ctx, batch)
}

func TestLargeChangesShrinkUntilTheyWinTheRace(t *testing.T) {
	in := openArchive(t, outrun{enginetest.Badger(t)}).Instance("default")
	calls, ids := make([]call, 200), make([]otlp.TraceID, 200)
	for number := range calls {
		calls[number] = numbered(number)
		ids[number] = calls[number].turn
	}
	archivetest.Send(t, in, otlp.Traces, request(calls...))
	require.NoError(t, in.Erase(t.Context(), ids[1:]))
	usage, err := in.Usage(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, usage.Turns)
}

// flaky is an engine on which one write lands, and fails all the same.
type flaky struct {
	store.Engine
	writesLeft atomic.Int64
}

func (f *flaky) Write(ctx context.Context, batch *store.Batch) error {
	if err := f.Engine.Write(ctx, batch); err != nil || f.writesLeft.Add(-1) != -1 {
		return err
	}
	return store.ErrUnavailable
}

func TestAWriteThatFailsAfterItLandedIsNotMadeTwice(t *testing.T) {
	for writes := range int64(16) {
		engine := &flaky{Engine: enginetest.Badger(t)}
		engine.writesLeft.Store(never)
		a := openArchive(t, engine)
		archivetest.Send(t, a.Instance("default"), otlp.Traces, request(numbered(1), numbered(2)))
		engine.writesLeft.Store(writes)
		_ = a.Compact(t.Context(), nil)
		_, err := a.Verify(t.Context(), nil)
		require.NoError(t, err, writes)
	}
}

type brokenView struct{}

func (brokenView) Apply(context.Context, []catalog.Change, *store.Batch) error { panic("always") }

func TestAViewThatAlwaysFailsHoldsUpNoErasure(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1.8e12)
	engine := enginetest.Badger(t)
	a := must(archive.Open(t.Context(), engine, archive.Options{
		Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Load()) },
		Views: []archive.View{{Name: "broken", In: func(store.Space) filing.Applier { return brokenView{} }}},
	}))
	defer a.Close()
	archivetest.Send(t, a.Instance("default"), otlp.Traces, request(numbered(1), numbered(2)))
	require.NoError(t, a.Instance("default").Erase(t.Context(), []otlp.TraceID{numbered(2).turn}))
	clock.Add(time.Minute.Milliseconds())
	require.NoError(t, a.Upkeep(t.Context()))
	require.Equal(t, 1, must(counts["catalog"](t.Context(), a)))
	require.NotContains(t, string(slices.Concat(packValues(t, engine)...)), "Question2")
}

func TestAReadLeavesWhileAFoldIsHeldUp(t *testing.T) {
	engine := &during{Engine: enginetest.Badger(t)}
	in, sent := openArchive(t, engine).Instance("default"), numbered(1)
	require.NoError(t, in.UnderLoad(t.Context(), must(new(otlp.Parser).Request(otlp.Traces, request(sent)))))
	engine.before.Store(new(func(*store.Batch) bool {
		ctx, leave := context.WithTimeout(t.Context(), time.Millisecond)
		defer leave()
		_, err := in.Turn(ctx, sent.turn)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		return true
	}))
	require.Equal(t, sent.prompt, promptOf(t, in, sent.turn))
	require.Nil(t, engine.before.Load())
}
