package plan

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/budget"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/learn"
	"github.com/lenscol/lenscol/router/task"
)

const (
	classify = "Classify as red or green: grass"
	question = "What is the capital of Norway?"
)

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func open(t require.TestingT, config backend.Config, perMTok float64) *backend.Backend {
	config.Type, config.Model, config.Price = "openai", cmp.Or(config.Model, config.ID), &backend.PriceConfig{Input: &perMTok, Output: &perMTok}
	b, err := backend.Open(config, &price.Table{})
	require.NoError(t, err)
	return b
}

func fourModels(t require.TestingT) []*backend.Backend {
	return []*backend.Backend{
		open(t, backend.Config{ID: "tiny"}, 1), open(t, backend.Config{ID: "mid", Quality: 0.85}, 2),
		open(t, backend.Config{ID: "own", Quality: 0.7, Trust: "private"}, 3), open(t, backend.Config{ID: "large"}, 100),
	}
}

// situation reads attempts as "backend:status", or "backend:N" for an answer of the Nth group.
func situation(text string, o task.Options, attempts string) *Situation {
	o.Mode = cmp.Or(o.Mode, task.Balanced)
	s := &Situation{
		Now: noon, Spec: intent.Parse(cmp.Or(text, classify), ""), Options: &o,
		TaskRoom: cmp.Or(o.Budget.PerTask, task.USD(10)), Shared: Room{cmp.Or(o.Budget.PerDay, task.USD(10)), budget.Day},
	}
	for attempt := range strings.FieldsSeq(attempts) {
		id, status, _ := strings.Cut(attempt, ":")
		a := task.Attempt{Backend: id, Status: task.Status(status), RetryAt: noon.Add(time.Second)}
		if _, err := fmt.Sscan(status, &a.Group); err == nil {
			a.Status = task.Answered
		}
		s.Attempts = append(s.Attempts, a)
	}
	return s
}

func describe(step Step) string {
	switch {
	case step.Backend != nil:
		return "ask " + step.Backend.ID
	case step.Error != nil:
		return step.Error.Code + ": " + step.Error.Detail
	}
	return strings.TrimSuffix(fmt.Sprintf("deliver %d: %s", step.Deliver, step.Unconfirmed), ": ")
}

func TestTheNextStep(t *testing.T) {
	mode := func(m task.Mode) task.Options { return task.Options{Mode: m} }
	within := func(usd float64) task.Options {
		return task.Options{Mode: task.Best, Budget: task.Budget{PerTask: task.USD(usd)}}
	}
	often := func(value float64) learn.Mean { return learn.Mean{Sum: 100 * value, Weight: 100} }
	for name, c := range map[string]struct {
		task     string
		options  task.Options
		attempts string
		figures  map[string]learn.Figures
		want     string
	}{
		"cheapest":  {options: mode(task.Cheapest), want: "ask tiny"},
		"balanced":  {want: "ask mid"},
		"best":      {options: mode(task.Best), want: "ask large"},
		"private":   {options: mode(task.Private), want: "ask own"},
		"preferred": {options: task.Options{Preferences: task.Preferences{Providers: []string{"own"}}}, want: "ask own"},
		"decided":   {options: task.Options{First: "large"}, want: "ask large"},
		"excluded":  {options: task.Options{Exclude: []string{"mid"}, Only: []string{"mid", "own"}}, want: "ask own"},
		"fastest": {options: mode(task.Fastest), want: "ask own", figures: map[string]learn.Figures{
			"tiny": {Millis: often(90)}, "mid": {Millis: often(80)}, "own": {Millis: often(10)}, "large": {Millis: often(70)},
		}},
		"too slow for the caller":   {options: task.Options{Mode: task.Cheapest, MaxMillis: 50}, figures: map[string]learn.Figures{"tiny": {Millis: often(90)}}, want: "ask mid"},
		"shown to be under the bar": {options: mode(task.Cheapest), figures: map[string]learn.Figures{"tiny": {At: noon, Right: often(0.3)}}, want: "ask mid"},

		"a checked answer ends it":     {attempts: "mid:0", want: "deliver 1"},
		"a rejected one moves on":      {options: mode(task.Cheapest), attempts: "tiny:rejected", want: "ask mid"},
		"an outage moves on":           {options: mode(task.Cheapest), attempts: "tiny:unavailable", want: "ask mid"},
		"and returns if none is left":  {options: mode(task.Private), attempts: "own:unavailable", want: "ask own"},
		"but not for ever":             {options: mode(task.Private), attempts: "own:unavailable own:unavailable own:unavailable", want: task.CodeExhausted},
		"a fallback stays private":     {options: mode(task.Private), attempts: "own:rejected", want: task.CodeCheckFailed},
		"max_retries":                  {options: task.Options{MaxRetries: new(0)}, attempts: "mid:refused", want: task.CodeExhausted},
		"nothing has the capability":   {task: "Search for bridges", want: task.CodeNoMatch + ": no backend can do this task. Configure a search_folder"},
		"the best that the money buys": {options: within(0.002), want: "ask mid"},
		"no money":                     {options: within(0.00001), want: task.CodeBudget},
		"the day's renewal is named":   {options: task.Options{Budget: task.Budget{PerDay: 1}}, want: "the day's budget, which is renewed at 00:00 UTC on 2026-05-02"},

		"agreement starts cheap":    {task: question, want: "ask tiny"},
		"and asks a second":         {task: question, attempts: "tiny:1", want: "ask mid"},
		"two agree":                 {task: question, attempts: "tiny:1 mid:1", want: "deliver 2"},
		"two differ":                {task: question, attempts: "tiny:1 mid:2", want: "ask large"},
		"three differ":              {task: question, options: mode(task.Best), attempts: "large:1 mid:2 own:3", want: "deliver 1: no two answers agree"},
		"no money for a second":     {task: question, options: within(0.00001), attempts: "tiny:1", want: "deliver 1: the budget cannot pay for a second answer"},
		"nobody for a second":       {task: question, options: mode(task.Private), attempts: "own:1", want: "deliver 1: no other backend can do the task"},
		"cheapest asks for none":    {task: question, options: mode(task.Cheapest), attempts: "tiny:1", want: "deliver 1: the cheapest mode"},
		"a comparison asks all":     {options: task.Options{Compare: true}, attempts: "tiny:1 mid:1 own:1", want: "ask large"},
		"and delivers the majority": {options: task.Options{Compare: true}, attempts: "tiny:1 mid:1 own:3 large:4", want: "deliver 2"},
	} {
		s := situation(c.task, c.options, c.attempts)
		s.Figures = c.figures
		assert.Contains(t, describe(New(fourModels(t)).Next(s)), c.want, name)
	}
}

func TestTheBoundOnOutputFitsTheModelAndTheTask(t *testing.T) {
	long := "Translate to French: " + strings.Repeat("The bridge will be built. ", 1000)
	for name, c := range map[string]struct {
		config  backend.Config
		task    string
		usd     float64
		tokens  int64
		refusal string
	}{
		"a label":                  {tokens: 1024},
		"a reasoning model":        {config: backend.Config{Model: "gpt-5-mini"}, tokens: 26_024},
		"one told to reason":       {config: backend.Config{ReasoningEffort: "high"}, tokens: 26_024},
		"one told not to":          {config: backend.Config{Model: "gpt-5.1", ReasoningEffort: "none"}, tokens: 1024},
		"a long translation":       {task: long, tokens: 27_023},
		"that cannot fit":          {config: backend.Config{MaxOutputTokens: 1024}, task: long, refusal: "the answer needs about 5199 tokens, and its output is bound to 1024"},
		"or cannot be paid for":    {task: long, usd: 0.03, refusal: "the budget cannot pay"},
		"reasoning with no bound":  {config: backend.Config{Model: "grok-4"}, usd: 0.02, refusal: "the budget cannot pay"},
		"unless it does not apply": {config: backend.Config{Model: "grok-4", UnboundedReasoning: new(int64(0))}, usd: 0.02, tokens: 19_838},
	} {
		c.config.ID = "b"
		step := New([]*backend.Backend{open(t, c.config, 1)}).Next(situation(c.task, task.Options{Budget: task.Budget{PerTask: task.USD(c.usd)}}, ""))
		assert.Equal(t, c.tokens, step.MaxTokens, name)
		assert.Contains(t, describe(step), c.refusal, name)
	}
}

func TestNoStepPassesABudgetOrLeavesPrivacy(t *testing.T) {
	planner := New(fourModels(t))
	rapid.Check(t, func(t *rapid.T) {
		money := rapid.Int64Range(1, int64(task.USD(0.02)))
		s := situation(rapid.SampledFrom([]string{classify, question}).Draw(t, "task"), task.Options{
			Mode: rapid.SampledFrom(task.Modes).Draw(t, "mode"), KeepPrivate: rapid.Bool().Draw(t, "private"),
			Budget: task.Budget{PerTask: task.Money(money.Draw(t, "per task")), PerDay: task.Money(money.Draw(t, "per day"))},
		}, "")
		for step := planner.Next(s); step.Backend != nil; step = planner.Next(s) {
			require.Less(t, len(s.Attempts), 8)
			require.LessOrEqual(t, step.Worst, min(s.TaskRoom, s.Shared.Left))
			require.True(t, step.Backend.Private || !s.Options.IsPrivate())
			status := rapid.SampledFrom([]task.Status{task.Answered, task.Rejected, task.Unavailable, task.Refused}).Draw(t, "status")
			s.Attempts = append(s.Attempts, task.Attempt{Backend: step.Backend.ID, Status: status, Group: rapid.IntRange(1, 3).Draw(t, "group")})
			cost := task.Money(rapid.Int64Range(0, int64(step.Worst)).Draw(t, "cost"))
			s.Placements, s.TaskRoom, s.Shared.Left = append(s.Placements, step.Placement), s.TaskRoom-cost, s.Shared.Left-cost
		}
	})
}
