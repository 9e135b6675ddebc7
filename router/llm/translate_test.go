package llm

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

const hello = `"messages":[{"role":"user","content":"Hi"}]`

// translated returns what a backend would be sent for some members of a request.
func translated(t *testing.T, from API, config Config, address, members string) (string, error) {
	if !strings.Contains(members, `"messages"`) {
		members += "," + hello
	}
	request, err := Parse(from, []byte(`{"model":"asked",`+members+`}`))
	require.NoError(t, err)
	call, err := newClient(t, address, config).Prepare(request)
	if err != nil {
		return "", err
	}
	return strings.Join(call.body(Options{MaxTokens: call.MaxTokens}), ""), nil
}

func TestChatIsCarriedToMessages(t *testing.T) {
	const hi = `"messages":[{"role":"user","content":[{"type":"text","text":"Hi"}]}]`
	for name, c := range map[string]struct{ model, chat, messages string }{
		"settings": {
			chat:     `"max_completion_tokens":9,"temperature":0.5,"top_p":1,"stop":"END","user":"ada","n":1,"presence_penalty":0.0,"seed":null,"logit_bias":{}`,
			messages: `"max_tokens":9,"temperature":0.5,"top_p":1,"stop_sequences":["END"],"metadata":{"user_id":"ada"},` + hi,
		},
		"instructions, media and cache controls": {
			chat: `"messages":[{"role":"developer","content":"Be brief.","cache_control":{"type":"ephemeral"}},{"role":"user","name":"ada","content":[
				{"type":"text","text":""},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},{"type":"image_url","image_url":{"url":"https://a.example/b.png","detail":"auto"}},
				{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,BBBB"},"cache_control":{"type":"ephemeral","ttl":"1h"}}]}]`,
			messages: `"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],"messages":[{"role":"user","content":[{"type":"text","text":"ada:"},
				{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}},{"type":"image","source":{"type":"url","url":"https://a.example/b.png"}},
				{"type":"document","title":"a.pdf","source":{"type":"base64","media_type":"application/pdf","data":"BBBB"},"cache_control":{"type":"ephemeral","ttl":"1h"}}]}]`,
		},
		"a tool loop": {
			chat: `"tools":[{"type":"function","function":{"name":"f","strict":true}}],"tool_choice":"required","parallel_tool_calls":false,"messages":[
				{"role":"assistant","content":null,"reasoning_content":"hm","thinking_blocks":[{"type":"thinking","thinking":"hm","signature":"s"}],"tool_calls":[
					{"id":"f.0:1","type":"function","function":{"name":"f","arguments":"{\"n\":12345678901234567890}"}},{"id":"b","type":"function","function":{"name":"f","arguments":""}}]},
				{"role":"tool","tool_call_id":"f.0:1","content":"one"},{"role":"tool","tool_call_id":"b","content":""},{"role":"user","content":"So?"}]`,
			messages: `"tools":[{"name":"f","strict":true,"input_schema":{"type":"object","properties":{}}}],"tool_choice":{"type":"any","disable_parallel_tool_use":true},"messages":[
				{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"s"},
					{"type":"tool_use","id":"f_0_1","name":"f","input":{"n":12345678901234567890}},{"type":"tool_use","id":"b","name":"f","input":{}}]},
				{"role":"user","content":[{"type":"tool_result","tool_use_id":"f_0_1","content":[{"type":"text","text":"one"}]},{"type":"tool_result","tool_use_id":"b"},{"type":"text","text":"So?"}]}]`,
		},
		"a schema and an effort": {
			chat:     `"reasoning_effort":"minimal","response_format":{"type":"json_schema","json_schema":{"name":"n","schema":{"type":"object"}}}`,
			messages: `"thinking":{"type":"adaptive"},"output_config":{"effort":"low","format":{"type":"json_schema","schema":{"type":"object"}}},` + hi,
		},
		"an effort for a model that takes a budget": {
			model: "claude-sonnet-4-5-20250929", chat: `"reasoning_effort":"high","max_tokens":6000`,
			messages: `"max_tokens":6000,"thinking":{"type":"enabled","budget_tokens":3000},` + hi,
		},
	} {
		model := cmp.Or(c.model, "claude-opus-4-6")
		got, err := translated(t, Chat, Config{API: Messages, Model: model}, "http://127.0.0.1", c.chat)
		require.NoError(t, err, name)
		assert.JSONEq(t, `{"model":"`+model+`",`+c.messages+`}`, got, name)
	}
}

func TestMessagesAreCarriedToChat(t *testing.T) {
	const cached = `"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],"messages":[
		{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":""},{"type":"text","text":"Yes"}]}]`
	for name, c := range map[string]struct{ address, messages, chat string }{
		"settings": {
			messages: `"max_tokens":9,"stop_sequences":["END"],"metadata":{"user_id":"ada"},"system":"Be brief.","stream":true,"thinking":{"type":"enabled","budget_tokens":9000}`,
			chat: `"max_tokens":9,"stop":["END"],"user":"ada","stream":true,"stream_options":{"include_usage":true},"reasoning_effort":"medium",
				"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}]`,
		},
		"a tool loop with a failure and an image": {
			messages: `"tools":[{"name":"f","input_schema":{"type":"object"}}],"tool_choice":{"type":"tool","name":"f","disable_parallel_tool_use":true},"messages":[
				{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"n":1}},{"type":"tool_use","id":"b","name":"f","input":{}}]},
				{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"no such city","is_error":true},
					{"type":"tool_result","tool_use_id":"b","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]},{"type":"text","text":"So?"}]}]`,
			chat: `"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}],"tool_choice":{"type":"function","function":{"name":"f"}},"parallel_tool_calls":false,
				"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{\"n\":1}"}},{"id":"b","type":"function","function":{"name":"f","arguments":"{}"}}]},
				{"role":"tool","tool_call_id":"a","content":"The tool failed.\n\nno such city"},{"role":"tool","tool_call_id":"b","content":""},
				{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},{"type":"text","text":"So?"}]}]`,
		},
		"a schema that OpenAI cannot enforce": {
			messages: `"output_config":{"effort":"low","format":{"type":"json_schema","schema":{"type":"object","properties":{"a":{}},"additionalProperties":false}}}`,
			chat: `"reasoning_effort":"low","response_format":{"type":"json_schema","json_schema":{"name":"output","strict":false,
				"schema":{"type":"object","properties":{"a":{}},"additionalProperties":false}}},` + hello,
		},
		"cache controls and reasoning": {
			messages: cached,
			chat: `"messages":[{"role":"system","content":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}]},
				{"role":"assistant","content":"Yes","reasoning_content":"hm"}]`,
		},
		"which OpenAI sees to itself": {
			address: "https://eu.api.openai.com/v1", messages: `"max_tokens":9,` + cached,
			chat: `"max_completion_tokens":9,"messages":[{"role":"system","content":"Be brief."},{"role":"assistant","content":"Yes"}]`,
		},
	} {
		got, err := translated(t, Messages, Config{API: Chat, Model: "m"}, cmp.Or(c.address, "http://127.0.0.1"), c.messages)
		require.NoError(t, err, name)
		assert.JSONEq(t, `{"model":"m",`+c.chat+`}`, got, name)
	}
}

func TestWhatCannotBeCarriedIsRefusedByName(t *testing.T) {
	part := func(json string) string { return `"messages":[{"role":"user","content":[` + json + `]}]` }
	for _, c := range []struct {
		from            API
		members, member string
	}{
		{Chat, `"n":2`, "n"},
		{Chat, `"logprobs":true`, "logprobs"},
		{Chat, `"x_new":1`, "x_new"},
		{Chat, `"temperature":1.5`, "temperature"},
		{Chat, `"response_format":{"type":"json_object"}`, "response_format"},
		{Chat, `"tools":[{"type":"custom"}]`, "tools[0]"},
		{Chat, `"messages":[{"role":"user","content":"Hi","x_new":1}]`, "messages[0].x_new"},
		{Chat, part(`{"type":"input_audio"}`), "messages[0].content[0]"},
		{Chat, part(`{"type":"file","file":{"file_id":"f"}}`), "messages[0].content[0].file.file_id"},
		{Messages, `"top_k":5`, "top_k"},
		{Messages, `"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"},{"type":"compact_20260112"}]}`, "context_management.edits[1]"},
		{Messages, `"tools":[{"type":"web_search_20250305","name":"web_search"}]`, "tools[0]"},
		{Messages, part(`{"type":"redacted_thinking","data":"x"}`), "messages[0].content[0]"},
		{Messages, part(`{"type":"document","source":{"type":"text","data":"x"},"citations":{"enabled":true}}`), "messages[0].content[0].citations"},
		{Messages, part(`{"type":"image","source":{"type":"file","file_id":"f"}}`), "messages[0].content[0].source"},
		{Responses, `"input":"Hi"`, "model"},
		{CountTokens, hello, "model"},
	} {
		to := Messages
		if c.from.IsAnthropic() {
			to = Chat
		}
		_, err := translated(t, c.from, Config{API: to}, "http://127.0.0.1", c.members)
		if invalid, ok := errors.AsType[*Invalid](err); assert.True(t, ok, c.members) {
			assert.Equal(t, c.member, invalid.Member)
		}
	}
}

func TestAPromptSaysWhatItsMessagesDo(t *testing.T) {
	messages := []dialect.Message{
		Text("system", "Be brief."),
		{Role: "user", Parts: []dialect.Part{{Type: dialect.PartText, Text: "What is \"this\"?"}, {Type: dialect.PartMedia, Modality: "image", MediaType: "image/png", URL: "data:image/png;base64,AAAA"}}},
		{Role: "assistant", Parts: []dialect.Part{{Type: dialect.PartToolCall, ID: "a", Name: "look", Text: `{"at":1}`}}},
		{Role: "tool", Parts: []dialect.Part{{Type: dialect.PartToolResult, ID: "a", Text: "a cat"}}},
	}
	request, err := (&Prompt{Model: "m", Messages: messages, MaxTokens: 9}).Request()
	require.NoError(t, err)
	assert.Equal(t, messages, request.Messages())
	assert.EqualValues(t, 9, request.MaxTokens)
	_, err = (&Prompt{Model: "m", Messages: messages, Schema: "{"}).Request()
	assert.EqualError(t, err, "schema: is not JSON")
}
