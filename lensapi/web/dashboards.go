package web

import (
	"slices"

	evalrefusal "github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/saved"
)

func dashboardLink(name string) string { return link(dashboardPath, "name", name) }

// viewLink opens a saved view on the chart page.
func viewLink(view saved.View, as saved.Viewing) string {
	return rangedLink(chartPath, view.Parameters(as), viewParam, view.Name)
}

func (v *visit) saved() (saved.All, error) {
	return v.site.App.Saved.List(v.Context(), v.holder.Instance)
}

func (v *visit) changeSaved(edit func(*saved.All) error) error {
	return v.site.App.Saved.Change(v.holder.Instance, edit)
}

func dashboardsScreen(v *visit) error {
	all, err := v.saved()
	if err != nil {
		return err
	}
	return v.show("Dashboards", dashboardsView(&all))
}

func dashboardScreen(v *visit) error {
	all, err := v.saved()
	if err != nil {
		return err
	}
	d, err := all.Dashboard(v.name())
	if err != nil {
		return err
	}
	return v.show(d.Name, dashboardView(&all, d, saved.Viewing{Range: v.params.Get("range")}))
}

// saveView replaces only the view that was opened, so that a name that is taken loses nobody's chart.
func saveView(v *visit) error {
	view, board := saved.View{Name: v.typed("name"), Query: v.PostFormValue("query")}, v.typed("dashboard")
	err := v.changeSaved(func(all *saved.All) error {
		if _, err := all.View(view.Name); err == nil && view.Name != v.PostFormValue("opened") {
			return evalrefusal.Conflict("there is a view named %q already: choose another name, or open that one to change it", view.Name)
		}
		if err := all.SetView(view); err != nil || board == "" {
			return err
		}
		d, _ := all.Dashboard(board) // one that is not there is made
		return all.SetDashboard(saved.Dashboard{Name: board, Views: append(d.Views, view.Name)})
	})
	if board == "" {
		return v.redirectUnless(err, dashboardsPath)
	}
	return v.redirectUnless(err, dashboardLink(board))
}

func deleteView(v *visit) error {
	return v.redirectUnless(v.changeSaved(func(all *saved.All) error { return all.DeleteView(v.name()) }), dashboardsPath)
}

func createDashboard(v *visit) error {
	name := v.typed("name")
	return v.redirectUnless(v.changeSaved(func(all *saved.All) error {
		if _, err := all.Dashboard(name); err == nil {
			return evalrefusal.Conflict("there is a dashboard named %q already", name)
		}
		return all.SetDashboard(saved.Dashboard{Name: name})
	}), dashboardLink(name))
}

// arrangeDashboard adds a view, takes one off, or moves one forward.
func arrangeDashboard(v *visit) error {
	return v.redirectUnless(v.changeSaved(func(all *saved.All) error {
		d, err := all.Dashboard(v.name())
		if err != nil {
			return err
		}
		if name := v.PostFormValue("add"); name != "" {
			d.Views = append(d.Views, name)
		}
		if i := slices.Index(d.Views, v.PostFormValue("earlier")); i > 0 {
			d.Views[i-1], d.Views[i] = d.Views[i], d.Views[i-1]
		}
		d.Views = slices.DeleteFunc(d.Views, func(name string) bool { return name == v.PostFormValue("remove") })
		return all.SetDashboard(d)
	}), linkWith(dashboardPath, v.params))
}

func deleteDashboard(v *visit) error {
	return v.redirectUnless(v.changeSaved(func(all *saved.All) error { return all.DeleteDashboard(v.name()) }), dashboardsPath)
}
