package dialect

import (
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// The usual roles. A message may have any other.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// Message is the one form that every dialect's messages are read into. Its strings may be views of
// the record, and need not be valid UTF-8.
type Message struct {
	Role, Name string
	Parts      []Part
	// Finish is why a reply ended, in the producer's words.
	Finish string
}

// PartType is the type of a Part.
type PartType string

// The types of part.
const (
	PartText       PartType = "text"
	PartReasoning  PartType = "reasoning"
	PartToolCall   PartType = "tool_call"
	PartToolResult PartType = "tool_call_response"
	PartMedia      PartType = "media"
	PartOther      PartType = "other"
)

// Part is a piece of a message.
type Part struct {
	Type PartType
	// Text is the text, a tool call's arguments, a tool's result, or the JSON of an unknown part.
	Text string
	// ID and Name are those of a tool call.
	ID, Name string
	// Media has a Modality (image, audio, video or file) and a URL, which is a data URL if it came inline.
	Modality, MediaType, URL string
}

// Text returns what the message says, without reasoning, tool traffic or media.
func (m Message) Text() string {
	return m.join(func(p Part) string {
		if p.Type != PartText {
			return ""
		}
		return p.Text
	})
}

// FullText returns every part but media as text, a tool call as its name and its arguments.
func (m Message) FullText() string {
	return m.join(func(p Part) string {
		if p.Type == PartToolCall {
			return strings.TrimSpace(p.Name + " " + p.Text)
		}
		return p.Text
	})
}

func (m Message) join(text func(Part) string) string {
	texts := make([]string, 0, 4)
	for _, part := range m.Parts {
		if t := text(part); t != "" {
			texts = append(texts, t)
		}
	}
	return strings.Join(texts, "\n")
}

// markToolResult turns the text of a tool's message into the result that it is.
func (m *Message) markToolResult(callID string) {
	if m.Role != RoleTool && callID == "" {
		return
	}
	if len(m.Parts) == 0 && callID != "" { // an empty result still answers its call
		m.Parts = []Part{{Type: PartText}}
	}
	for i := range m.Parts {
		if part := &m.Parts[i]; part.Type == PartText || part.Type == PartOther {
			part.Type, part.ID, part.Name = PartToolResult, callID, m.Name
		}
	}
}

func normalRole(role string) string {
	switch role = strings.ToLower(role); role {
	case "human", "humanmessage":
		return RoleUser
	case "ai", "model", "aimessage", "aimessagechunk":
		return RoleAssistant
	case "systemmessage":
		return RoleSystem
	case "function", "toolmessage":
		return RoleTool
	}
	return role
}

func textMessage(role, text string) Message {
	return Message{Role: role, Parts: []Part{{Type: PartText, Text: text}}}
}

// mediaPart takes a URL or base64 data.
func mediaPart(modality, mediaType, url, data string) Part {
	if url == "" && (strings.HasPrefix(data, "data:") || strings.HasPrefix(data, "http:") || strings.HasPrefix(data, "https:")) {
		url = data
	}
	if rest, inline := strings.CutPrefix(url, "data:"); inline && mediaType == "" {
		mediaType = rest[:max(strings.IndexAny(rest, ";,"), 0)]
	}
	if url == "" && data != "" {
		url = "data:" + mediaType + ";base64," + data
	}
	part := Part{Type: PartMedia, Modality: "file", MediaType: mediaType, URL: url}
	for _, known := range [...]string{"image", "audio", "video"} {
		if strings.Contains(modality, known) || strings.HasPrefix(mediaType, known) {
			part.Modality = known
		}
	}
	return part
}

// AppendMessages appends messages as a JSON array in the OpenTelemetry GenAI form.
func AppendMessages(dst []byte, messages []Message) []byte {
	dst = append(dst, '[')
	for i := range messages {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendMessage(dst, &messages[i])
	}
	return append(dst, ']')
}

func appendMessage(dst []byte, m *Message) []byte {
	dst = otlp.AppendJSONString(append(dst, `{"role":`...), m.Role)
	dst = append(appendMember(dst, "name", m.Name), `,"parts":[`...)
	for i := range m.Parts {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendPartJSON(dst, &m.Parts[i])
	}
	return append(appendMember(append(dst, ']'), "finish_reason", m.Finish), '}')
}

func appendPartJSON(dst []byte, p *Part) []byte {
	open := func(partType PartType) []byte { return append(append(append(dst, `{"type":"`...), partType...), '"') }
	switch p.Type {
	case PartToolCall:
		dst = appendMember(appendRequired(appendMember(open(p.Type), "id", p.ID), "name", p.Name), "arguments", p.Text)
	case PartToolResult:
		dst = appendRequired(appendMember(open(p.Type), "id", p.ID), "response", p.Text)
	case PartMedia:
		if _, data, inline := strings.Cut(p.URL, ";base64,"); inline && strings.HasPrefix(p.URL, "data:") {
			dst = appendRequired(open("blob"), "content", data)
		} else {
			dst = appendRequired(open("uri"), "uri", p.URL)
		}
		dst = appendMember(appendMember(dst, "modality", p.Modality), "mime_type", p.MediaType)
	default:
		dst = appendRequired(open(p.Type), "content", p.Text)
	}
	return append(dst, '}')
}

func appendMember(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return appendRequired(dst, name, text)
}

func appendRequired(dst []byte, name, text string) []byte {
	return otlp.AppendJSONString(append(append(append(dst, `,"`...), name...), `":`...), text)
}
