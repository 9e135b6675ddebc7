package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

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
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	stream := http.NewResponseController(w)
	write := func(record *task.Record) error {
		_ = stream.SetWriteDeadline(time.Now().Add(writePatience)) // An in-process caller has no deadline to set.
		for ; sent < len(record.Events); sent++ {
			writeFrame(w, Frame{TaskID: id.String(), Seq: sent + 1, Event: record.Events[sent]})
		}
		return stream.Flush()
	}
	for {
		ctx, cancel := context.WithTimeout(r.Context(), keepAliveEvery)
		stop := context.AfterFunc(a.streams, cancel)
		err := a.engine.Follow(ctx, instance, id, write)
		stop()
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || r.Context().Err() != nil {
			// After any failure the client reconnects, and learns its cause then.
			return nil
		}
		fmt.Fprint(w, ": still working\n\n")
	}
}

func writeFrame(w io.Writer, frame Frame) {
	switch {
	case frame.State.Ended():
		frame.Kind = "end"
	case frame.State != "":
		frame.Kind = "state"
	default:
		frame.Kind = "output"
	}
	fmt.Fprintf(w, "id: %d\nevent: %s\ndata: %s\n\n", frame.Seq, frame.Kind, task.Encode(frame))
}
