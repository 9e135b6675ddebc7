package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/llm"
)

// Answer is what a client's agent made of a try.
type Answer struct {
	ItemID string `json:"itemId"`
	Repeat int    `json:"repeat,omitzero"`
	Output string `json:"output,omitempty"`
	// Error says why there is no output.
	Error   string    `json:"error,omitempty"`
	Started time.Time `json:"startedAt"`
	Ended   time.Time `json:"endedAt"`
}

// Record makes each answer the root of its try's turn, and grades it with whatever spans the agent has sent by now.
// A try keeps its first result. The client should stop once the experiment is no longer running.
func (s *Service) Record(ctx context.Context, instance, name string, answers []Answer) (*Experiment, error) {
	e, err := s.Get(ctx, instance, name)
	if err != nil {
		return nil, err
	}
	answers, items, err := s.unanswered(ctx, instance, e, answers)
	if err != nil {
		return nil, err
	}
	checks, err := compile(e.Checks)
	if err = cmp.Or(err, s.trace(ctx, instance, e, answers, items)); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var all []graded
	var group errgroup.Group
	group.SetLimit(e.Concurrency)
	for i, answer := range answers {
		group.Go(func() error {
			g, err := s.gradeAnswer(ctx, instance, e, checks, answer, items[i])
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				all = append(all, g)
			}
			return err
		})
	}
	errGrade := group.Wait()
	if e, err = s.store(ctx, instance, e, all); err != nil {
		return nil, err
	} else if errors.Is(errGrade, models.ErrSpent) {
		return s.end(instance, e, Stopped, errGrade.Error())
	} else if errGrade != nil {
		return nil, errGrade
	}
	judges, err := budget.Read(ctx, s.Records, instance, e.account().ID, time.Now(), budget.Ever)
	if err == nil && e.CostUSD+judges[0].Spent.USD() > *e.BudgetUSD {
		return s.end(instance, e, Stopped, fmt.Sprintf("the budget of $%v is spent", *e.BudgetUSD))
	}
	return e, err
}

// unanswered checks answers, and returns those that are wanted with their items.
func (s *Service) unanswered(ctx context.Context, instance string, e *Experiment, answers []Answer) (wanted []Answer, items []*dataset.Item, err error) {
	if e.Model != "" {
		return nil, nil, refusal.Conflict("the server runs the experiment %q itself", e.Name)
	} else if len(answers) > storedAtOnce {
		return nil, nil, refusal.Invalid("a request holds at most %d answers", storedAtOnce)
	}
	ids, refs := make([]string, len(answers)), make([]records.Ref[result], len(answers))
	for i, a := range answers {
		ids[i], refs[i] = a.ItemID, results.At(instance, e.resultID(a.ItemID, a.Repeat))
		switch {
		case a.Repeat < 0 || a.Repeat >= e.Repeats:
			return nil, nil, refusal.Invalid("answer %d has a repeat that is not from 0 to %d", i+1, e.Repeats-1)
		case a.Started.Unix() <= 0 || a.Ended.Before(a.Started):
			return nil, nil, refusal.Invalid("answer %d needs startedAt, and an endedAt that is no earlier", i+1)
		case len(a.Output) > limits.ItemAnswerBytes || len(a.Error) > limits.ItemAnswerBytes:
			return nil, nil, refusal.Invalid("answer %d is larger than %d bytes", i+1, limits.ItemAnswerBytes)
		}
	}
	found, errItems := s.Datasets.Find(ctx, instance, e.DatasetID, e.Version, ids...)
	done, err := records.ReadAll(ctx, s.Records, refs...)
	if err = cmp.Or(errItems, err); err != nil {
		return nil, nil, err
	}
	for i, item := range found {
		if item == nil {
			return nil, nil, refusal.Invalid("answer %d is to an item that the experiment does not have, or that has been erased", i+1)
		} else if done[i] == nil {
			wanted, items = append(wanted, answers[i]), append(items, item)
		}
	}
	return wanted, items, nil
}

// trace stores the roots of some tries' turns.
func (s *Service) trace(ctx context.Context, instance string, e *Experiment, answers []Answer, items []*dataset.Item) error {
	roots := make([]dialect.Root, len(answers))
	for i, a := range answers {
		roots[i] = dialect.Root{
			Name: "experiment " + e.Name, Agent: AgentName, Start: a.Started, End: a.Ended, Labels: e.labels(a.ItemID),
			Input: items[i].Messages(), Output: []dialect.Message{llm.Text(dialect.RoleAssistant, a.Output)}, Error: a.Error,
			Private: items[i].Source.Private,
		}
		roots[i].Turn, roots[i].Span = e.turnOf(a.ItemID, a.Repeat)
	}
	_, err := s.Intake.Ingest(ctx, instance, otlp.Traces, dialect.RootsRequest(roots))
	return err
}

func (s *Service) gradeAnswer(ctx context.Context, instance string, e *Experiment, checks []*check.Check, a Answer, item *dataset.Item) (graded, error) {
	depth, since := query.ToSummary, int64(0)
	for _, c := range checks {
		if c.Depth > query.ToAnswer {
			depth = max(depth, c.Depth)
		}
	}
	if e.Resumed { // the turn may hold the spans of a try that was cut short
		since = a.Started.UnixNano()
	}
	turn, _ := e.turnOf(a.ItemID, a.Repeat)
	subject, err := s.Queries.Instance(instance).ReadSubject(ctx, turn, depth, since)
	if errors.Is(err, query.ErrNotFound) || errors.Is(err, query.ErrDamaged) {
		subject, a.Error = &query.Subject{}, err.Error()
	} else if err != nil {
		return graded{}, err
	}
	// The checks see the answer as it was given, whatever masking keeps of it.
	subject.Gist = conversation.Gist{Question: conversation.Text{Text: item.Question()}, Answer: conversation.Text{Text: a.Output}}
	r := result{Item: a.ItemID, Repeat: a.Repeat, Failed: a.Error != "", LatencyMs: milliseconds(a.Ended.Sub(a.Started)), CostUSD: knownCost(subject.Cost)}
	return s.grade(ctx, instance, e, checks, &check.Case{Subject: subject, Item: item}, r)
}

// knownCost is nil for an agent that sent no model call, as that may only be untraced.
func knownCost(c query.Cost) *float64 {
	if c.ModelCalls == 0 {
		return nil
	}
	return c.CostUSD
}
