package lensapi

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/demo"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/evals/review"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

func (s *server) evalOperations() []operation {
	const get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	const datasets, evaluators, experiments = instancePath + "/datasets", instancePath + "/evaluators", instancePath + "/experiments"
	read, full := ownInstance(auth.Read), ownInstance(auth.Full)
	return []operation{
		{get, datasets, read, answer(s.listDatasets)},
		{get, datasets + "/{name}", read, answer(s.datasetItems)},
		{post, datasets + "/{name}", full, answer(s.editDataset)},
		{del, datasets + "/{name}", full, noContent(s.deleteDataset)},
		{post, datasets + "/{name}/import", full, answer(s.importDataset)},
		{post, datasets + "/{name}/turns", full, answer(s.keepTurns)},

		{get, evaluators, read, answer(s.listEvaluators)},
		{put, evaluators + "/{name}", full, answer(s.setEvaluator)},
		{del, evaluators + "/{name}", full, noContent(s.deleteEvaluator)},
		{get, evaluators + "/{name}/agreement", read, answer(s.agreement)},
		{get, evaluators + "/{name}/backfill", read, answer(s.backfill)},
		{post, evaluators + "/{name}/backfill", full, answer(s.backfill)},
		{get, instancePath + "/review", read, answer(s.reviewQueue)},

		{post, instancePath + "/demo/evals", full, noContent(s.addDemoEvals)},

		{get, experiments, read, answer(s.listExperiments)},
		{post, experiments, full, answer(s.beginExperiment)},
		{get, experiments + "/{name}", read, answer(s.experiment)},
		{del, experiments + "/{name}", full, noContent(s.deleteExperiment)},
		{get, experiments + "/{name}/report", read, answer(s.experimentReport)},
		{get, experiments + "/{name}/pending", read, answer(s.pendingTries)},
		{post, experiments + "/{name}/answers", full, answer(s.recordAnswers)},
		{post, experiments + "/{name}/stop", full, answer(s.stopExperiment)},
	}
}

func evalProblem(err error) *httpkit.Problem {
	for kind, problem := range map[error]lens.ProblemType{
		refusal.ErrInvalid: lens.ProblemTypeInvalidData, refusal.ErrNotFound: lens.ProblemTypeNotFound,
		refusal.ErrConflict: lens.ProblemTypeExists, models.ErrInterrupted: lens.ProblemTypeUnavailable,
	} {
		if errors.Is(err, kind) {
			return newProblem(problem, err.Error())
		}
	}
	return nil
}

func noContent(do func(*http.Request) error) httpkit.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // it takes as long as it needs
		err := do(r)
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	}
}

// named returns the instance and the name in a request's path.
func named(r *http.Request) (instance, name string) {
	return pathParam(r, "instanceId"), pathParam(r, "name")
}

// only reads a query string that may have no other parameters than some.
func only(r *http.Request, names ...string) (url.Values, error) {
	return parsed(r, func(values url.Values) (url.Values, error) {
		var found faults
		for name := range values {
			found.check(slices.Contains(names, name), name, "is not a parameter of this request")
		}
		return values, found.err()
	})
}

func (s *server) listDatasets(r *http.Request) (items[dataset.Dataset], error) {
	all, err := s.app.Evals.Datasets.List(r.Context(), pathParam(r, "instanceId"))
	return items[dataset.Dataset]{all}, err
}

func (s *server) datasetItems(r *http.Request) (dataset.Page, error) {
	values, err := only(r, "version", "limit", "cursor")
	version, errVersion := strconv.Atoi(cmp.Or(values.Get("version"), "0"))
	limit, errLimit := strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(query.UsualPage)))
	var found faults
	found.check(errVersion == nil, "version", "must be a whole number")
	found.check(errLimit == nil && limit >= 1 && limit <= limits.PageItems, "limit", "must be from 1 to "+strconv.Itoa(limits.PageItems))
	if err = cmp.Or(err, found.err()); err != nil {
		return dataset.Page{}, err
	}
	instance, name := named(r)
	return s.app.Evals.Datasets.Items(r.Context(), instance, name, dataset.Read{Version: version, Limit: limit, Cursor: values.Get("cursor")})
}

func (s *server) editDataset(r *http.Request) (dataset.Edited, error) {
	var edit dataset.Edit
	if err := readJSONUpTo(r, limits.DatasetFileBytes, &edit); err != nil {
		return dataset.Edited{}, err
	}
	instance, name := named(r)
	return s.app.Evals.Datasets.Apply(r.Context(), instance, name, edit)
}

func (s *server) importDataset(r *http.Request) (done dataset.Edited, err error) {
	values, err := only(r, "input", "expected", "replace")
	if err != nil {
		return done, err
	}
	var edit dataset.Edit
	if edit.Replace, err = strconv.ParseBool(cmp.Or(values.Get("replace"), "false")); err != nil {
		return done, query.Invalid{{Parameter: "replace", Detail: "must be true or false"}}
	}
	file, err := httpkit.ReadBody(r, limits.DatasetFileBytes)
	if err != nil {
		return done, err
	}
	if edit.Items, err = dataset.Parse(file, dataset.Columns{Input: values.Get("input"), Expected: values.Get("expected")}); err != nil {
		return done, err
	}
	instance, name := named(r)
	return s.app.Evals.Datasets.Apply(r.Context(), instance, name, edit)
}

func (s *server) keepTurns(r *http.Request) (dataset.Edited, error) {
	var keep evals.Keep
	if err := readJSON(r, &keep); err != nil {
		return dataset.Edited{}, err
	}
	instance, name := named(r)
	return s.app.Evals.KeepTurns(r.Context(), instance, name, keep)
}

func (s *server) deleteDataset(r *http.Request) error {
	instance, name := named(r)
	return s.app.Evals.DeleteDataset(r.Context(), instance, name)
}

func (s *server) listEvaluators(r *http.Request) (items[evaluator.Status], error) {
	all, err := s.app.Evals.Evaluators.List(r.Context(), pathParam(r, "instanceId"))
	return items[evaluator.Status]{all}, err
}

func (s *server) setEvaluator(r *http.Request) (*evaluator.Evaluator, error) {
	instance, name := named(r)
	var settings evaluator.Settings
	if err := readJSON(r, &settings); err != nil {
		return nil, err
	} else if settings.Name = cmp.Or(settings.Name, name); settings.Name != name {
		return nil, query.Invalid{{Pointer: "/name", Detail: "must be the name in the path"}}
	}
	return s.app.Evals.Evaluators.Set(instance, settings)
}

func (s *server) deleteEvaluator(r *http.Request) error {
	return s.app.Evals.Evaluators.Delete(named(r))
}

func (s *server) agreement(r *http.Request) (review.Agreement, error) {
	instance, name := named(r)
	e, err := s.app.Evals.Evaluators.Get(r.Context(), instance, name)
	if err != nil {
		return review.Agreement{}, err
	}
	return s.app.Evals.Review.Agreement(r.Context(), instance, e)
}

func (s *server) backfill(r *http.Request) (evaluator.Backfill, error) {
	do := s.app.Evals.Evaluators.ReviewOld
	if r.Method == http.MethodPost {
		do = s.app.Evals.Evaluators.ScoreOld
	}
	f, err := parsed(r, query.ParseFilter)
	if err != nil {
		return evaluator.Backfill{}, err
	}
	instance, name := named(r)
	return do(r.Context(), instance, name, f)
}

func (s *server) reviewQueue(r *http.Request) (review.Waiting, error) {
	queue, err := parsed(r, review.ParseQueue)
	if err != nil {
		return review.Waiting{}, err
	}
	return s.app.Evals.Review.Next(r.Context(), pathParam(r, "instanceId"), queue)
}

func (s *server) addDemoEvals(r *http.Request) error {
	return demo.Evals(r.Context(), s.app.Playground, s.app.Scores, pathParam(r, "instanceId"))
}

func (s *server) listExperiments(r *http.Request) (all items[*experiment.Experiment], err error) {
	values, err := only(r, "dataset")
	if err == nil {
		all.Items, err = s.app.Evals.Experiments.ListWithTotals(r.Context(), pathParam(r, "instanceId"), values.Get("dataset"))
	}
	return all, err
}

func (s *server) beginExperiment(r *http.Request) (*experiment.Experiment, error) {
	var request experiment.Request
	if err := readJSON(r, &request); err != nil {
		return nil, err
	}
	audit.Note(r.Context(), "%s on %s", request.Name, request.Dataset)
	return s.app.Evals.Experiments.Begin(r.Context(), pathParam(r, "instanceId"), request)
}

func (s *server) experiment(r *http.Request) (*experiment.Experiment, error) {
	instance, name := named(r)
	return s.app.Evals.Experiments.Get(r.Context(), instance, name)
}

func (s *server) deleteExperiment(r *http.Request) error {
	instance, name := named(r)
	return s.app.Evals.Experiments.Delete(r.Context(), instance, name)
}

func (s *server) stopExperiment(r *http.Request) (*experiment.Experiment, error) {
	instance, name := named(r)
	return s.app.Evals.Experiments.Stop(r.Context(), instance, name)
}

func (s *server) experimentReport(r *http.Request) (*experiment.Report, error) {
	instance, name := named(r)
	request, err := parsed(r, func(values url.Values) (experiment.ReportRequest, error) { return experiment.ParseReport(name, values) })
	if err != nil {
		return nil, err
	}
	return s.app.Evals.Experiments.Report(r.Context(), instance, request)
}

func (s *server) pendingTries(r *http.Request) (all items[experiment.Try], err error) {
	e, err := s.experiment(r)
	if err == nil {
		all.Items, err = s.app.Evals.Experiments.Pending(r.Context(), pathParam(r, "instanceId"), e)
	}
	return all, err
}

func (s *server) recordAnswers(r *http.Request) (*experiment.Experiment, error) {
	var answers items[experiment.Answer]
	if err := readJSONUpTo(r, limits.DatasetFileBytes, &answers); err != nil {
		return nil, err
	}
	instance, name := named(r)
	return s.app.Evals.Experiments.Record(r.Context(), instance, name, answers.Items)
}
