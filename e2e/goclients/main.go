// Goclients runs a streamed tool loop with each official Go client, which finds the gateway through its usual
// variables. Each line of output is one client's result for one model. It is a module of its own, so that
// lenscol does not depend on them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/openai/openai-go/v3"
)

const question, toolName = "What is the weather?", "get_weather"

var properties = map[string]any{"city": map[string]any{"type": "string"}}

func weatherIn(arguments []byte) string {
	var asked struct{ City string }
	if err := json.Unmarshal(arguments, &asked); err != nil {
		return err.Error()
	}
	return "sun in " + asked.City
}

func chat(ctx context.Context, model string) (string, error) {
	client := openai.NewClient()
	params := openai.ChatCompletionNewParams{
		Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)},
		Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: toolName, Parameters: openai.FunctionParameters{"type": "object", "properties": properties},
		})},
	}
	for {
		var reply openai.ChatCompletionAccumulator
		stream := client.Chat.Completions.NewStreaming(ctx, params)
		for stream.Next() {
			reply.AddChunk(stream.Current())
		}
		if err := stream.Err(); err != nil {
			return "", err
		}
		message := reply.Choices[0].Message
		if len(message.ToolCalls) == 0 {
			return message.Content, nil
		}
		params.Messages = append(params.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			params.Messages = append(params.Messages, openai.ToolMessage(weatherIn([]byte(call.Function.Arguments)), call.ID))
		}
	}
}

func messages(ctx context.Context, model string) (string, error) {
	client := anthropic.NewClient()
	params := anthropic.MessageNewParams{
		Model: anthropic.Model(model), MaxTokens: 2000, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
		Tools: []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: properties}, toolName)},
	}
	for {
		var reply anthropic.Message
		stream := client.Messages.NewStreaming(ctx, params)
		for stream.Next() {
			if err := reply.Accumulate(stream.Current()); err != nil {
				return "", err
			}
		}
		if err := stream.Err(); err != nil {
			return "", err
		}
		if reply.StopReason != anthropic.StopReasonToolUse {
			return reply.Content[len(reply.Content)-1].Text, nil
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range reply.Content {
			if block.Type == "tool_use" {
				results = append(results, anthropic.NewToolResultBlock(block.ID, weatherIn(block.Input), false))
			}
		}
		params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(results...))
	}
}

func main() {
	clients := map[string]func(context.Context, string) (string, error){"chat": chat, "messages": messages}
	for _, pair := range os.Args[1:] {
		client, model, _ := strings.Cut(pair, "/")
		result, err := clients[client](context.Background(), model)
		if refusal, ok := errors.AsType[*openai.Error](err); ok {
			result = "failed: " + refusal.Message
		} else if err != nil {
			result = "failed: " + err.Error()
		}
		fmt.Println(pair, strings.ReplaceAll(result, "\n", " "))
	}
}
