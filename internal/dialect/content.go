package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/otlp"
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
}

// Availability reads the body's markers.
func (b Body) Availability() Availability { return AvailabilityOf(b.Text) }

// Messages parses a prompt or a completion. A body of another kind is one message, and one without
// text is none.
func (b Body) Messages() []Message {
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
		return []Message{{Role: RoleTool, Parts: []Part{{Type: PartToolResult, Text: PlainText(b.Text)}}}}
	case b.Kind != KindPrompt:
		return []Message{textMessage(RoleTool, b.Text)}
	}
	if b.plain {
		return []Message{textMessage(role, b.Text)}
	}
	return ParseMessages(b.Text, role)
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
		add(KindToolArguments, toolArguments(c.Record, v).Text())
		add(KindToolResult, toolResult(c.Record, v).Text())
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
func (c *Content) Prompt() (messages []Message) {
	for _, body := range c.PromptBodies(new(Renderer)) {
		switch parsed := body.Messages(); {
		case !body.System:
			messages = append(messages, parsed...)
		case len(parsed) > 0 && (len(messages) == 0 || messages[0].Text() != parsed[0].Text()): // some send them twice
			messages = append(parsed, messages...)
		}
	}
	return messages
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
		bodies = append(bodies, Body{Kind: KindPrompt, Text: text})
	}
	if text := c.find(fieldSystem); text != "" {
		bodies = append(bodies, Body{Kind: KindPrompt, Text: text, System: true})
	}
	return bodies
}

func (c *Content) appendCompletion(bodies []Body) []Body {
	for _, text := range [...]string{c.conversation(fieldCompletion, fieldOutput, new(Renderer)), c.view.text(fieldToolCalls)} {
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
	case v.hasList(messages) && (c.Record.DroppedAttrs == 0 || raw == "" || isWithheld(raw)):
		return r.flattened(v, messages)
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
			if text := cmp.Or(in(log.Attrs), in(log.Body.Map())); text != "" {
				return text
			}
		}
	}
	return ""
}

// eventMessages reads the events that are one message each: the span's own, or else its log records.
func (c *Content) eventMessages(replies bool) (messages []Message) {
	add := func(name string, attrs otlp.Attrs, body otlp.Value) {
		role, isPrompt := messageEvents[name]
		if name == choiceEvent && replies {
			messages = append(messages, eventMessage(RoleAssistant, attrs, body))
		} else if isPrompt && !replies {
			messages = append(messages, eventMessage(role, attrs, body))
		}
	}
	for _, event := range c.Record.Events {
		add(event.Name, event.Attrs, otlp.Value{})
	}
	if len(messages) == 0 {
		for _, log := range c.Logs {
			add(logEventName(log), log.Attrs, log.Body)
		}
	}
	return messages
}

func eventMessage(role string, attrs otlp.Attrs, body otlp.Value) Message {
	if body.IsEmpty() {
		body = attrs.Get("gen_ai.event.content")
	}
	text := body.Text()
	if o := objectOf(parseContainer(text)); o != nil && (body.Type == otlp.TypeMap || o.get("content", "message", "tool_calls").Exists()) {
		finish := finishOf(o)
		if inner := o.get("message"); inner.IsObject() {
			o = objectOf(inner)
		} else if inner := o.get("content"); inner.Get("parts").IsArray() { // Google ADK's
			o = objectOf(inner)
		}
		m := readMessage(o, role, 0)
		m.Finish = cmp.Or(m.Finish, finish)
		return m
	}
	m := Message{Role: cmp.Or(normalRole(attrs.Get("role").Str()), role), Finish: attrs.Get("finish_reason").Str()}
	m.Parts = appendEmbedded(nil, cmp.Or(first(attrs, "content", "message").Text(), text))
	each(parseContainer(attrs.Get("tool_calls").Text()), func(call gjson.Result) {
		m.Parts = append(m.Parts, toolCallPart(objectOf(call)))
	})
	if m.Role == RoleTool {
		m.markToolResult(attrs.Get("id").Text())
	}
	return m
}

func toolArguments(r *otlp.Record, v *view) otlp.Value {
	return toolValue(r, v, [...]field{fieldArguments, fieldInput, fieldPrompt}, toolMessageEvent, "content")
}

func toolResult(r *otlp.Record, v *view) otlp.Value {
	return toolValue(r, v, [...]field{fieldResult, fieldOutput, fieldCompletion}, choiceEvent, "message")
}

// toolValue looks in the span's fields, and then in the events that Strands puts on a tool span.
func toolValue(r *otlp.Record, v *view, fields [3]field, eventName, key string) otlp.Value {
	for _, f := range fields {
		if v.at[f] != 0 {
			return v.value(f)
		}
	}
	for _, event := range r.Events {
		if event.Name == eventName {
			return event.Attrs.Get(key)
		}
		var details view
		details.scan(event.Attrs)
		if messages := fields[2]; details.at[messages] != 0 {
			return details.value(messages)
		}
	}
	return otlp.Value{}
}

// ToolDefinition is a tool that a model was offered.
type ToolDefinition struct {
	Name, Description string
	// Parameters is the JSON Schema of its arguments, or empty.
	Parameters string
}

// Tools returns the tools that the step's model was offered.
func (c *Content) Tools() (tools []ToolDefinition) {
	var add func(gjson.Result)
	add = func(value gjson.Result) {
		if embedded := parseContainer(value.Str); embedded.IsObject() {
			value = embedded
		}
		o := objectOf(value)
		if inner := o.get("function", "toolSpec"); inner.IsObject() {
			o = objectOf(inner)
		}
		if name := cmp.Or(o.text("name"), value.Str, o.text("type")); name != "" {
			tools = append(tools, ToolDefinition{name, o.text("description"),
				o.text("parameters", "inputSchema", "input_schema", "parameters_json_schema")})
		}
	}
	if c.view.hasList(fieldToolDefinitions) {
		for _, it := range c.view.list(fieldToolDefinitions) {
			if schema := it.last("json_schema").Text(); schema != "" {
				add(parseContainer(schema))
			} else {
				tools = append(tools, ToolDefinition{it.last("name").Text(), it.last("description").Text(),
					cmp.Or(it.last("parameters").Text(), it.last("arguments").Text())})
			}
		}
		return tools
	}
	list := parseContainer(c.find(fieldToolDefinitions))
	if request := parseContainer(cmp.Or(c.view.text(fieldPrompt), c.view.text(fieldInput))); !list.Exists() && request.IsObject() && c.view.operation == OpModel {
		if list = request.Get("tools"); !list.Exists() {
			list = request.Get("config.tools.0.function_declarations")
		}
	}
	each(list, add)
	return tools
}
