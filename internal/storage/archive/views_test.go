package archive_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/storage/archive/filing"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

func turnNumbered(number int) call {
	c := numbered(number)
	c.turn[2] = byte(number >> 8)
	return c
}

// counts asks each view how many turns there are.
var counts = map[string]func(context.Context, *archive.Archive) (int, error){
	"catalog": func(ctx context.Context, a *archive.Archive) (int, error) {
		summaries, err := a.Instance("default").Catalog(ctx)
		if err != nil {
			return 0, err
		}
		turns, err := summaries.SessionTurns(ctx, "s")
		return len(turns), err
	},
	"columns": func(ctx context.Context, a *archive.Archive) (int, error) {
		queries := query.New(query.Sources{Archive: a, Prices: must(price.New(nil)), Aliases: func(id string) []string { return []string{id} }})
		stats, err := queries.Instance("default").Stats(ctx, query.StatsRequest{})
		return int(stats.Turns), err
	},
	"words": func(ctx context.Context, a *archive.Archive) (int, error) {
		candidates, err := a.Instance("default").Candidates(ctx, "brief")
		if err != nil {
			return 0, err
		}
		refs, _ := candidates.Refs()
		return len(refs), nil
	},
}

// requireNeverPartial sends turns while it asks every view. Each has all that were acknowledged, or says that it is being rebuilt.
func requireNeverPartial(t *testing.T, a *archive.Archive, sent int) {
	t.Helper()
	var acknowledged atomic.Int64
	acknowledged.Store(int64(sent))
	var sending sync.WaitGroup
	defer sending.Wait()
	const more = 30
	sending.Go(func() {
		for number := range more {
			archivetest.Send(t, a.Instance("default"), otlp.Traces, request(turnNumbered(sent+number)))
			acknowledged.Add(1)
		}
	})
	for whole := 0; whole < len(counts); time.Sleep(5 * time.Millisecond) {
		whole = 0
		for name, count := range counts {
			atLeast := int(acknowledged.Load())
			turns, err := count(t.Context(), a)
			if errors.Is(err, archive.ErrRebuilding) {
				require.ErrorContains(t, err, "is being rebuilt from the stored spans")
				continue
			}
			require.NoError(t, err, name)
			require.GreaterOrEqual(t, turns, atLeast, name)
			if turns == sent+more {
				whole++
			}
		}
	}
}

func sendTurns(t *testing.T, a *archive.Archive, count int) {
	t.Helper()
	for number := range count {
		archivetest.Send(t, a.Instance("default"), otlp.Traces, request(turnNumbered(number)))
	}
	must(a.Instance("default").Catalog(t.Context()))
}

func TestDamagedDerivedDataHealsUnderLoad(t *testing.T) {
	for name, table := range map[string]store.Table{
		"summaries": store.TableTimeline, "sessions": store.TableSessions, "columns": store.TableColumns, "words": store.TableWords,
		"listings": store.TableListings, "volumes": store.TableVolumes, "state": store.TableState, "addresses": store.TableAddresses,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engine := enginetest.Badger(t)
			first := must(archive.Open(t.Context(), engine, archive.Options{Manual: true}))
			const sent = 50
			sendTurns(t, first, sent-1)
			require.NoError(t, first.Compact(t.Context(), nil))
			last := turnNumbered(sent - 1)
			last.prompt += last.prompt
			archivetest.Send(t, first.Instance("default"), otlp.Traces, request(last))
			require.NoError(t, first.Close())

			a := must(archive.Open(t.Context(), engine, archive.Options{}))
			defer a.Close()
			var spoiled store.Batch
			require.NoError(t, engine.Scan(t.Context(), store.Range{Prefix: []byte{byte(table)}}, func(key, _ []byte) error {
				spoiled.Put(append([]byte{}, key...), []byte{0xff, 0xff, 0xff})
				return nil
			}))
			require.NotEmpty(t, spoiled.Changes)
			require.NoError(t, engine.Write(t.Context(), &spoiled))
			requireNeverPartial(t, a, sent)
			require.Equal(t, turnNumbered(7).prompt, promptOf(t, a.Instance("default"), turnNumbered(7).turn))
		})
	}
}

func TestANewVersionOfAViewRebuildsItAlone(t *testing.T) {
	engine := enginetest.Badger(t)
	first := must(archive.Open(t.Context(), engine, archive.Options{Manual: true}))
	sendTurns(t, first, 200)
	require.NoError(t, first.Close())
	options := archive.Options{Manual: true, Views: []archive.View{{
		Name: archive.CatalogView, Version: catalog.Version + 1, Tables: catalog.Tables,
		In: func(space store.Space) filing.Applier { return catalog.New(engine, space) },
	}}}

	waiting := must(archive.Open(t.Context(), engine, options))
	_, err := counts["catalog"](t.Context(), waiting)
	require.ErrorIs(t, err, archive.ErrRebuilding)
	require.Equal(t, 200, must(counts["words"](t.Context(), waiting)))
	require.Equal(t, turnNumbered(7).prompt, promptOf(t, waiting.Instance("default"), turnNumbered(7).turn))
	require.NoError(t, waiting.Close())

	options.Manual = false
	a := must(archive.Open(t.Context(), engine, options))
	defer a.Close()
	requireNeverPartial(t, a, 200)
}

func TestATurnThatCannotBeSummarisedIsSetAsideAndReported(t *testing.T) {
	core, logs := observer.New(zap.ErrorLevel)
	a := archivetest.NewWith(t, archive.Options{Manual: true, Logger: zap.New(core)})
	in := a.Instance("default")
	odd, plain := numbered(1), numbered(2)
	odd.tokens = 13
	in.SpoilFacts(func(f *dialect.Facts) {
		if f.Tokens.Input == odd.tokens {
			f.Resource = nil
		}
	})
	archivetest.Send(t, in, otlp.Traces, request(odd, plain))
	require.Equal(t, 2, must(counts["catalog"](t.Context(), a)))
	require.Equal(t, odd.prompt, promptOf(t, in, odd.turn))
	require.Equal(t, odd.turn.String(), logs.All()[0].ContextMap()["turn"])
}

func TestAWatcherHearsOfEveryTurn(t *testing.T) {
	const turns = 3000
	in := archivetest.New(t).Instance("default")
	events := in.Watch(t.Context())
	calls := make([]call, turns)
	for number := range calls {
		calls[number] = turnNumbered(number)
	}
	archivetest.Send(t, in, otlp.Traces, request(calls...))
	require.NoError(t, in.Erase(t.Context(), []otlp.TraceID{calls[5].turn}))
	heard := map[otlp.TraceID]bool{}
	for event := range events {
		if heard[event.Turn] = true; event.Entry == nil {
			require.Equal(t, calls[5].turn, event.Turn)
			break
		}
	}
	require.Len(t, heard, turns)
}
