package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Kind is a kind of content, by its name in the Lens API.
type Kind string

// The kinds of content.
const (
	KindPrompt           Kind = "PROMPT"
	KindCompletion       Kind = "COMPLETION"
	KindToolArguments    Kind = "TOOL_ARGUMENTS"
	KindToolResult       Kind = "TOOL_RESULT"
	KindDocument         Kind = "RETRIEVAL_DOCUMENT"
	KindMemory           Kind = "RECALLED_MEMORY"
	KindPlaybookEntry    Kind = "PLAYBOOK_ENTRY"
	KindPlaybookSnapshot Kind = "PLAYBOOK_SNAPSHOT"
	KindMemorySnapshot   Kind = "MEMORY_SNAPSHOT"
	KindComponentInput   Kind = "COMPONENT_INPUT"
)

// Body is a piece of content.
type Body struct {
	Kind Kind
	// Text is exactly the bytes that the API returns, or a marker.
	Text string
	// System marks a prompt's instructions, where they came apart from its messages.
	System bool

	plain bool // not messages, whatever it looks like
	// nested says that a message's text may be the JSON of the real messages.
	nested bool
}

// Availability reads the body's markers.
func (b Body) Availability() Availability { return AvailabilityOf(b.Text) }

// IsCutShort reports JSON that an SDK's limit on the length of values has cut.
func (b Body) IsCutShort() bool {
	text := strings.TrimSpace(b.Text)
	return (strings.HasPrefix(text, `[{"`) || strings.HasPrefix(text, `{"`)) && !strings.HasSuffix(text, "]") && !strings.HasSuffix(text, "}")
}

// Lost says why some of the bodies have no text, or is Available.
func Lost(bodies []Body) (why Availability) {
	for _, body := range bodies {
		why = max(why, Absence(body.Text))
	}
	return why
}

// Messages parses a prompt or a completion. A body of another kind is one message, and one without
// text is none.
func (b Body) Messages() []Message { return b.messages(parser{}) }

func (b Body) messages(p parser) []Message {
	if b.Text == "" || Absence(b.Text) != Available {
		return nil
	}
	role := RoleUser
	switch {
	case b.System:
		role = RoleSystem
	case b.Kind == KindCompletion:
		role = RoleAssistant
	case b.Kind == KindToolArguments:
		return []Message{{Role: RoleAssistant, Parts: []Part{{Type: PartToolCall, Text: b.Text}}}}
	case b.Kind == KindToolResult:
		return []Message{{Role: RoleTool, Parts: []Part{toolResultOf(b.Text)}}}
	case b.Kind != KindPrompt:
		return []Message{textMessage(RoleTool, b.Text)}
	}
	if b.plain {
		return []Message{textMessage(role, b.Text)}
	}
	if b.nested {
		return unnest(p.messages(b.Text, role))
	}
	if b.Kind == KindCompletion {
		return joinChunks(p.messages(b.Text, role))
	}
	return p.messages(b.Text, role)
}

// Content reads the content of one step. Nothing is parsed or rendered until it is asked for.
type Content struct {
	// Record is the span, or a coding agent's log event that stands for one.
	Record *otlp.Record
	// Logs are the log records that were joined to it, by time.
	Logs []*otlp.Record

	view  view
	agent *codingAgent
	event string
}

// Open prepares to read a span with its log records, which must be in order of time.
func Open(record *otlp.Record, logs ...*otlp.Record) *Content {
	c := &Content{Record: record, Logs: logs}
	if record.Signal == otlp.Logs {
		c.agent, c.event = codingAgentOf(record)
	}
	if c.agent == nil {
		c.view.scanRecord(record)
	}
	return c
}

// Bodies returns the step's own content: its prompt and then its instructions, its completion, a tool's
// arguments and result, or a component's input. Documents are in Retrieval.
func (c *Content) Bodies() []Body { return c.BodiesAfter(new(Renderer)) }

// BodiesAfter is Bodies for one of a series of steps, whose prompts r saves rendering again.
func (c *Content) BodiesAfter(r *Renderer) (bodies []Body) {
	if c.agent != nil {
		return c.agent.bodies(c.Record, c.event)
	}
	add := func(kind Kind, text string) {
		if text != "" {
			bodies = append(bodies, Body{Kind: kind, Text: text})
		}
	}
	switch v := &c.view; v.operation {
	case OpTool:
		add(KindToolArguments, toolArguments(c.Record, v))
		add(KindToolResult, toolResult(c.Record, v))
	case OpRetrieval:
		add(KindComponentInput, c.query())
	default:
		bodies = c.appendCompletion(c.appendPrompt(bodies, r))
		add(KindComponentInput, v.text(fieldQuery))
	}
	return bodies
}

// PromptBodies returns the prompt alone, and CompletionBodies the completion.
func (c *Content) PromptBodies(r *Renderer) []Body {
	if c.agent == nil && c.view.operation < OpTool {
		return c.appendPrompt(nil, r)
	}
	return slices.DeleteFunc(c.Bodies(), func(b Body) bool { return b.Kind != KindPrompt })
}

// CompletionBodies returns the completion alone.
func (c *Content) CompletionBodies() []Body {
	if c.agent == nil && c.view.operation < OpTool {
		return c.appendCompletion(nil)
	}
	return slices.DeleteFunc(c.Bodies(), func(b Body) bool { return b.Kind != KindCompletion })
}

// Prompt returns the messages that the step was given, instructions first.
func (c *Content) Prompt() []Message { return promptOf(c.PromptBodies(new(Renderer)), parser{}) }

func promptOf(bodies []Body, p parser) (messages []Message) {
	for _, body := range bodies {
		switch parsed := body.messages(p); {
		case !body.System && messages == nil:
			messages = parsed
		case !body.System:
			messages = append(messages, parsed...)
		case len(parsed) > 0 && (len(messages) == 0 || messages[0].Text() != parsed[0].Text()): // some send them twice
			messages = append(parsed, messages...)
		}
	}
	return messages
}

// Input returns what any step says that it was given, which for a step inside a framework can be its state.
func (c *Content) Input() []Message {
	if messages := c.Prompt(); len(messages) > 0 {
		return messages
	}
	return Body{Kind: KindPrompt, Text: c.view.text(fieldInput)}.Messages()
}

// Completion returns the step's reply.
func (c *Content) Completion() (messages []Message) {
	for i, body := range c.CompletionBodies() {
		parsed := body.Messages()
		if i > 0 && len(messages) == 1 && len(parsed) == 1 { // the tool calls of the same reply
			messages[0].Parts = append(messages[0].Parts, parsed[0].Parts...)
		} else {
			messages = append(messages, parsed...)
		}
	}
	return messages
}

func (c *Content) appendPrompt(bodies []Body, r *Renderer) []Body {
	if text := c.conversation(fieldPrompt, fieldInput, r); text != "" {
		bodies = append(bodies, Body{Kind: KindPrompt, Text: text, nested: c.view.scope == traceloopOpenAI || c.view.scope == traceloopLangChain})
	}
	if text := c.find(fieldSystem); text != "" {
		bodies = append(bodies, Body{Kind: KindPrompt, Text: text, System: true})
	}
	return bodies
}

func (c *Content) appendCompletion(bodies []Body) []Body {
	reply := streamedReply(c.Record)
	if reply == "" {
		reply = c.conversation(fieldCompletion, fieldOutput, new(Renderer))
	}
	for _, text := range [...]string{reply, c.view.text(fieldToolCalls)} {
		if text != "" {
			bodies = append(bodies, Body{Kind: KindCompletion, Text: text})
		}
	}
	return bodies
}

// conversation returns a prompt or a completion from the best place that has it.
func (c *Content) conversation(messages, plain field, r *Renderer) string {
	v := &c.view
	raw := ""
	if holdsConversation(c.Record, v.operation) {
		raw = v.text(plain)
	}
	switch {
	case v.at[messages] != 0 && v.captured(messages):
		return v.text(messages)
	// An SDK's limit on attributes leaves holes in a flattened history, but not in the raw request.
	case v.hasList(messages) && (raw == "" || isWithheld(raw) || c.Record.DroppedAttrs == 0):
		// Of LangChain's messages, OpenInference may flatten only the roles.
		if text := r.flattened(v, messages); text != MarkerNotCaptured || raw == "" || isWithheld(raw) {
			return text
		}
		return raw
	case raw != "" && !isWithheld(raw):
		return raw
	}
	for _, f := range [...]field{messages, plain} {
		if text := c.findAround(f); text != "" {
			return text
		}
	}
	return cmp.Or(renderMessages(c.eventMessages(messages == fieldCompletion)), v.text(messages), raw)
}

// find returns a field from the span, or else from an event or a log record that gives its details.
func (c *Content) find(f field) string {
	if c.view.at[f] != 0 {
		return c.view.text(f)
	}
	return c.findAround(f)
}

func (c *Content) findAround(f field) string {
	in := func(attrs otlp.Attrs) string {
		var v view
		v.scan(attrs)
		return v.text(f)
	}
	for _, event := range c.Record.Events {
		if _, isMessage := messageEvents[event.Name]; !isMessage && strings.HasPrefix(event.Name, "gen_ai.") {
			if text := in(event.Attrs); text != "" {
				return text
			}
		}
	}
	for _, log := range c.Logs {
		if _, isMessage := messageEvents[logEventName(log)]; !isMessage {
			if text := cmp.Or(in(log.Attrs), in(detailsOf(log.Body))); text != "" {
				return text
			}
		}
	}
	return ""
}

// Dialect returns the name of the most particular dialect that the step uses, or "" if it uses none.
func (c *Content) Dialect() string {
	if c.agent != nil {
		return c.agent.name
	}
	name := ""
	for place, d := range dialects {
		if c.view.seen&(1<<place) != 0 && (name == "" || name == genAI.name) {
			name = cmp.Or(d.name, name)
		}
	}
	if name == "" && strings.HasPrefix(logEventName(c.Record), "gen_ai.") {
		return genAI.name
	}
	return name
}

// Name returns a span's name, or a name for a log event that stands for a span.
func (c *Content) Name() string {
	if c.agent == nil {
		return c.Record.Name
	}
	return strings.TrimSpace(c.event + " " + first(c.Record.Attrs, "tool_name", "model").Text())
}

// IsCheck reports a step that its producer calls a guardrail or an evaluator.
func (c *Content) IsCheck() bool {
	kind := first(c.Record.Attrs, "openinference.span.kind", "langfuse.observation.type", "mlflow.spanType").Str()
	return strings.EqualFold(unquote(kind), "guardrail") || strings.EqualFold(unquote(kind), "evaluator")
}
