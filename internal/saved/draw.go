package saved

import (
	"context"
	"errors"
	"net/url"

	"github.com/lenscol/lenscol/internal/query"
)

// Viewing is what a reader may change of any view. An empty member changes nothing.
type Viewing struct {
	// Range replaces the view's times.
	Range string
	// Zone is where days begin, by its name.
	Zone string
}

// Parameters returns those of the view's chart.
func (v View) Parameters(as Viewing) url.Values {
	values, _ := url.ParseQuery(v.Query) // it was checked when it was saved
	if as.Range != "" {
		values.Del("from")
		values.Del("to")
		values.Set("range", as.Range)
	}
	if as.Zone != "" {
		values.Set("tz", as.Zone)
	}
	return values
}

// DrawnView is a view with its numbers as they are now. On a dashboard it may have a Fault instead.
type DrawnView struct {
	View
	Chart *query.Chart `json:"chart,omitempty"`
	Fault string       `json:"fault,omitempty"`
}

// DrawnDashboard is a dashboard with the numbers of its views.
type DrawnDashboard struct {
	Name  string      `json:"name"`
	Views []DrawnView `json:"views"`
}

// DrawView answers a view's question.
func (k *Keeper) DrawView(ctx context.Context, instance, name string, as Viewing) (DrawnView, error) {
	all, err := k.List(ctx, instance)
	if err != nil {
		return DrawnView{}, err
	}
	return k.draw(ctx, instance, &all, name, as)
}

func (k *Keeper) draw(ctx context.Context, instance string, all *All, name string, as Viewing) (drawn DrawnView, err error) {
	if drawn.View, err = all.View(name); err != nil {
		return drawn, err
	}
	r, err := query.ParseChart(drawn.Parameters(as))
	if err != nil {
		return drawn, err
	}
	chart, err := k.Queries.Instance(instance).Chart(ctx, r)
	if err == nil {
		drawn.Chart = &chart
	}
	return drawn, err
}

// DrawDashboard answers each view's question. One that cannot be asked, as of too many steps, spoils no other.
func (k *Keeper) DrawDashboard(ctx context.Context, instance, name string, as Viewing) (DrawnDashboard, error) {
	board := DrawnDashboard{name, []DrawnView{}}
	if _, err := query.ParseChart(View{}.Parameters(as)); err != nil {
		return board, err
	}
	all, err := k.List(ctx, instance)
	if err != nil {
		return board, err
	}
	d, err := all.Dashboard(name)
	for _, view := range d.Views {
		drawn, err := k.draw(ctx, instance, &all, view, as)
		if faults, isInvalid := errors.AsType[query.Invalid](err); isInvalid {
			drawn.Fault = faults.Error()
		} else if err != nil {
			return board, err
		}
		board.Views = append(board.Views, drawn)
	}
	return board, err
}
