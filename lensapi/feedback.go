package lensapi

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
)

func (s *server) addFeedback(r *http.Request) (feedback scores.Feedback, err error) {
	if err := readJSON(r, &feedback); err != nil {
		return feedback, err
	}
	return feedback, s.app.Scores.ScoreTurn(r.Context(), httpkit.Holder(r), pathParam(r, "turnId"), feedback)
}

func (s *server) addSessionFeedback(r *http.Request) (feedback scores.Feedback, err error) {
	if err := readJSON(r, &feedback); err != nil {
		return feedback, err
	}
	return feedback, s.app.Scores.ScoreSession(r.Context(), httpkit.Holder(r), pathParam(r, "sessionId"), feedback)
}

func (s *server) sessionFeedback(r *http.Request) (items[query.Evaluation], error) {
	given, err := s.in(r).SessionFeedback(r.Context(), pathParam(r, "sessionId"))
	return items[query.Evaluation]{given}, err
}
