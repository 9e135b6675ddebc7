package main

import (
	"fmt"
	"strings"
)

// turn is what the user asks, and how the mock model deals with it. The agents have the same questions.
type turn struct {
	question string
	calls    []toolCall
	answer   string
	// refused makes the provider answer with an error.
	refused bool
}

type toolCall struct {
	tool, parameter, argument string
	// result is a part of what the tool returns, or of its error.
	result string
}

func (c toolCall) arguments() string { return fmt.Sprintf(`{%q: %q}`, c.parameter, c.argument) }

const (
	session      = "shop-1"
	instructions = "You are a shop assistant."
)

var script = []turn{
	{question: "Who are you?", answer: "I look after your orders."},
	{question: "Where are orders A-1 and B-2?", answer: "A-1 has left, and B-2 is packed.", // the agents stream this one
		calls: []toolCall{{"get_order", "order_id", "A-1", "A-1 left on Monday"}, {"get_order", "order_id", "B-2", "B-2 is being packed"}}},
	{question: "And order X-0?", answer: "I cannot find that order.",
		calls: []toolCall{{"get_order", "order_id", "X-0", "no order X-0"}}},
	{question: "Can I return a kettle?", answer: "Yes, within thirty days.",
		calls: []toolCall{{"search_policy", "query", "returns", "Unused goods can be returned within thirty days"}}},
	{question: "Tell me everything.", refused: true},
}

// turnOf finds a request's turn, which is the last whose question it holds, and whether the tools have answered.
func turnOf(request string) (t turn, answered bool) {
	for i := len(script) - 1; i >= 0; i-- {
		if at := strings.LastIndex(request, script[i].question); at >= 0 {
			t = script[i]
			return t, len(t.calls) == 0 || strings.Contains(request[at:], t.calls[0].result)
		}
	}
	return turn{refused: true}, false
}

// conversation is what a user must see of the script, in the form of a case's expected.json.
func (a agent) conversation() []string {
	lines, calls := []string{"system: " + instructions}, 0
	if a.ownInstructions {
		lines[0] = "system: …" + instructions
	}
	for _, t := range script {
		if t.refused && a.noRefusedPrompt {
			continue
		}
		lines = append(lines, "user: "+t.question)
		for i, c := range t.calls {
			lines = append(lines, fmt.Sprintf("call %d %s: …%s", calls+i+1, c.tool, c.argument))
		}
		for _, c := range t.calls {
			calls++
			lines = append(lines, fmt.Sprintf("result %d: …%s", calls, c.result))
		}
		if !t.refused {
			lines = append(lines, "assistant: "+t.answer)
		}
	}
	return lines
}
