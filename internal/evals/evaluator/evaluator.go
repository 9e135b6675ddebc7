// Package evaluator scores live traffic. An evaluator is a filter and a check: it runs on a sample of the turns
// or sessions that match, once they have settled, and on old ones when it is asked to.
package evaluator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/task"
)

// Settings are an evaluator as a user writes it.
type Settings struct {
	check.Spec
	// Filter is the query string of a search. A session matches if any of its turns does.
	Filter string `json:"filter,omitempty"`
	// Sessions has it score whole sessions, and not turns.
	Sessions bool `json:"sessions,omitzero"`
	// Sample is the share that it scores, which is all unless it is given.
	Sample *float64 `json:"sample,omitzero"`
	// SettleSeconds is how long a turn or session must have been quiet.
	SettleSeconds int `json:"settleSeconds,omitzero"`
	// PerDayUSD is a judge's budget.
	PerDayUSD *float64 `json:"perDayUsd,omitzero"`
	// Paused keeps it from new turns.
	Paused bool `json:"paused,omitzero"`
}

// The defaults. A turn is left longer than SDKs hold spans back, and a session longer than people pause.
const (
	turnSettles    = 15
	sessionSettles = 15 * 60
	longestSettle  = 24 * 60 * 60
	usualPerDayUSD = 1.0
)

// Evaluator is one as it is stored, with every default filled in.
type Evaluator struct {
	Settings
	// Version rises when the check changes.
	Version int `json:"version"`
	// Since is when it began to run as it does now. Turns that came before are old to it.
	Since time.Time `json:"since"`
}

// Author is that of its scores.
func (e *Evaluator) Author() dialect.Author { return e.Spec.Author(strconv.Itoa(e.Version)) }

// samples is the same in every process, and a larger sample holds a smaller one.
func (e *Evaluator) samples(id string) bool {
	if *e.Sample == 1 {
		return true
	}
	sum := sha256.Sum256([]byte(e.Name + "\x00" + id))
	return float64(binary.BigEndian.Uint32(sum[:])) < *e.Sample*(1<<32)
}

func (e *Evaluator) settle() time.Duration { return time.Duration(e.SettleSeconds) * time.Second }

func (e *Evaluator) account() budget.Account {
	account := budget.NewAccount("evaluator/"+e.Name, "the evaluator")
	account.PerDay = task.USD(*cmp.Or(e.PerDayUSD, new(0.0)))
	return account
}

// roster is all of an instance's evaluators, by name.
type roster struct {
	Evaluators []*Evaluator
	// Versions has the last of each name, so that one that is deleted and made again does not pass for the old.
	Versions map[string]int
}

func (r *roster) indexOf(name string) int {
	return slices.IndexFunc(r.Evaluators, func(e *Evaluator) bool { return e.Name == name })
}

var rosters = records.Declare(records.Type[roster]{Name: "evaluators"})

// Service keeps and runs every instance's evaluators.
type Service struct {
	Engine  store.Engine
	Records *records.DB
	Archive *archive.Archive
	Keyring *auth.Keyring
	Queries *query.Service
	Scores  *scores.Keeper
	Router  models.Router
	// IngestBusy adds up the time that this process has spent on ingest.
	IngestBusy func() time.Duration
	Now        func() time.Time
}

func (s *Service) roster(ctx context.Context, instance string) (*roster, error) {
	r, err := rosters.At(instance, "").Read(ctx, s.Records)
	if errors.Is(err, records.ErrNotFound) {
		return &roster{}, nil
	}
	return r, err
}

func errNone(name string) error { return refusal.NotFound("there is no evaluator named %q", name) }

// Get returns an evaluator.
func (s *Service) Get(ctx context.Context, instance, name string) (*Evaluator, error) {
	r, err := s.roster(ctx, instance)
	if err != nil {
		return nil, err
	}
	if i := r.indexOf(name); i >= 0 {
		return r.Evaluators[i], nil
	}
	return nil, errNone(name)
}

// Status is an evaluator with what it is doing.
type Status struct {
	Evaluator
	SpentTodayUSD float64 `json:"spentTodayUsd"`
	// OldWaiting counts the old turns or sessions that it was asked to score, and has yet to.
	OldWaiting int `json:"oldWaiting"`
}

// List returns an instance's evaluators.
func (s *Service) List(ctx context.Context, instance string) (all []Status, err error) {
	r, err := s.roster(ctx, instance)
	if err != nil {
		return nil, err
	}
	waiting, err := s.oldWaiting(ctx, instance)
	if err != nil {
		return nil, err
	}
	for _, e := range r.Evaluators {
		today, err := budget.Read(ctx, s.Records, instance, e.account().ID, time.Now(), budget.Day)
		if err != nil {
			return nil, err
		}
		all = append(all, Status{*e, today[0].Spent.USD(), waiting[e.Author()]})
	}
	return all, nil
}

// Status returns one of List's.
func (s *Service) Status(ctx context.Context, instance, name string) (Status, error) {
	all, err := s.List(ctx, instance)
	if i := slices.IndexFunc(all, func(e Status) bool { return e.Name == name }); i >= 0 {
		return all[i], nil
	}
	return Status{}, cmp.Or(err, errNone(name))
}

// ParseFilter reads the query string of a search.
func ParseFilter(text string) (query.Filter, error) {
	values, err := url.ParseQuery(text)
	if err != nil {
		return query.Filter{}, refusal.Invalid("the filter is not a query string, such as agentId=support&outcome=COMPLETED")
	}
	return query.ParseFilter(values)
}

// complete checks settings, and fills in their defaults.
func (s *Service) complete(settings Settings) (Settings, error) {
	c, err := check.Compile(settings.Spec, false)
	if err != nil {
		return settings, err
	}
	settings.Spec, settings.Sample = c.Spec, cmp.Or(settings.Sample, new(1.0))
	settings.Filter = strings.TrimPrefix(strings.TrimSpace(settings.Filter), "?")
	if settings.Sessions {
		settings.SettleSeconds = cmp.Or(settings.SettleSeconds, sessionSettles)
	}
	settings.SettleSeconds = cmp.Or(settings.SettleSeconds, turnSettles)
	switch _, err = ParseFilter(settings.Filter); {
	case err != nil:
	case !(*settings.Sample > 0 && *settings.Sample <= 1):
		err = refusal.Invalid("the sample must be above 0 and at most 1, such as 0.1 for a tenth")
	case settings.SettleSeconds < 0 || settings.SettleSeconds > longestSettle:
		err = refusal.Invalid("the time to settle must be from a second to a day")
	case c.Judges():
		settings.PerDayUSD = cmp.Or(settings.PerDayUSD, new(usualPerDayUSD))
		if err = models.Budget("the budget for a day", *settings.PerDayUSD); err == nil && !settings.Paused {
			err = s.Router.Has(c.Model)
		}
	default:
		settings.PerDayUSD = nil
	}
	return settings, err
}

// Set creates an evaluator, or replaces the one of its name.
func (s *Service) Set(instance string, settings Settings) (saved *Evaluator, err error) {
	if settings, err = s.complete(settings); err != nil {
		return nil, err
	}
	err = s.change(instance, func(r *roster) error {
		saved = &Evaluator{settings, r.Versions[settings.Name] + 1, s.Now().UTC()}
		if i := r.indexOf(settings.Name); i >= 0 {
			old := r.Evaluators[i]
			if r.Evaluators = slices.Delete(r.Evaluators, i, i+1); old.Spec == settings.Spec && old.Sessions == settings.Sessions {
				saved.Version = old.Version
			}
			if old.Filter == settings.Filter && *old.Sample >= *settings.Sample && old.Version == saved.Version && !old.Paused {
				saved.Since = old.Since
			}
		}
		if r.Evaluators = append(r.Evaluators, saved); len(r.Evaluators) > limits.Evaluators {
			return refusal.Invalid("an instance has at most %d evaluators", limits.Evaluators)
		}
		slices.SortFunc(r.Evaluators, func(a, b *Evaluator) int { return cmp.Compare(a.Name, b.Name) })
		r.Versions[saved.Name] = saved.Version
		return nil
	})
	return saved, err
}

// Delete removes an evaluator. Its scores stay.
func (s *Service) Delete(instance, name string) error {
	return s.change(instance, func(r *roster) error {
		i := r.indexOf(name)
		if i < 0 {
			return errNone(name)
		}
		r.Evaluators = slices.Delete(r.Evaluators, i, i+1)
		return nil
	})
}

func (s *Service) change(instance string, edit func(*roster) error) error {
	ref := rosters.At(instance, "")
	return s.Records.Update(func(tx *records.Tx) error {
		r, err := ref.GetOrZero(tx)
		if err != nil {
			return err
		} else if r.Versions == nil {
			r.Versions = map[string]int{}
		}
		if err = edit(r); err == nil {
			ref.Put(tx, r)
		}
		return err
	}, ref)
}
