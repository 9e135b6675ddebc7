package lensapi

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
)

func (s *server) deletions(r *http.Request) *deletion.Instance {
	return deletion.In(s.app.Deletion, httpkit.Holder(r).Instance)
}

func (s *server) retention(r *http.Request) (deletion.Retention, error) {
	return s.deletions(r).Retention(r.Context())
}

func (s *server) setRetention(r *http.Request) (retention deletion.Retention, err error) {
	if err := readJSON(r, &retention); err != nil {
		return retention, err
	}
	if err := s.deletions(r).SetRetention(r.Context(), retention); err != nil {
		return retention, err
	}
	return s.retention(r)
}

func (s *server) reviewRetention(r *http.Request) (deletion.Loss, error) {
	var retention deletion.Retention
	if err := readJSON(r, &retention); err != nil {
		return deletion.Loss{}, err
	}
	return s.deletions(r).ReviewRetention(r.Context(), retention)
}

// ownerIn returns the session or the user that a request's path names.
func ownerIn(r *http.Request) deletion.Owner {
	if user := pathParam(r, "userId"); user != "" {
		return deletion.Owner{Kind: deletion.User, ID: user}
	}
	return deletion.Owner{Kind: deletion.Session, ID: pathParam(r, "sessionId")}
}

func (s *server) erase(r *http.Request) (deletion.Erasure, error) {
	return s.deletions(r).Erase(r.Context(), ownerIn(r))
}

func (s *server) reviewErasure(r *http.Request) (deletion.Erasure, error) {
	return s.deletions(r).ReviewErasure(r.Context(), ownerIn(r))
}
