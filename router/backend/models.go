package backend

import (
	"context"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
)

// anyTask is embedded by the callers that attempt whatever is within their capabilities.
type anyTask struct{}

func (anyTask) Declines(*intent.Spec) string { return "" }

// model puts a task to a model as one prompt.
type model struct {
	*llm.Client
	anyTask
	effort string
}

func (m model) Call(ctx context.Context, request Request) (reply Reply, err error) {
	system, user := Prompt(request.Spec)
	prompt := llm.Prompt{Model: m.Model, Effort: m.effort, Messages: []dialect.Message{llm.Text(dialect.RoleSystem, system), llm.Text(dialect.RoleUser, user)}}
	asked, err := prompt.Request()
	if err != nil {
		return reply, Abstain(err.Error())
	}
	call, err := m.Prepare(asked)
	if err != nil {
		return reply, Abstain(err.Error())
	}
	response, err := call.Send(ctx, llm.Options{MaxTokens: request.MaxTokens})
	if response != nil {
		reply.Usage = response.Usage
	}
	if err != nil {
		return reply, err
	}
	reply.Text, reply.FinishReason, reply.AtBound = withoutThinking(response.Text()), response.Finish, response.Ending() == llm.AtBound
	switch {
	case response.Refused:
		reply.Unfinished = "the model refused"
	case response.Ending() != llm.Finished:
		reply.Unfinished = "the reply ended with " + response.Finish
	}
	return reply, nil
}

// withoutThinking drops the reasoning that local servers leave at the start of the content.
func withoutThinking(text string) string {
	if _, answer, ok := strings.Cut(text, "</think>"); ok && strings.HasPrefix(strings.TrimSpace(text), "<think>") {
		return answer
	}
	return text
}
