package atl

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
)

// reference names a decision. Its id is that of the task which executes it, under another prefix.
type reference struct {
	Reference string `json:"decision_reference,omitzero"`
	Token     string `json:"outcome_correlation_token,omitzero"`
}

func referenceTo(id task.ID, token string) reference {
	return reference{strings.Replace(id.String(), "tsk_", "dec_", 1), token}
}

// parse gives a malformed reference an id that no decision has.
func (r reference) parse() engine.Reference {
	rest, hasPrefix := strings.CutPrefix(r.Reference, "dec_")
	if id, ok := task.ParseID("tsk_" + rest); ok && hasPrefix {
		return engine.Reference{ID: id, Token: r.Token}
	}
	return engine.Reference{}
}

// terms is what atl_decide takes besides the task.
type terms struct {
	Capability  string `json:"required_capability,omitzero"`
	Wish        string `json:"desired_outcome,omitzero"`
	Constraints struct {
		Mode      task.Mode `json:"mode,omitzero"`
		Privacy   string    `json:"privacy,omitzero"`
		MaxCost   *float64  `json:"max_cost_usd,omitzero"`
		PerDay    *float64  `json:"per_day_usd,omitzero"`
		MaxMillis *int64    `json:"max_latency_ms,omitzero"`
		Providers []string  `json:"providers,omitzero"`
		Exclude   []string  `json:"exclude_providers,omitzero"`
		Compare   bool      `json:"compare,omitzero"`
	} `json:"constraints,omitzero"`
	Preferences   task.Preferences `json:"preferences,omitzero"`
	MaxRetries    *int             `json:"max_retries,omitzero"`
	TimeoutMillis *int64           `json:"timeout_ms,omitzero"`
	AuthAvailable bool             `json:"auth_available,omitzero"`
}

func (t *terms) options() (o task.Options, err error) {
	c, p := &t.Constraints, &t.Preferences
	o = task.Options{
		Mode: cmp.Or(c.Mode, task.Balanced), Capability: prose.Clip(intent.CapabilityNamed(t.Capability), 64), KeepPrivate: c.Privacy == "private",
		Only: c.Providers, Exclude: c.Exclude, MaxRetries: t.MaxRetries, Compare: c.Compare, Preferences: *p,
	}
	const heaviest = 1e6
	switch {
	case c.Privacy != "" && c.Privacy != "private" && c.Privacy != "any":
		return o, invalid("constraints.privacy", "must be private or any")
	case c.Providers != nil && len(c.Providers) == 0:
		return o, invalid("constraints.providers", "must list at least one backend")
	case c.MaxMillis != nil && *c.MaxMillis < 1:
		return o, invalid("constraints.max_latency_ms", "must be 1 or more")
	case min(p.Cost, p.Latency, p.Quality, p.Reliability) < 0 || max(p.Cost, p.Latency, p.Quality, p.Reliability) > heaviest:
		return o, invalid("preferences", "each weight must be from 0 to 1,000,000")
	case t.MaxRetries != nil && (*t.MaxRetries < 0 || *t.MaxRetries > 2):
		return o, invalid("max_retries", "must be 0, 1 or 2")
	case t.TimeoutMillis != nil && *t.TimeoutMillis < 1:
		return o, invalid("timeout_ms", "must be 1 or more")
	case c.MaxMillis != nil:
		o.MaxMillis = *c.MaxMillis
	}
	if o.Budget.PerTask, err = engine.Dollars("constraints.max_cost_usd", c.MaxCost); err == nil {
		o.Budget.PerDay, err = engine.Dollars("constraints.per_day_usd", c.PerDay)
	}
	return o, err
}

type decision struct {
	OK     bool   `json:"ok"`
	Status string `json:"status"`
	reference
	Capability string `json:"capability"`
	task.Placement
	Budget   task.BudgetUSD `json:"budget"`
	Handoff  *handoff       `json:"executable_handoff,omitzero"`
	NextStep *nextStep      `json:"next_step,omitzero"`
	Error    *task.Error    `json:"error,omitzero"`
	Turn     task.TurnLink  `json:"turn"`
}

// handoff is for a caller that does the work itself. It has no address: one may hold a secret.
type handoff struct {
	Provider   string `json:"provider_id"`
	Capability string `json:"capability"`
	ExpiresAt  int64  `json:"expires_at_ms"`
	Auth       struct {
		Required bool   `json:"required"`
		Status   string `json:"status"`
	} `json:"auth"`
}

type nextStep struct {
	Tool string `json:"tool"`
	reference
	// Arguments repeats the reference, in a call that is ready to send.
	Arguments struct {
		reference
		Input string `json:"input"`
	} `json:"arguments"`
}

func (d door) decide(ctx context.Context, caller engine.Caller, arguments []byte) (any, error) {
	var in struct {
		Task string `json:"task"`
		terms
	}
	if err := engine.DecodeRequest(arguments, &in); err != nil {
		return nil, err
	}
	options, err := in.options()
	if err != nil {
		return nil, err
	}
	if in.TimeoutMillis != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(*in.TimeoutMillis, time.Hour.Milliseconds()))*time.Millisecond)
		defer cancel()
	}
	decided, err := d.engine.Decide(ctx, engine.Question{Caller: caller, Text: in.Task, Wish: in.Wish, Options: options, Sent: in.terms})
	if err != nil {
		return nil, err
	}
	out := decision{
		OK: decided.Error == nil, Status: statusOf(decided.Error, "DECIDED"), Capability: decided.Capability, Placement: decided.Placement,
		Budget: decided.Options.Budget.USD(), Error: decided.Error, Turn: caller.Turn.Link(caller.Instance, decided.ID),
	}
	if !out.OK {
		return out, nil
	}
	out.reference = referenceTo(decided.ID, decided.Token)
	out.NextStep = &nextStep{Tool: "atl_execute", reference: out.reference}
	out.NextStep.Arguments.reference, out.NextStep.Arguments.Input = out.reference, in.Task
	out.Handoff = &handoff{Provider: out.Selected, Capability: out.Capability, ExpiresAt: decided.ExpiresAt.UnixMilli()}
	switch auth := &out.Handoff.Auth; {
	case !decided.NeedsKey:
		auth.Status = "NOT_REQUIRED"
	case in.AuthAvailable:
		auth.Required, auth.Status = true, "AVAILABLE"
	default:
		auth.Required, auth.Status = true, "ROUTER_ONLY"
	}
	return out, nil
}
