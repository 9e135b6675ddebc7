package query

import (
	"context"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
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
			lost := lensPreview(turn.Preview{Availability: lostBy(err)})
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
	key := turnKey{in.id, id}
	var t *turn.Turn
	if a, ok := in.service.turns.Get(key); ok && a.version == version {
		t = a.Turn
	} else if t, version, err = in.skim(ctx, id); err != nil {
		return nil, err
	}
	prompt, err := t.Prompt()
	if err != nil {
		return nil, err
	}
	response, err := t.Response()
	if err != nil {
		return nil, err
	}
	p = &previews{version, lensPreview(prompt), lensPreview(response)}
	const overhead = 256
	in.service.previews.Put(key, p, overhead+len(prompt.Text)+len(response.Text))
	return p, nil
}

func lensPreview(p turn.Preview) lens.Preview {
	preview := lens.Preview{Availability: lens.Availability(p.Availability.String())}
	if preview.Availability == lens.AvailabilityAVAILABLE {
		preview.Text = p.Text
	}
	return preview
}
