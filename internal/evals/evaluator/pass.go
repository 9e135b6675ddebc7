package evaluator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/scores"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/router/budget"
)

// ready is an evaluator that can run.
type ready struct {
	*Evaluator
	check  *check.Check
	filter query.Filter
}

// pass takes some turns through evaluators that are all of turns or all of sessions, and settle alike.
type pass struct {
	*Service
	instance   string
	queue      queue
	queries    *query.Instance
	evaluators []*ready

	mu    sync.Mutex
	given []dialect.Authored
	// later has the turns to come back to, by when.
	later map[time.Time][]catalog.Ref
	// spent is the first refusal by the budget, which spares the router the rest.
	spent error
}

// newPass leaves out the evaluators that have been deleted or changed since.
func (s *Service) newPass(ctx context.Context, instance string, q queue, authors []dialect.Author) (*pass, error) {
	p := &pass{Service: s, instance: instance, queue: q, queries: s.Queries.Instance(instance), later: map[time.Time][]catalog.Ref{}}
	r, err := s.roster(ctx, instance)
	if err != nil {
		return nil, err
	}
	for _, e := range r.Evaluators {
		if !slices.Contains(authors, e.Author()) || e.Paused && !q.Old {
			continue
		}
		c, errCheck := check.Compile(e.Spec, false)
		filter, errFilter := ParseFilter(e.Filter)
		if err := errors.Join(errCheck, errFilter); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(filter.Conditions, func(c query.Condition) bool { return c.Field.Param == "kind" }) {
			filter = filter.And("kind", query.AgentTurn)
		}
		p.evaluators = append(p.evaluators, &ready{e, c, filter})
	}
	return p, nil
}

// target is a turn or a session, with the evaluators that have yet to score it.
type target struct {
	// turn is the session's last to arrive, if session is set.
	turn    *catalog.Entry
	session []catalog.Entry
	owed    []*ready
}

func (t *target) id() string {
	if t.session != nil {
		return t.turn.Session
	}
	return string(t.turn.ID[:])
}

func (p *pass) run(ctx context.Context, refs []catalog.Ref) error {
	if len(p.evaluators) == 0 {
		return nil
	}
	targets, err := p.targetsAt(ctx, refs)
	if err != nil {
		return err
	}
	const judgedAtOnce = 8
	var group errgroup.Group
	if group.SetLimit(1); p.queue.Judges {
		group.SetLimit(judgedAtOnce)
	}
	for _, t := range targets {
		group.Go(func() error { return p.score(ctx, t) })
	}
	// Verdicts that were paid for are kept, even at shutdown.
	err = group.Wait()
	return errors.Join(err, p.Scores.Evaluate(context.WithoutCancel(ctx), p.instance, p.given))
}

func (p *pass) targetsAt(ctx context.Context, refs []catalog.Ref) ([]*target, error) {
	cat, err := p.Archive.Instance(p.instance).Catalog(ctx)
	if err != nil {
		return nil, err
	}
	turns, err := cat.Entries(ctx, refs...)
	if err != nil {
		return nil, err
	}
	return p.targets(ctx, cat, slices.DeleteFunc(turns, func(e *catalog.Entry) bool { return e == nil || !p.queue.Old && !p.isDue(e) }))
}

// unfinishedFor is how long a turn that has not ended is waited for.
const unfinishedFor = 10 * time.Minute

// isDue reports a turn that is new to an evaluator and has settled. It puts off one that has yet to.
func (p *pass) isDue(e *catalog.Entry) bool {
	if !slices.ContainsFunc(p.evaluators, func(r *ready) bool { return r.isNew(e) }) {
		return false
	}
	quiet := p.evaluators[0].settle()
	if e.Outcome == turn.OutcomeUnset {
		quiet = max(quiet, unfinishedFor)
	}
	due := time.Unix(e.Arrived, 0).Add(quiet)
	if !due.After(p.Now()) {
		return true
	}
	due = due.Truncate(pollEvery).Add(pollEvery)
	p.later[due] = append(p.later[due], e.Ref())
	return false
}

// isNew tells a turn that has come from an old one that was only given a score.
func (r *ready) isNew(e *catalog.Entry) bool { return e.Arrived >= r.Since.Unix() }

// targets returns those that are owed a score.
func (p *pass) targets(ctx context.Context, cat *catalog.Catalog, turns []*catalog.Entry) (targets []*target, err error) {
	ofSessions, seen := p.evaluators[0].Sessions, map[string]bool{}
	sessions := map[string][]catalog.Entry{}
	for _, e := range turns {
		t := &target{turn: e}
		if e.Agent == models.JudgeAgent {
			continue
		} else if ofSessions {
			if sessions[e.Session] == nil {
				if sessions[e.Session], err = cat.SessionTurns(ctx, e.Session); err != nil {
					return nil, err
				}
			}
			// A later turn has its own place in the queue.
			t.session = sessions[e.Session]
			if t.session == nil || !p.queue.Old && slices.ContainsFunc(t.session, func(other catalog.Entry) bool { return other.Arrived > e.Arrived }) {
				continue
			}
		}
		if !seen[t.id()] {
			targets, seen[t.id()] = append(targets, t), true
		}
	}
	opinions, err := p.opinions(ctx, targets, ofSessions)
	for _, r := range p.evaluators {
		if err == nil {
			err = p.owe(ctx, r, targets, opinions)
		}
	}
	return slices.DeleteFunc(targets, func(t *target) bool { return t.owed == nil }), err
}

func (p *pass) opinions(ctx context.Context, targets []*target, ofSessions bool) ([]scores.Opinions, error) {
	turns, sessions := make([]otlp.TraceID, len(targets)), make([]string, len(targets))
	for i, t := range targets {
		turns[i], sessions[i] = t.turn.ID, t.turn.Session
	}
	if ofSessions {
		return p.Scores.OnSessions(ctx, p.instance, sessions)
	}
	return p.Scores.OnTurns(ctx, p.instance, turns)
}

// owe adds an evaluator to the targets that it should score. Where it failed, it tries again only when it is asked to.
func (p *pass) owe(ctx context.Context, r *ready, targets []*target, opinions []scores.Opinions) error {
	var turns []*catalog.Entry
	var of []*target
	for i, t := range targets {
		earlier := opinions[i].Of(r.Name, r.Author())
		if earlier != nil && (earlier.HasValue || !p.queue.Old) || !r.samples(t.id()) || !p.queue.Old && !r.isNew(t.turn) {
			continue
		}
		if t.session == nil {
			turns, of = append(turns, t.turn), append(of, t)
		}
		for j := range t.session {
			turns, of = append(turns, &t.session[j]), append(of, t)
		}
	}
	if turns == nil {
		return nil
	}
	matches, err := p.queries.Matches(ctx, r.filter, turns)
	for i, matched := range matches {
		if matched && !slices.Contains(of[i].owed, r) {
			of[i].owed = append(of[i].owed, r)
		}
	}
	return err
}

func (p *pass) read(ctx context.Context, t *target) (c *check.Case, err error) {
	c, depth := &check.Case{}, query.ToSummary
	for _, r := range t.owed {
		depth = max(depth, r.check.Depth)
	}
	if t.session != nil {
		c.Subject, err = p.queries.SessionSubject(ctx, t.session, depth)
	} else {
		c.Subject, err = p.queries.Subject(ctx, t.turn, depth)
	}
	return c, err
}

var errDamaged = errors.New("its stored content is damaged")

func (p *pass) score(ctx context.Context, t *target) error {
	c, unread := p.read(ctx, t)
	if errors.Is(unread, query.ErrNotFound) {
		return nil
	} else if unread != nil && !errors.Is(unread, query.ErrDamaged) {
		return unread
	}
	// Nobody means to pay for verdicts on made-up turns, unless they ask for old ones and have seen the cost.
	if unread == nil && c.Demo && p.queue.Judges && !p.queue.Old {
		return nil
	}
	for _, r := range t.owed {
		verdict, err := check.Verdict{}, errDamaged
		if unread == nil {
			verdict, err = r.check.Run(ctx, c, p.ask(r))
		}
		if errors.Is(err, models.ErrInterrupted) {
			return err
		}
		p.note(t, r, verdict, err)
	}
	return nil
}

func (p *pass) ask(r *ready) check.Ask {
	return func(ctx context.Context, prompt check.Prompt) (string, error) {
		p.mu.Lock()
		spent := p.spent
		p.mu.Unlock()
		if spent != nil {
			return "", spent
		}
		return p.Router.Judge(p.instance, r.Name, r.account())(ctx, prompt)
	}
}

// note keeps a score. Old turns that the budget has no room for wait for the next day. New ones get an error, as a
// sample that costs too much would otherwise fall ever further behind.
func (p *pass) note(t *target, r *ready, verdict check.Verdict, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(err, models.ErrSpent) {
		if p.spent = err; p.queue.Old {
			tomorrow := budget.Day.End(p.Now())
			p.later[tomorrow] = append(p.later[tomorrow], t.turn.Ref())
			return
		}
	}
	score := r.check.Score(r.Author().Version, verdict, err)
	if t.session != nil {
		score.Session = t.turn.Session
	} else {
		score.Turn = t.turn.ID
	}
	p.given = append(p.given, score)
}
