package turn

import (
	"errors"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
)

// Turn is a turn as it is read. It holds no bodies, never changes, and is safe for concurrent use.
type Turn struct {
	Summary
	// Spans are all of them, and Top those shown at the top level, by start. Root may be nil.
	Spans, Top []*Span
	Root       *Span
	// Retrievals are in the order of their spans.
	Retrievals []*Retrieval
	Evidence   []Evidence
	// Evaluations are all that were made, by time. One that came twice is listed once.
	Evaluations []Evaluation
	// Linked are the other traces that its spans link to.
	Linked []otlp.TraceID

	bodies map[string]bodyPlace // by hash
}

// Span is a span, or a coding agent's log event that stands for one. Its texts fit the Lens schema.
type Span struct {
	// ParentID is as it was sent, even where that span is missing.
	ID, ParentID otlp.SpanID
	Name         string
	Kind         otlp.SpanKind // never unspecified or unknown
	Status       otlp.Status   // likewise
	// Start and End are Unix nanoseconds. End is 0, or not before Start.
	Start, End int64
	// Scope names the library that made the span.
	Scope string
	Facts *dialect.Facts
	// Tokens and Charges are its share of the turn's, with that of its log records. They are empty where
	// another span reports the same call. Counted says that it has a share of the usage.
	Tokens  Tokens
	Charges []price.Charge
	Counted bool
	// Repeats marks a model call whose messages another span tells.
	Repeats bool
	CutOff  bool
	Members dialect.Members

	// HasPrompt and HasCompletion count its log records too.
	HasPrompt, HasCompletion bool

	// Parent is nil at the top level. A chain of them can be as long as the turn.
	Parent   *Span
	Children []*Span

	// Refs are those of dialect.Content's Bodies, in the same order.
	Refs      []Ref
	Retrieval *Retrieval

	all    []Ref // Refs, and then those of its documents
	stored Stored
	logs   []Stored
	node   *node // only while the turn is assembled
}

// Open loads the span and its log records, for their content and their raw attributes.
func (s *Span) Open() (*dialect.Content, error) { return open(s.stored, s.logs) }

// Cause returns the innermost failure that a failed span passed on: that of its last step to fail, if no other
// step began after that. It may be the span itself.
func Cause(s *Span) *Span {
	for {
		var failed *Span
		for _, child := range s.Children {
			if child.Facts.Failed {
				failed = child
			} else if failed != nil && child.Start >= failed.End && child.Facts.Op != dialect.OpOther {
				failed = nil
			}
		}
		if failed == nil {
			return s
		}
		s = failed
	}
}

// Evaluation is feedback or a score, with when it was given and on which span, if any.
type Evaluation struct {
	dialect.Evaluation
	Time   int64
	SpanID otlp.SpanID
}

// bodyPlace is a place among a span's bodies, which go on with those of its documents.
type bodyPlace struct {
	span  *Span
	index int
}

// ErrMismatch reports that a body no longer has the hash that it had when the turn was assembled.
var ErrMismatch = errors.New("the stored content does not match its hash")

// Body loads the body that one of the turn's references names. A hash that none names gives an
// expired body, as the Lens API has it.
func (t *Turn) Body(hash string) (dialect.Body, error) {
	expired := dialect.Body{Text: dialect.MarkerExpired}
	place, known := t.bodies[hash]
	if !known {
		return expired, nil
	}
	content, err := place.span.Open()
	if err != nil {
		return dialect.Body{}, err
	}
	bodies := appendDocumentBodies(content.Bodies(), content.Retrieval())
	if place.index >= len(bodies) {
		return dialect.Body{}, ErrMismatch
	}
	body := bodies[place.index]
	if dialect.Absence(body.Text) == dialect.Available && hashText(body.Text) != hash {
		return dialect.Body{}, ErrMismatch
	}
	return body, nil
}
