package main

import (
	"context"

	"github.com/lenscol/lenscol/sdk"
)

// relevant is the least score at which a policy goes into the prompt.
const relevant = 0.25

// agent holds one conversation.
type agent struct {
	recorder *sdk.Recorder
	session  string
	history  []sdk.Message
}

// answer is one turn: it looks up the shop's policies, then calls the model until it asks for no tool.
func (a *agent) answer(ctx context.Context, question string) string {
	ctx, turn := a.recorder.StartTurn(ctx, sdk.Turn{Agent: "bookshop-support", Session: a.session, User: "customer-7"})
	defer turn.End(nil)

	instructions := sdk.Message{Role: "system", Text: "You help a bookshop's customers."}
	for _, policy := range a.retrieve(ctx, question) {
		instructions.Text += "\n" + policy.Text
	}
	a.history = append(a.history, sdk.Message{Role: "user", Text: question})
	for {
		reply := a.callModel(ctx, append([]sdk.Message{instructions}, a.history...))
		a.history = append(a.history, sdk.Message{Role: "assistant", Text: reply.Text, ToolCalls: reply.ToolCalls})
		if len(reply.ToolCalls) == 0 {
			return reply.Text
		}
		for _, call := range reply.ToolCalls {
			a.history = append(a.history, sdk.Message{Role: "tool", ToolCallID: call.ID, Text: a.callTool(ctx, call)})
		}
	}
}

// retrieve records all that the search found, and declares the part that it keeps.
func (a *agent) retrieve(ctx context.Context, question string) (kept []sdk.Document) {
	_, retrieval := a.recorder.StartRetrieval(ctx, sdk.Retrieval{Source: "policies", Query: question})
	found := searchPolicies(question)
	retrieval.End(found, nil)
	for _, policy := range found {
		if *policy.Score >= relevant {
			kept = append(kept, policy)
		}
	}
	a.recorder.DeclareUsed(ctx, kept...)
	return kept
}

func (a *agent) callModel(ctx context.Context, prompt []sdk.Message) sdk.Reply {
	_, call := a.recorder.StartModelCall(ctx, sdk.ModelCall{Model: "scripted", Messages: prompt})
	reply := scriptedModel(prompt)
	call.End(reply, nil)
	return reply
}

// callTool hands a failure to the model, as it would a result.
func (a *agent) callTool(ctx context.Context, request sdk.ToolCall) string {
	_, call := a.recorder.StartToolCall(ctx, request)
	result, err := orderStatus(request.Arguments)
	call.End(result, err)
	if err != nil {
		return "error: " + err.Error()
	}
	return result
}
