// Package saved keeps an instance's saved views, each a chart's question under a name, and its dashboards of them.
package saved

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// View is a chart, a table or a list of turns that was saved.
type View struct {
	Name string `json:"name"`
	// Query is a query string that query.ParseChart reads.
	Query string `json:"query"`
}

// Dashboard names views, in the order in which it shows them.
type Dashboard struct {
	Name  string   `json:"name"`
	Views []string `json:"views"`
}

// All is everything that an instance has saved, by name. It is one record, so no dashboard names a view that is gone.
type All struct {
	Views      []View      `json:"views"`
	Dashboards []Dashboard `json:"dashboards"`
}

var stored = records.Declare(records.Type[All]{Name: "saved views"})

// Keeper reads and changes what is saved.
type Keeper struct {
	Records *records.DB
	Queries *query.Service
	// Aliases returns an id and the pseudonyms that masking gives it.
	Aliases func(id string) []string
}

// List returns all that an instance has saved.
func (k *Keeper) List(ctx context.Context, instance string) (All, error) {
	all, err := stored.At(instance, "all").Read(ctx, k.Records)
	if errors.Is(err, records.ErrNotFound) {
		all = &All{}
	} else if err != nil {
		return All{}, err
	}
	return All{append([]View{}, all.Views...), append([]Dashboard{}, all.Dashboards...)}, nil
}

// Change makes all of some edits, or none.
func (k *Keeper) Change(instance string, edit func(*All) error) error {
	ref := stored.At(instance, "all")
	return k.Records.Update(func(tx *records.Tx) error {
		all, err := ref.GetOrZero(tx)
		if err == nil {
			err = edit(all)
		}
		if err == nil {
			ref.Put(tx, all)
		}
		return err
	}, ref)
}

func byName(a, b string) int {
	return cmp.Or(cmp.Compare(strings.ToLower(a), strings.ToLower(b)), cmp.Compare(a, b))
}

func (a *All) findView(name string) (int, bool) {
	return slices.BinarySearchFunc(a.Views, name, func(v View, name string) int { return byName(v.Name, name) })
}

func (a *All) findDashboard(name string) (int, bool) {
	return slices.BinarySearchFunc(a.Dashboards, name, func(d Dashboard, name string) int { return byName(d.Name, name) })
}

// View returns the one of a name.
func (a *All) View(name string) (View, error) {
	if i, found := a.findView(name); found {
		return a.Views[i], nil
	}
	return View{}, refusal.NotFound("there is no saved view named %q", name)
}

// Dashboard returns the one of a name.
func (a *All) Dashboard(name string) (Dashboard, error) {
	if i, found := a.findDashboard(name); found {
		return a.Dashboards[i], nil
	}
	return Dashboard{}, refusal.NotFound("there is no dashboard named %q", name)
}

// SetView creates or replaces a view.
func (a *All) SetView(v View) error {
	if err := cmp.Or(refusal.UnlessName("a view", v.Name), v.check()); err != nil {
		return err
	}
	switch i, found := a.findView(v.Name); {
	case found:
		a.Views[i] = v
	case len(a.Views) >= limits.SavedViews:
		return refusal.Conflict("an instance has at most %d saved views: delete one first", limits.SavedViews)
	default:
		a.Views = slices.Insert(a.Views, i, v)
	}
	return nil
}

func (v View) check() error {
	if len(v.Query) > limits.SavedViewBytes {
		return refusal.Invalid("the query of a view has at most %d bytes", limits.SavedViewBytes)
	}
	values, err := url.ParseQuery(v.Query)
	if err != nil {
		return refusal.Invalid("the query of a view is a query string, such as measure=costUsd&by=release&range=7d")
	}
	_, err = query.ParseChart(values)
	return err
}

// DeleteView also takes the view off every dashboard.
func (a *All) DeleteView(name string) error {
	_, err := a.View(name)
	a.Views = slices.DeleteFunc(a.Views, func(v View) bool { return v.Name == name })
	for i := range a.Dashboards {
		a.Dashboards[i].Views = slices.DeleteFunc(a.Dashboards[i].Views, func(view string) bool { return view == name })
	}
	return err
}

// SetDashboard creates or replaces a dashboard. A view that it names twice is shown once.
func (a *All) SetDashboard(d Dashboard) error {
	if err := refusal.UnlessName("a dashboard", d.Name); err != nil {
		return err
	}
	views := []string{}
	for _, name := range d.Views {
		if _, err := a.View(name); err != nil {
			return refusal.Invalid("%s", err)
		} else if !slices.Contains(views, name) {
			views = append(views, name)
		}
	}
	d.Views = views
	switch i, found := a.findDashboard(d.Name); {
	case len(views) > limits.DashboardViews:
		return refusal.Invalid("a dashboard has at most %d views", limits.DashboardViews)
	case found:
		a.Dashboards[i] = d
	case len(a.Dashboards) >= limits.Dashboards:
		return refusal.Conflict("an instance has at most %d dashboards: delete one first", limits.Dashboards)
	default:
		a.Dashboards = slices.Insert(a.Dashboards, i, d)
	}
	return nil
}

// DeleteDashboard keeps its views.
func (a *All) DeleteDashboard(name string) error {
	_, err := a.Dashboard(name)
	a.Dashboards = slices.DeleteFunc(a.Dashboards, func(d Dashboard) bool { return d.Name == name })
	return err
}
