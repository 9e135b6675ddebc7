package lensapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

func (s *server) search(r *http.Request) (query.TurnList, error) {
	return ask(r, query.ParseSearch, s.in(r).Search)
}

func (s *server) stats(r *http.Request) (query.Stats, error) {
	return ask(r, query.ParseStats, s.in(r).Stats)
}

func (s *server) findSessions(r *http.Request) (lens.SessionList, error) {
	return ask(r, query.ParseSessions, s.in(r).FindSessions)
}

func (s *server) conversation(r *http.Request) (query.Conversation, error) {
	return ask(r, func(values url.Values) (query.ConversationRequest, error) {
		return query.ParseConversation(pathParam(r, "sessionId"), values)
	}, s.in(r).Conversation)
}

func (s *server) diff(r *http.Request) (query.Diff, error) {
	return ask(r, func(values url.Values) (query.DiffRequest, error) {
		return query.ParseDiff(pathParam(r, "turnId"), values)
	}, s.in(r).Diff)
}

func (s *server) outline(r *http.Request) (query.Outline, error) {
	return s.in(r).Outline(r.Context(), pathParam(r, "turnId"))
}

func (s *server) span(r *http.Request) (query.SpanDetail, error) {
	return s.in(r).Span(r.Context(), pathParam(r, "turnId"), pathParam(r, "spanId"))
}

const protobufType = "application/x-protobuf"

func (s *server) turnOTLP(w http.ResponseWriter, r *http.Request) error {
	signal, err := parsed(r, parseSignal)
	if err != nil {
		return err
	}
	mediaType := protobufType
	if !strings.Contains(r.Header.Get("Accept"), protobufType) {
		mediaType = "application/json"
	}
	return s.streamed(w, r, mediaType, func(out *httpkit.Stream) error {
		return s.in(r).WriteTurn(r.Context(), pathParam(r, "turnId"), signal, mediaType != protobufType, out)
	})
}

func parseSignal(values url.Values) (otlp.Signal, error) {
	signal, known := map[string]otlp.Signal{"traces": otlp.Traces, "logs": otlp.Logs}[strings.ToLower(cmp.Or(values.Get("signal"), "traces"))]
	var found faults
	found.check(known, "signal", "must be traces or logs")
	return signal, found.err()
}

func (s *server) export(w http.ResponseWriter, r *http.Request) error {
	export, err := parsed(r, query.ParseExport)
	if err != nil {
		return err
	}
	return s.streamed(w, r, export.Format.MediaType(), func(out *httpkit.Stream) error { return s.in(r).Export(r.Context(), export, out) })
}

// heartbeat is how often a quiet tail writes, which keeps proxies from closing it.
const heartbeat = 10 * time.Second

// tail sends turns as server-sent events until the reader leaves, its key is revoked or the server stops.
func (s *server) tail(w http.ResponseWriter, r *http.Request) error {
	turns, err := ask(r, query.ParseFilter, s.in(r).Tail)
	if err != nil {
		return err
	}
	return s.streamed(w, r, httpkit.EventStream, func(out *httpkit.Stream) error {
		beats := time.NewTicker(heartbeat)
		defer beats.Stop()
		err := out.Comment("watching")
		for err == nil {
			select {
			case turn, open := <-turns:
				if !open {
					return nil
				}
				if _, err = s.door.Keyring.Authenticate(r.Context(), auth.SecretFrom(r.Header)); err == nil {
					err = out.Event("", "turn", &turn)
				}
			case <-beats.C:
				err = out.Comment("watching")
			case <-s.stopping:
				return nil
			}
		}
		return err
	})
}
