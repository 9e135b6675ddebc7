package lensapi

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
)

type keyHolder struct {
	ID       string     `json:"id"`
	Instance string     `json:"instance"`
	Scope    auth.Scope `json:"scope"`
	Owner    bool       `json:"owner"`
}

func describeKey(r *http.Request) (keyHolder, error) {
	holder := httpkit.Holder(r)
	return keyHolder{holder.KeyID, holder.Instance, holder.Scope, holder.Owner}, nil
}

func (s *server) listInstances(r *http.Request) (items[auth.Instance], error) {
	instances, err := s.app.Keyring.Instances(r.Context())
	return items[auth.Instance]{instances}, err
}

func (s *server) createInstance(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		ID string `json:"id"`
	}
	if err := readJSON(r, &request); err != nil {
		return err
	}
	audit.Note(r.Context(), "%s", request.ID)
	instance, err := s.app.Keyring.CreateInstance(r.Context(), request.ID)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusCreated, instance)
}

func (s *server) listKeys(r *http.Request) (items[auth.Key], error) {
	keys, err := s.app.Keyring.Keys(r.Context(), pathParam(r, "instanceId"))
	return items[auth.Key]{keys}, err
}

func (s *server) createKey(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Name      string     `json:"name"`
		Scope     auth.Scope `json:"scope"`
		ExpiresIn string     `json:"expiresIn"`
		auth.Allowance
	}
	if err := readJSON(r, &request); err != nil {
		return err
	}
	expires, err := auth.ExpiryIn(request.ExpiresIn)
	if err != nil {
		return err
	}
	key, secret, err := s.app.Keyring.AddKey(r.Context(), auth.Key{
		Instance: pathParam(r, "instanceId"), Name: request.Name, Scope: request.Scope, ExpiresAt: expires, Allowance: request.Allowance,
	})
	if err != nil {
		return err
	}
	audit.Note(r.Context(), "%s %s %s", key.Name, key.Scope, key.ID)
	return httpkit.WriteJSON(w, http.StatusCreated, struct {
		auth.Key
		Secret string `json:"secret"`
	}{key, secret})
}

func (s *server) allowKey(r *http.Request) (*auth.Key, error) {
	var allowance auth.Allowance
	if err := readJSON(r, &allowance); err != nil {
		return nil, err
	}
	return s.app.Keyring.Allow(r.Context(), pathParam(r, "instanceId"), pathParam(r, "keyId"), allowance)
}

func (s *server) revokeKey(w http.ResponseWriter, r *http.Request) error {
	err := s.app.Keyring.Revoke(r.Context(), pathParam(r, "instanceId"), pathParam(r, "keyId"))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
