package dialect

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// eventMessages reads the events that are one message each: the span's own, or else those
// that an attribute lists, or else its log records.
func (c *Content) eventMessages(replies bool) []Message {
	if c.view.scope == logfireAgentsScope && Absence(c.view.text(fieldEvents)) == Available { // it has no event for a choice
		return splitReply(c.readEvents(false), replies)
	}
	return c.readEvents(replies)
}

func (c *Content) readEvents(replies bool) (messages []Message) {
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
	if len(messages) == 0 && c.view.listsEvents() {
		listed := c.view.text(fieldEvents)
		if Absence(listed) != Available {
			return []Message{textMessage(RoleUser, listed)}
		}
		each(parseContainer(listed), func(event gjson.Result) {
			add(objectOf(event).get("event.name").Str, nil, otlp.StringValue(event.Raw))
		})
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
	text := markerIn(body.Text())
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
