package directory

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/archive/state"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Window is the time that one turn takes of a stream, which is a coding agent's log events that name only
// their conversation. Each prompt opens a turn, which lasts until the next. The first also has what came before it.
type Window struct {
	Stream otlp.TraceID
	// From and To bound the events, in Unix nanoseconds.
	From, To int64
	// Prompt is the time of its prompt, or NoPrompt until one comes.
	Prompt int64
}

// NoPrompt stands for the time of a prompt that has not come.
const NoPrompt = math.MinInt64

// Turn is the id of the window's turn.
func (w *Window) Turn() otlp.TraceID {
	name := strconv.FormatInt(w.Prompt, 10)
	if w.Prompt == NoPrompt {
		if name = "0"; w.From != math.MinInt64 { // in the place of turns that have expired
			name = "from " + strconv.FormatInt(w.From, 10)
		}
	}
	return dialect.DeriveID(w.Stream.String(), name)
}

func (w *Window) holds(at int64) bool { return w.From <= at && (at < w.To || w.To == math.MaxInt64) }

func (w *Window) append(value []byte) []byte {
	return binary.AppendVarint(binary.AppendVarint(value, w.To), w.Prompt)
}

func readWindow(r *packed.Reader, stream otlp.TraceID, from int64) *Window {
	return &Window{Stream: stream, From: from, To: r.Varint(), Prompt: r.Varint()}
}

// Windows are some that follow each other in a stream.
type Windows []*Window

// after returns the place of the first window that starts after a time.
func (ws Windows) after(at int64) int {
	i, found := slices.BinarySearchFunc(ws, at, func(w *Window, at int64) int { return cmp.Compare(w.From, at) })
	if found {
		i++
	}
	return i
}

// Find returns the window that holds a time, or nil.
func (ws Windows) Find(at int64) *Window {
	if i := ws.after(at); i > 0 && ws[i-1].holds(at) {
		return ws[i-1]
	}
	return nil
}

// Cover returns the window that holds a time. If none does, it fills the gap with one that has no prompt.
func (ws *Windows) Cover(stream otlp.TraceID, at int64) *Window {
	if found := ws.Find(at); found != nil {
		return found
	}
	i, gap := ws.after(at), &Window{stream, math.MinInt64, math.MaxInt64, NoPrompt}
	if i > 0 {
		gap.From = (*ws)[i-1].To
	}
	if i < len(*ws) {
		gap.To = (*ws)[i].From
	}
	*ws = slices.Insert(*ws, i, gap)
	return gap
}

// Split gives a prompt its own part of the window that holds it.
func (ws *Windows) Split(w *Window, prompt int64) {
	later := *w
	if later.Prompt = max(prompt, w.Prompt); prompt < w.Prompt {
		w.Prompt = prompt
	}
	w.To, later.From = later.Prompt, later.Prompt
	*ws = slices.Insert(*ws, ws.after(w.From), &later)
}

func sortableTime(at int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(at)^1<<63) }

func (d *Directory) windowKey(stream otlp.TraceID, from int64) []byte {
	return d.Space.Key(store.TablePrompts, stream[:], sortableTime(from))
}

// Windows returns those of a stream that lie between two times, and the one on either side.
func (d *Directory) Windows(ctx context.Context, stream otlp.TraceID, first, last int64) (windows Windows, err error) {
	prefix, from := d.Space.Key(store.TablePrompts, stream[:]), append(d.windowKey(stream, first), 0)
	read := func(key, value []byte) error {
		r := packed.NewReader(value)
		w := readWindow(&r, stream, int64(binary.BigEndian.Uint64(key[len(prefix):])^1<<63))
		if r.Failed() {
			return fmt.Errorf("%w: the turns of a conversation of log events", state.ErrAstray)
		}
		windows = append(windows, w)
		return store.StopIf(w.From <= first || w.From > last)
	}
	if err = d.Engine.Scan(ctx, store.Range{Prefix: prefix, To: from, Reverse: true, Expect: 1}, read); err == nil {
		err = d.Engine.Scan(ctx, store.Range{Prefix: prefix, From: from}, read)
	}
	return windows, state.Astray(err)
}

// PutWindow adds a window to a batch.
func (d *Directory) PutWindow(batch *store.Batch, w *Window) {
	batch.Put(d.windowKey(w.Stream, w.From), w.append(nil))
}

// DeleteWindow leaves a gap in a stream.
func (d *Directory) DeleteWindow(batch *store.Batch, w *Window) {
	batch.Delete(d.windowKey(w.Stream, w.From))
}
