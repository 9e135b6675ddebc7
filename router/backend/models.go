package backend

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/task"
)

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// anyTask is embedded by the callers that attempt whatever is within their capabilities.
type anyTask struct{}

func (anyTask) Declines(*intent.Spec) string { return "" }

// openAI calls a Chat Completions API.
type openAI struct {
	*service
	anyTask
	url, model string
	// capsCompletion sends the bound as max_completion_tokens, which OpenAI needs and Ollama ignores.
	capsCompletion bool
}

func (o *openAI) Call(ctx context.Context, request Request) (Reply, error) {
	system, user := Prompt(request.Spec)
	body := struct {
		Model               string         `json:"model"`
		Messages            [2]chatMessage `json:"messages"`
		MaxTokens           int64          `json:"max_tokens,omitzero"`
		MaxCompletionTokens int64          `json:"max_completion_tokens,omitzero"`
	}{Model: o.model, Messages: [2]chatMessage{{"system", system}, {"user", user}}, MaxTokens: request.MaxTokens}
	if o.capsCompletion {
		body.MaxTokens, body.MaxCompletionTokens = 0, request.MaxTokens
	}
	var answer struct {
		Choices []struct {
			Message struct {
				Content jsontext.Value `json:"content"`
				Refusal string         `json:"refusal"`
			} `json:"message"`
			FinishReason string `json:"finish_reason"`
		} `json:"choices"`
		Usage struct {
			Prompt        int64  `json:"prompt_tokens"`
			Completion    *int64 `json:"completion_tokens"`
			Total         int64  `json:"total_tokens"`
			PromptDetails struct {
				Cached     int64 `json:"cached_tokens"`
				CacheWrite int64 `json:"cache_write_tokens"`
			} `json:"prompt_tokens_details"`
			CompletionDetails struct {
				Reasoning int64 `json:"reasoning_tokens"`
			} `json:"completion_tokens_details"`
		} `json:"usage"`
		Error jsontext.Value `json:"error"`
	}
	if err := o.exchange(ctx, o.url, &body, &answer); err != nil {
		return Reply{}, err
	}
	u := answer.Usage
	wrote := len(answer.Choices) > 0 && contentText(answer.Choices[0].Message.Content)+answer.Choices[0].Message.Refusal != ""
	// Some servers count reasoning only in the total.
	reply := Reply{Usage: plausible(task.Usage{
		Input: u.Prompt, Output: max(*cmp.Or(u.Completion, new(int64)), u.Total-u.Prompt), CacheRead: u.PromptDetails.Cached,
		CacheWrite: u.PromptDetails.CacheWrite, Reasoning: u.CompletionDetails.Reasoning,
	}, u.Completion != nil && !wrote)}
	if len(answer.Choices) == 0 {
		return reply, errors.New(strings.TrimSuffix("the reply has no choices: "+errorMessage(answer.Error), ": "))
	}
	choice := answer.Choices[0]
	reply.Text, reply.FinishReason = withoutThinking(contentText(choice.Message.Content)), choice.FinishReason
	switch choice.FinishReason {
	case "length", "content_filter", "tool_calls", "function_call", "error":
		reply.Unfinished = "the reply ended with " + choice.FinishReason
	}
	if choice.Message.Refusal != "" {
		reply.Unfinished = "the model refused"
	}
	return reply, nil
}

// contentText reads content that is a string, null, or a list of parts.
func contentText(content jsontext.Value) string {
	value := gjson.ParseBytes(content)
	if !value.IsArray() {
		return value.Str
	}
	var text strings.Builder
	for _, part := range value.Get(`#(type=="text")#.text`).Array() {
		text.WriteString(part.Str)
	}
	return text.String()
}

// withoutThinking drops the reasoning that local servers leave at the start of the content.
func withoutThinking(text string) string {
	if _, answer, ok := strings.Cut(text, "</think>"); ok && strings.HasPrefix(strings.TrimSpace(text), "<think>") {
		return answer
	}
	return text
}

// plausible returns nil for usage that is absent or cannot be true, so that the call is charged its reservation.
// No output is true only of a silent reply: one that has no text, and says that it has no tokens.
func plausible(u task.Usage, silent bool) *task.Usage {
	if u.Input <= 0 || u.Output == 0 && !silent || min(u.Output, u.CacheRead, u.CacheWrite, u.Reasoning) < 0 || u.CacheRead > u.Input || u.CacheWrite > u.Input-u.CacheRead {
		return nil
	}
	return &u
}

// anthropic calls the Messages API.
type anthropic struct {
	*service
	anyTask
	url, model string
}

func (a *anthropic) Call(ctx context.Context, request Request) (Reply, error) {
	system, user := Prompt(request.Spec)
	body := struct {
		Model     string         `json:"model"`
		MaxTokens int64          `json:"max_tokens"`
		System    string         `json:"system"`
		Messages  [1]chatMessage `json:"messages"`
	}{a.model, request.MaxTokens, system, [1]chatMessage{{"user", user}}}
	var answer struct {
		Content    jsontext.Value `json:"content"`
		StopReason string         `json:"stop_reason"`
		Usage      struct {
			Input      int64  `json:"input_tokens"`
			Output     *int64 `json:"output_tokens"`
			CacheRead  int64  `json:"cache_read_input_tokens"`
			CacheWrite int64  `json:"cache_creation_input_tokens"`
		} `json:"usage"`
	}
	if err := a.exchange(ctx, a.url, &body, &answer); err != nil {
		return Reply{}, err
	}
	u := answer.Usage
	reply := Reply{Text: contentText(answer.Content), FinishReason: answer.StopReason}
	reply.Usage = plausible(task.Usage{
		Input: u.Input + u.CacheRead + u.CacheWrite, Output: *cmp.Or(u.Output, new(int64)), CacheRead: u.CacheRead, CacheWrite: u.CacheWrite,
	}, u.Output != nil && reply.Text == "")
	if answer.StopReason != "end_turn" && answer.StopReason != "stop_sequence" {
		reply.Unfinished = "the reply ended with " + answer.StopReason
	}
	return reply, nil
}
