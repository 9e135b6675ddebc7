package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/ledger"
	"github.com/lenscol/lenscol/router/task"
	"github.com/lenscol/lenscol/router/verify"
)

// Request is a new task. Its budget is lowered to the engine's.
type Request struct {
	Caller
	Text           string
	Options        task.Options
	Webhooks       []task.Webhook
	IdempotencyKey string
}

// Ticket is a task that is durably accepted.
type Ticket struct {
	Instance string
	ID       task.ID
	// Repeated is set when the request had been made before.
	Repeated bool
	run      *run
}

// Submit starts a task, and returns once it would survive a crash.
func (e *Engine) Submit(request Request) (Ticket, error) {
	return e.submit(task.NewID(time.Now()), request)
}

func (e *Engine) submit(id task.ID, request Request) (Ticket, error) {
	// A repeat is told by what was asked for, whatever the engine's budget then lowers it to.
	asked := request.Options
	spec, err := e.admit(request.Text, &request.Options)
	if err == nil {
		err = e.admitWebhooks(request)
	}
	if err != nil {
		return Ticket{}, err
	}
	r, isNew, err := e.register(request.Instance, id, true)
	if err != nil {
		return Ticket{}, err
	}
	if isNew {
		r.spec, r.record = spec, &task.Record{
			ID: id, Instance: request.Instance, Requester: request.Requester, Door: request.Door, Turn: request.Turn,
			Text: request.Text, Options: request.Options, Webhooks: request.Webhooks,
			CreatedAt: task.Now(), Capability: spec.Capability, Kind: spec.Kind(),
		}
		if request.IdempotencyKey != "" {
			r.record.Idempotency = hash([]byte(request.IdempotencyKey))
			r.requestHash = hash(task.Encode([]any{request.Text, asked, request.Webhooks}))
		}
		r.record.Enter(task.Queued)
		go r.work()
	}
	<-r.accepted
	if duplicate, ok := errors.AsType[*ledger.Duplicate](r.refusal); ok {
		if duplicate.Differs {
			return Ticket{}, ErrConflict
		}
		return Ticket{Instance: request.Instance, ID: duplicate.ID, Repeated: true}, nil
	}
	return Ticket{Instance: request.Instance, ID: id, Repeated: !isNew, run: r}, r.refusal
}

func hash(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

// admit checks a task and its options, lowers its budget to the engine's, and reads its words.
func (e *Engine) admit(text string, o *task.Options) (*intent.Spec, error) {
	if strings.TrimSpace(text) == "" {
		return nil, &Invalid{"task", "must not be empty"}
	}
	if len(text) > limits.TaskCharacters && utf8.RuneCountInString(text) > limits.TaskCharacters {
		return nil, &Invalid{"task", fmt.Sprintf("must be at most %d characters", limits.TaskCharacters)}
	}
	if !slices.Contains(task.Modes, o.Mode) {
		return nil, &Invalid{"mode", "must be cheapest, balanced, best, fastest or private"}
	}
	for member, ids := range map[string][]string{"constraints.providers": o.Only, "constraints.exclude_providers": o.Exclude, "preferences.providers": o.Preferences.Providers} {
		for _, id := range ids {
			if e.backend(id) == nil {
				return nil, &Invalid{member, fmt.Sprintf("no backend has the id %.100q", id)}
			}
		}
	}
	o.Budget = task.Budget{PerTask: min(o.Budget.PerTask, e.Budget.PerTask), PerDay: min(o.Budget.PerDay, e.Budget.PerDay)}
	spec := intent.Parse(text, o.Capability)
	if spec.Schema != "" {
		if err := verify.CheckSchema(spec.Schema); err != nil {
			return nil, &Invalid{"task", fmt.Sprintf("its JSON Schema is not valid: %.300s", err)}
		}
	}
	return spec, nil
}

func (e *Engine) backend(id string) *backend.Backend {
	if at := slices.IndexFunc(e.Backends, func(b *backend.Backend) bool { return b.ID == id }); at >= 0 {
		return e.Backends[at]
	}
	return nil
}

func (e *Engine) admitWebhooks(request Request) error {
	if len(request.Webhooks) > limits.TaskWebhooks {
		return &Invalid{"webhooks", fmt.Sprintf("must be at most %d", limits.TaskWebhooks)}
	}
	for i, hook := range request.Webhooks {
		if member, err := e.webhooks.Check(request.Instance, hook); err != nil {
			return &Invalid{fmt.Sprintf("webhooks[%d].%s", i, member), err.Error()}
		}
	}
	return nil
}

// register returns the run of a task in this process, which the caller must start if it is new.
func (e *Engine) register(instance string, id task.ID, limited bool) (r *run, isNew bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	in := e.instanceLocked(instance)
	switch {
	case e.runs[id] != nil:
		return e.runs[id], false, nil
	case e.closing():
		return nil, false, ErrClosed
	case limited && in.open >= limits.OpenTasks:
		return nil, false, ErrBusy
	}
	r = newRun(e, in, id)
	e.runs[id] = r
	in.open++
	e.running.Add(1)
	return r, true, nil
}

func (e *Engine) localRun(instance string, id task.ID) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r := e.runs[id]; r != nil && r.instance.id == instance {
		return r
	}
	return nil
}

// Task returns a task as it was last saved. Only the key that sent it gets what masking took out.
func (e *Engine) Task(ctx context.Context, instance string, id task.ID) (*task.Record, error) {
	record, err := e.ledger.Task(ctx, instance, id)
	if err != nil || !record.Masked || record.Requester != CallerOf(ctx, "", nil).Requester {
		return record, err
	}
	if whole, ok := e.unmaskedTasks.Get(id); ok && record.State.Ended() && record.Text != dialect.MarkerExpired && time.Since(whole.FinishedAt) < e.DecisionTTL {
		return whole, nil
	}
	return record, nil
}

// Tasks returns up to limit tasks, newest first, from those before an id. The zero id is no bound.
func (e *Engine) Tasks(ctx context.Context, instance string, before task.ID, limit int) ([]*task.Record, error) {
	return e.ledger.Tasks(ctx, instance, before, limit)
}

// pollEvery is how often a task that another process runs is read again.
const pollEvery = 200 * time.Millisecond

// Follow calls visit with a task now and whenever it may have changed, until it has ended, visit
// fails or ctx ends.
func (e *Engine) Follow(ctx context.Context, instance string, id task.ID, visit func(*task.Record) error) error {
	for {
		var changed <-chan struct{}
		var again <-chan time.Time
		if r := e.localRun(instance, id); r != nil {
			changed = r.changes()
		} else {
			again = time.After(pollEvery)
		}
		record, err := e.Task(ctx, instance, id)
		if err == nil {
			err = visit(record)
		}
		if err != nil || record.State.Ended() {
			return err
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Wait returns a task once it has ended, or as it stands when ctx does.
func (e *Engine) Wait(ctx context.Context, ticket Ticket) (*task.Record, error) {
	if r := ticket.run; r != nil {
		select {
		case <-r.done:
			if r.ended != nil {
				return r.ended, nil
			}
		case <-ctx.Done():
		}
	}
	var latest *task.Record
	err := ctx.Err()
	if err == nil {
		err = e.Follow(ctx, ticket.Instance, ticket.ID, func(record *task.Record) error {
			latest = record
			return nil
		})
	}
	if err != nil && ctx.Err() != nil {
		return e.Task(context.WithoutCancel(ctx), ticket.Instance, ticket.ID)
	}
	return latest, err
}

// Cancel asks an open task to stop, and returns it as it then stands.
func (e *Engine) Cancel(ctx context.Context, instance string, id task.ID, by task.Subject) (*task.Record, error) {
	if err := e.ledger.RequestCancel(instance, id, task.Cancel{RequestedAt: task.Now(), RequestedBy: by}); err != nil {
		return nil, err
	}
	record, err := e.Task(ctx, instance, id)
	if r := e.localRun(instance, id); err == nil && r != nil && record.Cancel != nil {
		r.stop(&ledger.CancelPending{Cancel: record.Cancel})
	}
	return record, err
}
