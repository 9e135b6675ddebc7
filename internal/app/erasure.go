package app

import (
	"context"
	"errors"

	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/storage/archive"
)

func (a *App) forgetUsers(ctx context.Context, instance string, users []string) error {
	return errors.Join(a.Saved.ForgetUsers(ctx, instance, users), a.Evals.ForgetUsers(ctx, instance, users), a.Playground.ForgetUsers(ctx, instance, users))
}

func (a *App) countDerived(ctx context.Context, instance string, turns []otlp.TraceID, of archive.Owners) (deletion.Derived, error) {
	owners := dataset.OfUsers(of.Users)
	for _, id := range of.Sessions {
		owners = append(owners, dataset.OfSession(id))
	}
	for _, id := range turns {
		owners = append(owners, dataset.OfTurn(id.String()))
	}
	items, errItems := a.Evals.Datasets.Owned(ctx, instance, owners)
	versions, errVersions := a.Prompts.Owned(ctx, instance, owners)
	runs, errRuns := a.Playground.Owned(ctx, instance, owners)
	views, errViews := a.Saved.CountNaming(ctx, instance, of.Sessions, of.Users)
	return deletion.Derived{Items: len(items), PromptVersions: len(versions), PlaygroundRuns: len(runs), Views: views},
		errors.Join(errItems, errVersions, errRuns, errViews)
}
