package mcpserver

import (
	"cmp"
	"context"
	"net/url"

	"github.com/lenscol/lenscol/internal/query"
)

type labelsInput struct {
	Filter   `json:"-"`
	Of       string `json:"of,omitempty" jsonschema:"list the values of this label, such as release or attr.customer.id; if absent, list the labels"`
	Contains string `json:"contains,omitempty" jsonschema:"only the names that hold this text"`
	Limit    int    `json:"limit,omitempty" jsonschema:"how many; 50 if absent"`
	View
}

type explainInput struct {
	Filter `json:"-"`
	Among  string `json:"among,omitempty" jsonschema:"the turns to compare, as a query string such as range=7d&agentId=support; if absent, all of the same time"`
	View
}

type listInput struct {
	Filter `json:"-"`
	Limit  int `json:"limit,omitempty" jsonschema:"how many; 10 if absent"`
	View
}

func addAnalytics(t tools) {
	add(t, "list_labels", "List what turns can be filtered and grouped by (environment, release, tags, any short attribute), or one label's values, with counts.",
		func(ctx context.Context, q *query.Instance, in labelsInput) (any, error) {
			in.View = View{}
			return ask(ctx, &in.Filter, in, query.ParseLabels, q.Labels)
		})
	add(t, "explain_turns", "Find which labels, models, tools and findings, alone or in pairs, set the turns that match (the failed, the slow, the costly) apart from the rest.",
		func(ctx context.Context, q *query.Instance, in explainInput) (any, error) {
			in.View = View{}
			return ask(ctx, &in.Filter, in, query.ParseExplain, q.Explain)
		})
	add(t, "list_problems", "List recurring errors, with how many turns had each, when it was first and last seen, its releases and example turns.",
		func(ctx context.Context, q *query.Instance, in listInput) (any, error) {
			in.Limit, in.View = cmp.Or(in.Limit, usualLimit), View{}
			return ask(ctx, &in.Filter, in, query.ParseList, q.Problems)
		})
	add(t, "list_prompt_versions", "List the versions of system prompts, the latest first, with when each began, its turns' figures, and the words that changed.",
		func(ctx context.Context, q *query.Instance, in listInput) (any, error) {
			full := in.Full
			in.Limit, in.View = cmp.Or(in.Limit, usualLimit), View{}
			answer, err := ask(ctx, &in.Filter, in, query.ParseList, q.PromptVersions)
			if list, ok := answer.(query.PromptVersionList); ok && !full {
				for _, version := range list.Items {
					shortenStretches(version.Changes)
				}
			}
			return answer, err
		})
}

// ask reads a tool's arguments as the API reads its parameters, and answers them.
func ask[Question, Answer any](ctx context.Context, f *Filter, in any, parse func(url.Values) (Question, error), get func(context.Context, Question) (Answer, error)) (any, error) {
	values, err := f.parameters(in)
	if err != nil {
		return nil, err
	}
	question, err := parse(values)
	if err != nil {
		return nil, err
	}
	return get(ctx, question)
}
