package web

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/query"
)

func experimentLink(name string, pairs ...string) string {
	return link(experimentPath, append([]string{"name", name}, pairs...)...)
}

type experimentsPage struct {
	runs       []*experiment.Experiment
	datasets   []string
	evaluators []evaluator.Status
	// like is what the form starts from: the run that is to be varied, or only its data set.
	like experiment.Spec
}

func experimentsScreen(v *visit) (err error) {
	ctx, instance := v.Context(), v.holder.Instance
	page := experimentsPage{like: experiment.Spec{Dataset: v.params.Get("dataset"), PromptVersion: v.params.Get("prompt")}}
	sets, errSets := v.evals().Datasets.List(ctx, instance)
	for _, set := range sets {
		page.datasets = append(page.datasets, set.Name)
	}
	page.runs, err = v.evals().Experiments.ListWithTotals(ctx, instance, page.like.Dataset)
	if err = cmp.Or(err, errSets); err != nil {
		return err
	}
	if i := slices.IndexFunc(page.runs, func(e *experiment.Experiment) bool { return e.Name == v.params.Get("like") }); i >= 0 {
		page.like = page.runs[i].Spec
	}
	if page.evaluators, err = v.evals().Evaluators.List(ctx, instance); err != nil {
		return err
	}
	return v.show("Experiments", experimentsView(&page))
}

func isRunning(e *experiment.Experiment) bool { return e.State == experiment.Running }

// beginExperiment gives a variation the checks of the run that it varies, which becomes its baseline.
func beginExperiment(v *visit) (err error) {
	spec := experiment.Spec{
		Name: v.typed("name"), Dataset: v.typed("dataset"), Model: v.typed("model"), Prompt: v.typed("prompt"), PromptVersion: v.typed("managed"),
		Temperature: v.number("temperature", "the temperature", &err), BudgetUSD: v.number("budget", "the budget", &err),
		Repeats: int(*cmp.Or(v.number("repeats", "repeats", &err), new(1.0))),
	}
	if err != nil {
		return err
	}
	like := v.params.Get("like")
	if like == "" {
		spec.Checks = []check.Spec{v.typedCheck()}
	} else if varied, err := v.evals().Experiments.Get(v.Context(), v.holder.Instance, like); err != nil {
		return err
	} else {
		spec.Dataset, spec.Checks, spec.MaxTokens = varied.Dataset, varied.Checks, varied.MaxTokens
		spec.Bar.Baseline = like
	}
	for _, name := range v.PostForm["evaluator"] {
		spec.Checks = append(spec.Checks, check.Spec{Kind: experiment.EvaluatorKind, Value: name})
	}
	e, err := v.evals().Experiments.Begin(v.Context(), v.holder.Instance, experiment.Request{Spec: spec})
	if err != nil {
		return err
	}
	return v.redirect(experimentLink(e.Name))
}

type experimentPage struct {
	*experiment.Report
	// others are the runs that it can be compared with.
	others []string
	offset int
}

func experimentScreen(v *visit) error {
	values := maps.Clone(v.params)
	values.Del("name")
	values.Set("limit", strconv.Itoa(query.UsualPage))
	request, err := experiment.ParseReport(v.name(), values)
	if err != nil {
		return err
	}
	page := &experimentPage{offset: request.Offset}
	if page.Report, err = v.evals().Experiments.Report(v.Context(), v.holder.Instance, request); err != nil {
		return err
	}
	runs, err := v.evals().Experiments.List(v.Context(), v.holder.Instance, page.Experiment.Dataset)
	if err != nil {
		return err
	}
	for _, e := range runs {
		if e.Name != v.name() {
			page.others = append(page.others, e.Name)
		}
	}
	return v.show(v.name(), experimentView(page))
}

// pageAt links to the items from an offset on, if there are any.
func (p *experimentPage) pageAt(ctx context.Context, offset int) string {
	if offset < 0 || offset >= p.ItemCount {
		return ""
	}
	return here(ctx, "offset", strconv.Itoa(offset))
}

func stopExperiment(v *visit) error {
	_, err := v.evals().Experiments.Stop(v.Context(), v.holder.Instance, v.name())
	return v.redirectUnless(err, experimentLink(v.name()))
}

func resumeExperiment(v *visit) error {
	e, err := v.evals().Experiments.Get(v.Context(), v.holder.Instance, v.name())
	if err != nil {
		return err
	}
	e.Bar = experiment.Bar{} // it keeps its own, whose baseline may have gone
	if e.BudgetUSD = cmp.Or(v.number("budget", "the budget", &err), e.BudgetUSD); err == nil {
		_, err = v.evals().Experiments.Begin(v.Context(), v.holder.Instance, experiment.Request{Spec: e.Spec})
	}
	return v.redirectUnless(err, experimentLink(v.name()))
}

func deleteExperiment(v *visit) error {
	return v.redirectUnless(v.evals().Experiments.Delete(v.Context(), v.holder.Instance, v.name()), experimentsPath)
}

var (
	findingTones = map[experiment.Outcome]string{experiment.Passed: "good", experiment.Failed: "bad", experiment.Undecided: "warn"}
	verdictTones = map[experiment.Verdict]string{experiment.Improved: "good", experiment.Regressed: "bad"}
)
