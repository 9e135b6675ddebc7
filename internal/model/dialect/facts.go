package dialect

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Operation is a kind of step.
type Operation uint8

// The kinds of step, from the least particular to the most.
const (
	OpOther Operation = iota
	OpAgent
	OpEmbedding
	OpModel
	OpTool
	OpRetrieval

	// opMislabelled overrules another key that calls the span a model or a tool call. It ends as OpOther.
	opMislabelled
)

func (op Operation) String() string {
	return [...]string{"other", "agent", "embedding", "model", "tool", "retrieval"}[op]
}

// IsCall reports that the step is a call to a model, for text or for embeddings.
func (op Operation) IsCall() bool { return op == OpModel || op == OpEmbedding }

// Identity says whose turn a record belongs to. Each id is empty or fits the Lens schema.
type Identity struct {
	Session, Thread, Agent, User string
}

// Resource is what the sending process says of itself. Records share it.
type Resource struct {
	Identity
	Service string
	// Labels include those of the scope.
	Labels Labels
}

// Facts is what counting needs of a span or a log record. It holds no content, and no view of the record.
type Facts struct {
	Identity
	Resource *Resource // never nil

	Signal otlp.Signal
	// Parent is a span's parent, or the span that a log record is about.
	Parent otlp.SpanID
	// Start and End are Unix nanoseconds. End is 0, or not before Start.
	Start, End int64
	Op         Operation
	// Guessed says that nothing named the kind of step, so Op comes from the keys that are present.
	Guessed bool
	// Errored says that its status is an error. Failed says that, or that an attribute tells of one.
	Errored, Failed bool
	// Entry marks a span by which a request entered its process.
	Entry bool
	// Guest marks a span that joined another's turn, and so is never its root.
	Guest bool
	// StandIn marks a span that only announces another, and is neither shown nor counted.
	StandIn bool
	// Step marks a coding agent's log event that stands for a span. That with OpAgent opens a turn.
	Step bool
	// Iris marks a span of the Iris SDK, whose turns have no outcome but Outcome.
	Iris    bool
	Outcome Outcome

	HasPrompt, HasCompletion bool
	// CutOff says that the reply ended at the token limit.
	CutOff bool
	// DeclaresUse says that the span lists the fetched texts that went into a prompt.
	DeclaresUse bool

	// Library is a digest of the scope of a span that says it is a call, and otherwise 0.
	Library uint32
	// Response is a digest of the id that the provider gave a call's reply, or 0.
	Response uint64
	// Detached says that a call's library makes no span active. The span of the provider's client then
	// lands beside it, or in a trace of its own.
	Detached bool

	Model, Provider string
	Tokens          Tokens
	Terms           Terms
	Extras          Extras
	// FirstToken is the nanoseconds from Start to the reply's first token, or 0 if that is not known.
	FirstToken int64
	// NanoUSD is the cost that the producer reported, if HasCost.
	NanoUSD int64
	HasCost bool

	// Name is that of a tool, or of a retrieval's source.
	Name string
	// Arguments is a digest of a tool's arguments, or 0 if they were not captured.
	Arguments uint64

	Scores []Score
	Labels Labels
}

// Outcome is how a turn ended.
type Outcome uint8

// The outcomes of the Lens API.
const (
	OutcomeUnset Outcome = iota
	OutcomeCompleted
	OutcomeFailed
	OutcomeAbandoned
	OutcomeRefused
	OutcomeTimeout
)

// Extract reads a record's facts. It never parses a prompt.
func Extract(r *otlp.Record) Facts {
	f := Facts{Resource: resourceOf(r.Origin), Signal: r.Signal, Parent: r.ParentID, Start: cmp.Or(r.Start, r.End)}
	if r.End != 0 {
		f.End = max(r.End, f.Start)
	}
	if r.Signal == otlp.Logs {
		f.Parent = r.SpanID
		if agent, event := codingAgentOf(r); agent != nil {
			agent.extract(r, event, &f)
			f.Labels = recordLabels(r, f.Failed, "")
			return f
		}
	}
	var v view
	v.scanRecord(r)
	if strings.HasPrefix(v.value(fieldStandIn).Str(), "pending_span") {
		f.StandIn = true
		return f
	}
	f.Identity, f.Op, f.Guessed = v.identity(), v.operation, !v.declared
	f.Errored = r.Status == otlp.StatusError
	f.Failed = f.Errored || r.Status != otlp.StatusOK && v.has(fieldErrorType) ||
		strings.EqualFold(v.value(fieldStatus).Str(), "error") || v.flag(fieldIsError)
	if f.Failed && interrupted(r, &v) {
		f.Errored, f.Failed = false, false
	}
	f.Entry = r.RemoteParent() || r.Kind == otlp.KindServer || r.Kind == otlp.KindConsumer || f.Op == OpAgent ||
		v.flag(fieldEntry) || mayBeLangSmithRoot(r)
	f.Guest = v.flag(fieldGuest)
	f.Iris = v.has(fieldIrisSDK) || v.has(fieldOutcome) || r.Name == irisTurnSpan
	if v.has(fieldOutcome) {
		f.Outcome = irisOutcomes[strings.ToLower(v.text(fieldOutcome))]
	}
	f.DeclaresUse = v.has(fieldUsedHashes)
	f.readUsage(&v)
	f.readContent(r, &v)
	switch f.Op {
	case OpModel, OpEmbedding:
		f.readLangChainMetadata(&v)
		f.FirstToken = int64(v.firstToken(r))
		if r.Signal == otlp.Traces && !f.Guessed {
			f.Library = libraryOf(v.scope)
			f.Response, f.Detached = digest(v.value(fieldResponseID).Str()), v.detached()
		}
	case OpTool:
		f.Name = toolName(r, &v)
		if arguments := toolArguments(r, &v); arguments != "{}" || v.value(fieldResult).Str() != "{}" { // Google ADK's, with capture off
			f.Arguments = digest(arguments)
		}
	case OpRetrieval:
		f.Name = cmp.Or(v.name(fieldSource), v.name(fieldComponent), FitID(r.Name), Unknown)
	default:
	}
	for _, evaluation := range evaluations(r, &v) {
		f.Scores = append(f.Scores, evaluation.Score)
	}
	prompt := ""
	if f.Op == OpModel && f.HasPrompt {
		prompt = v.promptVersion()
	}
	f.Labels = recordLabels(r, f.Failed, prompt)
	return f
}

// Unknown names an agent, a model, a tool or a source that nothing names.
const Unknown = "unknown"

// NamesService reports that a service's name is not one that an SDK gives for want of any.
func NamesService(name string) bool {
	return name != "" && name != "langsmith" && name != "litellm" && !strings.HasPrefix(name, "unknown_service")
}

func (v *view) identity() Identity {
	return Identity{v.name(fieldSession), v.name(fieldThread), v.name(fieldAgent), v.name(fieldUser)}
}

func (f *Facts) readContent(r *otlp.Record, v *view) {
	f.noteContent(v, holdsConversation(r, v.operation))
	if v.listsEvents() && v.captured(fieldEvents) {
		f.HasPrompt, f.HasCompletion = true, f.HasCompletion || !f.Errored
	}
	if r.Signal == otlp.Logs && !f.noteEvent(logEventName(r), r.Attrs, r.Body) {
		if details := detailsOf(r.Body); details != nil {
			f.noteDetails(details)
		}
	}
	if f.Op == OpTool {
		return
	}
	for i := range r.Events {
		if event := &r.Events[i]; !f.noteEvent(event.Name, event.Attrs, otlp.Value{}) && strings.HasPrefix(event.Name, "gen_ai.") {
			f.noteDetails(event.Attrs)
		}
	}
}

// noteDetails reads an event that holds what could have been the span's attributes.
func (f *Facts) noteDetails(attrs otlp.Attrs) {
	var details view
	details.scan(attrs)
	f.noteContent(&details, false)
	if f.Tokens == (Tokens{}) && !f.HasCost {
		f.readUsage(&details)
	}
}

func (f *Facts) noteContent(v *view, conversation bool) {
	f.HasPrompt = f.HasPrompt || v.captured(fieldPrompt) || conversation && v.captured(fieldInput)
	f.HasCompletion = f.HasCompletion || v.captured(fieldCompletion) || v.captured(fieldToolCalls) ||
		conversation && v.captured(fieldOutput)
	f.CutOff = f.CutOff || v.cutOff()
}

// noteEvent reports whether the event is one message.
func (f *Facts) noteEvent(name string, attrs otlp.Attrs, body otlp.Value) bool {
	if name == choiceEvent {
		f.HasCompletion = true
		f.CutOff = f.CutOff || isCutOff(attrs.Get("finish_reason")) || isCutOff(body.Map().Get("finish_reason")) ||
			endsCutOff(body.Str())
		return true
	}
	_, isMessage := messageEvents[name]
	f.HasPrompt = f.HasPrompt || isMessage
	return isMessage
}

func (v *view) captured(f field) bool {
	return v.hasList(f) || v.at[f] != 0 && !isWithheld(v.value(f).Str())
}

// holdsConversation reports that a step's plain input and output are a prompt and a completion.
// Those of other steps can be any state of the framework.
func holdsConversation(r *otlp.Record, op Operation) bool {
	return op == OpModel || op == OpAgent || op == OpOther && r.Signal == otlp.Traces && (r.ParentID.IsZero() || isLangSmithRoot(r))
}

func toolName(r *otlp.Record, v *view) string {
	return cmp.Or(v.name(fieldTool), FitID(strings.TrimPrefix(r.Name, "execute_tool ")), Unknown)
}

func libraryOf(scope string) uint32 { return uint32(xxhash.Sum64String(scope)) | 1 }

func digest(text string) uint64 {
	if text == "" || AvailabilityOf(text) != Available {
		return 0
	}
	return xxhash.Sum64String(text) | 1
}

type knownResource struct {
	raw, rawScope []byte
	Resource
}

// knownResources save reading a resource and a scope again for each of their records.
var knownResources [256]atomic.Pointer[knownResource]

func resourceOf(origin *otlp.Origin) *Resource {
	if origin == nil {
		return &Resource{}
	}
	slot := &knownResources[(xxhash.Sum64(origin.RawResource)^xxhash.Sum64(origin.RawScope))%uint64(len(knownResources))]
	if known := slot.Load(); known != nil && bytes.Equal(known.raw, origin.RawResource) && bytes.Equal(known.rawScope, origin.RawScope) {
		return &known.Resource
	}
	var v view
	v.scan(origin.Resource)
	known := &knownResource{
		raw: slices.Clone(origin.RawResource), rawScope: slices.Clone(origin.RawScope),
		Resource: Resource{Identity: v.identity(), Service: FitID(origin.Resource.Get("service.name").Text())},
	}
	known.Labels = originLabels(origin)
	if size := len(known.raw) + len(known.rawScope); len(known.raw) > 0 && size <= limits.MetadataBytes {
		slot.Store(known)
	}
	return &known.Resource
}
