package experiment

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/tracing"
)

// leased names an experiment that the server runs.
type leased struct{ Instance, Name string }

// leases is under the id of each such experiment while it is running.
var leases = jobs.DeclareLeases(records.Type[jobs.Lease[leased]]{Name: "experiment lease"})

const adoptEvery = time.Second

// Start takes up the experiments that no living process runs, until Close.
func (s *Service) Start() {
	s.running = map[string]context.CancelFunc{}
	s.Runner.Every(adoptEvery, "resume experiments", func(ctx context.Context) error {
		if s.Router() == nil {
			return nil
		}
		found, err := leases.Claimable(ctx, s.Runner, time.Now())
		for _, lease := range found {
			if leases.Holds(s.Runner, &lease.Lease) || s.Records.Update(func(tx *records.Tx) error {
				_, err := leases.Claim(tx, s.Runner, lease)
				return err
			}) == nil {
				s.launch(lease.ID, lease.State)
			}
		}
		return err
	})
}

// Close interrupts this process's runs, and waits until they have stored what they had.
func (s *Service) Close() {
	s.mu.Lock()
	for _, cancel := range s.running {
		cancel()
	}
	s.running = nil
	s.mu.Unlock()
	s.ended.Wait()
}

func (s *Service) cancel(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[id]; cancel != nil {
		cancel()
	}
}

// launch runs an experiment, unless this process already does. One that ends early is launched again by Start's job.
func (s *Service) launch(id string, l leased) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil || s.running[id] != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.running[id] = cancel
	s.ended.Go(func() {
		defer cancel()
		if err := s.run(ctx, l); err != nil && ctx.Err() == nil && !errors.Is(err, models.ErrInterrupted) && !errors.Is(err, refusal.ErrNotFound) {
			s.Logger.Warn("An experiment was interrupted, and will be resumed", zap.Error(err))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, id)
	})
}

func (s *Service) run(ctx context.Context, l leased) error {
	e, err := s.Get(ctx, l.Instance, l.Name)
	if err != nil || e.State != Running {
		return err
	}
	checks, errChecks := compile(e.Checks)
	tries, err := s.Pending(ctx, l.Instance, e)
	if err = cmp.Or(errChecks, err); err != nil {
		return err
	}
	err = InParallel(ctx, tries, e.Concurrency,
		func(try Try) (graded, error) { return s.ask(ctx, l.Instance, e, checks, try) },
		func(some []graded) error { return s.storeOwn(context.WithoutCancel(ctx), l.Instance, e, some) })
	switch {
	case errors.Is(err, jobs.ErrLost):
		return nil
	case errors.Is(err, models.ErrSpent):
		_, err = s.end(l.Instance, e, Stopped, err.Error())
	case err == nil:
		_, err = s.end(l.Instance, e, Finished, "")
	}
	return err
}

// storeOwn fails with jobs.ErrLost once the experiment has ended, or another process has taken it over.
func (s *Service) storeOwn(ctx context.Context, instance string, e *Experiment, some []graded) error {
	if _, err := s.store(ctx, instance, e, some); err != nil {
		return err
	}
	lease, err := leases.At(e.ID).Read(ctx, s.Records)
	if errors.Is(err, records.ErrNotFound) || err == nil && !leases.Holds(s.Runner, lease) {
		return jobs.ErrLost
	}
	return err
}

// ask makes one try with the model.
func (s *Service) ask(ctx context.Context, instance string, e *Experiment, checks []*check.Check, try Try) (graded, error) {
	r, began := result{Item: try.Item.ID, Repeat: try.Repeat}, time.Now()
	c := &check.Case{Item: try.Item, Subject: &query.Subject{}}
	call, err := e.callFor(e.Template, try.Item)
	if err != nil {
		r.Failed = true
		if err := s.trace(ctx, instance, e, []Answer{{ItemID: r.Item, Repeat: r.Repeat, Error: err.Error(), Started: began, Ended: began}}, []*dataset.Item{try.Item}); err != nil {
			return graded{}, err
		}
		return s.grade(ctx, instance, e, checks, c, r)
	}
	turn, _ := e.turnOf(r.Item, r.Repeat)
	origin := tracing.Origin{Instance: instance, Turn: task.Turn{TraceID: turn.String()}, Agent: AgentName, Labels: e.labels(r.Item), Private: try.Item.Source.Private}
	reply, err := s.Router.Ask(ctx, origin, e.account(), call)
	if errors.Is(err, models.ErrSpent) || errors.Is(err, models.ErrInterrupted) {
		return graded{}, err
	}
	took := time.Since(began)
	r.Failed, r.LatencyMs, r.CostUSD = err != nil, milliseconds(took), new(reply.Cost.USD())

	c.AgentID, c.Outcome, c.DurationMs = AgentName, lens.TurnOutcomeCOMPLETED, new(took.Milliseconds())
	c.CostUSD, c.ModelCalls, c.Models = r.CostUSD, 1, []string{reply.Model}
	if reply.Usage != nil {
		c.Tokens.Total = reply.Usage.Input + reply.Usage.Output
	}
	c.Question.Text, c.Answer.Text = try.Item.Question(), reply.Text()
	for _, m := range append(call.Messages, reply.Message()) {
		c.Messages = append(c.Messages, conversation.Message{Message: m})
	}
	return s.grade(ctx, instance, e, checks, c, r)
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// AgentName is the agent of experiments' turns.
const AgentName = "lenscol-experiment"

func (e *Experiment) labels(item string) map[string]string {
	labels := map[string]string{dialect.ExperimentKey: e.Name, dialect.DatasetKey: e.Dataset, dialect.ItemKey: item}
	if e.PromptVersion != "" {
		maps.Copy(labels, prompts.ParseRef(e.PromptVersion).Attributes())
	}
	return labels
}
