package lensapi

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/saved"
)

func (s *server) savedOperations() []operation {
	const get, put, del = http.MethodGet, http.MethodPut, http.MethodDelete
	const views, dashboards = instancePath + "/views", instancePath + "/dashboards"
	read, full := ownInstance(auth.Read), ownInstance(auth.Full)
	return []operation{
		{get, views, read, answer(s.listViews)},
		{get, views + "/{name}", read, answer(s.drawView)},
		{put, views + "/{name}", full, answer(s.setView)},
		{del, views + "/{name}", full, noContent(s.deleteSaved((*saved.All).DeleteView))},
		{get, dashboards, read, answer(s.listDashboards)},
		{get, dashboards + "/{name}", read, answer(s.drawDashboard)},
		{put, dashboards + "/{name}", full, answer(s.setDashboard)},
		{del, dashboards + "/{name}", full, noContent(s.deleteSaved((*saved.All).DeleteDashboard))},
	}
}

func (s *server) listViews(r *http.Request) (items[saved.View], error) {
	all, err := s.app.Saved.List(r.Context(), pathParam(r, "instanceId"))
	return items[saved.View]{all.Views}, err
}

func (s *server) listDashboards(r *http.Request) (items[saved.Dashboard], error) {
	all, err := s.app.Saved.List(r.Context(), pathParam(r, "instanceId"))
	return items[saved.Dashboard]{all.Dashboards}, err
}

func viewingOf(r *http.Request) (saved.Viewing, error) {
	values, err := only(r, "range", "tz")
	return saved.Viewing{Range: values.Get("range"), Zone: values.Get("tz")}, err
}

func (s *server) drawView(r *http.Request) (saved.DrawnView, error) {
	as, err := viewingOf(r)
	if err != nil {
		return saved.DrawnView{}, err
	}
	instance, name := named(r)
	return s.app.Saved.DrawView(r.Context(), instance, name, as)
}

func (s *server) drawDashboard(r *http.Request) (saved.DrawnDashboard, error) {
	as, err := viewingOf(r)
	if err != nil {
		return saved.DrawnDashboard{}, err
	}
	instance, name := named(r)
	return s.app.Saved.DrawDashboard(r.Context(), instance, name, as)
}

var errOtherName = query.Invalid{{Pointer: "/name", Detail: "must be the name in the path"}}

func (s *server) setView(r *http.Request) (saved.View, error) {
	instance, name := named(r)
	view := saved.View{Name: name}
	if err := readJSON(r, &view); err != nil {
		return view, err
	} else if view.Name != name {
		return view, errOtherName
	}
	return view, s.app.Saved.Change(instance, func(all *saved.All) error { return all.SetView(view) })
}

func (s *server) setDashboard(r *http.Request) (stored saved.Dashboard, err error) {
	instance, name := named(r)
	sent := saved.Dashboard{Name: name}
	if err := readJSON(r, &sent); err != nil {
		return stored, err
	} else if sent.Name != name {
		return stored, errOtherName
	}
	err = s.app.Saved.Change(instance, func(all *saved.All) (err error) {
		if err = all.SetDashboard(sent); err == nil {
			stored, err = all.Dashboard(name)
		}
		return err
	})
	return stored, err
}

func (s *server) deleteSaved(remove func(*saved.All, string) error) func(*http.Request) error {
	return func(r *http.Request) error {
		instance, name := named(r)
		return s.app.Saved.Change(instance, func(all *saved.All) error { return remove(all, name) })
	}
}
