// Package task holds the router's vocabulary: a task as it is stored, and as platform.task@1 shows it.
package task

import (
	"crypto/rand"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// ID names a task. A decision and the task that executes it share one.
type ID ulid.ULID

const idPrefix = "tsk_"

// NewID returns an id that cannot be guessed from another. Its first byte of entropy holds the part of
// the millisecond, so that tasks made one after another are listed in that order.
func NewID(now time.Time) ID {
	const firstEntropy, millisecond = 6, int(time.Millisecond)
	id := ID(ulid.MustNew(ulid.Timestamp(now), rand.Reader))
	id[firstEntropy] = byte(now.Nanosecond() % millisecond * 256 / millisecond)
	return id
}

// FirstID returns the lowest id of a moment.
func FirstID(at time.Time) ID { return ID(ulid.MustNew(uint64(max(0, at.UnixMilli())), nil)) }

// ParseID reads what String wrote.
func ParseID(text string) (ID, bool) {
	rest, ok := strings.CutPrefix(text, idPrefix)
	id, err := ulid.ParseStrict(rest)
	return ID(id), ok && err == nil
}

// Time is when the id was made, to the millisecond.
func (id ID) Time() time.Time { return ulid.ULID(id).Timestamp() }

func (id ID) String() string { return idPrefix + ulid.ULID(id).String() }

// Money counts billionths of a US dollar, so that sums are exact.
type Money int64

// Unlimited is above any budget, and far enough from overflow to be added to.
const Unlimited Money = 1e18

// USD converts dollars, saturating at Unlimited.
func USD(dollars float64) Money { return Money(math.Round(min(dollars*1e9, float64(Unlimited)))) }

// USD returns the amount in dollars.
func (m Money) USD() float64 { return float64(m) / 1e9 }

func (m Money) String() string { return "$" + strconv.FormatFloat(m.USD(), 'f', -1, 64) }

// Mode is what the planner aims for.
type Mode string

// The modes.
const (
	Cheapest Mode = "cheapest"
	Balanced Mode = "balanced"
	Best     Mode = "best"
	Fastest  Mode = "fastest"
	Private  Mode = "private"
)

// Modes lists every mode.
var Modes = []Mode{Cheapest, Balanced, Best, Fastest, Private}

// Objective is the mode's name in a placement.
func (m Mode) Objective() string {
	switch m {
	case Best:
		return "correctness"
	case Fastest:
		return "lowest-latency"
	default:
		return string(m)
	}
}

// State is where a task stands.
type State string

// The states. The last three are final.
const (
	Queued    State = "queued"
	Running   State = "running"
	Verifying State = "verifying"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// States lists every state.
var States = []State{Queued, Running, Verifying, Succeeded, Failed, Cancelled}

// Ended reports whether the state is final.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Error says why a task failed.
type Error struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// The codes of a failed task.
const (
	CodeBudget      = "actor.budget.exceeded"
	CodeNoMatch     = "actor.no_agent"
	CodeExhausted   = "actor.agents.exhausted"
	CodeCheckFailed = "actor.check.failed"
	CodeFetch       = "actor.input.unavailable"
	CodeTimeout     = "actor.task.timeout"
	CodeInterrupted = "actor.task.interrupted"
	CodeInternal    = "actor.internal"
)

// Budget caps a task, and its instance's spending on the UTC day.
type Budget struct {
	PerTask Money `json:"per_task"`
	PerDay  Money `json:"per_day"`
}

// Options is all that binds a task's execution but its text.
type Options struct {
	Mode   Mode   `json:"mode"`
	Budget Budget `json:"budget"`
	// Capability overrides what the text suggests.
	Capability string `json:"capability,omitzero"`
	// KeepPrivate adds the rule of the private mode to another mode.
	KeepPrivate bool     `json:"keep_private,omitzero"`
	Only        []string `json:"only,omitzero"`
	Exclude     []string `json:"exclude,omitzero"`
	// MaxMillis bounds each call to a backend.
	MaxMillis int64 `json:"max_millis,omitzero"`
	// MaxRetries bounds the calls that follow a failed one.
	MaxRetries *int `json:"max_retries,omitzero"`
	// Compare asks every eligible backend, so that the caller can report which were right.
	Compare     bool        `json:"compare,omitzero"`
	Preferences Preferences `json:"preferences,omitzero"`
	// First is the backend that an earlier decision selected.
	First string `json:"first,omitzero"`
}

// IsPrivate reports whether the task may reach private backends only.
func (o *Options) IsPrivate() bool { return o.Mode == Private || o.KeepPrivate }

// Preferences change the order of the eligible backends, and never which are eligible.
type Preferences struct {
	Cost        float64  `json:"cost,omitzero"`
	Latency     float64  `json:"latency,omitzero"`
	Quality     float64  `json:"quality,omitzero"`
	Reliability float64  `json:"reliability,omitzero"`
	Providers   []string `json:"providers,omitzero"`
}

// Weighted reports whether any weight is set.
func (p Preferences) Weighted() bool { return p.Cost+p.Latency+p.Quality+p.Reliability > 0 }

// Webhook is an endpoint that hears of a task's states.
type Webhook struct {
	URL       string  `json:"url"`
	Events    []State `json:"events"`
	SecretRef string  `json:"secret_ref,omitzero"`
}

// Wants reports whether the webhook is registered for a state.
func (w Webhook) Wants(state State) bool { return slices.Contains(w.Events, state) }

// Subject is who asked for something.
type Subject struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// Cancel records a request to stop a task.
type Cancel struct {
	RequestedAt time.Time `json:"requested_at"`
	RequestedBy Subject   `json:"requested_by"`
}

// Now is the time as tasks record it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
