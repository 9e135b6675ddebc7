package query

import (
	"context"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// transcribed is the transcript of one version of a turn.
type transcribed struct {
	*conversation.Transcript
	version uint64
}

// transcript returns what was said in a turn.
func (in *Instance) transcript(ctx context.Context, id otlp.TraceID) (*conversation.Transcript, error) {
	key := turnKey{in.id, id}
	if cached, ok := in.service.transcripts.Get(key); ok {
		versions, err := in.archive.Versions(ctx, id)
		if err != nil || versions[0] == cached.version {
			return cached.Transcript, err
		}
		in.service.transcripts.Remove(key)
	}
	t, version, err := in.skim(ctx, id)
	if err != nil {
		return nil, err
	}
	transcript, err := conversation.Read(t)
	if err != nil {
		return nil, publicError(err)
	}
	in.service.transcripts.Put(key, transcribed{transcript, version}, transcript.Bytes())
	return transcript, nil
}

// requestScope is the context that a turn's records are loaded in. It may be lifted from a turn that outlives it.
type requestScope struct{ ctx context.Context }

// untilDone wraps records so that they stop loading when the request ends.
func (r *requestScope) untilDone(records []turn.Stored) []turn.Stored {
	all, wrapped := make([]requested, len(records)), make([]turn.Stored, len(records))
	for i, stored := range records {
		all[i] = requested{stored, r}
		wrapped[i] = &all[i]
	}
	return wrapped
}

type requested struct {
	turn.Stored
	scope *requestScope
}

func (r *requested) Load() (*otlp.Record, error) {
	if err := r.scope.ctx.Err(); err != nil {
		return nil, err
	}
	return r.Stored.Load()
}
