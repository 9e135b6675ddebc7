package query

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
)

const (
	// requestBytes is the size past which a turn's export goes on in another request, so that each can be imported.
	requestBytes = 4 << 20
	// streamBytes is how much of a turn is encoded at once where it is all one request.
	streamBytes = 256 << 10
)

// sendRequest takes an OTLP export request in protobuf.
type sendRequest func(signal otlp.Signal, request []byte) error

func asJSONLines(out *bufio.Writer) sendRequest {
	return func(signal otlp.Signal, request []byte) error {
		text, err := otlpjson.FromProto(signal, request)
		if err == nil {
			_, err = out.Write(append(text, '\n'))
		}
		return err
	}
}

func asProtobuf(out *bufio.Writer) sendRequest {
	return func(_ otlp.Signal, request []byte) error {
		err := binary.Write(out, binary.BigEndian, uint32(len(request)))
		if err == nil {
			_, err = out.Write(request)
		}
		return err
	}
}

// otlpWriter returns what exports a turn. The first of each session is followed by the session's own scores.
func (in *Instance) otlpWriter(ctx context.Context, send sendRequest) (func(found) error, error) {
	scored, err := in.service.store.Scores.StandingOfSessions(ctx, in.id)
	return func(t found) error {
		if err := in.requests(ctx, t.ID, requestBytes, send); err != nil || scored[t.Session] == nil {
			return err
		}
		delete(scored, t.Session)
		given, err := in.service.store.Scores.OfSession(ctx, in.id, t.Session)
		if err != nil {
			return err
		}
		return sendScores(given, requestBytes, send)
	}, err
}

// requests passes on a turn's records and scores as OTLP export requests, each cut off once it has the given size.
func (in *Instance) requests(ctx context.Context, id otlp.TraceID, size int, send sendRequest) error {
	t, err := in.archive.Turn(ctx, id)
	if err != nil {
		return publicError(err)
	}
	var held []*otlp.Record
	var request []byte
	heldBytes, latest := 0, int64(0)
	flush := func() error {
		if len(held) == 0 {
			return nil
		}
		signal := held[0].Signal
		request, held, heldBytes, latest = otlp.AppendRequest(request[:0], held...), nil, 0, 0
		return send(signal, request)
	}
	for _, stored := range (&requestScope{ctx}).untilDone(t.Records) {
		r, err := stored.Load()
		if err != nil {
			return publicError(err)
		}
		// Log records of one time stay together: identical ones are told apart by their place in a request.
		if full := heldBytes >= size && (r.Signal == otlp.Traces || r.Start > latest); full || len(held) > 0 && held[0].Signal != r.Signal {
			if err := flush(); err != nil {
				return err
			}
		}
		held, heldBytes, latest = append(held, r), heldBytes+len(r.Raw), max(latest, r.Start)
	}
	given, err := in.service.store.Scores.OfTurn(ctx, in.id, id)
	if err = cmp.Or(err, flush()); err != nil {
		return err
	}
	return sendScores(given, size, send)
}

// WriteTurn streams a turn's spans, or its log records, as one OTLP export request in protobuf or in JSON.
// If it fails, what it has written is incomplete.
func (in *Instance) WriteTurn(ctx context.Context, turnID string, signal otlp.Signal, asJSON bool, w io.Writer) error {
	id, err := parseTurnID("turnId", turnID)
	if err != nil {
		return err
	}
	const listEnd = "]}"
	begun := false
	// Requests in protobuf join by themselves. In JSON each is {"resourceSpans":[…]}, and their lists are joined.
	err = in.requests(ctx, id, streamBytes, func(of otlp.Signal, piece []byte) (err error) {
		if of != signal {
			return nil
		}
		if asJSON {
			if piece, err = otlpjson.FromProto(signal, piece); err != nil {
				return err
			}
			if piece = bytes.TrimSuffix(piece, []byte(listEnd)); begun {
				piece = piece[bytes.IndexByte(piece, '['):]
				piece[0] = ','
			}
		}
		begun = true
		_, err = w.Write(piece)
		return err
	})
	switch {
	case err != nil || !asJSON:
	case begun:
		_, err = io.WriteString(w, listEnd)
	default:
		_, err = io.WriteString(w, "{}")
	}
	return err
}
