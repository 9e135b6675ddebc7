package importer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/ingest/langfuserow"
	"github.com/lenscol/lenscol/internal/ingest/tracefile"
)

// batchEvents bounds the turns that the server reads to take one request.
const batchEvents = 1000

// eventBatch is one request to the server's Langfuse API, which joins a trace's parts however they are spread over files.
type eventBatch struct {
	encoded []jsontext.Value
	events  []sentEvent
	size    int
	done    chan error
}

type sentEvent struct {
	at     tracefile.Place
	counts langfuserow.Kind
	// refusal is why the server left it out, if it did.
	refusal string
}

func (s *sink) Events(at tracefile.Place, events []langfuserow.Event) error {
	for _, event := range events {
		b := &s.events
		if b.size >= batchBytes/2 || len(b.events) == batchEvents {
			if err := (*Importer)(s).flushEvents(); err != nil {
				return err
			}
		}
		encoded, err := event.Encode(strconv.Itoa(len(b.events)))
		if err != nil {
			s.Problem(at, fmt.Sprintf("a %s is left out: %v", event.Counts, err))
			continue
		}
		b.encoded, b.events, b.size = append(b.encoded, encoded), append(b.events, sentEvent{at: at, counts: event.Counts}), b.size+len(encoded)
	}
	return nil
}

// flushEvents has one request under way at a time, since two may add to one trace.
func (im *Importer) flushEvents() error {
	if err := im.awaitEvents(); err != nil || len(im.events.events) == 0 {
		return err
	}
	b := new(im.events)
	b.done = make(chan error, 1)
	im.events, im.eventsUnderWay = eventBatch{}, b
	go func() { b.done <- b.send(im.ctx, im.client, 0, len(b.events)) }()
	return nil
}

func (im *Importer) awaitEvents() error {
	b := im.eventsUnderWay
	if b == nil {
		return nil
	}
	im.eventsUnderWay = nil
	if err := <-b.done; err != nil {
		return err
	}
	for _, event := range b.events {
		switch {
		case event.refusal != "":
			im.Report(Problem{im.file, event.at, fmt.Sprintf("the server left out one %s: %s", event.counts, event.refusal)})
		case event.counts == langfuserow.Trace:
			im.result.Traces++
		case event.counts == langfuserow.Observation:
			im.result.Observations++
		case event.counts == langfuserow.Score:
			im.result.Scores++
		}
	}
	return nil
}

// send halves a request that is too large, or has something in it that the store refuses, until that is found.
func (b *eventBatch) send(ctx context.Context, client *apiclient.Client, from, to int) error {
	refused, err := Patiently(ctx, func() (map[string]string, error) { return client.Ingest(ctx, b.encoded[from:to]) })
	if refusal, ok := errors.AsType[*apiclient.Error](err); ok && (refusal.Status == http.StatusRequestEntityTooLarge || refusal.Status == http.StatusBadRequest) {
		if to-from == 1 {
			b.events[from].refusal = refusal.Error()
			return nil
		}
		half := (from + to) / 2
		if err := b.send(ctx, client, from, half); err != nil {
			return err
		}
		return b.send(ctx, client, half, to)
	}
	for i := from; i < to; i++ {
		b.events[i].refusal = refused[strconv.Itoa(i)]
	}
	return err
}
