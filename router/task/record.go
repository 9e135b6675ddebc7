package task

import (
	"slices"
	"strconv"
	"time"
)

// Record is a task as the ledger keeps it. It holds all that another process needs to carry on.
type Record struct {
	ID        ID        `json:"-"`
	Instance  string    `json:"-"`
	Requester Subject   `json:"requester"`
	Text      string    `json:"text"`
	Options   Options   `json:"options"`
	Webhooks  []Webhook `json:"webhooks,omitzero"`
	// Door names the call that made the task.
	Door string `json:"door"`
	Turn Turn   `json:"turn"`
	// Idempotency is the hash of the key that the task was created under.
	Idempotency []byte `json:"idempotency,omitzero"`

	State      State     `json:"state"`
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Capability string    `json:"capability"`
	// Kind is the class of tasks that this one teaches the planner about.
	Kind       string      `json:"kind"`
	Placements []Placement `json:"placements,omitzero"`
	Attempts   []Attempt   `json:"attempts,omitzero"`
	Events     []Event     `json:"events,omitzero"`
	// Delivered is the number, from 1, of the attempt whose answer is the result.
	Delivered  int         `json:"delivered,omitzero"`
	Validation *Validation `json:"validation,omitzero"`
	Error      *Error      `json:"error,omitzero"`
	Cancel     *Cancel     `json:"cancel,omitzero"`

	// Masked is set when the stored content is not what the caller and the backends wrote.
	Masked bool `json:"masked,omitzero"`
}

// Turn is where a task's spans go. With a Parent, they join the caller's turn.
type Turn struct {
	TraceID string `json:"trace_id"`
	Parent  string `json:"parent,omitzero"`
}

// Placement is one decision: the backend chosen, and all that were considered.
type Placement struct {
	Selected   string      `json:"selected"`
	Objective  string      `json:"objective"`
	Reasons    []string    `json:"reasons,omitzero"`
	Candidates []Candidate `json:"candidates"`
	DecidedAt  time.Time   `json:"decided_at"`
}

// NoBackend is what a placement selects when nothing is eligible.
const NoBackend = "none"

// Candidate is a backend as one decision saw it.
type Candidate struct {
	ID              string  `json:"id"`
	Eligible        bool    `json:"eligible"`
	ExcludedBecause string  `json:"excluded_because,omitzero"`
	EstimatedCost   float64 `json:"estimated_cost_usd"`
	// EstimatedMillis is absent until the backend has been timed.
	EstimatedMillis int64 `json:"estimated_latency_ms,omitzero"`
	// Score is the estimated chance of a right answer.
	Score float64 `json:"score,omitzero"`
}

// Status is how an attempt ended.
type Status string

// The statuses of an attempt.
const (
	// InFlight holds its reservation.
	InFlight Status = "running"
	// Answered passed the checks that need no second backend.
	Answered Status = "answered"
	// Read told what the task asks for.
	Read Status = "read"
	// Rejected failed one of them.
	Rejected  Status = "rejected"
	Abstained Status = "abstained"
	// Unavailable failed in a way that may pass, and Refused in a way that will not.
	Unavailable Status = "unavailable"
	Refused     Status = "refused"
	// Interrupted was cut off by a cancellation, the task's deadline or the end of its process.
	Interrupted Status = "interrupted"
)

// Attempt is one call to a backend.
type Attempt struct {
	Backend string `json:"backend"`
	// Reads marks the call that reads a task which the rules could not. Only the first attempt can be that.
	Reads      bool      `json:"reads,omitzero"`
	Status     Status    `json:"status"`
	Detail     string    `json:"detail,omitzero"`
	HTTPStatus int       `json:"http_status,omitzero"`
	StartedAt  time.Time `json:"started_at"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	// RetryAt is when an unavailable backend may be asked again.
	RetryAt  time.Time `json:"retry_at,omitzero"`
	Reserved Money     `json:"reserved,omitzero"`
	Cost     Money     `json:"cost,omitzero"`
	Usage    *Usage    `json:"usage,omitzero"`
	Answer   string    `json:"answer,omitzero"`
	Hits     []Hit     `json:"hits,omitzero"`
	// CutAt is the bound on output, if the reply ran into it.
	CutAt int64 `json:"cut_at,omitzero"`
	// Group is shared by the attempts whose answers agree. It is 0 where answers are not compared.
	Group int `json:"group,omitzero"`
	// Checks is what the answer went through by itself.
	Checks Checks `json:"checks,omitzero"`
}

// Usage counts a call's tokens. Input includes both cache counts, and Output includes Reasoning.
type Usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read,omitzero"`
	CacheWrite int64 `json:"cache_write,omitzero"`
	Reasoning  int64 `json:"reasoning,omitzero"`
}

// Hit is one search result.
type Hit struct {
	Title   string   `json:"title"`
	URL     string   `json:"url"`
	Snippet string   `json:"snippet"`
	Score   *float64 `json:"score,omitzero"`
}

// Check is one test of an answer.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail,omitzero"`
}

// Checks says what was and was not tested.
type Checks struct {
	Checked    []Check  `json:"checks"`
	NotChecked []string `json:"not_checked"`
}

// Failure returns the first check that did not pass.
func (c Checks) Failure() (Check, bool) {
	for _, check := range c.Checked {
		if !check.Passed {
			return check, true
		}
	}
	return Check{}, false
}

// Validation is the verdict on a task's result.
type Validation struct {
	Passed bool `json:"passed"`
	Checks
}

// Event is one frame of a task's progress. Its sequence number is its place in Record.Events, from 1.
// It holds no content.
type Event struct {
	At      time.Time `json:"at"`
	State   State     `json:"state,omitzero"`
	Step    string    `json:"step,omitzero"`
	Agent   string    `json:"agent,omitzero"`
	Text    string    `json:"text,omitzero"`
	IsError bool      `json:"is_error,omitzero"`
}

// Enter moves the task to a state, and notes that as an event.
func (r *Record) Enter(state State) {
	if r.State == state {
		return
	}
	now := Now()
	r.State = state
	r.Events = append(r.Events, Event{At: now, State: state})
	if state.Ended() {
		r.FinishedAt = now
	}
}

// Spent is the cost of the attempts that have ended.
func (r *Record) Spent() Money {
	var spent Money
	for i := range r.Attempts {
		spent += r.Attempts[i].Cost
	}
	return spent
}

// InFlight returns the attempt that holds a reservation, or nil.
func (r *Record) InFlight() *Attempt {
	if n := len(r.Attempts); n > 0 && r.Attempts[n-1].Status == InFlight {
		return &r.Attempts[n-1]
	}
	return nil
}

// Readings counts the attempts, and their placements, that come before the work: 0 or 1.
func (r *Record) Readings() int {
	if len(r.Attempts) > 0 && r.Attempts[0].Reads {
		return 1
	}
	return 0
}

// Result returns the attempt whose answer was delivered, or nil.
func (r *Record) Result() *Attempt {
	if r.Delivered == 0 {
		return nil
	}
	return &r.Attempts[r.Delivered-1]
}

// FallbackUsed reports whether the task went on past a failed attempt, or past an answer that lost.
func (r *Record) FallbackUsed() bool {
	if len(r.Attempts)-r.Readings() < 2 {
		return false
	}
	first, result := &r.Attempts[r.Readings()], r.Result()
	return result == nil || first.Status != Answered || first.Group != result.Group
}

// Rewritten returns a copy with each piece of content passed through rewrite, or the record itself
// if that changes nothing.
func (r *Record) Rewritten(rewrite func(string) string) *Record {
	changed := false
	apply := func(text *string) {
		if *text != "" {
			before := *text
			*text = rewrite(before)
			changed = changed || *text != before
		}
	}
	applyChecks := func(checks *Checks) {
		checks.Checked = slices.Clone(checks.Checked)
		for i := range checks.Checked {
			apply(&checks.Checked[i].Detail)
		}
	}
	out := *r
	apply(&out.Text)
	out.Attempts = slices.Clone(r.Attempts)
	for i := range out.Attempts {
		attempt := &out.Attempts[i]
		apply(&attempt.Answer)
		apply(&attempt.Detail)
		applyChecks(&attempt.Checks)
		attempt.Hits = slices.Clone(attempt.Hits)
		for j := range attempt.Hits {
			apply(&attempt.Hits[j].Title)
			apply(&attempt.Hits[j].URL)
			apply(&attempt.Hits[j].Snippet)
		}
	}
	if r.Validation != nil {
		out.Validation = new(*r.Validation)
		applyChecks(&out.Validation.Checks)
	}
	if r.Error != nil && len(r.Attempts) > 0 {
		// It quotes the attempts.
		out.Error = new(*r.Error)
		apply(&out.Error.Detail)
	}
	if !changed {
		return r
	}
	out.Masked = true
	return &out
}

// Decision is what atl_decide leaves for atl_execute and atl_outcome.
type Decision struct {
	ID        ID        `json:"-"`
	Instance  string    `json:"-"`
	TokenHash []byte    `json:"token_hash"`
	ExpiresAt time.Time `json:"expires_at"`
	Text      string    `json:"text"`
	// Wish is the result that the caller described.
	Wish       string    `json:"wish,omitzero"`
	Options    Options   `json:"options"`
	Capability string    `json:"capability"`
	Kind       string    `json:"kind"`
	Placement  Placement `json:"placement"`
	Turn       Turn      `json:"turn"`
	Masked     bool      `json:"masked,omitzero"`
	Reported   bool      `json:"reported,omitzero"`
}

// Summary says how the attempt ended, without quoting the task or the reply.
func (a *Attempt) Summary() string {
	summary := a.Backend + " " + string(a.Status)
	if check, failed := a.Checks.Failure(); failed {
		return summary + " by the check " + check.Name
	}
	if a.HTTPStatus != 0 {
		return summary + " with HTTP " + strconv.Itoa(a.HTTPStatus)
	}
	return summary
}
