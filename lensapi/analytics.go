package lensapi

import (
	"bytes"
	"net/http"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/query"
)

func (s *server) labels(r *http.Request) (query.LabelList, error) {
	return ask(r, query.ParseLabels, s.in(r).Labels)
}

func (s *server) explainTurns(r *http.Request) (query.Explanation, error) {
	return ask(r, query.ParseExplain, s.in(r).Explain)
}

func (s *server) problems(r *http.Request) (query.ProblemList, error) {
	return ask(r, query.ParseList, s.in(r).Problems)
}

func (s *server) promptVersions(r *http.Request) (query.PromptVersionList, error) {
	return ask(r, query.ParseList, s.in(r).PromptVersions)
}

func (s *server) metrics(w http.ResponseWriter, r *http.Request) error {
	filter, err := parsed(r, query.ParseFilter)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := s.in(r).Metrics(r.Context(), filter, &text); err != nil {
		return err
	}
	httpkit.WriteBody(w, http.StatusOK, query.MetricsType, text.Bytes())
	return nil
}
