package lensapi

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/alerts"
	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/query"
)

func (s *server) alertOperations() []operation {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	const alert, destination = instancePath + "/alerts/{alertName}", instancePath + "/destinations/{destinationName}"
	read, full := ownInstance(auth.Read), ownInstance(auth.Full)
	return []operation{
		{get, instancePath + "/alerts", read, answer(s.listAlerts)},
		{post, instancePath + "/alerts", full, s.createAlert},
		{get, alert, read, answer(s.getAlert)},
		{put, alert, full, answer(s.putAlert)},
		{del, alert, full, noContent(s.deleteAlert)},
		{put, alert + "/silence", full, answer(s.silenceAlert)},
		{del, alert + "/silence", full, answer(s.silenceAlert)},
		{get, instancePath + "/alert-history", read, answer(s.alertHistory)},
		{post, instancePath + "/alert-backtest", read, answer(s.backtest)},
		{get, instancePath + "/destinations", read, answer(s.listDestinations)},
		{post, instancePath + "/destinations", full, s.addDestination},
		{del, destination, full, noContent(s.removeDestination)},
		{post, destination + "/test", full, answer(s.testDestination)},
	}
}

func (s *server) alerts(r *http.Request) *alerts.Instance {
	return s.app.Alerts.In(httpkit.Holder(r).Instance)
}

func (s *server) listAlerts(r *http.Request) (items[alerts.Alert], error) {
	list, err := s.alerts(r).List(r.Context())
	return items[alerts.Alert]{list}, err
}

func (s *server) createAlert(w http.ResponseWriter, r *http.Request) error {
	var rule alerts.Rule
	if err := readJSON(r, &rule); err != nil {
		return err
	}
	audit.Note(r.Context(), "%s", rule.Name)
	alert, err := s.alerts(r).Create(r.Context(), rule)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusCreated, alert)
}

func (s *server) getAlert(r *http.Request) (alerts.Alert, error) {
	return s.alerts(r).Get(r.Context(), pathParam(r, "alertName"))
}

func (s *server) putAlert(r *http.Request) (alerts.Alert, error) {
	rule := alerts.Rule{Name: pathParam(r, "alertName")}
	if err := readJSON(r, &rule); err != nil {
		return alerts.Alert{}, err
	}
	if rule.Name != pathParam(r, "alertName") {
		return alerts.Alert{}, query.Invalid{{Pointer: "/name", Detail: "must be the name in the path, or be left out"}}
	}
	return s.alerts(r).Put(r.Context(), rule)
}

func (s *server) deleteAlert(r *http.Request) error {
	return s.alerts(r).Delete(pathParam(r, "alertName"))
}

func (s *server) silenceAlert(r *http.Request) (alerts.Alert, error) {
	var silence struct {
		For string `json:"for"`
	}
	if r.Method == http.MethodPut {
		if err := readJSON(r, &silence); err != nil {
			return alerts.Alert{}, err
		}
		if silence.For == "" {
			return alerts.Alert{}, query.Invalid{{Pointer: "/for", Detail: "must be a period, such as 2h"}}
		}
	}
	return s.alerts(r).Silence(r.Context(), pathParam(r, "alertName"), silence.For)
}

func (s *server) alertHistory(r *http.Request) (items[alerts.Episode], error) {
	list, err := s.alerts(r).History(r.Context(), r.URL.Query().Get("alert"))
	return items[alerts.Episode]{list}, err
}

func (s *server) backtest(r *http.Request) (alerts.Backtest, error) {
	var rule alerts.Rule
	if err := readJSON(r, &rule); err != nil {
		return alerts.Backtest{}, err
	}
	return s.alerts(r).Backtest(r.Context(), rule)
}

func (s *server) listDestinations(r *http.Request) (items[alerts.Destination], error) {
	list, err := s.alerts(r).Destinations(r.Context())
	return items[alerts.Destination]{list}, err
}

func (s *server) addDestination(w http.ResponseWriter, r *http.Request) error {
	var target alerts.Target
	if err := readJSON(r, &target); err != nil {
		return err
	}
	audit.Note(r.Context(), "%s", target.Name)
	destination, err := s.alerts(r).AddDestination(r.Context(), target)
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusCreated, destination)
}

func (s *server) removeDestination(r *http.Request) error {
	return s.alerts(r).RemoveDestination(r.Context(), pathParam(r, "destinationName"))
}

func (s *server) testDestination(r *http.Request) (alerts.Destination, error) {
	return s.alerts(r).TestDestination(r.Context(), pathParam(r, "destinationName"))
}
