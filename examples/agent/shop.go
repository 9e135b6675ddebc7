package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/sdk"
)

var policies = []sdk.Document{
	{ID: "returns", Text: "You can return any book within 30 days, and we replace one that arrived damaged for free."},
	{ID: "shipping", Text: "We ship an order within two working days, at home and abroad."},
	{ID: "gift-cards", Text: "A gift card never expires, and can pay for any book in the shop."},
}

var orders = map[string]string{"1042": "left the warehouse on Monday", "1043": "is being packed"}

var (
	word        = regexp.MustCompile(`\pL{3,}`)
	orderNumber = regexp.MustCompile(`\d{4,}`)
)

// searchPolicies scores each policy by the share of the question's words that it holds.
func searchPolicies(question string) (found []sdk.Document) {
	asked := word.FindAllString(strings.ToLower(question), -1)
	for _, policy := range policies {
		held := word.FindAllString(strings.ToLower(policy.Text), -1)
		shared := slices.DeleteFunc(slices.Clone(asked), func(w string) bool { return !slices.Contains(held, w) })
		if len(shared) > 0 {
			policy.Score = new(float64(len(shared)) / float64(len(asked)))
			found = append(found, policy)
		}
	}
	slices.SortStableFunc(found, func(a, b sdk.Document) int { return cmp.Compare(*b.Score, *a.Score) })
	return found
}

func orderStatus(arguments string) (string, error) {
	var request struct{ Order string }
	if err := json.Unmarshal([]byte(arguments), &request); err != nil {
		return "", err
	}
	status, ok := orders[request.Order]
	if !ok {
		return "", fmt.Errorf("there is no order %s", request.Order)
	}
	return fmt.Sprintf("Order %s %s.", request.Order, status), nil
}

// scriptedModel stands where a provider's client would. Its tokens are words.
func scriptedModel(prompt []sdk.Message) sdk.Reply {
	reply := sdk.Reply{FinishReason: "stop", CostUSD: new(0.0)}
	last, instructions := prompt[len(prompt)-1], strings.Split(prompt[0].Text, "\n")
	switch order := orderNumber.FindString(last.Text); {
	case last.Role == "tool" && strings.HasPrefix(last.Text, "error"):
		reply.Text = "I cannot find that order. Could you check its number?"
	case last.Role == "tool":
		reply.Text = last.Text
	case order != "":
		reply.FinishReason = "tool_call"
		reply.ToolCalls = []sdk.ToolCall{{ID: fmt.Sprint("call-", len(prompt)), Name: "order_status", Arguments: `{"order":"` + order + `"}`}}
		reply.Usage.Output = 2
	case len(instructions) > 1:
		reply.Text = instructions[1]
	default:
		reply.Text = "I can help with orders, shipping, returns and gift cards."
	}
	for _, message := range prompt {
		reply.Usage.Input += int64(len(strings.Fields(message.Text)))
	}
	reply.Usage.Output += int64(len(strings.Fields(reply.Text)))
	return reply
}
