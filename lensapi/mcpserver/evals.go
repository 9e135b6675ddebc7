package mcpserver

import (
	"cmp"
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/query"
)

type listEvalsInput struct{ View }

type datasetInput struct {
	Name    string `json:"name"`
	Version int    `json:"version,omitempty" jsonschema:"the latest if absent"`
	Limit   int    `json:"limit,omitempty" jsonschema:"how many items; 10 if absent"`
	Cursor  string `json:"cursor,omitempty" jsonschema:"the nextCursor of the page before"`
	View
}

type experimentInput struct {
	Name     string `json:"name"`
	Baseline string `json:"baseline,omitempty" jsonschema:"another experiment on the same data set, to compare with"`
	Skip     int    `json:"skip,omitempty" jsonschema:"how many items to leave out"`
	Limit    int    `json:"limit,omitempty" jsonschema:"how many items; 10 if absent"`
	View
}

type evaluatorInput struct {
	Name string `json:"name"`
	View
}

// about gives an answer the instance's name in place of its queries.
func about[In any](answer func(ctx context.Context, instance string, in In) (any, error)) func(context.Context, *query.Instance, In) (any, error) {
	return func(ctx context.Context, _ *query.Instance, in In) (any, error) {
		instance, _ := auth.InstanceFrom(ctx)
		return answer(ctx, instance, in)
	}
}

func pageSize(limit int) int { return min(cmp.Or(max(0, limit), usualLimit), limits.PageItems) }

func addEvalTools(t tools, e *evals.Evals) {
	add(t, "list_evals", "List the data sets, the latest experiments, the evaluators, and the models that `lenscol eval` can run.",
		about(func(ctx context.Context, instance string, _ listEvalsInput) (any, error) {
			sets, errSets := e.Datasets.List(ctx, instance)
			runs, errRuns := e.Experiments.ListWithTotals(ctx, instance, "")
			evaluators, err := e.Evaluators.List(ctx, instance)
			all := map[string]any{"datasets": sets, "experiments": runs[:min(len(runs), 2*usualLimit)], "evaluators": evaluators, "models": e.Router.Names()}
			return all, errors.Join(errSets, errRuns, err)
		}))
	add(t, "get_dataset", "Read a data set's items.", about(func(ctx context.Context, instance string, in datasetInput) (any, error) {
		return e.Datasets.Items(ctx, instance, in.Name, dataset.Read{Version: in.Version, Limit: pageSize(in.Limit), Cursor: in.Cursor})
	}))
	add(t, "get_experiment", "Show how a run went, with 95% intervals. With a baseline: the paired change in each score, cost and latency, "+
		"whether it passes the gate, and the items that regressed first.", about(func(ctx context.Context, instance string, in experimentInput) (any, error) {
		return e.Experiments.Report(ctx, instance, experiment.ReportRequest{Name: in.Name, Bar: experiment.Bar{Baseline: in.Baseline}, Offset: max(0, in.Skip), Limit: pageSize(in.Limit)})
	}))
	add(t, "get_evaluator", "Show an evaluator's pass rate, how well it agrees with people, and the rate corrected by their labels.",
		about(func(ctx context.Context, instance string, in evaluatorInput) (any, error) {
			found, err := e.Evaluators.Get(ctx, instance, in.Name)
			if err != nil {
				return nil, err
			}
			return e.Review.Agreement(ctx, instance, found)
		}))
}
