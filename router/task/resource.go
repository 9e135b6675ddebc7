package task

import (
	"crypto/sha256"
	_ "embed" // the schema
	"net/url"
	"time"

	"github.com/oklog/ulid/v2"
)

// Schema is the JSON Schema of a Resource.
//
//go:embed schema.json
var Schema []byte

// Resource is a task as platform.task@1 shows it.
type Resource struct {
	ID          string      `json:"id"`
	ProjectID   string      `json:"project_id"`
	Requester   Subject     `json:"requester"`
	Task        string      `json:"task"`
	Mode        Mode        `json:"mode"`
	Budget      BudgetUSD   `json:"budget"`
	State       State       `json:"state"`
	CreatedAt   time.Time   `json:"created_at"`
	FinishedAt  *time.Time  `json:"finished_at"`
	Result      *Result     `json:"result"`
	Cost        *Cost       `json:"cost"`
	Explanation []Placement `json:"explanation,omitzero"`
	Progress    *Progress   `json:"progress"`
	Cancel      *Cancel     `json:"cancel"`
	Webhooks    []Webhook   `json:"webhooks,omitzero"`
	Error       *Error      `json:"error,omitzero"`
}

// BudgetUSD is a Budget in dollars.
type BudgetUSD struct {
	PerTask float64 `json:"per_task_usd"`
	PerDay  float64 `json:"per_day_usd"`
}

// USD returns the budget in dollars.
func (b Budget) USD() BudgetUSD { return BudgetUSD{b.PerTask.USD(), b.PerDay.USD()} }

// Result is the deliverable of a task that succeeded.
type Result struct {
	Text       string      `json:"text"`
	Citations  []Hit       `json:"citations,omitzero"`
	Capability string      `json:"capability"`
	Backend    string      `json:"backend"`
	Validation *Validation `json:"result_validation"`
	Turn       TurnLink    `json:"turn"`
}

// Cost is what all of a task's attempts cost.
type Cost struct {
	USD float64 `json:"usd"`
}

// Progress points at the stream of an open task's events.
type Progress struct {
	StreamURL string `json:"stream_url"`
	LastSeq   int    `json:"last_seq"`
}

// TurnLink says where the Lens API serves a turn.
type TurnLink struct {
	Instance string `json:"instance_id"`
	// Session is absent from a turn that the caller owns.
	Session string `json:"session_id,omitzero"`
	TurnID  string `json:"turn_id"`
	Path    string `json:"path"`
}

// Path is where the Lens API serves the turn.
func (t Turn) Path(instance string) string {
	return "/iris/data/v1beta1/lens/instances/" + url.PathEscape(instance) + "/turns/" + t.TraceID
}

// Link returns the place of a turn made for the task or decision with that id.
func (t Turn) Link(instance string, id ID) TurnLink {
	link := TurnLink{Instance: instance, TurnID: t.TraceID, Path: t.Path(instance)}
	if t.Parent == "" {
		link.Session = id.String()
	}
	return link
}

// Resource shows the task. origin is the scheme and host that the caller reaches the router at.
func (r *Record) Resource(origin string) Resource {
	out := Resource{
		ID: r.ID.String(), ProjectID: ProjectID(r.Instance), Requester: r.Requester, Task: r.Text,
		Mode: r.Options.Mode, Budget: r.Options.Budget.USD(), State: r.State, CreatedAt: r.CreatedAt,
		Cancel: r.Cancel, Webhooks: r.Webhooks, Error: r.Error,
	}
	if r.State != Queued {
		out.Cost = &Cost{r.Spent().USD()}
		if len(r.Placements) > 0 {
			out.Explanation = r.Placements
		}
	}
	if r.State.Ended() {
		out.FinishedAt = &r.FinishedAt
	} else {
		out.Progress = &Progress{origin + "/v1/tasks/" + out.ID + "/events", len(r.Events)}
	}
	if result := r.Result(); result != nil {
		out.Result = &Result{
			Text: result.Answer, Citations: result.Hits, Capability: r.Capability, Backend: result.Backend,
			Validation: r.Validation, Turn: r.Turn.Link(r.Instance, r.ID),
		}
	}
	return out
}

// Execution is the evidence of how a task ran, which the closed Resource has no room for.
type Execution struct {
	TaskID       string        `json:"task_id"`
	State        State         `json:"state"`
	Capability   string        `json:"capability"`
	Provider     string        `json:"provider_id,omitzero"`
	Cost         float64       `json:"cost_usd"`
	Budget       BudgetUSD     `json:"budget"`
	FallbackUsed bool          `json:"fallback_used"`
	Attempts     []AttemptView `json:"attempts"`
	Validation   *Validation   `json:"result_validation,omitzero"`
	Error        *Error        `json:"error,omitzero"`
	Turn         TurnLink      `json:"turn"`
}

// AttemptView is an attempt in dollars and milliseconds.
type AttemptView struct {
	Provider   string    `json:"provider_id"`
	Status     Status    `json:"status"`
	Detail     string    `json:"detail,omitzero"`
	HTTPStatus int       `json:"http_status,omitzero"`
	StartedAt  time.Time `json:"started_at"`
	Millis     float64   `json:"latency_ms,omitzero"`
	Reserved   float64   `json:"reserved_usd"`
	Cost       float64   `json:"cost_usd"`
	Usage      *Usage    `json:"tokens,omitzero"`
	// Answer is given only in a comparison, for the caller to judge.
	Answer string `json:"answer,omitzero"`
}

// Execution shows how the task ran.
func (r *Record) Execution() Execution {
	out := Execution{
		TaskID: r.ID.String(), State: r.State, Capability: r.Capability, Cost: r.Spent().USD(),
		Budget: r.Options.Budget.USD(), FallbackUsed: r.FallbackUsed(), Validation: r.Validation,
		Error: r.Error, Turn: r.Turn.Link(r.Instance, r.ID), Attempts: make([]AttemptView, len(r.Attempts)),
	}
	if result := r.Result(); result != nil {
		out.Provider = result.Backend
	}
	for i := range r.Attempts {
		a := &r.Attempts[i]
		out.Attempts[i] = AttemptView{
			Provider: a.Backend, Status: a.Status, Detail: a.Detail, HTTPStatus: a.HTTPStatus, StartedAt: a.StartedAt,
			Millis: a.Millis(), Reserved: a.Reserved.USD(), Cost: a.Cost.USD(), Usage: a.Usage,
		}
		if r.Options.Compare {
			out.Attempts[i].Answer = a.Answer
		}
	}
	return out
}

// Millis is how long the attempt took, or 0 while it runs.
func (a *Attempt) Millis() float64 {
	if a.EndedAt.IsZero() {
		return 0
	}
	return float64(a.EndedAt.Sub(a.StartedAt).Microseconds()) / 1e3
}

// ProjectID is an instance's lasting id in platform.task@1.
func ProjectID(instance string) string { return "prj_" + derivedULID("project", instance) }

// Requester is the subject that a key stands for: the owner is a user, any other key an agent.
func Requester(instance, keyID string, owner bool) Subject {
	id := derivedULID(instance, keyID)
	if owner {
		return Subject{"user", "usr_" + id}
	}
	return Subject{"agent", "agt_" + id}
}

func derivedULID(scope, name string) string {
	sum := sha256.Sum256([]byte(scope + "\x00" + name))
	return ulid.ULID(sum[:len(ulid.ULID{})]).String()
}
