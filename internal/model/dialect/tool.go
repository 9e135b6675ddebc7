package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func toolArguments(r *otlp.Record, v *view) string {
	return v.unwrapArguments(cmp.Or(v.text(fieldArguments), v.text(fieldInput), toolEvent(r, v, fieldPrompt, toolMessageEvent, "content")))
}

func toolResult(r *otlp.Record, v *view) string {
	return cmp.Or(v.text(fieldResult), v.text(fieldOutput), toolEvent(r, v, fieldCompletion, choiceEvent, "message"))
}

// toolEvent reads what Strands puts on a tool span: a message event, or a conversation of one part.
func toolEvent(r *otlp.Record, v *view, conversation field, eventName, key string) string {
	text := v.text(conversation)
	for i := 0; i < len(r.Events) && text == ""; i++ {
		if r.Events[i].Name == eventName {
			return r.Events[i].Attrs.Get(key).Text()
		}
		var details view
		details.scan(r.Events[i].Attrs)
		text = details.text(conversation)
	}
	if text == "" {
		return ""
	}
	if messages := ParseMessages(text, RoleTool); len(messages) == 1 && len(messages[0].Parts) == 1 {
		return messages[0].Parts[0].Text
	}
	return text
}

// toolResultOf takes a tool's result out of the message or the list of text blocks that a framework put it in.
func toolResultOf(text string) Part {
	value := parseContainer(text)
	if value.IsArray() && gjson.Valid(text) {
		return Part{Type: PartToolResult, Text: contentText(value, 0)}
	}
	o := objectOf(value)
	if blocks := o.get("blocks"); blocks.IsArray() && o.get("tool_name").Exists() { // LlamaIndex's
		return Part{Type: PartToolResult, Text: contentText(blocks, 0)}
	}
	if wrapped := o.get("output"); wrapped.IsObject() && (len(o) == 1 || o.get("kwargs").Exists()) {
		o = objectOf(wrapped)
	}
	if o.get("lc").Exists() {
		o = objectOf(o.get("kwargs"))
	} else if o.get("type").Str == RoleTool && o.get("data").IsObject() {
		o = objectOf(o.get("data"))
	}
	if id, content := o.text("tool_call_id"), o.get("content"); id != "" && content.Exists() {
		return Part{Type: PartToolResult, ID: id, Text: contentText(content, 0)}
	}
	return Part{Type: PartToolResult, Text: PlainText(text)}
}

// ToolDefinition is a tool that a model was offered.
type ToolDefinition struct {
	Name, Description string
	// Parameters is the JSON Schema of its arguments, or empty.
	Parameters string
}

// Tools returns the tools that the step's model was offered.
func (c *Content) Tools() (tools []ToolDefinition) {
	addOne := func(value gjson.Result) {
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
	add := func(value gjson.Result) {
		if declared := objectOf(value).get("functionDeclarations", "function_declarations"); declared.IsArray() { // Gemini's
			each(declared, addOne)
		} else {
			addOne(value)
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
			list = request.Get("config.tools")
		}
	} else if !list.Exists() && request.IsArray() && strings.Contains(request.Raw, `"parameters"`) {
		each(request, func(message gjson.Result) {
			if o := objectOf(message); isToolDefinition(o) {
				add(o.get("content"))
			}
		})
	}
	each(list, add)
	return tools
}
