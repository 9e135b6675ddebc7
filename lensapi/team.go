package lensapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/lensapi/web"
)

func (s *server) teamOperations() []operation {
	return []operation{
		{http.MethodGet, instancePath + "/people", httpkit.Owner, answer(s.listPeople)},
		{http.MethodPut, instancePath + "/people/{email}", httpkit.Owner, answer(s.setRole)},
		{http.MethodDelete, instancePath + "/people/{email}", httpkit.Owner, noContent(s.removePerson)},
		{http.MethodPost, instancePath + "/invitations", httpkit.Owner, s.invite},
		{http.MethodGet, instancePath + "/audit", httpkit.Owner, answer(s.listAudit)},
		{http.MethodGet, instancePath + "/audit/export", httpkit.Owner, s.exportAudit},
	}
}

// audited records an operation in the log of the instance that it is about.
func (s *server) audited(op operation) httpkit.Handler {
	action := audit.ActionOf(op.method + " " + strings.TrimPrefix(op.path, instancePath))
	if action == "" {
		return op.handle
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		holder := httpkit.Holder(r)
		instance := holder.Instance
		if named := pathParam(r, "instanceId"); s.app.Keyring.CheckInstance(r.Context(), named) == nil {
			instance = named
		}
		return s.app.Audit.Around(r.Context(), instance, holder.Name(), action, func(ctx context.Context) error {
			for _, name := range audit.Details {
				audit.Note(ctx, "%s", pathParam(r, name))
			}
			return op.handle(w, r.WithContext(ctx))
		})
	}
}

func (s *server) listPeople(r *http.Request) (items[auth.Member], error) {
	people, err := s.app.Keyring.Members(r.Context(), pathParam(r, "instanceId"))
	return items[auth.Member]{people}, err
}

func (s *server) setRole(r *http.Request) (auth.Member, error) {
	var request struct {
		Role auth.Role `json:"role"`
	}
	if err := readJSON(r, &request); err != nil {
		return auth.Member{}, err
	}
	audit.Note(r.Context(), "%s", request.Role)
	return s.app.Keyring.SetRole(r.Context(), pathParam(r, "instanceId"), pathParam(r, "email"), request.Role)
}

func (s *server) removePerson(r *http.Request) error {
	return s.app.Keyring.RemoveMember(r.Context(), pathParam(r, "instanceId"), pathParam(r, "email"))
}

func (s *server) invite(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Email string    `json:"email"`
		Role  auth.Role `json:"role"`
	}
	if err := readJSON(r, &request); err != nil {
		return err
	}
	audit.Note(r.Context(), "%s %s", request.Email, request.Role)
	member, token, err := s.app.Keyring.Invite(r.Context(), pathParam(r, "instanceId"), request.Email, request.Role)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusCreated, struct {
		auth.Member
		Link      string    `json:"link"`
		ExpiresAt time.Time `json:"expiresAt"`
	}{member, web.InvitationLink(s.app.PublicURL, token), time.Now().Add(auth.InvitationFor).UTC()})
}

func (s *server) listAudit(r *http.Request) (audit.Page, error) {
	if err := s.app.Keyring.CheckInstance(r.Context(), pathParam(r, "instanceId")); err != nil {
		return audit.Page{}, err
	}
	return s.app.Audit.List(r.Context(), pathParam(r, "instanceId"), r.URL.Query().Get("before"))
}

func (s *server) exportAudit(w http.ResponseWriter, r *http.Request) error {
	instance := pathParam(r, "instanceId")
	if err := s.app.Keyring.CheckInstance(r.Context(), instance); err != nil {
		return err
	}
	return s.streamed(w, r, audit.ExportType, func(out *httpkit.Stream) error { return s.app.Audit.Export(r.Context(), instance, out) })
}
