package dialect

import (
	"cmp"
	"crypto/sha256"
	"math"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// codingAgent is a dialect made only of log events. Its keys are too plain to look for on other records.
type codingAgent struct {
	name          string
	session, turn string
	user          []string
	// steps are the events that stand for a span, by name without the agent's prefix.
	steps    map[string]Operation
	provider string

	prompt, completion, tool, result, callID string
	arguments                                []string
	usage                                    func(otlp.Attrs) usage
	// responseID is set for an agent that may send each call as a span too.
	responseID string
}

const firstTokenMillisKey = "ttft_ms"

// codingAgentOf returns the agent that sent a log record, or nil, and the event's name without its prefix.
func codingAgentOf(r *otlp.Record) (*codingAgent, string) {
	name := logEventName(r)
	if name == "" && strings.HasPrefix(r.Body.Str(), claudeCodePrefix) {
		name = r.Body.Str()
	}
	if event, found := strings.CutPrefix(name, codexPrefix); found {
		return &codex, event
	}
	if event, found := strings.CutPrefix(name, geminiCLIPrefix); found && r.TraceID.IsZero() {
		return &geminiCLI, event
	}
	if event, found := strings.CutPrefix(name, claudeCodePrefix); found || name != "" && !strings.HasPrefix(name, "gen_ai.") && isClaudeCode(r, name) {
		return &claudeCode, event
	}
	return nil, ""
}

func (a *codingAgent) extract(r *otlp.Record, event string, f *Facts) {
	f.Parent = otlp.SpanID{}
	f.Session = FitID(a.get(r, a.session))
	f.User = FitID(first(r.Attrs, a.user...).Text())
	if f.Op, f.Step = a.steps[event]; !f.Step {
		return
	}
	succeeded, reported := r.Attrs.Get("success").Bool()
	f.Failed = reported && !succeeded || event == "api_error" || eventError(r) != ""
	f.Errored = f.Failed
	// An event is sent when its step ends.
	if millis, ok := r.Attrs.Get("duration_ms").Float(); ok && millis > 0 && millis*1e6 < float64(f.End) {
		f.Start = f.End - int64(math.Round(millis*1e6))
	}
	switch f.Op {
	case OpAgent:
		f.HasPrompt = isCaptured(first(r.Attrs, a.prompt))
	case OpModel:
		u := a.usage(r.Attrs)
		f.setUsage(&u)
		if f.Tokens == (Tokens{}) && !f.HasCost && !f.Failed { // one of the many events of a streamed reply
			f.Op, f.Step, f.Start = OpOther, false, f.End
			return
		}
		f.Model, f.Provider = FitID(r.Attrs.Get("model").Text()), a.provider
		f.Terms.Tier, f.FirstToken = tierOf(u.tier), int64(durationOf(r.Attrs.Get(firstTokenMillisKey), time.Millisecond))
		if a.responseID != "" {
			f.Library, f.Response, f.Detached = libraryOf(a.name), digest(r.Attrs.Get(a.responseID).Str()), true
		}
		f.CutOff = isCutOff(r.Attrs.Get("stop_reason"))
	case OpTool:
		f.Name = cmp.Or(FitID(r.Attrs.Get(a.tool).Text()), Unknown)
		f.Arguments = digest(first(r.Attrs, a.arguments...).Text())
	default:
		f.HasCompletion = isCaptured(first(r.Attrs, a.completion))
	}
}

func (a *codingAgent) bodies(r *otlp.Record, event string) (bodies []Body) {
	add := func(kind Kind, keys ...string) {
		if text := first(r.Attrs, keys...).Text(); text != "" {
			bodies = append(bodies, Body{Kind: kind, Text: text, plain: true})
		}
	}
	switch operation, isStep := a.steps[event]; {
	case operation == OpAgent:
		add(KindPrompt, a.prompt)
	case operation == OpTool:
		add(KindToolArguments, a.arguments...)
		add(KindToolResult, a.result)
	case isStep:
		add(KindCompletion, a.completion)
	}
	return bodies
}

func (a *codingAgent) get(r *otlp.Record, key string) string {
	value := first(r.Attrs, key)
	if value.IsEmpty() && r.Origin != nil {
		value = first(r.Origin.Resource, key)
	}
	return value.Text()
}

func eventError(r *otlp.Record) string { return first(r.Attrs, eventErrorKey, errorMessageKey).Text() }

func isCaptured(value otlp.Value) bool { return value.Encoded() != "" && !isWithheld(value.Str()) }

// first returns the value of the first key that is present. An empty key is one that the dialect lacks.
func first(attrs otlp.Attrs, keys ...string) otlp.Value {
	for _, key := range keys {
		if value := attrs.Get(key); key != "" && !value.IsEmpty() {
			return value
		}
	}
	return otlp.Value{}
}

// TurnOf returns the turn that a record belongs to: its trace, or for a coding agent's event an id
// derived from its prompt's, or else the id of a stream. A log record may belong to none.
func TurnOf(r *otlp.Record) (otlp.TraceID, bool) {
	if r.Signal == otlp.Logs {
		if agent, _ := codingAgentOf(r); agent != nil {
			session := agent.get(r, agent.session)
			if prompt := agent.get(r, agent.turn); prompt != "" {
				return DeriveID(agent.name, session, prompt), true
			}
			if session != "" {
				id := DeriveID(agent.name, session)
				copy(id[:], streamPrefix)
				return id, true
			}
		}
	}
	return r.TraceID, !r.TraceID.IsZero()
}

// streamPrefix is long enough that no random trace id has it.
const streamPrefix = "\xffstrm\x00\xfe"

// IsStream reports that id names a whole conversation of log events that carry no prompt id.
// Each of its prompts opens a turn.
func IsStream(id otlp.TraceID) bool { return string(id[:len(streamPrefix)]) == streamPrefix }

// OpensTurn reports that an event of a stream is a prompt.
func (f *Facts) OpensTurn() bool { return f.Step && f.Op == OpAgent }

// DeriveID makes the id of a turn that is no trace.
func DeriveID(parts ...string) otlp.TraceID {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return otlp.TraceID(sum[:len(otlp.TraceID{})])
}
