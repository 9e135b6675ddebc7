package dialect_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// brief prints messages as "role: text; role: type(id name text)".
func brief(messages []dialect.Message) string {
	var lines []string
	for _, m := range messages {
		line := m.Role + ":"
		for _, p := range m.Parts {
			if p.Type == dialect.PartText {
				line += " " + p.Text
			} else {
				line += fmt.Sprintf(" %s(%s)", p.Type, strings.Join(strings.Fields(strings.Join([]string{p.ID, p.Name, p.Text, p.Modality, p.URL}, " ")), " "))
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

const toolUse = `user: hi; assistant: tool_call(c f {"a":1}); tool: tool_call_response(c ok)`

var forms = map[string]struct{ role, text, want string }{
	"GenAI": {"user", `[{"role":"user","parts":[{"type":"text","content":"hi"}]},
		{"role":"assistant","parts":[{"type":"tool_call","id":"c","name":"f","arguments":{"a":1}}]},
		{"role":"tool","parts":[{"type":"tool_call_response","id":"c","response":"ok"}]}]`, toolUse},
	"OpenAI chat": {"user", `{"model":"m","messages":[{"role":"user","content":"hi"},
		{"role":"assistant","content":null,"tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{\"a\":1}"}}]},
		{"role":"tool","tool_call_id":"c","content":"ok"}]}`, toolUse},
	"OpenAI responses": {"user", `{"instructions":"be brief","input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]},
		{"type":"function_call","call_id":"c","name":"f","arguments":"{\"a\":1}"},{"type":"function_call_output","call_id":"c","output":"ok"}]}`,
		"system: be brief; " + toolUse},
	"Anthropic": {"user", `{"system":[{"type":"text","text":"be brief"}],"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},
		{"type":"tool_use","id":"c","name":"f","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"type":"text","text":"ok"}]},
		{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]}]}`,
		"system: be brief; assistant: reasoning(hm) tool_call(c f {}); user: tool_call_response(c ok) media(image data:image/png;base64,AAAA)"},
	"Gemini": {"user", `{"config":{"system_instruction":"be brief"},"contents":[{"role":"model","parts":[{"text":"hm","thought":true},{"function_call":{"name":"f","args":{}}}]}]}`,
		"system: be brief; assistant: reasoning(hm) tool_call(f {})"},
	"Vercel": {"user", `[{"role":"tool","content":[{"type":"tool-result","toolCallId":"c","toolName":"f","output":{"type":"text","value":"ok"}}]}]`,
		"tool: tool_call_response(c f ok)"},
	"LangChain": {"user", `{"messages":[[{"lc":1,"type":"constructor","id":["langchain","HumanMessage"],"kwargs":{"content":"hi"}},
		{"type":"ai","content":"","tool_calls":[{"id":"c","name":"f","args":{"a":1}}]},{"type":"tool","content":"ok","tool_call_id":"c"}]]}`, toolUse},
	"pairs":              {"user", `{"messages":[["human","hi"]]}`, "user: hi"},
	"an image":           {"user", `[{"role":"user","content":[{"type":"image_url","image_url":{"url":"https://example.com/a"}}]}]`, "user: media(image https://example.com/a)"},
	"an unknown part":    {"user", `[{"role":"user","parts":[{"type":"new"}]}]`, `user: other({"type":"new"})`},
	"traced arguments":   {"user", `{"args":[],"kwargs":{"question":"hi"}}`, "user: hi"},
	"bare parts":         {"system", `[{"type":"text","content":"be brief"}]`, "system: be brief"},
	"OpenAI's reply":     {"assistant", `{"choices":[{"message":{"role":"assistant","content":"yes"},"finish_reason":"stop"}]}`, "assistant: yes"},
	"Gemini's reply":     {"assistant", `{"candidates":[{"content":{"role":"model","parts":[{"text":"yes"}]}}]}`, "assistant: yes"},
	"Vercel's calls":     {"assistant", `[{"toolCallId":"c","toolName":"f","input":"{}"}]`, "assistant: tool_call(c f {})"},
	"a quoted text":      {"assistant", `"yes\nsure"`, "assistant: yes\nsure"},
	"two quotations":     {"assistant", `"yes" or "no"`, `assistant: "yes" or "no"`},
	"structured output":  {"assistant", `{"city":"Oslo"}`, `assistant: {"city":"Oslo"}`},
	"an answer and more": {"assistant", `{"answer":"yes","why":"tides","files":[]}`, `assistant: yes other({"why":"tides"})`},
	"a list of strings":  {"assistant", `["a", 1]`, `assistant: ["a", 1]`},
	"prose in brackets":  {"assistant", `[1] says so`, "assistant: [1] says so"},
	"a link":             {"assistant", `["Moby-Dick"](https://example.com) is long`, `assistant: ["Moby-Dick"](https://example.com) is long`},
	"cut short":          {"user", `[{"role":"system","content":"be brief"},{"role":"user","parts":[{"type":"text","content":"where is th`, "system: be brief; user: where is th"},
}

func TestParseMessages(t *testing.T) {
	for name, c := range forms {
		t.Run(name, func(t *testing.T) {
			messages := dialect.ParseMessages(c.text, c.role)
			assert.Equal(t, c.want, brief(messages))
			if !strings.Contains(c.want, "tool_call_response(c f") { // the GenAI form gives a result no name
				assert.Equal(t, c.want, brief(dialect.ParseMessages(string(dialect.AppendMessages(nil, messages)), c.role)), "rendered and read again")
			}
		})
	}
}

func TestDeepNestingIsShownAsText(t *testing.T) {
	for _, level := range []string{`[`, `{"input":`} {
		text := strings.Repeat(level, 200_000)
		messages := dialect.ParseMessages(text, dialect.RoleUser)
		require.Len(t, messages, 1)
		assert.Len(t, messages[0].Text(), len(text))
	}
}

func TestIsContent(t *testing.T) {
	for _, key := range []string{"gen_ai.input.messages", "gen_ai.prompt.3.content", "llm.input_messages.10.message.tool_calls.0.tool_call.function.arguments",
		"retrieval.documents.0.document.content", "input.value", "mastra.processor_run.input", "content", "prompt", "evaluations.0.evaluation.explanation"} {
		assert.True(t, dialect.IsContent(key), key)
	}
	for _, key := range []string{"session.id", "gen_ai.usage.input_tokens", "gen_ai.prompt.name", "llm.input_messages.0.message.role",
		"retrieval.documents.0.document.score", "langfuse.observation.usage_details", "llm.cost.prompt_details.input", "event.name", ""} {
		assert.False(t, dialect.IsContent(key), key)
	}
}

// FuzzJSON gives one text to each reader of JSON.
func FuzzJSON(f *testing.F) {
	for _, c := range forms {
		f.Add(c.text)
	}
	f.Add(`{"documents":[[{"page_content":"a","metadata":{"source":"s"}},0.5]],"input":3,"input_cached":1,"tools":[{"name":"f"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []string{"generation", "retriever", "tool"} {
			r := &otlp.Record{Attrs: otlp.Attrs{{Key: "langfuse.observation.type", Value: otlp.StringValue(kind)}}}
			for _, key := range []string{"input", "output", "usage_details", "cost_details"} {
				r.Attrs = append(r.Attrs, otlp.Attr{Key: "langfuse.observation." + key, Value: otlp.StringValue(text)})
			}
			facts, content := dialect.Extract(r), dialect.Open(r)
			require.True(t, facts.NanoUSD >= 0 && facts.Tokens.Input >= facts.Tokens.CacheRead+facts.Tokens.CacheWrite)
			require.True(t, json.Valid(dialect.AppendMessages(nil, append(content.Prompt(), content.Completion()...))))
			content.Tools()
			content.Retrieval()
		}
	})
}
