package lensapi

import (
	"cmp"
	"errors"
	"net/http"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/pricing"
	"github.com/lenscol/lenscol/internal/query"
)

var problemTypes = map[lens.ProblemType]struct {
	status int
	title  string
}{
	lens.ProblemTypeInvalidData:    {http.StatusBadRequest, "Invalid request"},
	lens.ProblemTypeInvalidCursor:  {http.StatusBadRequest, "Invalid cursor"},
	lens.ProblemTypeUnknownMember:  {http.StatusBadRequest, "Unknown member"},
	lens.ProblemTypeAuthentication: {http.StatusUnauthorized, "Authentication failed"},
	lens.ProblemTypePermissions:    {http.StatusForbidden, "Not allowed"},
	lens.ProblemTypeNotFound:       {http.StatusNotFound, "Not found"},
	lens.ProblemTypeMethod:         {http.StatusMethodNotAllowed, "Method not allowed"},
	lens.ProblemTypeExists:         {http.StatusConflict, "Already exists"},
	lens.ProblemTypeUnexpected:     {http.StatusInternalServerError, "Unexpected error"},
	lens.ProblemTypeIntegrity:      {http.StatusInternalServerError, "Stored content is damaged"},
	lens.ProblemTypeUnavailable:    {http.StatusServiceUnavailable, "Unavailable"},
}

// typeOfStatus names the problems that httpkit words.
var typeOfStatus = map[int]lens.ProblemType{
	http.StatusBadRequest: lens.ProblemTypeInvalidData, http.StatusRequestEntityTooLarge: lens.ProblemTypeInvalidData,
	http.StatusUnauthorized: lens.ProblemTypeAuthentication, http.StatusForbidden: lens.ProblemTypePermissions,
	http.StatusServiceUnavailable: lens.ProblemTypeUnavailable,
}

func newProblem(kind lens.ProblemType, detail string, faults ...lens.FieldError) *httpkit.Problem {
	return &httpkit.Problem{Status: problemTypes[kind].status, Code: string(kind), Detail: detail, Faults: faults}
}

// inLensForm returns a problem as the Lens contract has it.
func inLensForm(p *httpkit.Problem) lens.Problem {
	kind := cmp.Or(lens.ProblemType(p.Code), typeOfStatus[p.Status], lens.ProblemTypeUnexpected)
	return lens.Problem{Type: kind, Title: problemTypes[kind].title, Status: p.Status, Detail: p.Detail, Errors: p.Faults}
}

func newDoor(keyring *auth.Keyring, logger *zap.Logger) *httpkit.Door {
	return &httpkit.Door{
		Keyring: keyring, Logger: logger, Route: routeOf, Own: ownProblem,
		Body: func(p *httpkit.Problem) (string, any) { return "application/json", new(inLensForm(p)) },
	}
}

func ownProblem(err error) *httpkit.Problem {
	if invalid, ok := errors.AsType[query.Invalid](err); ok {
		return newProblem(lens.ProblemTypeInvalidData, invalid.Error(), invalid...)
	}
	switch {
	case errors.Is(err, query.ErrInvalidCursor):
		return newProblem(lens.ProblemTypeInvalidCursor, err.Error(), lens.FieldError{Parameter: "cursor", Detail: "must come from a page with the same filters"})
	case errors.Is(err, auth.ErrInvalid), errors.As(err, new(pricing.Refusal)):
		return newProblem(lens.ProblemTypeInvalidData, err.Error())
	case errors.Is(err, query.ErrNotFound), errors.Is(err, auth.ErrNotFound):
		return newProblem(lens.ProblemTypeNotFound, err.Error())
	case errors.Is(err, auth.ErrExists):
		return newProblem(lens.ProblemTypeExists, err.Error())
	case errors.Is(err, query.ErrDamaged):
		return newProblem(lens.ProblemTypeIntegrity, "the stored bytes failed their check: `lenscol verify` names what is damaged")
	}
	return evalProblem(err)
}
