package lensapi

import (
	"errors"
	"net/http"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
)

type imported struct {
	Records  int    `json:"records"`
	Rejected int    `json:"rejected"`
	Reason   string `json:"reason,omitempty"`
}

// importRequest stores an OTLP export request, for a client that knows only this port.
func (s *server) importRequest(r *http.Request) (imported, error) {
	signal, err := parsed(r, parseSignal)
	if err != nil {
		return imported{}, err
	}
	select {
	case s.imports <- struct{}{}:
		defer func() { <-s.imports }()
	default:
		return imported{}, newProblem(lens.ProblemTypeUnavailable, "other imports are under way: try again")
	}
	request, err := httpkit.ReadBody(r, limits.RequestBytes)
	if err != nil {
		return imported{}, err
	}
	ctx := diagnostics.WithSender(r.Context(), diagnostics.Sender{Transport: "import", UserAgent: r.UserAgent()})
	receipt, err := s.app.Intake.Ingest(ctx, httpkit.Holder(r).Instance, signal, request)
	if errors.Is(err, otlp.ErrTooMany) {
		err = httpkit.Refuse(http.StatusRequestEntityTooLarge, "%s", err)
	} else if errors.Is(err, intake.ErrMalformed) {
		err = newProblem(lens.ProblemTypeInvalidData, err.Error())
	}
	return imported{receipt.Records, receipt.Count, receipt.Reason}, err
}
