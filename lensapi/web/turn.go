package web

import (
	"io"
	"slices"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// The tabs beside the waterfall. A turn's first is its conversation, and a span's its content.
const (
	tabConversation = "conversation"
	tabContext      = "context"
	tabFeedback     = "feedback"
	tabAttributes   = "attributes"
	tabEvents       = "events"
)

// spansReadWhole is the largest turn that opens on its conversation, which reads every span's content.
// A larger one opens on its first span.
const spansReadWhole = 500

type turnPage struct {
	query.Outline
	manifest []lens.ManifestEntry
	// siblings are the turns of its session, of which it is the one at place.
	siblings  []string
	place     int
	span, tab string
}

func showTurn(v *visit) error {
	outline, err := v.queries.Outline(v.Context(), v.PathValue("turn"))
	if err != nil {
		return err
	}
	t := &turnPage{Outline: outline, span: v.params.Get("span"), tab: v.params.Get("tab")}
	if t.span == "" && t.tab == "" && len(t.Steps) > spansReadWhole {
		t.span = t.Steps[0].SpanID
	}
	whole, err := v.queries.Turn(v.Context(), t.Turn.TraceID)
	if err != nil {
		return err
	}
	t.manifest = whole.Manifest.Entries
	if t.siblings, err = v.queries.SessionTurnIDs(v.Context(), t.Turn.SessionID); err != nil {
		return err
	}
	if t.place = slices.Index(t.siblings, t.Turn.TraceID); t.place < 0 {
		return errStale // It moved to another session between the two reads.
	}
	return v.show(t.title(), turnView(t))
}

func (t *turnPage) title() string { return turnTitle(&t.Outline) }

func turnTitle(o *query.Outline) string {
	if len(o.Steps) == 0 {
		return titleOf(o.Prompt, "Turn")
	}
	return titleOf(o.Prompt, o.Steps[0].Name)
}

// sibling links to the turn some places from this one, if there is one.
func (t *turnPage) sibling(offset int) string {
	if i := t.place + offset; i >= 0 && i < len(t.siblings) {
		return turnLink(t.siblings[i])
	}
	return ""
}

func (t *turnPage) failures() (failed int) {
	for i := range t.Steps {
		if t.Steps[i].Failed {
			failed++
		}
	}
	return failed
}

func (t *turnPage) conversation() templ.Component {
	return loaded(func(v *visit) (templ.Component, error) {
		exchange, err := v.queries.Exchange(v.Context(), t.Turn.SessionID, t.Turn.TraceID)
		if err != nil {
			return nil, err
		}
		return exchangeChat(&exchange, beatsPerTurn), nil
	})
}

// withSpan loads a span for a view of it.
func withSpan(turnID, spanID string, view func(*query.SpanDetail) templ.Component) templ.Component {
	return loaded(func(v *visit) (templ.Component, error) {
		detail, err := v.queries.Span(v.Context(), turnID, spanID)
		return view(&detail), err
	})
}

func downloadTurn(v *visit) error {
	return v.download("turn.json", "application/json", func(w io.Writer) error {
		return v.queries.WriteTurn(v.Context(), v.PathValue("turn"), otlp.Traces, true, w)
	})
}
