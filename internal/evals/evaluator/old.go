package evaluator

import (
	"context"
	"errors"
	"slices"

	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/router/task"
)

// Backfill is what scoring old turns or sessions takes.
type Backfill struct {
	// Count leaves out those that this version has scored, and those outside its sample.
	Count int `json:"count"`
	// CostUSD is an estimate, from the length of some of the prompts.
	CostUSD float64 `json:"costUsd"`
}

// pricedPrompts is how many are read for an estimate.
const pricedPrompts = 40

// ReviewOld says what ScoreOld would do, and calls no model.
func (s *Service) ReviewOld(ctx context.Context, instance, name string, f query.Filter) (Backfill, error) {
	p, refs, err := s.findOld(ctx, instance, name, f)
	if err != nil {
		return Backfill{}, err
	}
	return p.estimate(ctx, refs)
}

// ScoreOld queues the turns that match both a filter and the evaluator's own. The evaluator's budget still holds.
func (s *Service) ScoreOld(ctx context.Context, instance, name string, f query.Filter) (b Backfill, err error) {
	p, refs, err := s.findOld(ctx, instance, name, f)
	if err == nil {
		b, err = p.estimate(ctx, refs)
	}
	const queuedAtOnce = 16 << 10
	for some := range slices.Chunk(refs, queuedAtOnce) {
		if err == nil {
			err = s.Records.Admit(func(tx *records.Tx) error {
				p.queue.add(tx, instance, s.Now(), []dialect.Author{p.evaluators[0].Author()}, some)
				return nil
			})
		}
	}
	return b, err
}

func (s *Service) findOld(ctx context.Context, instance, name string, f query.Filter) (p *pass, refs []catalog.Ref, err error) {
	e, err := s.Get(ctx, instance, name)
	if err == nil && e.Model != "" {
		err = s.Router.Has(e.Model)
	}
	if err == nil {
		p, err = s.newPass(ctx, instance, queueOf(e, true), []dialect.Author{e.Author()})
	}
	if err != nil {
		return nil, nil, err
	} else if len(p.evaluators) == 0 {
		return nil, nil, refusal.Conflict("the evaluator %q has just been changed", name)
	}
	cat, err := s.Archive.Instance(instance).Catalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	var turns []*catalog.Entry
	sessions := map[string]bool{}
	sift := func() bool {
		var targets []*target
		targets, err = p.targets(ctx, cat, turns)
		for _, t := range targets {
			refs = append(refs, t.turn.Ref())
		}
		turns = nil
		return err == nil
	}
	errSearch := p.queries.EachMatch(ctx, f, func(turn *catalog.Entry) bool {
		if e.Sessions && sessions[turn.Session] {
			return true
		} else if e.Sessions {
			sessions[turn.Session] = true
		}
		turns = append(turns, turn)
		return len(turns) < (queue{}).batchSize() || sift()
	})
	if err == nil {
		sift()
	}
	return p, refs, errors.Join(err, errSearch)
}

func (p *pass) estimate(ctx context.Context, refs []catalog.Ref) (Backfill, error) {
	b := Backfill{Count: len(refs)}
	if !p.queue.Judges || len(refs) == 0 {
		return b, nil
	}
	some := make([]catalog.Ref, min(pricedPrompts, len(refs)))
	for i := range some {
		some[i] = refs[i*len(refs)/len(some)]
	}
	targets, err := p.targetsAt(ctx, some)
	var cost task.Money
	for _, t := range targets {
		// One that cannot be read or judged costs nothing.
		if c, err := p.read(ctx, t); err == nil {
			if prompt, err := t.owed[0].check.Prompt(c); err == nil {
				cost += p.Router.Likely(prompt)
			}
		}
	}
	b.CostUSD = cost.USD() * float64(len(refs)) / float64(len(some))
	return b, err
}
