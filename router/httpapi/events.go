package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/router/task"
)

const (
	keepAliveEvery = 15 * time.Second
	writePatience  = 30 * time.Second
)

// Frame is the data of one server-sent event.
type Frame struct {
	TaskID string `json:"task_id"`
	Seq    int    `json:"seq"`
	// Kind is state, output or end.
	Kind string `json:"kind"`
	task.Event
}

func (a *api) events(w http.ResponseWriter, r *http.Request, instance string) error {
	id, err := taskID(r)
	if err != nil {
		return err
	}
	sent, err := strconv.Atoi(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after"), "0"))
	if err != nil || sent < 0 {
		return invalid("Last-Event-ID", "must be the id of an event")
	}
	record, err := a.engine.Task(r.Context(), instance, id)
	if err != nil {
		return err
	}
	if record.State.Ended() && sent >= len(record.Events) {
		// This is what stops an EventSource from reconnecting.
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return a.door.Stream(w, r, httpkit.EventStream, writePatience, func(out *httpkit.Stream) error {
		write := func(record *task.Record) error {
			for ; sent < len(record.Events); sent++ {
				frame := frameOf(record, sent+1)
				if err := out.Event(strconv.Itoa(frame.Seq), frame.Kind, frame); err != nil {
					return err
				}
			}
			return nil
		}
		// The headers go at once, even if no event is due.
		_, err := out.Write(nil)
		for err == nil && a.outlasts(r.Context(), instance, id, write) {
			err = out.Comment("still working")
		}
		// After any failure the client reconnects, and learns its cause then.
		return nil
	})
}

// outlasts follows a task for keepAliveEvery, and reports whether there is more to follow.
func (a *api) outlasts(ctx context.Context, instance string, id task.ID, visit func(*task.Record) error) bool {
	while, cancel := context.WithTimeout(ctx, keepAliveEvery)
	defer cancel()
	defer context.AfterFunc(a.streams, cancel)()
	return errors.Is(a.engine.Follow(while, instance, id, visit), context.DeadlineExceeded) && ctx.Err() == nil
}

func frameOf(record *task.Record, seq int) Frame {
	frame := Frame{TaskID: record.ID.String(), Seq: seq, Kind: "output", Event: record.Events[seq-1]}
	switch {
	case frame.State.Ended():
		frame.Kind = "end"
	case frame.State != "":
		frame.Kind = "state"
	}
	return frame
}
