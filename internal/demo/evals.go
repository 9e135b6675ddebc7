package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/playground"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// The names of what Evals adds.
const (
	Dataset  = "demo-returns"
	Before   = "demo-full-prompt"
	After    = "demo-short-prompt"
	Judge    = "demo-resolved"
	ownTurns = "sessionIdPrefix=demo-"
)

// Evals adds to the demo's sessions a data set of their failed turns, two experiments of which the second regresses,
// a judge with labels to measure it by, and a managed prompt. Answers, verdicts and labels are all scripted.
func Evals(ctx context.Context, s *playground.Service, keeper *scores.Keeper, instance string) error {
	e, queries := s.Evals, s.Queries
	_, err := e.KeepTurns(ctx, instance, "demo-bad-turns", evals.Keep{Filter: ownTurns + "&outcome=FAILED"})
	if errors.Is(err, refusal.ErrInvalid) { // they have been erased, or no content is kept
		err = nil
	}
	return errors.Join(err, addExperiments(ctx, e, instance), addJudge(ctx, e, queries, keeper, instance), addPrompt(ctx, s, instance))
}

// returnCase is a question about the shop's rule: 30 days, or 14 for what was bought in a sale.
type returnCase struct {
	thing  string
	days   int
	inSale bool
}

func (c returnCase) question() string {
	return fmt.Sprintf("I bought %s %d days ago%s. Can I still return it?", c.thing, c.days, map[bool]string{true: " in the sale"}[c.inSale])
}

func (c returnCase) answer(knowsSales bool) (verdict, whole string) {
	limit := 30
	if c.inSale && knowsSales {
		limit = 14
	}
	if c.days <= limit {
		return "Yes", fmt.Sprintf("Yes. It can be returned within %d days.", limit)
	}
	return "No", fmt.Sprintf("No. It could be returned within %d days.", limit)
}

func addExperiments(ctx context.Context, e *evals.Evals, instance string) error {
	var cases []returnCase
	edit := dataset.Edit{Description: new("Questions about returns, for the demo"), Replace: true}
	for _, thing := range []string{"a tent", "a stove", "a jacket", "a lantern", "a rucksack", "a kayak"} {
		for _, days := range []int{3, 12, 18, 27, 41} {
			for _, inSale := range []bool{false, true} {
				c := returnCase{thing, days, inSale}
				expected, _ := c.answer(true)
				cases, edit.Items = append(cases, c), append(edit.Items, dataset.Item{Input: dataset.JSON(c.question()), Expected: dataset.JSON(expected)})
			}
		}
	}
	if _, err := e.Datasets.Apply(ctx, instance, Dataset, edit); err != nil {
		return err
	}
	for run, name := range []string{Before, After} {
		spec := experiment.Spec{Name: name, Dataset: Dataset, Agent: "a script", Checks: []check.Spec{
			{Name: "correct", Kind: "contains"}, {Name: "gives-the-limit", Kind: "pattern", Value: `\d+ days`},
		}}
		if _, err := e.Experiments.Begin(ctx, instance, experiment.Request{Spec: spec, Replace: true}); err != nil {
			return err
		}
		random, answers := rand.New(rand.NewPCG(1, uint64(run))), make([]experiment.Answer, len(cases))
		for i, c := range cases {
			// The short prompt is quicker, and has lost the rule about sales.
			took := time.Duration(900-300*run+random.IntN(500)) * time.Millisecond
			answers[i] = experiment.Answer{ItemID: edit.Items[i].ID, Started: time.Now().Add(-took), Ended: time.Now()}
			if _, answers[i].Output = c.answer(name == Before); random.IntN(20) == 0 {
				answers[i].Output = "Please ask our staff."
			}
		}
		if _, err := e.Experiments.Record(ctx, instance, name, answers); err != nil {
			return err
		}
	}
	return nil
}

// addJudge scores the newest turns as a lenient judge would, and labels a part of them.
func addJudge(ctx context.Context, e *evals.Evals, queries *query.Service, keeper *scores.Keeper, instance string) error {
	judge, err := e.Evaluators.Set(instance, evaluator.Settings{
		Spec: check.Spec{Name: Judge, Kind: "completion", Model: "a script"}, Filter: ownTurns, Paused: true,
	})
	if err != nil {
		return err
	}
	const judged = 120
	var verdicts, labels []dialect.Authored
	err = queries.Instance(instance).EachMatch(ctx, query.Where("sessionIdPrefix", "demo-"), func(t *catalog.Entry) bool {
		random := rand.New(rand.NewPCG(uint64(t.ID[0]), uint64(t.ID[1])))
		good := t.Outcome == turn.OutcomeCompleted && t.Findings == 0
		score := func(author dialect.Author, passes bool) (a dialect.Authored) {
			a.Turn, a.Name, a.Author, a.HasValue, a.Explanation = t.ID, Judge, author, true, "Scripted for the demo."
			if passes {
				a.Value = 1
			}
			return a
		}
		if verdicts = append(verdicts, score(judge.Author(), good || random.IntN(3) == 0)); random.IntN(5) < 2 {
			labels = append(labels, score(dialect.Author{Kind: dialect.AuthorPerson, Name: "demo"}, good && random.IntN(10) > 0))
		}
		return len(verdicts) < judged
	})
	return errors.Join(err, keeper.Evaluate(ctx, instance, verdicts), keeper.Evaluate(ctx, instance, labels))
}
