package lensapi

import (
	"io"
	"net/http"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/lensapi/web"
)

// pages is the web UI, which explains errors and streams downloads as the API does.
func (s *server) pages() http.Handler {
	return web.New(web.Options{
		App: s.app, OTLPEndpoint: s.config.OTLPEndpoint,
		Explain: func(r *http.Request, err error) lens.Problem { return inLensForm(s.door.Explain(r, err)) },
		Stream: func(w http.ResponseWriter, r *http.Request, mediaType string, write func(io.Writer) error) error {
			return s.streamed(w, r, mediaType, func(out *httpkit.Stream) error { return write(out) })
		},
	})
}
