package query

import (
	"context"
	"slices"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// Recording is a model call as it was traced, by the gateway or by any library.
type Recording struct {
	Model string
	// Key is the id of the key that made it through the gateway, if one did.
	Key           string
	Prompt, Reply []dialect.Message
}

func hasReplyText(s *turn.Span) bool {
	return slices.ContainsFunc(s.Refs, func(ref turn.Ref) bool { return ref.Kind == dialect.KindCompletion && ref.Availability.HasText() })
}

// Recordings calls visit with each model call of a session that got a reply, oldest first, until it returns
// false. A session that is not there has none.
func (in *Instance) Recordings(ctx context.Context, session string, visit func(Recording) bool) error {
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return err
	}
	refs, err := cat.SessionRefs(ctx, session)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		t, err := in.assemble(ctx, ref.ID.String())
		if unreadable(err) {
			continue
		} else if err != nil {
			return err
		}
		for _, span := range t.Spans {
			if span.Facts.Op != dialect.OpModel || span.Repeats || span.Facts.Failed || !hasReplyText(span) {
				continue
			}
			content, err := span.Open()
			if err != nil {
				return publicError(err)
			}
			if reply := content.Completion(); len(reply) > 0 && !visit(Recording{span.Facts.Model, content.GatewayKey(), content.Prompt(), reply}) {
				return nil
			}
		}
	}
	return nil
}
