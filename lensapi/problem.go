package lensapi

import (
	"context"
	"errors"
	"net/http"
	"runtime/debug"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/store"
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

// problem is an error that is already in the words of a reply.
type problem lens.Problem

func (p *problem) Error() string { return p.Detail }

func newProblem(kind lens.ProblemType, detail string, faults ...lens.FieldError) *problem {
	known := problemTypes[kind]
	return &problem{Type: kind, Title: known.title, Status: known.status, Detail: detail, Errors: faults}
}

// explain says what a caller may know of an error, and logs the ones that are the server's fault.
func (s *server) explain(r *http.Request, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if invalid, ok := errors.AsType[query.Invalid](err); ok {
		return newProblem(lens.ProblemTypeInvalidData, invalid.Error(), invalid...)
	}
	switch {
	case errors.Is(err, query.ErrInvalidCursor):
		return newProblem(lens.ProblemTypeInvalidCursor, err.Error(), lens.FieldError{Parameter: "cursor", Detail: "must come from a page with the same filters"})
	case errors.Is(err, auth.ErrInvalid):
		return newProblem(lens.ProblemTypeInvalidData, err.Error())
	case errors.Is(err, auth.ErrNoKey), errors.Is(err, auth.ErrWrongKey):
		return newProblem(lens.ProblemTypeAuthentication, err.Error())
	case errors.Is(err, query.ErrNotFound), errors.Is(err, auth.ErrNotFound):
		return newProblem(lens.ProblemTypeNotFound, err.Error())
	case errors.Is(err, auth.ErrExists):
		return newProblem(lens.ProblemTypeExists, err.Error())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return newProblem(lens.ProblemTypeUnavailable, "the request ended before the store had answered")
	}
	s.settings.Logger.Error("A request failed", zap.String("route", routeOf(r)), zap.Error(err))
	switch {
	case errors.Is(err, query.ErrDamaged):
		return newProblem(lens.ProblemTypeIntegrity, "the stored bytes failed their check: `lenscol verify` names what is damaged")
	case errors.Is(err, store.ErrUnavailable):
		return newProblem(lens.ProblemTypeUnavailable, "the store cannot answer now: try again")
	default:
		return newProblem(lens.ProblemTypeUnexpected, "the server's log has the cause")
	}
}

func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := s.explain(r, err)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	_ = writeJSON(w, p.Status, (*lens.Problem)(p)) // a problem always encodes
}

// recoverPanics answers a handler's panic with a problem, where net/http would only hang up.
func (s *server) recoverPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way.
				s.settings.Logger.Error("A request panicked", zap.String("route", routeOf(r)), zap.Any("cause", cause), zap.ByteString("stack", debug.Stack()))
			}
			if w.Header().Get("Content-Type") != "" {
				panic(http.ErrAbortHandler) // The reply has begun, and must not look whole.
			}
			s.fail(w, r, newProblem(lens.ProblemTypeUnexpected, "the server's log has the cause"))
		}()
		next.ServeHTTP(w, r)
	})
}
