package gateway

import (
	"net/http"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/modelcall"
	"github.com/lenscol/lenscol/router/task"
)

// model has the members of both providers' lists, since each SDK ignores the other's.
type model struct {
	ID string `json:"id"`

	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`

	Type        string    `json:"type"`
	DisplayName string    `json:"display_name"`
	CreatedAt   time.Time `json:"created_at"`
}

// models lists every name that the key may give as a request's model.
func (g *gateway) models(r *http.Request, holder auth.Principal) (all []model, err error) {
	caller, err := callerOf(r.Header, holder, "")
	add := func(id, owner string) {
		if !slices.ContainsFunc(all, func(m model) bool { return m.ID == id }) {
			all = append(all, model{ID: id, Object: "model", OwnedBy: owner, Type: "model", DisplayName: id, CreatedAt: time.Unix(0, 0).UTC()})
		}
	}
	anyPrivate := false
	for _, b := range g.calls.Reachable(&caller) {
		add(b.ID, b.Type)
		add(b.Model, b.Type)
		anyPrivate = anyPrivate || b.Private
	}
	if len(all) > 0 {
		add(modelcall.Auto, "lenscol")
		for _, mode := range task.Modes {
			if mode != task.Private || anyPrivate {
				add(string(mode), "lenscol")
			}
		}
	}
	return all, err
}

func (g *gateway) listModels(w http.ResponseWriter, r *http.Request, _ llm.API, holder auth.Principal) error {
	all, err := g.models(r, holder)
	if err != nil {
		return err
	}
	list := map[string]any{"object": "list", "data": all, "has_more": false, "first_id": nil, "last_id": nil}
	if len(all) > 0 {
		list["first_id"], list["last_id"] = all[0].ID, all[len(all)-1].ID
	}
	send(w, http.StatusOK, string(task.Encode(list)))
	return nil
}

func (g *gateway) getModel(w http.ResponseWriter, r *http.Request, _ llm.API, holder auth.Principal) error {
	all, err := g.models(r, holder)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(m model) bool { return m.ID == r.PathValue("model") })
	if at < 0 {
		return modelcall.Refuse(http.StatusNotFound, modelcall.CodeNoModel, "this key has no model %.100q", r.PathValue("model"))
	}
	send(w, http.StatusOK, string(task.Encode(all[at])))
	return nil
}
