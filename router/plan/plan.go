// Package plan decides a task's next step. It decides afresh before every attempt, so that a fallback
// or a second opinion passes the same tests of privacy and budget as the first call.
package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/task"
)

// Planner chooses among a fixed set of backends.
type Planner struct {
	backends []*backend.Backend
	assumed  []float64
}

// New returns a planner over the backends.
func New(backends []*backend.Backend) *Planner {
	return &Planner{backends: backends, assumed: assumeQuality(backends)}
}

// Situation is all that a step depends on.
type Situation struct {
	Now      time.Time
	Spec     *intent.Spec
	Options  *task.Options
	Attempts []task.Attempt
	// Placements holds the decisions so far.
	Placements []task.Placement
	// TaskRoom is what is left of the task's budget, and Shared of the instance's.
	TaskRoom task.Money
	Shared   Room
	// Figures is what is known of each backend on this kind of task. Cascade may be nil.
	Figures map[string]learn.Figures
	Cascade *learn.Cascade
}

// Room is what is left of the budget for a day or a month.
type Room struct {
	Left   task.Money
	Period budget.Period
}

// Step is one of: ask Backend, deliver an attempt's answer, or fail.
type Step struct {
	Backend *backend.Backend
	// Spec is what Backend is asked.
	Spec *intent.Spec
	// MaxTokens bounds the call's output, so that it costs at most Worst.
	MaxTokens int64
	Worst     task.Money
	NotBefore time.Time

	// Deliver is the number, from 1, of the attempt to deliver. Unconfirmed says why no second answer backs it.
	Deliver     int
	Unconfirmed string

	Error *task.Error
	// Placement explains a Backend or an Error.
	Placement task.Placement
}

// decision is the working state of one call to Next.
type decision struct {
	*Situation
	field
	all []*candidate
	// answered holds the candidates whose answers passed their own checks, and attempt the number of each one's.
	answered []*candidate
	attempt  map[*candidate]int
	// stopped says why no further attempt may be made.
	stopped string
}

// Next decides what a task does next.
func (p *Planner) Next(s *Situation) Step {
	d := &decision{Situation: s}
	needsAgreement := s.Options.Compare || s.Spec.NeedsAgreement() && s.Options.Mode != task.Cheapest
	if n := len(s.Attempts); n > 0 && s.Attempts[n-1].Status == task.Answered && !needsAgreement {
		return Step{Deliver: n, Unconfirmed: "the cheapest mode asks for no second answer"}
	}
	d.all = p.weigh(s)
	d.review()
	if d.stopped == "" {
		d.field = newField(d.all)
	}
	why := ""
	if len(d.candidates) > 0 {
		why = d.order(s.Options)
	}
	switch {
	case s.Options.Compare:
		return d.compare()
	case len(s.Attempts) == 0 && d.named(s.Options.First) != nil:
		return d.ask(d.named(s.Options.First), "the decision selected it")
	case needsAgreement:
		return d.seekAgreement(why)
	}
	return d.ask(d.first(anyCandidate), why)
}

func anyCandidate(*candidate) bool { return true }

// review sorts the attempts so far into answers and failures.
func (d *decision) review() {
	failures := 0
	for i := range d.Attempts {
		a := &d.Attempts[i]
		at := slices.IndexFunc(d.all, func(c *candidate) bool { return c.ID == a.Backend })
		if a.Status == task.Answered && at >= 0 {
			if d.attempt == nil {
				d.attempt = map[*candidate]int{}
			}
			d.answered, d.attempt[d.all[at]] = append(d.answered, d.all[at]), i+1
		} else if a.Status != task.Abstained {
			failures++
		}
	}
	switch retries := d.Options.MaxRetries; {
	case retries != nil && failures > *retries:
		d.stopped = "max_retries is used up"
	case len(d.Attempts) >= limits.TaskAttempts && !d.Options.Compare:
		d.stopped = fmt.Sprintf("a task makes at most %d attempts", limits.TaskAttempts)
	default:
		return
	}
	for _, c := range d.all {
		if c.excluded == "" || c.overBudget {
			c.excluded, c.overBudget = d.stopped, false
		}
	}
}

// ask makes the step that calls a candidate, or the task's failure if there is none.
func (d *decision) ask(c *candidate, why string) Step {
	placement := task.Placement{Selected: task.NoBackend, Objective: d.Options.Mode.Objective(), DecidedAt: d.Now}
	placement.Candidates = make([]task.Candidate, len(d.all))
	for i, each := range d.all {
		placement.Candidates[i] = each.shown()
	}
	if n := len(d.Attempts); n > 0 {
		placement.Reasons = []string{"after " + d.Attempts[n-1].Summary()}
	} else {
		placement.Reasons = []string{"the task's capability is " + d.Spec.Capability}
	}
	if c == nil {
		return Step{Error: d.failure(), Placement: placement}
	}
	if c.fallback {
		why = "it has just failed, but no other backend is left"
	}
	placement.Selected, placement.Reasons = c.ID, append(placement.Reasons, why)
	if c.maxTokens < c.wanted {
		placement.Reasons = append(placement.Reasons, fmt.Sprintf("the budget bounds its output to %d tokens", c.maxTokens))
	}
	return Step{Backend: c.Backend, Spec: d.Spec, MaxTokens: c.maxTokens, Worst: c.worst, NotBefore: c.retryAt, Placement: placement}
}

func (d *decision) failure() *task.Error {
	var story []string
	code := task.CodeNoMatch
	for i := range d.Attempts {
		a := &d.Attempts[i]
		story = append(story, strings.TrimSuffix(a.Backend+" "+string(a.Status)+": "+a.Detail, ": "))
		if a.Status == task.Rejected || a.Status == task.Answered {
			code = task.CodeCheckFailed
		} else if a.Status != task.Abstained && code == task.CodeNoMatch {
			code = task.CodeExhausted
		}
	}
	headline := map[string]string{
		task.CodeNoMatch:     "no backend can do this task. " + advice(d.Spec.Capability, d.Options),
		task.CodeCheckFailed: "no answer passed its checks",
		task.CodeExhausted:   "every eligible backend failed",
	}[code]
	if len(d.answered) > 1 {
		headline = "the answers disagree, and no backend is left to decide"
	}
	for _, c := range d.all {
		if c.overBudget {
			code, headline = task.CodeBudget, "the budget cannot pay for an attempt"
		}
		if c.overBudget || len(d.Attempts) == 0 && slices.Contains(c.Capabilities, d.Spec.Capability) {
			story = append(story, c.ID+": "+c.excluded)
		}
	}
	if len(story) > 0 {
		headline += " (" + strings.Join(story, "; ") + ")"
	}
	return &task.Error{Code: code, Detail: prose.Clip(headline, 1900)}
}

// advice says what to configure for a capability.
func advice(capability string, o *task.Options) string {
	if !slices.Contains(intent.Capabilities, capability) {
		return "The capabilities are " + strings.Join(intent.Capabilities, ", ")
	}
	what := "a backend of type openai (Ollama, vLLM and llama.cpp are too) or anthropic"
	switch capability {
	case intent.Search:
		what = "a search_folder, or a backend of type searxng, brave or tavily"
	case intent.Translate:
		what = "a backend of type libretranslate, openai or anthropic"
	}
	if o.IsPrivate() {
		what += ", with trust: private"
	}
	return "Configure " + what + ", in the file given to --router"
}
