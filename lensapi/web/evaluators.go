package web

import (
	"net/http"
	"net/url"

	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/review"
	"github.com/lenscol/lenscol/internal/query"
)

func evaluatorLink(name string, pairs ...string) string {
	return link(evaluatorPath, append([]string{"name", name}, pairs...)...)
}

func evaluatorsScreen(v *visit) error {
	all, err := v.evals().Evaluators.List(v.Context(), v.holder.Instance)
	if err != nil {
		return err
	}
	return v.show("Evaluators", evaluatorsView(all))
}

type evaluatorPage struct {
	evaluator.Status
	agreement review.Agreement
	// old is nil until a range has been chosen.
	old *evaluator.Backfill
}

func evaluatorScreen(v *visit) (err error) {
	ctx, instance, page := v.Context(), v.holder.Instance, &evaluatorPage{}
	if page.Status, err = v.evals().Evaluators.Status(ctx, instance, v.name()); err != nil {
		return err
	}
	if page.agreement, err = v.evals().Review.Agreement(ctx, instance, &page.Evaluator); err != nil {
		return err
	}
	if v.params.Has("range") {
		f, err := v.oldTurns()
		if err != nil {
			return err
		}
		old, err := v.evals().Evaluators.ReviewOld(ctx, instance, v.name(), f)
		if page.old = &old; err != nil {
			return err
		}
	}
	return v.show(v.name(), evaluatorView(page))
}

func (v *visit) oldTurns() (query.Filter, error) {
	return query.ParseFilter(url.Values{"range": {v.params.Get("range")}})
}

func backfill(v *visit) error {
	f, err := v.oldTurns()
	if err == nil {
		_, err = v.evals().Evaluators.ScoreOld(v.Context(), v.holder.Instance, v.name(), f)
	}
	return v.redirectUnless(err, evaluatorLink(v.name()))
}

// saveEvaluator changes the one that the address names, and otherwise makes a new one.
func saveEvaluator(v *visit) (err error) {
	settings := evaluator.Settings{
		Spec: v.typedCheck(), Filter: v.typed("filter"), Sessions: v.typed("of") == "sessions", Paused: v.typed("paused") != "",
		Sample: v.number("sample", "the sample", &err), PerDayUSD: v.number("budget", "the budget", &err),
	}
	if settings.Sample != nil {
		*settings.Sample /= 100
	}
	if seconds := v.number("settle", "the time to settle", &err); seconds != nil {
		settings.SettleSeconds = int(*seconds)
	}
	if settings.Name = v.name(); settings.Name == "" {
		settings.Name = v.typed("name")
		if _, absent := v.evals().Evaluators.Get(v.Context(), v.holder.Instance, settings.Name); absent == nil {
			return refusal{http.StatusConflict, "Already exists", "There is an evaluator of this name."}
		}
	}
	if err != nil {
		return err
	}
	saved, err := v.evals().Evaluators.Set(v.holder.Instance, settings)
	if err != nil {
		return err
	}
	return v.redirect(evaluatorLink(saved.Name))
}

func deleteEvaluator(v *visit) error {
	return v.redirectUnless(v.evals().Evaluators.Delete(v.holder.Instance, v.name()), evaluatorsPath)
}
