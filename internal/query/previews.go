package query

import (
	"context"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// previews are those of one version of a turn.
type previews struct {
	version          uint64
	prompt, response lens.Preview
}

var notCaptured = lens.Preview{Availability: lens.AvailabilityNOTCAPTURED}

// previewsOf returns the previews of each turn. Those of a turn that cannot be read say why.
func (in *Instance) previewsOf(ctx context.Context, ids []otlp.TraceID) (map[otlp.TraceID]*previews, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	versions, err := in.archive.Versions(ctx, ids...)
	if err != nil {
		return nil, err
	}
	all := make(map[otlp.TraceID]*previews, len(ids))
	for i, id := range ids {
		p, cached := in.service.previews.Get(turnKey{in.id, id})
		if !cached || p.version != versions[i] {
			p, err = in.makePreviews(ctx, id, versions[i])
		}
		if unreadable(err) {
			lost := lensPreview(conversation.Text{Availability: lostBy(err)})
			p, err = &previews{prompt: lost, response: lost}, ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		all[id] = p
	}
	return all, nil
}

func (in *Instance) makePreviews(ctx context.Context, id otlp.TraceID, version uint64) (p *previews, err error) {
	gist, version, err := in.gist(ctx, id, version)
	if err != nil {
		return nil, err
	}
	p = &previews{version, lensPreview(gist.Question), lensPreview(gist.Answer)}
	const overhead = 256
	in.service.previews.Put(turnKey{in.id, id}, p, overhead+len(p.prompt.Text)+len(p.response.Text))
	return p, nil
}

// gist returns a turn's question and answer, and its version. It reads no turn that is cached at the given one.
func (in *Instance) gist(ctx context.Context, id otlp.TraceID, version uint64) (gist conversation.Gist, _ uint64, err error) {
	key := turnKey{in.id, id}
	if cached, ok := in.service.transcripts.Get(key); ok && cached.version == version {
		return cached.Gist, version, nil
	}
	var t *turn.Turn
	if a, ok := in.service.turns.Get(key); ok && a.version == version {
		t = a.Turn
	} else if t, version, err = in.skim(ctx, id); err != nil {
		return gist, 0, err
	}
	gist, err = conversation.GistOf(t)
	return gist, version, publicError(err)
}

func lensPreview(whole conversation.Text) lens.Preview {
	text := dialect.Clip(whole.Text, limits.TextLength)
	if whole.Availability.HasText() {
		whole.Availability = dialect.AvailabilityOf(text)
	}
	preview := lens.Preview{Availability: lens.Availability(whole.Availability.String())}
	if preview.Availability == lens.AvailabilityAVAILABLE {
		preview.Text = text
	}
	return preview
}
