package httpapi

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/task"
)

// ProblemOf words one of the engine's errors for its caller. It returns nil for any other.
func ProblemOf(err error) *httpkit.Problem {
	if invalid, ok := errors.AsType[*engine.Invalid](err); ok {
		return &httpkit.Problem{Status: http.StatusBadRequest, Detail: err.Error(), Faults: []lens.FieldError{{Parameter: invalid.Member}}}
	}
	switch {
	case errors.Is(err, engine.ErrNotFound):
		return httpkit.Refuse(http.StatusNotFound, "the project has no such task")
	case errors.Is(err, engine.ErrConflict):
		return httpkit.Refuse(http.StatusConflict, "%s", err)
	case errors.Is(err, engine.ErrBusy):
		return httpkit.Refuse(http.StatusTooManyRequests, "%s", err)
	case errors.Is(err, engine.ErrClosed):
		return httpkit.Refuse(http.StatusServiceUnavailable, "the router cannot take this now: try again")
	}
	return nil
}

var codeOfStatus = map[int]string{
	http.StatusBadRequest:            "actor.task.invalid",
	http.StatusUnauthorized:          "actor.auth.failed",
	http.StatusForbidden:             "actor.auth.forbidden",
	http.StatusNotFound:              "actor.task.not_found",
	http.StatusConflict:              "actor.idempotency.conflict",
	http.StatusRequestEntityTooLarge: "actor.task.too_large",
	http.StatusTooManyRequests:       "actor.busy",
	http.StatusServiceUnavailable:    "actor.unavailable",
}

// problemBody returns a problem as RFC 9457 has it.
func problemBody(p *httpkit.Problem) (mediaType string, body any) {
	member := ""
	if len(p.Faults) > 0 {
		member = p.Faults[0].Parameter
	}
	return "application/problem+json", struct {
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Code   string `json:"code"`
		Detail string `json:"detail"`
		Member string `json:"member,omitzero"`
	}{"about:blank", http.StatusText(p.Status), p.Status, cmp.Or(p.Code, codeOfStatus[p.Status], task.CodeInternal), p.Detail, member}
}
