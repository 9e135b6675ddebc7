// Package evals takes a team from a bad turn to a proven fix. It joins data sets, evaluators, review and
// experiments, and does what needs more than one of them.
package evals

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/experiment"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/evals/review"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Parts is what they are built on.
type Parts struct {
	Engine  store.Engine
	Records *records.DB
	Archive *archive.Archive
	Keyring *auth.Keyring
	Intake  *intake.Intake
	Queries *query.Service
	Prompts *prompts.Keeper
	Scores  *scores.Keeper
	Router  models.Router
	Runner  *jobs.Runner
	Logger  *zap.Logger
	Now     func() time.Time
}

// Evals serves every instance.
type Evals struct {
	Datasets    *dataset.Store
	Evaluators  *evaluator.Service
	Experiments *experiment.Service
	Review      *review.Service
	Router      models.Router

	parts Parts
}

// Start builds them, and starts their jobs.
func Start(p Parts) *Evals {
	e := &Evals{Datasets: dataset.New(p.Records, p.Intake.Masker), Review: &review.Service{Queries: p.Queries, Scores: p.Scores}, Router: p.Router, parts: p}
	e.Evaluators = &evaluator.Service{
		Engine: p.Engine, Records: p.Records, Archive: p.Archive, Keyring: p.Keyring, Queries: p.Queries, Scores: p.Scores, Router: p.Router,
		IngestBusy: p.Intake.Busy, Now: p.Now,
	}
	e.Experiments = &experiment.Service{
		Records: p.Records, Archive: p.Archive, Intake: p.Intake, Queries: p.Queries, Scores: p.Scores,
		Prompts: p.Prompts, Datasets: e.Datasets, Evaluators: e.Evaluators, Router: p.Router, Runner: p.Runner, Logger: p.Logger,
	}
	e.Evaluators.Start(p.Runner)
	e.Experiments.Start()
	return e
}

// Close interrupts the experiments that this process runs. The other jobs end with the runner.
func (e *Evals) Close() { e.Experiments.Close() }

// DeleteDataset removes a set that no experiment has run on.
func (e *Evals) DeleteDataset(ctx context.Context, instance, name string) error {
	runs, err := e.Experiments.List(ctx, instance, name)
	if err != nil {
		return err
	} else if len(runs) > 0 {
		return refusal.Conflict("the data set %q has experiments, such as %q: delete them first", name, runs[0].Name)
	}
	return e.Datasets.Delete(ctx, instance, name)
}

// Forget implements holders.Holder. Items stay when their turns expire.
func (e *Evals) Forget(ctx context.Context, in *holders.Instance, removals []changelog.Change) error {
	return e.erase(ctx, in.ID, dataset.ErasedBy(removals))
}

// Expire implements holders.Holder. Nothing here ages.
func (*Evals) Expire(context.Context, *holders.Instance) error { return nil }

// ForgetUsers erases users' items, whose turns may have expired long ago.
func (e *Evals) ForgetUsers(ctx context.Context, instance string, users []string) error {
	return e.erase(ctx, instance, dataset.OfUsers(users))
}

// erase takes the items last, since it is by them that a second try finds the rest.
func (e *Evals) erase(ctx context.Context, instance string, owners []dataset.Owner) error {
	if len(owners) == 0 {
		return nil
	} else if err := e.parts.Prompts.Erase(ctx, instance, owners); err != nil {
		return err
	}
	items, err := e.Datasets.Owned(ctx, instance, owners)
	if err != nil || items == nil {
		return err
	}
	if err := e.Experiments.Forget(ctx, instance, items); err != nil {
		return err
	}
	return errors.Join(e.Datasets.Erase(instance, items), e.parts.Records.Update(func(tx *records.Tx) error {
		new(holders.Instance).Scrub(tx)
		return nil
	}))
}
