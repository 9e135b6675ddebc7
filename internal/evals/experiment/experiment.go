// Package experiment runs a data set's items through a model or the user's own agent, and compares two runs. Each
// try of an item is a turn with the experiment's label. A result holds only its figures, so it can outlive the turn.
//
// The server runs a model's experiment. It never runs a command or calls a user's URL: a client asks for the
// pending tries, and records the answers.
package experiment

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/evaluator"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/storage/archive"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/task"
)

// Spec is an experiment as a user writes it.
type Spec struct {
	// Name is made from the data set's and the time, unless it is given.
	Name    string `json:"name,omitempty"`
	Dataset string `json:"dataset"`
	// Version is the data set's latest, unless it is given.
	Version int `json:"datasetVersion,omitzero"`
	// Model is a backend of the router, by its id or its model.
	Model string `json:"model,omitempty"`
	// Prompt is the user's message if it has variables such as {{input}}, and otherwise the system's.
	Prompt string `json:"prompt,omitempty"`
	// PromptVersion stands in for Prompt. It is given as NAME, NAME@LABEL or NAME@VERSION, and kept as the last.
	PromptVersion string   `json:"promptVersion,omitempty"`
	Temperature   *float64 `json:"temperature,omitzero"`
	MaxTokens     int64    `json:"maxTokens,omitzero"`
	// Agent stands in for Model, and names what a client runs.
	Agent   string       `json:"agent,omitempty"`
	Checks  []check.Spec `json:"checks,omitempty"`
	Repeats int          `json:"repeats,omitzero"`
	// Concurrency, BudgetUSD and Bar may change when it is resumed.
	Concurrency int      `json:"concurrency,omitzero"`
	BudgetUSD   *float64 `json:"budgetUsd,omitzero"`
	Bar         Bar      `json:"bar,omitzero"`
}

const (
	usualConcurrency = 8
	usualBudgetUSD   = 10.0
)

// State is where an experiment stands.
type State string

// The states. One that was stopped can be resumed.
const (
	Running  State = "running"
	Finished State = "finished"
	Stopped  State = "stopped"
)

// Experiment is one run, with every default filled in.
type Experiment struct {
	Spec
	// Template is PromptVersion as it was resolved when the experiment began.
	Template *prompts.Template `json:"template,omitzero"`
	// ID tells it from an earlier one of the same name.
	ID        string `json:"id"`
	DatasetID string `json:"datasetId"`
	// BaselineID tells its bar's baseline from a later run of that name.
	BaselineID string `json:"baselineId,omitempty"`
	State      State  `json:"state"`
	// Reason says why it stopped.
	Reason  string    `json:"reason,omitempty"`
	Resumed bool      `json:"resumed,omitzero"`
	Created time.Time `json:"createdAt"`
	// Tries is its items times its repeats. Errors counts those of Done that got no answer.
	Tries  int `json:"tries"`
	Done   int `json:"done"`
	Errors int `json:"errors"`
	// Sums has the sum of each check's scores.
	Sums map[string]float64 `json:"sums,omitempty"`
	// Scored counts the tries in each sum of a linked run, whose totals are read from its turns and never stored.
	Scored map[string]int `json:"scored,omitempty"`
	// CostUSD is what the answers are known to have cost, without the judges.
	CostUSD float64 `json:"costUsd"`
	// Linked is set if a client makes the run by itself.
	Linked *Linked `json:"linked,omitzero"`
}

func (e *Experiment) account() budget.Account {
	account := budget.NewAccount("experiment/"+e.ID, "the experiment")
	account.InAll = task.USD(*e.BudgetUSD)
	return account
}

// experiments is under each one's name.
var experiments = records.Declare(records.Type[Experiment]{Name: "experiment"})

// Service keeps and runs every instance's experiments.
type Service struct {
	Records    *records.DB
	Archive    *archive.Archive
	Intake     *intake.Intake
	Queries    *query.Service
	Scores     *scores.Keeper
	Prompts    *prompts.Keeper
	Datasets   *dataset.Store
	Evaluators *evaluator.Service
	Router     models.Router
	Runner     *jobs.Runner
	Logger     *zap.Logger

	mu sync.Mutex
	// running ends each run of this process, by its experiment's id. It is nil once the service has closed.
	running map[string]context.CancelFunc
	ended   sync.WaitGroup
}

func notFound(name string, err error) error {
	if errors.Is(err, records.ErrNotFound) {
		return refusal.NotFound("there is no experiment named %q", name)
	}
	return err
}

// Get returns an experiment.
func (s *Service) Get(ctx context.Context, instance, name string) (*Experiment, error) {
	e, err := experiments.At(instance, name).Read(ctx, s.Records)
	return e, notFound(name, err)
}

// List returns an instance's experiments, newest first: all, or those on a data set.
func (s *Service) List(ctx context.Context, instance, set string) ([]*Experiment, error) {
	all, err := experiments.List(ctx, s.Records, records.Range{Instance: instance})
	slices.SortFunc(all, func(a, b *Experiment) int { return b.Created.Compare(a.Created) })
	return slices.DeleteFunc(all, func(e *Experiment) bool { return set != "" && e.Dataset != set }), err
}

func compile(specs []check.Spec) (checks []*check.Check, err error) {
	if len(specs) > limits.Evaluators {
		return nil, refusal.Invalid("an experiment has at most %d checks", limits.Evaluators)
	}
	for _, spec := range specs {
		c, err := check.Compile(spec, true)
		switch {
		case err != nil:
			return nil, err
		case slices.Contains(ownMeasures, c.Name):
			return nil, refusal.Invalid("every experiment measures %s, so a check needs another name", c.Name)
		case slices.ContainsFunc(checks, func(other *check.Check) bool { return other.Name == c.Name }):
			return nil, refusal.Invalid("two checks are named %q: give each a name of its own", c.Name)
		}
		checks = append(checks, c)
	}
	return checks, nil
}

// withEvaluators stands a check in for each that is given only by an evaluator's name.
func (s *Service) withEvaluators(ctx context.Context, instance string, specs []check.Spec) ([]check.Spec, error) {
	specs = slices.Clone(specs)
	for i, spec := range specs {
		if spec.Kind != EvaluatorKind {
			continue
		}
		e, err := s.Evaluators.Get(ctx, instance, spec.Value)
		if err != nil {
			return nil, err
		}
		specs[i] = e.Spec
	}
	return specs, nil
}

// EvaluatorKind is the kind of a check whose value names an evaluator. The experiment takes that one's check as it is now.
const EvaluatorKind = "evaluator"

// complete checks a spec, and fills in its defaults.
func (s *Service) complete(ctx context.Context, instance string, spec Spec) (_ Spec, err error) {
	if spec.Checks, err = s.withEvaluators(ctx, instance, spec.Checks); err != nil {
		return spec, err
	}
	checks, err := compile(spec.Checks)
	for i, c := range checks {
		if spec.Checks[i] = c.Spec; c.Judges() {
			err = cmp.Or(err, s.Router.Has(c.Model))
		}
	}
	spec.Name = cmp.Or(spec.Name, dialect.Clip(refusal.AsName(spec.Dataset), 60)+time.Now().UTC().Format("-20060102-150405.000"))
	spec.Repeats, spec.Concurrency = cmp.Or(spec.Repeats, 1), cmp.Or(spec.Concurrency, usualConcurrency)
	spec.BudgetUSD = cmp.Or(spec.BudgetUSD, new(usualBudgetUSD))
	switch err = cmp.Or(err, refusal.UnlessName("an experiment", spec.Name), models.Budget("the budget", *spec.BudgetUSD)); {
	case err != nil:
	case (spec.Model == "") == (spec.Agent == ""):
		err = refusal.Invalid("an experiment runs either a model or an agent")
	case spec.Agent != "" && (spec.Prompt != "" || spec.Temperature != nil || spec.MaxTokens != 0):
		err = refusal.Invalid("a prompt, a temperature and a bound on tokens go with a model")
	case spec.Repeats < 1 || spec.Repeats > limits.ExperimentRepeats:
		err = refusal.Invalid("repeats must be from 1 to %d", limits.ExperimentRepeats)
	case spec.Concurrency < 1 || spec.Concurrency > limits.ExperimentConcurrency:
		err = refusal.Invalid("concurrency must be from 1 to %d", limits.ExperimentConcurrency)
	case slices.ContainsFunc(spec.Bar.Thresholds, func(t Threshold) bool { return t.Measure == "" }):
		err = refusal.Invalid("a threshold needs the name of a measure")
	case spec.MaxTokens < 0, spec.Temperature != nil && !(*spec.Temperature >= 0 && *spec.Temperature <= 2):
		err = refusal.Invalid("the temperature must be from 0 to 2, and the bound on tokens above 0")
	case spec.Model != "":
		err = s.Router.Has(spec.Model)
	}
	return spec, err
}

// Request asks for an experiment.
type Request struct {
	Spec
	// Replace deletes the experiment of its name first.
	Replace bool `json:"replace,omitzero"`
}

// Begin starts an experiment, or resumes the unfinished one of its name.
func (s *Service) Begin(ctx context.Context, instance string, request Request) (e *Experiment, err error) {
	spec, template, err := s.withPrompt(ctx, instance, request.Spec)
	if err == nil {
		spec, err = s.complete(ctx, instance, spec)
	}
	if err != nil {
		return nil, err
	}
	if begun, err := s.Get(ctx, instance, spec.Name); err == nil && !request.Replace && begun.Dataset == spec.Dataset {
		spec.Version = cmp.Or(spec.Version, begun.Version)
	}
	set, err := s.Datasets.Items(ctx, instance, spec.Dataset, dataset.Read{Version: spec.Version})
	if err != nil {
		return nil, err
	}
	if err := suits(spec, template, set.Items); err != nil {
		return nil, err
	}
	baselineID, err := s.baselineID(ctx, instance, spec, set.Dataset.ID)
	if err != nil {
		return nil, err
	}
	if request.Replace {
		if err := s.Delete(ctx, instance, spec.Name); err != nil && !errors.Is(err, refusal.ErrNotFound) {
			return nil, err
		}
	}
	ref := experiments.At(instance, spec.Name)
	err = s.Records.Admit(func(tx *records.Tx) (err error) {
		if e, err = ref.GetOrZero(tx); err != nil {
			return err
		} else if e.ID == "" {
			*e = Experiment{Spec: spec, Template: template, ID: rand.Text(), DatasetID: set.Dataset.ID, Created: time.Now().UTC()}
			e.Version = set.Version
		} else if err := e.resume(spec); err != nil {
			return err
		}
		e.BaselineID = cmp.Or(baselineID, e.BaselineID)
		// Items may have been erased since it was begun.
		if e.Tries = len(set.Items) * spec.Repeats; e.Done >= e.Tries {
			e.State = Finished
			ref.Put(tx, e)
			leases.At(e.ID).Delete(tx)
			return nil
		}
		if e.State != Running && e.Model != "" {
			leases.At(e.ID).Put(tx, leases.New(s.Runner, leased{instance, e.Name}))
			tx.AfterCommit(func() { s.launch(e.ID, leased{instance, e.Name}) })
		}
		e.State, e.Reason = Running, ""
		ref.Put(tx, e)
		return nil
	}, ref)
	return e, err
}

// baselineID refuses, before a run is paid for, a baseline that it could not be compared with.
func (s *Service) baselineID(ctx context.Context, instance string, spec Spec, datasetID string) (string, error) {
	switch spec.Bar.Baseline {
	case "":
		return "", nil
	case spec.Name:
		return "", refusal.Invalid("a run cannot be its own baseline")
	}
	baseline, err := s.Get(ctx, instance, spec.Bar.Baseline)
	if err != nil {
		return "", err
	}
	return baseline.ID, baseline.unlessOn(datasetID)
}

func (e *Experiment) unlessOn(datasetID string) error {
	if e.DatasetID != datasetID {
		return refusal.Invalid("the baseline ran on another data set, %q", e.Dataset)
	}
	return nil
}

// suits refuses a spec that no item could be run with.
func suits(spec Spec, template *prompts.Template, items []dataset.Item) (err error) {
	if len(items) == 0 {
		return refusal.Invalid("the data set %q has no items", spec.Dataset)
	} else if len(items)*spec.Repeats > limits.ExperimentTries {
		return refusal.Invalid("an experiment makes at most %d tries, which is its items times its repeats", limits.ExperimentTries)
	}
	for i := range items {
		if _, err = spec.callFor(template, &items[i]); err == nil {
			return nil
		}
	}
	return refusal.Invalid("%s", err)
}

// resume refuses another spec, as one run would then hold the answers of two.
func (e *Experiment) resume(spec Spec) error {
	if len(spec.Checks) == 0 {
		spec.Checks = nil
	}
	spec.Bar = spec.Bar.or(e.Bar)
	if e.Concurrency, e.BudgetUSD, e.Bar, e.Resumed = spec.Concurrency, spec.BudgetUSD, spec.Bar, true; e.State == Finished {
		return refusal.Conflict("the experiment %q has finished: choose another name, or replace it", e.Name)
	} else if !reflect.DeepEqual(e.Spec, spec) {
		return refusal.Conflict("the experiment %q was begun with other settings: choose another name, or replace it", e.Name)
	}
	return nil
}

// Stop stops an experiment that is running. Its results stay.
func (s *Service) Stop(ctx context.Context, instance, name string) (*Experiment, error) {
	e, err := s.Get(ctx, instance, name)
	if err != nil {
		return nil, err
	}
	defer s.cancel(e.ID)
	return s.end(instance, e, Stopped, "it was told to stop")
}

// change edits an experiment, unless it has been deleted or replaced.
func (s *Service) change(instance string, of *Experiment, edit func(*records.Tx, *Experiment) error, expected ...records.Key) (e *Experiment, err error) {
	ref := experiments.At(instance, of.Name)
	err = s.Records.Update(func(tx *records.Tx) (err error) {
		if e, err = ref.Get(tx); err == nil && e.ID != of.ID {
			err = records.ErrNotFound
		}
		if err == nil {
			err = edit(tx, e)
		}
		if err != nil {
			return err
		}
		if e.Done >= e.Tries {
			e.State, e.Reason = Finished, ""
		}
		if ref.Put(tx, e); e.State != Running {
			leases.At(e.ID).Delete(tx)
		}
		return nil
	}, append(expected, ref)...)
	return e, notFound(of.Name, err)
}

func (s *Service) end(instance string, of *Experiment, state State, reason string) (*Experiment, error) {
	return s.change(instance, of, func(_ *records.Tx, e *Experiment) error {
		if e.State == Running {
			e.State, e.Reason = state, reason
		}
		if e.State == Finished {
			e.Tries = e.Done
		}
		return nil
	})
}
