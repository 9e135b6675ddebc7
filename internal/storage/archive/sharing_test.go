package archive_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/archive/archivetest"
	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/enginetest"
)

func eachPack(t *testing.T, engine store.Engine, visit func(*content.Pack, []byte)) {
	t.Helper()
	require.NoError(t, engine.Scan(t.Context(), store.Range{Prefix: []byte{byte(store.TablePacks)}}, func(_, value []byte) error {
		if len(value) > 0 {
			visit(must(content.OpenPack(0, 0, value)), value)
		}
		return nil
	}))
}

// packValues returns the turns' ids and the text of every pack, decompressed.
func packValues(t *testing.T, engine store.Engine) (values [][]byte) {
	t.Helper()
	eachPack(t, engine, func(pack *content.Pack, _ []byte) {
		var value []byte
		for _, at := range pack.Locations() {
			records := must(pack.Records(at, must(pack.Recipes(at))))
			for i := range records.Len() {
				value = append(value, records.Header(i).Turn[:]...)
			}
			for page := range pack.Pages(at) {
				value = append(value, must(pack.Page(at, page)).Bytes...)
			}
		}
		values = append(values, value)
	})
	return values
}

// chats are conversations whose every message holds a word that no other does.
type chats struct {
	random    *rand.Rand
	histories [][]string
	sent      []call
}

func newChats(count int) *chats {
	return &chats{random: rand.New(rand.NewPCG(1, 2)), histories: make([][]string, count)}
}

func marker(chat, message int) string { return fmt.Sprintf("chat%03dsays%03d", chat, message) }

// next adds a message to each conversation, and returns their calls in any order.
func (c *chats) next() (calls []call) {
	for _, chat := range c.random.Perm(len(c.histories)) {
		history := &c.histories[chat]
		*history = append(*history, marker(chat, len(*history))+strings.Repeat(" and so on,", 50+c.random.IntN(50)))
		calls = append(calls, call{otlp.TraceID{1, byte(chat), byte(len(*history))}, otlp.SpanID{1}, fmt.Sprint("s", chat), promptOfHistory(*history), 1})
	}
	c.sent = append(c.sent, calls...)
	return calls
}

func (c *chats) requireKeptOnce(t *testing.T, engine store.Engine, in *archive.Instance) {
	t.Helper()
	for _, sent := range c.sent {
		require.Equal(t, sent.prompt, promptOf(t, in, sent.turn))
	}
	text := slices.Concat(packValues(t, engine)...)
	for chat, history := range c.histories {
		for message := range history {
			require.Equal(t, 1, bytes.Count(text, []byte(marker(chat, message))), marker(chat, message))
		}
	}
}

func TestAHistoryIsKeptOnceAcrossVolumesRestartsAndRepacks(t *testing.T) {
	engine, c := enginetest.Badger(t), newChats(20)
	var clock atomic.Int64
	clock.Store(1.8e12)
	open := func() *archive.Archive {
		return must(archive.Open(t.Context(), engine, archive.Options{Manual: true, VolumeBytes: 4000, Now: func() time.Time { return time.UnixMilli(clock.Add(1)) }}))
	}
	a := open()
	for round := range 9 {
		for calls := range slices.Chunk(c.next(), 7) {
			archivetest.Send(t, a.Instance("default"), otlp.Traces, request(calls...))
		}
		c.requireKeptOnce(t, engine, a.Instance("default"))
		if round%3 == 2 {
			clock.Add(24 * time.Hour.Milliseconds())
			require.NoError(t, a.Compact(t.Context(), nil))
			c.requireKeptOnce(t, engine, a.Instance("default"))
		}
		if round%2 == 1 {
			require.NoError(t, a.Close())
			a = open()
		}
	}
	require.NoError(t, a.Close())
}

func TestProcessesThatTakeTurnsKeepAHistoryOnce(t *testing.T) {
	engine, c := enginetest.Shared{Engine: enginetest.Badger(t)}, newChats(10)
	processes := []*archive.Archive{openArchive(t, engine), openArchive(t, engine)}
	addresses := func() (count int) {
		require.NoError(t, engine.Scan(t.Context(), store.Range{Prefix: []byte{byte(store.TableAddresses)}}, func(_, _ []byte) error {
			count++
			return nil
		}))
		return count
	}
	for round := range 6 {
		before := addresses()
		archivetest.Send(t, processes[round%2].Instance("default"), otlp.Traces, request(c.next()...))
		require.Eventually(t, func() bool { return addresses() > before }, time.Minute, time.Millisecond)
	}
	c.requireKeptOnce(t, engine, processes[0].Instance("default"))
}

// during runs something before a write, once it is armed.
type during struct {
	store.Engine
	before atomic.Pointer[func(*store.Batch) bool]
}

func (d *during) Write(ctx context.Context, batch *store.Batch) error {
	if hook := d.before.Swap(nil); hook != nil && !(*hook)(batch) {
		d.before.Store(hook)
	}
	return d.Engine.Write(ctx, batch)
}

func TestErasedTextLeavesWhileOthersCopyFromItsVolume(t *testing.T) {
	engine, c := &during{Engine: enginetest.Badger(t)}, newChats(4)
	var clock atomic.Int64
	clock.Store(1.8e12)
	a := must(archive.Open(t.Context(), engine, archive.Options{Manual: true, Now: func() time.Time { return time.UnixMilli(clock.Add(1)) }}))
	defer a.Close()
	in := a.Instance("default")
	secret := numbered(200)
	secret.prompt = "Nobody else knows about the quince."
	archivetest.Send(t, in, otlp.Traces, request(append(c.next(), secret)...))
	require.NoError(t, in.Erase(t.Context(), []otlp.TraceID{secret.turn}))
	holdsSecret := func() bool { return bytes.Contains(slices.Concat(packValues(t, engine)...), []byte("quince")) }

	for _, stillHeld := range []bool{true, false} {
		// The conversations go on in the midst of each repack, and copy from what it is about to retire.
		engine.before.Store(new(func(batch *store.Batch) bool {
			isRepacked := len(batch.Conditions) == 0 && store.Table(batch.Changes[0].Key[0]) == store.TablePacks
			if isRepacked {
				archivetest.Send(t, in, otlp.Traces, request(c.next()...))
			}
			return isRepacked
		}))
		clock.Add(time.Minute.Milliseconds())
		require.NoError(t, a.Upkeep(t.Context()))
		require.Nil(t, engine.before.Load())
		require.Equal(t, stillHeld, holdsSecret())
		restarted := openArchive(t, enginetest.Shared{Engine: engine}).Instance("default")
		for _, sent := range c.sent {
			require.Equal(t, sent.prompt, promptOf(t, restarted, sent.turn))
		}
		refs, _ := must(restarted.Candidates(t.Context(), marker(0, 0))).Refs()
		require.Len(t, refs, len(c.histories[0]))
	}
	require.NoError(t, a.Compact(t.Context(), nil))
	c.requireKeptOnce(t, engine, in)
}

// counting counts the packs that are read.
type counting struct {
	store.Engine
	packs atomic.Int64
}

func (c *counting) Get(ctx context.Context, keys ...[]byte) ([][]byte, error) {
	values, err := c.Engine.Get(ctx, keys...)
	for i, value := range values {
		if store.Table(keys[i][0]) == store.TablePacks && len(value) > 0 {
			c.packs.Add(1)
		}
	}
	return values, err
}

func TestARunningTurnGrowsWithoutBeingReadAgain(t *testing.T) {
	engine := &counting{Engine: enginetest.Badger(t)}
	now := func() time.Time { return time.Unix(1e9, 0) }
	for span := range 100 {
		a := must(archive.Open(t.Context(), engine, archive.Options{Manual: true, Now: now}))
		c := numbered(1)
		c.id[1] = byte(span)
		archivetest.Send(t, a.Instance("default"), otlp.Traces, request(c))
		turns := must(must(a.Instance("default").Catalog(t.Context())).SessionTurns(t.Context(), "s"))
		require.EqualValues(t, span+1, turns[0].Tokens.Input)
		require.NoError(t, a.Close())
	}
	require.Zero(t, engine.packs.Load())
}

func TestARequestThatIsSentAgainAndAgainLeavesFewBlocksToRead(t *testing.T) {
	engine := &counting{Engine: enginetest.Badger(t)}
	in := openArchive(t, engine).Instance("default")
	for range 200 {
		archivetest.Send(t, in, otlp.Traces, request(numbered(1)))
		must(in.Catalog(t.Context()))
	}
	engine.packs.Store(0)
	require.Equal(t, numbered(1).prompt, promptOf(t, openArchive(t, engine).Instance("default"), numbered(1).turn))
	require.Less(t, engine.packs.Load(), int64(40))
}

func TestADamagedHandOverCostsOnlySpace(t *testing.T) {
	engine, c := enginetest.Badger(t), newChats(20)
	addresses := store.Range{Prefix: []byte{byte(store.TableAddresses)}}
	for _, damage := range []func([]byte) []byte{
		func(list []byte) []byte { return list[:len(list)/2] },
		func(list []byte) []byte { list[20]++; return list },
		slices.Clip[[]byte],
	} {
		a := must(archive.Open(t.Context(), engine, archive.Options{Manual: true}))
		archivetest.Send(t, a.Instance("default"), otlp.Traces, request(c.next()...))
		for _, sent := range c.sent {
			require.Equal(t, sent.prompt, promptOf(t, a.Instance("default"), sent.turn))
		}
		require.NoError(t, a.Close())
		var batch store.Batch
		require.NoError(t, engine.Scan(t.Context(), addresses, func(key, value []byte) error {
			batch.Put(bytes.Clone(key), damage(bytes.Clone(value)))
			return nil
		}))
		require.Len(t, batch.Changes, 1, "a stop leaves its addresses in one value")
		require.NoError(t, engine.Write(t.Context(), &batch))
	}
	a := openArchive(t, engine)
	require.NoError(t, a.Compact(t.Context(), nil))
	c.requireKeptOnce(t, engine, a.Instance("default"))
}
