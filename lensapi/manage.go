package lensapi

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/transfer"
)

type health struct {
	Status string `json:"status"`
}

func (*server) liveness(*http.Request) (health, error) { return health{"live"}, nil }

// readiness stays good on a low disk, since reads are still served.
func (s *server) readiness(r *http.Request) (health, error) {
	if !s.ready.Load() {
		return health{}, newProblem(lens.ProblemTypeUnavailable, "the server is starting or stopping")
	}
	if _, err := s.app.Engine.Status(r.Context()); err != nil {
		return health{}, newProblem(lens.ProblemTypeUnavailable, "the store cannot be reached")
	}
	return health{"ready"}, nil
}

func (s *server) diagnostics(r *http.Request) (items[diagnostics.Report], error) {
	holder, board := httpkit.Holder(r), s.app.Diagnostics
	reports := board.Reports(holder.Instance)
	if holder.Owner {
		reports = append(reports, board.Reports(diagnostics.NoInstance)...)
	}
	return items[diagnostics.Report]{reports}, nil
}

func (s *server) usage(r *http.Request) (query.Usage, error) { return s.in(r).Usage(r.Context()) }

type storage struct {
	Engine    string `json:"engine"`
	DiskBytes int64  `json:"diskBytes"`
	LowDisk   bool   `json:"lowDisk"`
}

func (s *server) storage(r *http.Request) (storage, error) {
	status, err := s.app.Engine.Status(r.Context())
	return storage{status.Engine, status.DiskBytes, status.LowDisk}, err
}

func (s *server) compact(r *http.Request) (storage, error) {
	if err := s.app.Compact(r.Context()); err != nil {
		return storage{}, err
	}
	return s.storage(r)
}

// reindex goes on if the caller leaves, as upkeep then finishes it.
func (s *server) reindex(r *http.Request) (storage, error) {
	if err := s.app.Archive.Reindex(r.Context(), nil); err != nil {
		return storage{}, err
	}
	return s.storage(r)
}

func (s *server) backup(w http.ResponseWriter, r *http.Request) error {
	return s.streamed(w, r, "application/zstd", func(out *httpkit.Stream) error { return transfer.Backup(r.Context(), s.app.Engine, out) })
}
