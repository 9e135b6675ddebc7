package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/task"
)

const (
	classify = "Classify as red or green: grass"
	question = "What is the capital of Norway?"
)

// scripted gives its replies in turn, and then the last again. A reply that starts with ! is a mishap.
func scripted(replies string) model {
	var calls atomic.Int64
	return func(ctx context.Context, request backend.Request) (backend.Reply, error) {
		all := strings.Fields(replies)
		switch reply := all[min(int(calls.Add(1)), len(all))-1]; reply {
		case "!503":
			return backend.Reply{}, &backend.Failure{Status: task.Unavailable, HTTPStatus: 503}
		case "!403":
			return backend.Reply{}, &backend.Failure{Status: task.Refused, HTTPStatus: 403}
		case "!hangs":
			<-ctx.Done()
			return backend.Reply{}, ctx.Err()
		case "!breaks":
			return backend.Reply{}, errors.New("the connection broke")
		case "!thinks":
			reply, _ := said("green")
			if reply.AtBound = request.MaxTokens < 5000; reply.AtBound {
				reply.Unfinished = "the reply ended with length"
			}
			return reply, nil
		case "!unmetered":
			return backend.Reply{Text: "green"}, nil
		default:
			return said(reply)
		}
	}
}

func TestATasksAttemptsAndCharges(t *testing.T) {
	// reserved stands for the first attempt's reservation.
	const reserved = -1
	balanced := task.Options{Mode: task.Balanced}
	for name, c := range map[string]struct {
		config           Config
		task             string
		options          task.Options
		cheap, mid, dear string
		story, result    string
		cost             task.Money
	}{
		"one call":                           {cheap: "green", story: "cheap answered", result: "green", cost: callCost},
		"a failed check is paid for":         {cheap: "blue", mid: "green", story: "cheap rejected, mid answered", result: "green", cost: 3 * callCost},
		"a bound that was too low is raised": {cheap: "!thinks", story: "cheap rejected, cheap answered", result: "green", cost: 2 * callCost},
		"an outage is not":                   {cheap: "!503", mid: "green", story: "cheap unavailable, mid answered", result: "green", cost: 2 * callCost},
		"the only backend is retried":        {options: task.Options{Only: []string{"cheap"}}, cheap: "!503 green", story: "cheap unavailable, cheap answered", result: "green", cost: callCost},
		"a lasting error is not":             {options: task.Options{Only: []string{"cheap"}}, cheap: "!403 green", story: "cheap refused", result: task.CodeExhausted},
		"no usage costs the reserve":         {cheap: "!unmetered", story: "cheap answered", result: "green", cost: reserved},
		"so does a broken call":              {options: task.Options{MaxRetries: new(0)}, cheap: "!breaks", story: "cheap unavailable", result: task.CodeExhausted, cost: reserved},
		"and one that the limit stops":       {config: Config{TaskTimeout: 3 * time.Second}, cheap: "!hangs", story: "cheap interrupted", result: task.CodeTimeout, cost: reserved},
		"every answer is wrong":              {cheap: "blue", mid: "blue", dear: "blue", story: "cheap rejected, mid rejected, dear rejected", result: task.CodeCheckFailed, cost: 13 * callCost},
		"the task's budget":                  {options: task.Options{Budget: task.Budget{PerTask: 1}}, result: task.CodeBudget},
		"the day's budget":                   {options: task.Options{Budget: task.Budget{PerDay: 1}}, result: task.CodeBudget},
		"the month's budget":                 {config: Config{PerMonth: 1}, result: task.CodeBudget},
		"nothing is private":                 {options: task.Options{Mode: task.Private}, result: task.CodeNoMatch},
		"two agree":                          {task: question, options: balanced, cheap: "Oslo", mid: "Oslo", story: "cheap answered, mid answered", result: "Oslo", cost: 3 * callCost},
		"the strongest decides": {task: question, options: balanced, cheap: "Bergen", mid: "Bodø", dear: "Oslo",
			story: "cheap answered, mid answered, dear answered", result: "Oslo", cost: 13 * callCost},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			c.config.Backends = []*backend.Backend{newModel(t, "cheap", 1, scripted(c.cheap)), newModel(t, "mid", 2, scripted(c.mid)), newModel(t, "dear", 10, scripted(c.dear))}
			e := r.open(c.config)
			record := r.run(e, cmp.Or(c.task, classify), c.options)
			assert.Equal(t, c.story, strings.Join(story(record), ", "))
			if record.Error != nil {
				assert.Equal(t, c.result, record.Error.Code, record.Error.Detail)
			} else {
				assert.Equal(t, c.result, record.Result().Answer)
			}
			if c.cost == reserved {
				c.cost = record.Attempts[0].Reserved
			}
			assert.Equal(t, c.cost, record.Spent())
			r.requireAgreed(e, record)
		})
	}
}

func TestAResumedTasksTurnHasItsEarlierCalls(t *testing.T) {
	r, called := newRig(t), make(chan struct{})
	first := r.open(Config{StopTimeout: time.Millisecond, Backends: []*backend.Backend{
		newModel(t, "cheap", 1, scripted("blue")),
		newModel(t, "mid", 2, func(ctx context.Context, request backend.Request) (backend.Reply, error) {
			close(called)
			return scripted("!hangs")(ctx, request)
		}),
	}})
	ticket := r.submit(first, classify, task.Options{})
	<-called
	require.NoError(t, first.Close(t.Context()))
	second := r.open(Config{Backends: []*backend.Backend{newModel(t, "mid", 2, scripted("green"))}})
	record := r.wait(second, ticket)
	assert.Equal(t, []string{"cheap rejected", "mid interrupted", "mid answered"}, story(record))
	r.requireAgreed(second, record)
}

func TestAStopPaysForNoTaskTwice(t *testing.T) {
	const tasks, atOnce = 300, 64
	r, release := newRig(t), make(chan struct{})
	var calls atomic.Int64
	slow := func() []*backend.Backend {
		return []*backend.Backend{newModel(t, "slow", 1, func(context.Context, backend.Request) (backend.Reply, error) {
			calls.Add(1)
			<-release
			return said("green")
		})}
	}
	first := r.open(Config{Backends: slow()})
	tickets := make([]Ticket, tasks)
	var work sync.WaitGroup
	for i := range tickets {
		work.Go(func() { tickets[i] = r.submit(first, classify, task.Options{}) })
	}
	work.Wait()
	lenstest.Await(t, "the first calls", func() bool { return calls.Load() == atOnce })
	work.Go(func() { assert.NoError(t, first.Close(t.Context())) })
	lenstest.Await(t, "those that wait to leave", func() bool {
		first.mu.Lock()
		defer first.mu.Unlock()
		return len(first.runs) == atOnce && calls.Load() == atOnce
	})
	close(release)
	work.Wait()

	second := r.open(Config{Backends: slow()})
	var ended []*task.Record
	for _, ticket := range tickets {
		ended = append(ended, r.wait(second, ticket))
		require.Equal(t, []string{"slow answered"}, story(ended[len(ended)-1]))
	}
	assert.EqualValues(t, tasks, calls.Load())
	r.requireAgreed(second, ended...)
}
