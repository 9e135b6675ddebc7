// Package app builds lenscol's parts on one store, and hands each what it needs. Every process that serves
// builds all of them, whichever collector components it runs.
package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/alerts"
	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/deletion"
	"github.com/lenscol/lenscol/internal/deletion/holders"
	"github.com/lenscol/lenscol/internal/evals"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/openid"
	"github.com/lenscol/lenscol/internal/playground"
	"github.com/lenscol/lenscol/internal/pricing"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/saved"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/transfer"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/modelcall"
)

// Readers name those of the change log, which every process that serves runs. The holders must come first.
var Readers = []string{holders.ReaderName, evaluator.ReaderName}

// Config is the operator's settings.
type Config struct {
	// Directory holds the owner's key file, unless the environment gives the key.
	Directory string
	Retention archive.Retention
	Masking   mask.Config
	Prices    map[string]price.Price
	Logger    *zap.Logger
	// PublicURL is where browsers reach the UI, and AllowHosts what notices may reach though it is not public.
	PublicURL  string
	AllowHosts []string
	OpenID     openid.Config
	// Now is the clock of retention. It is time.Now unless it is set.
	Now func() time.Time
}

// App is the parts, which are ready from Open until Close.
type App struct {
	Engine  store.Engine
	Records *records.DB
	Locks   jobs.Locks
	// Archive is added to through Intake, and erased from through Deletion.
	Archive *archive.Archive
	Keyring *auth.Keyring
	Audit   audit.Log
	// OpenID and PublicURL are the config's.
	OpenID    openid.Config
	PublicURL string
	// OwnerKeyFile holds the owner's key. It is empty if the environment gave the key.
	OwnerKeyFile string
	// Prices is read, and Pricing changes it.
	Prices      *price.Table
	Pricing     *pricing.Keeper
	Masker      *mask.Masker
	Diagnostics *diagnostics.Board

	Intake     *intake.Intake
	Queries    *query.Service
	Saved      *saved.Keeper
	Scores     *scores.Keeper
	Prompts    *prompts.Keeper
	Evals      *evals.Evals
	Playground *playground.Service
	Deletion   deletion.Store
	Alerts     *alerts.Keeper
	// Router is set while this process runs one. It starts after the doors that show it, as it sends to a pipeline.
	Router atomic.Pointer[engine.Engine]

	holders *holders.Set
	runner  *jobs.Runner
}

// Open builds the parts and starts their jobs. The engine stays the caller's to close.
func Open(ctx context.Context, engine store.Engine, config Config) (*App, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	a := &App{Engine: engine, Records: records.New(engine), Diagnostics: &diagnostics.Board{KeepsNoContent: config.Masking.NoContent}}
	a.Audit, a.OpenID, a.PublicURL = audit.Log{Records: a.Records}, config.OpenID, strings.TrimRight(config.PublicURL, "/")
	a.Locks.DB = a.Records
	if err := a.build(ctx, config); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) build(ctx context.Context, config Config) (err error) {
	if a.Masker, err = mask.New(config.Masking); err != nil {
		return err
	}
	if err := transfer.CheckFinished(ctx, a.Engine); err != nil {
		return err
	}
	if a.Pricing, err = pricing.Open(ctx, a.Records, config.Prices); err != nil {
		return err
	}
	a.Prices = a.Pricing.Table()
	if err := a.openArchive(ctx, config); err != nil {
		return err
	}
	if err := a.openKeyring(config); err != nil {
		return err
	}
	salt, err := a.Keyring.Salt(ctx)
	if err != nil {
		return err
	}
	if a.runner, err = jobs.Start(a.Records, config.Logger); err != nil {
		return err
	}
	aliases := func(id string) []string { return mask.Aliases(id, salt) }
	a.Scores = &scores.Keeper{Records: a.Records, Archive: a.Archive, Masker: a.Masker, Aliases: aliases, Now: config.Now}
	a.Intake = &intake.Intake{Masker: a.Masker, Archive: a.Archive, Scores: a.Scores, Diagnostics: a.Diagnostics}
	a.Queries = query.New(query.Sources{Archive: a.Archive, Prices: a.Prices, Aliases: aliases, Scores: a.Scores})
	a.Saved = &saved.Keeper{Records: a.Records, Queries: a.Queries, Aliases: aliases}
	a.Prompts = &prompts.Keeper{Records: a.Records, Queries: a.Queries}
	a.Evals = evals.Start(evals.Parts{
		Engine: a.Engine, Records: a.Records, Archive: a.Archive, Keyring: a.Keyring, Intake: a.Intake, Queries: a.Queries,
		Prompts: a.Prompts, Scores: a.Scores, Router: a.modelCalls, Runner: a.runner, Logger: config.Logger, Now: config.Now,
	})
	a.Playground = &playground.Service{Records: a.Records, Archive: a.Archive, Queries: a.Queries, Prompts: a.Prompts, Evals: a.Evals}
	a.holders = &holders.Set{Engine: a.Engine, Archive: a.Archive, Keyring: a.Keyring, Now: config.Now, Holders: []holders.Holder{
		ledger.NewHolder(ledger.New(a.Records, a.runner)), a.Scores, a.Evals, a.Playground, a.Saved,
	}}
	a.Deletion = deletion.Store{Archive: a.Archive, Aliases: aliases, Erased: a.holders.CatchUp, ForgetUsers: a.forgetUsers, CountDerived: a.countDerived}

	a.holders.Start(a.runner)
	a.Scores.Start(a.runner)
	a.runner.EveryInOne(auth.SignInFor, "remove expired sign-ins", a.Keyring.RemoveExpired)
	if a.Records.Shared() {
		a.runner.Every(pricing.RefreshEvery, "read the prices", a.Pricing.Refresh)
	}
	return a.startAlerts(config)
}

func (a *App) modelCalls() *modelcall.Service {
	if router := a.Router.Load(); router != nil {
		return router.Calls
	}
	return nil
}

func (a *App) openArchive(ctx context.Context, config Config) (err error) {
	defaults := deletion.Defaults{Retention: config.Retention, Removal: a.Masker.Removal()}
	if err := deletion.Adopt(ctx, a.Engine, a.Records, defaults, config.Logger); err != nil {
		return err
	}
	a.Archive, err = archive.Open(ctx, a.Engine, archive.Options{
		Logger: config.Logger, Now: config.Now, Retention: defaults.Retention, Removal: defaults.Removal, Amend: scores.Amend(a.Records), Readers: Readers,
	})
	return err
}

func (a *App) openKeyring(config Config) (err error) {
	secret := strings.TrimSpace(os.Getenv(auth.OwnerKeyEnv))
	if secret == "" {
		if secret, err = auth.EnsureOwnerKey(config.Directory); err != nil {
			return fmt.Errorf("the owner's key cannot be kept in the data folder, and %s is not set: %w", auth.OwnerKeyEnv, err)
		}
		a.OwnerKeyFile = auth.OwnerKeyFile(config.Directory)
		config.Logger.Info("The owner's key is in a file", zap.String("path", a.OwnerKeyFile))
	}
	a.Keyring = auth.New(a.Records, secret)
	return nil
}

// Compact also clears what was erased or has expired outside the archive.
func (a *App) Compact(ctx context.Context) error {
	return errors.Join(a.holders.Sweep(ctx), a.Archive.Compact(ctx, nil))
}

// Close stops the jobs, and then the archive.
func (a *App) Close() (err error) {
	if a.holders != nil && a.Engine.Exclusive() { // a command on the stopped store could not finish an erasure
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = a.holders.Sweep(ctx) // the next start does what is left
	}
	if a.Evals != nil {
		a.Evals.Close()
	}
	if a.runner != nil {
		err = a.runner.Close()
	}
	if a.Archive != nil {
		err = errors.Join(err, a.Archive.Close())
	}
	return err
}
