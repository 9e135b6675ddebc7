// Package audit keeps who did what, and when. Nothing here changes a finished event or removes one.
package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// The outcomes of an event.
const (
	// Begun stays if the server stopped before the action ended.
	Begun  = "begun"
	Done   = "done"
	Failed = "failed"
)

// Event is one action. It never holds the id of a user, a session or a turn, or any of their text.
type Event struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// By is a person's address, or a key's id.
	By      string `json:"by"`
	Action  string `json:"action"`
	Detail  string `json:"detail,omitzero"`
	Outcome string `json:"outcome"`
}

var events = records.Declare(records.Type[Event]{Name: "audit event"})

// Log is that of every instance.
type Log struct{ Records *records.DB }

func newEvent(by, action, outcome string) *Event {
	now := time.Now().UTC()
	return &Event{ID: fmt.Sprintf("%016x%s", now.UnixNano(), strings.ToLower(rand.Text()[:8])), At: now, By: by, Action: action, Outcome: outcome}
}

func (e *Event) add(detail string) {
	const mostBytes = 1024
	all := strings.TrimSpace(e.Detail + " " + detail)
	e.Detail = strings.ToValidUTF8(all[:min(len(all), mostBytes)], "")
}

func (l Log) put(instance string, e *Event) error {
	return l.Records.Update(func(tx *records.Tx) error {
		events.At(instance, e.ID).Put(tx, e)
		return nil
	})
}

// Record adds what has just been done.
func (l Log) Record(instance, by, action, detail string) error {
	e := newEvent(by, action, Done)
	e.add(detail)
	return l.put(instance, e)
}

type eventKey struct{}

// ErrRefused is returned by an action that has answered with a refusal of its own. Around returns nil for it.
var ErrRefused = errors.New("refused")

// Around records an action before it is done, so that no crash can hide it, and then how it ended.
func (l Log) Around(ctx context.Context, instance, by, action string, do func(context.Context) error) error {
	e := newEvent(by, action, Begun)
	if err := l.put(instance, e); err != nil && !strings.HasSuffix(action, exported) { // a store that takes no writes must still give up its data
		return err
	}
	err := do(context.WithValue(ctx, eventKey{}, e))
	if e.Outcome = Done; err != nil {
		e.Outcome = Failed
	}
	_ = l.put(instance, e) // the reply has gone, and the event stands as begun
	if errors.Is(err, ErrRefused) {
		return nil
	}
	return err
}

// Note adds to the detail of the action under way, if that is being recorded.
func Note(ctx context.Context, format string, args ...any) {
	if e, ok := ctx.Value(eventKey{}).(*Event); ok {
		e.add(fmt.Sprintf(format, args...))
	}
}

// Page is events, the newest first.
type Page struct {
	Items []*Event `json:"items"`
	// Next is the before of the next page.
	Next string `json:"next,omitzero"`
}

// List returns the events before the one with an id, or the latest if that is empty.
func (l Log) List(ctx context.Context, instance, before string) (page Page, err error) {
	page.Items, err = events.List(ctx, l.Records, records.Range{Instance: instance, To: before, Reverse: true, Limit: limits.PageItems})
	if len(page.Items) == limits.PageItems {
		page.Next = page.Items[len(page.Items)-1].ID
	}
	return page, err
}

// ExportType is the media type of an export.
const ExportType = "application/x-ndjson"

// Export writes every event as JSON Lines, the newest first.
func (l Log) Export(ctx context.Context, instance string, w io.Writer) error {
	for before := ""; ; {
		page, err := l.List(ctx, instance, before)
		if err != nil {
			return err
		}
		var lines []byte
		for _, e := range page.Items {
			line, _ := json.Marshal(e) // it was read from JSON
			lines = append(append(lines, line...), '\n')
		}
		if _, err := w.Write(lines); err != nil || page.Next == "" {
			return err
		}
		before = page.Next
	}
}
