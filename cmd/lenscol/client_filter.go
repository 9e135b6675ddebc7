package main

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// parameter is a flag that stands for a parameter of the API, which checks its value.
type parameter struct {
	flag, name, usage string
	// convert, if set, turns what people type into what the API reads.
	convert func(string) (string, error)
}

// sessionFilters choose sessions as well as turns.
var sessionFilters = []parameter{
	{flag: "range", name: "range", usage: "only the last `period`, such as 30m, 24h or 7d"},
	{flag: "agent", name: "agentId", usage: "only this agent's `id`"},
	{flag: "user", name: "userId", usage: "only this user's `id`"},
	{flag: "outcome", name: "outcome", usage: "only these `outcomes`: " + strings.Join(choices["outcome"], ", ")},
}

var turnFilters = append([]parameter{
	{"from", "from", "only turns from this `time`, such as 2026-03-01 or 2026-03-01T09:30", localTime},
	{"to", "to", "only turns before this `time`", localTime},
	{flag: "session", name: "sessionId", usage: "only this session's `id`"},
	{flag: "model", name: "model", usage: "only turns that called the model of this `name`"},
	{flag: "tool", name: "tool", usage: "only turns that called the tool of this `name`"},
	{flag: "finding", name: "finding", usage: "only turns with one of these `findings`: " + strings.Join(choices["finding"], ", ")},
	{flag: "feedback", name: "feedback", usage: "only turns whose feedback passes a `test`: any, none, a name, a label, or such as 'helpful<0.5'"},
	{flag: "attr", name: "attr", usage: "only turns with an attribute, as key or `key=value`; repeat it for several"},
	{"min-duration", "minDurationMs", "only turns that took at least this `duration`, such as 2s", milliseconds},
	{"max-duration", "maxDurationMs", "only turns that took at most this `duration`", milliseconds},
	{flag: "min-tokens", name: "minTokens", usage: "only turns with at least this `number` of tokens"},
	{flag: "max-tokens", name: "maxTokens", usage: "only turns with at most this `number` of tokens"},
	{flag: "min-cost", name: "minCostUsd", usage: "only turns that cost at least this many `dollars`"},
	{flag: "max-cost", name: "maxCostUsd", usage: "only turns that cost at most this many `dollars`"},
}, sessionFilters...)

// addParameters adds flags to a command, and returns the values that parsing them will fill.
func addParameters(cmd *cobra.Command, filters []parameter, more ...parameter) url.Values {
	values := url.Values{}
	for _, p := range append(more, filters...) {
		cmd.Flags().Func(p.flag, p.usage, func(value string) (err error) {
			if value == "" {
				return errors.New("it is empty") // an unset variable must not select everything
			}
			if p.convert != nil {
				value, err = p.convert(value)
			}
			values.Add(p.name, value)
			return err
		})
	}
	return values
}

// withWords adds a command's arguments as the text to search for.
func withWords(values url.Values, args []string) url.Values {
	if len(args) > 0 {
		values.Set("q", strings.Join(args, " "))
	}
	return values
}

// localTime gives a time that has no zone that of the times in tables.
func localTime(text string) (string, error) {
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime} {
		if at, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), "T", " ", 1), time.Local); err == nil {
			return at.Format(time.RFC3339Nano), nil
		}
	}
	return text, nil
}

func milliseconds(text string) (string, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return "", errors.New("write a duration such as 500ms, 2s or 1m30s")
	}
	return strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', -1, 64), nil
}
