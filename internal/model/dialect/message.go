package dialect

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// The usual roles. A message may have any other.
const (
	RoleSystem    = "system"
	RoleDeveloper = "developer"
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
	// ID and Name are those of a tool call. A document may have a Name too.
	ID, Name string
	// Media has a Modality (image, audio, video or file) and a URL, which is a data URL if it came inline.
	// A document of plain text has Text in its place.
	Modality, MediaType, URL string
}

// IsInstruction reports a message that is the application's, and not a part of what was said.
func (m Message) IsInstruction() bool { return m.Role == RoleSystem || m.Role == RoleDeveloper }

// Equal reports that a model is given the same by both messages, byte for byte.
func (m Message) Equal(other Message) bool {
	return m.Role == other.Role && m.Name == other.Name && slices.Equal(m.Parts, other.Parts)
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

// FullText returns every part's text, a tool call as its name and its arguments.
func (m Message) FullText() string {
	return m.join(func(p Part) string {
		if p.Type == PartToolCall {
			return strings.TrimSpace(p.Name + " " + p.Text)
		}
		return p.Text
	})
}

// Media returns the parts that are images, sound or other files.
func (m Message) Media() (files []Part) {
	for _, part := range m.Parts {
		if part.Type == PartMedia {
			files = append(files, part)
		}
	}
	return files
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

// readPlaceholders reads what Mastra writes for the tool traffic of a history: a tool's name, and no more.
func (m *Message) readPlaceholders() {
	for i := range m.Parts {
		part := &m.Parts[i]
		if name, found := placeholder(part.Text, "[tool: "); found && part.Type == PartText && m.Role == RoleAssistant {
			*part = Part{Type: PartToolCall, Name: name}
		} else if name, found := placeholder(part.Text, "[tool-result: "); found && part.Type == PartToolResult {
			part.Name, part.Text = name, ""
		}
	}
}

func placeholder(text, opening string) (name string, found bool) {
	name, opens := strings.CutPrefix(text, opening)
	name, closes := strings.CutSuffix(name, "]")
	return name, opens && closes && !strings.ContainsAny(name, " \n]")
}

// joinChunks makes one message of a reply that was recorded as a message for each streamed piece. Choices
// differ from pieces in that each says why it ended, or starts with a word of its own.
func joinChunks(reply []Message) []Message {
	var text strings.Builder
	midSentence := false
	for i, m := range reply {
		if m.Role != RoleAssistant || len(m.Parts) != 1 || m.Parts[0].Type != PartText || m.Finish != "" && i < len(reply)-1 {
			return reply
		}
		midSentence = midSentence || i > 0 && strings.HasPrefix(m.Parts[0].Text, " ")
		text.WriteString(m.Parts[0].Text)
	}
	if !midSentence {
		return reply
	}
	whole := textMessage(RoleAssistant, text.String())
	whole.Finish = reply[len(reply)-1].Finish
	return []Message{whole}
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
		if p.Text != "" {
			dst = appendRequired(open(PartText), "content", p.Text)
			break
		}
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
