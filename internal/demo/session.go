package demo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/sdk"
)

const (
	// longestTurn is more than any turn takes with the pause after it.
	longestTurn   = 6 * time.Minute
	bytesPerToken = 4
	tokenTime     = 14 * time.Millisecond
)

// session plays one copy of a script.
type session struct {
	tape   *tape
	agent  agent
	script script
	random *rand.Rand

	id, user, model string
	// values alternates each placeholder with what stands for it.
	values  []string
	threads map[string]*thread
	calls   int
}

// thread is one line of conversation, which every model call resends.
type thread struct {
	messages []sdk.Message
	// cached is how many tokens of it the provider holds for model.
	model  string
	cached int64
}

func newSession(tape *tape, agent agent, script script, n int) *session {
	id := fmt.Sprintf("demo-%s-%02d", script.Name, n+1)
	s := &session{
		tape: tape, agent: agent, script: script, id: id, threads: map[string]*thread{},
		random: rand.New(rand.NewChaCha8(sha256.Sum256([]byte(id)))),
		model:  agent.Models[n%len(agent.Models)],
	}
	tape.ids = s.random
	s.user = fmt.Sprintf("u-%d", 10+s.random.IntN(1+s.random.IntN(agent.Users)))
	s.values = []string{"{number}", strconv.Itoa(10000 + s.random.IntN(90000))}
	for _, name := range slices.Sorted(maps.Keys(script.Vary)) {
		s.values = append(s.values, "{"+name+"}", script.Vary[name][n%len(script.Vary[name])])
	}
	return s
}

func (s *session) fill(text string) string {
	return strings.NewReplacer(s.values...).Replace(strings.TrimSpace(text))
}

// wait lets about that much time pass, now and then much more.
func (s *session) wait(usual time.Duration) {
	s.tape.now = s.tape.now.Add(time.Duration(float64(usual) * min(math.Exp(0.35*s.random.NormFloat64()), 3)))
}

func (s *session) play() {
	for _, turn := range s.script.Turns {
		s.playTurn(turn)
		s.wait(40 * time.Second)
	}
}

func (s *session) playTurn(turn exchange) {
	t := s.threads[turn.Thread]
	if t == nil {
		t = &thread{messages: []sdk.Message{{Role: "system", Text: s.fill(s.agent.System)}}}
		s.threads[turn.Thread] = t
	}
	t.messages = append(t.messages, sdk.Message{Role: "user", Text: s.fill(turn.User)})

	ctx, span := s.tape.recorder.StartTurn(context.Background(), sdk.Turn{Agent: s.agent.Name, Session: s.id, Thread: turn.Thread, User: s.user})
	if turn.Chart {
		ctx = withChart(ctx)
	}
	s.playSteps(ctx, t, turn.Steps)
	for _, feedback := range turn.Feedback {
		span.AddFeedback(feedback)
	}
	span.EndAs(cmp.Or(turn.Outcome, sdk.Completed), s.failure(turn.Error))
}

func (s *session) playSteps(ctx context.Context, t *thread, steps []step) {
	for _, step := range steps {
		s.wait(4 * time.Millisecond)
		switch {
		case step.Each != nil:
			for _, item := range step.Each {
				s.values = append(s.values, "{item}", item)
				s.playSteps(ctx, t, step.Steps)
				s.values = s.values[:len(s.values)-2]
			}
		case step.Delegate != "":
			s.delegate(ctx, t, step)
		case step.Search != nil:
			s.search(ctx, t, step.Search)
		case step.Call != "":
			s.calls++
			call := sdk.ToolCall{ID: fmt.Sprintf("call_%02d", s.calls), Name: step.Call, Arguments: s.fill(step.With)}
			s.ask(ctx, t, step, []sdk.ToolCall{call}, nil)
			s.callTool(ctx, t, step, call)
		default:
			s.ask(ctx, t, step, nil, s.failure(step.Error))
		}
	}
}

func (s *session) delegate(ctx context.Context, t *thread, step step) {
	ctx, span := startSubagent(ctx, s.tape.recorder, step.Delegate)
	own := &thread{messages: []sdk.Message{{Role: "system", Text: s.fill(step.System)}, {Role: "user", Text: s.fill(step.Task)}}}
	s.playSteps(ctx, own, step.Steps)
	span.End(nil)
	t.messages = append(t.messages, sdk.Message{Role: "system", Text: step.Delegate + " reports: " + own.messages[len(own.messages)-1].Text})
}

func (s *session) search(ctx context.Context, t *thread, search *search) {
	_, span := s.tape.recorder.StartRetrieval(ctx, sdk.Retrieval{Source: search.Source, Query: s.fill(search.Query), Memory: search.Memory})
	var documents []sdk.Document
	quoted, percent := "From "+search.Source+":", 97
	for i, id := range slices.Concat(search.Used, search.Unused) {
		percent -= 4 + s.random.IntN(9)
		documents = append(documents, sdk.Document{ID: id, Text: s.fill(s.agent.Documents[id]), Score: new(float64(percent) / 100)})
		if i < len(search.Used) {
			quoted += "\n\n[" + id + "] " + documents[i].Text
		}
	}
	s.wait(90 * time.Millisecond)
	span.End(documents, nil)
	if len(search.Used) > 0 {
		t.messages = append(t.messages, sdk.Message{Role: "system", Text: quoted})
	}
}

func (s *session) ask(ctx context.Context, t *thread, step step, calls []sdk.ToolCall, err error) {
	if step.System != "" {
		t.messages[0].Text, t.cached = s.fill(step.System)+"\n\n"+s.fill(s.agent.System), 0
	}
	model := cmp.Or(step.Model, s.model)
	if model != t.model {
		t.model, t.cached = model, 0
	}
	_, span := s.tape.recorder.StartModelCall(ctx, sdk.ModelCall{Provider: s.agent.Provider, Model: model, Messages: t.messages})
	definitions := describeTools(span, s.agent.Tools)
	attachChart(ctx, span, t.messages)
	s.wait(450 * time.Millisecond)
	if err != nil {
		span.End(sdk.Reply{}, err)
		return
	}

	said := sdk.Message{Role: "assistant", Text: s.fill(step.Say), ToolCalls: calls}
	reply := sdk.Reply{Model: model, Text: said.Text, ToolCalls: calls, FinishReason: "stop", Usage: sdk.Usage{
		Input: tokens(t.messages...) + int64(len(definitions)/bytesPerToken), Output: tokens(said), CacheRead: t.cached,
	}}
	if s.agent.Provider == "anthropic" {
		reply.Usage.CacheWrite = reply.Usage.Input - t.cached
	}
	if step.CutOff {
		reply.FinishReason = "length"
	} else if calls != nil {
		reply.FinishReason = "tool_call"
	}
	s.wait(time.Duration(reply.Usage.Output) * tokenTime)
	span.End(reply, nil)
	t.messages, t.cached = append(t.messages, said), reply.Usage.Input
}

func (s *session) callTool(ctx context.Context, t *thread, step step, call sdk.ToolCall) {
	tool := s.agent.Tools[call.Name]
	call.Description = tool.Description
	_, span := s.tape.recorder.StartToolCall(ctx, call)
	s.wait(tool.Takes)
	result := s.fill(cmp.Or(step.Result, step.Error))
	span.End(result, s.failure(step.Error))
	t.messages = append(t.messages, sdk.Message{Role: "tool", Text: result, ToolCallID: call.ID})
}

func tokens(messages ...sdk.Message) (count int64) {
	const perMessage = 8
	for _, m := range messages {
		size := len(m.Text)
		for _, call := range m.ToolCalls {
			size += len(call.Name) + len(call.Arguments)
		}
		count += perMessage + int64(size/bytesPerToken)
	}
	return count
}

// failure is an error written as "Type: message".
type failure string

func (f failure) Error() string { return string(f) }

func (f failure) ErrorType() string {
	kind, _, _ := strings.Cut(string(f), ":")
	return kind
}

func (s *session) failure(text string) error {
	if text == "" {
		return nil
	}
	return failure(s.fill(text))
}
