package lens

import (
	"slices"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// Content loads the body that the turn refers to by a hash. Any other hash is EXPIRED. It fails with
// turn.ErrMismatch if the body is damaged.
func (v *View) Content(hash string) (Content, error) {
	body, err := v.assembled.Body(hash)
	if err != nil {
		return Content{}, err
	}
	content := Content{Hash: hash, Availability: Availability(body.Availability().String())}
	switch content.Availability {
	case AvailabilityAVAILABLE:
		content.Body = []byte(body.Text)
	case AvailabilityFETCHFAILED:
		return Content{}, turn.ErrMismatch
	default:
		// A damaged body has no hash to be found by, and must not pass for an expired one.
		if body.Kind == "" && slices.ContainsFunc(v.assembled.Spans, holdsDamage) {
			return Content{}, turn.ErrMismatch
		}
	}
	return content, nil
}

func holdsDamage(span *turn.Span) bool {
	return slices.ContainsFunc(span.Refs, func(ref turn.Ref) bool { return ref.Availability == dialect.Damaged })
}

func reference(ref turn.Ref) ContentReference {
	return ContentReference{Kind: ContentKind(ref.Kind), Availability: Availability(ref.Availability.String()), Hash: ref.Hash}
}

func optionalReference(ref turn.Ref) *ContentReference {
	if ref.Kind == "" {
		return nil
	}
	return new(reference(ref))
}

// refOf returns a span's first body of a kind, or the zero Ref.
func refOf(span *turn.Span, kind dialect.Kind) turn.Ref {
	for _, ref := range span.Refs {
		if ref.Kind == kind {
			return ref
		}
	}
	return turn.Ref{}
}

// contentOf lists a span's bodies. What a model or a tool surely had, but the span lacks, is NOT_CAPTURED.
func contentOf(span *turn.Span) []ContentReference {
	references := each(span.Refs, reference)
	input, output := dialect.KindPrompt, dialect.KindCompletion
	if span.Facts.Op == dialect.OpTool {
		input, output = dialect.KindToolArguments, dialect.KindToolResult
	} else if span.Facts.Op != dialect.OpModel {
		return references
	}
	if refOf(span, input).Kind == "" {
		references = slices.Insert(references, 0, reference(turn.Ref{Kind: input, Availability: dialect.NotCaptured}))
	}
	if refOf(span, output).Kind == "" && span.Status != otlp.StatusError {
		references = append(references, reference(turn.Ref{Kind: output, Availability: dialect.NotCaptured}))
	}
	return references
}
