package mcpserver

import (
	"context"

	"github.com/lenscol/lenscol/internal/prompts"
)

type listPromptsInput struct{ View }

type promptInput struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty" jsonschema:"a number or a label; production if absent, or else latest"`
	View
}

type promptHistoryInput struct {
	Name   string `json:"name"`
	Range  string `json:"range,omitempty" jsonschema:"count only the turns of this time, as 24h or 7d"`
	Limit  int    `json:"limit,omitempty"`
	Cursor string `json:"cursor,omitempty"`
	View
}

type promptDiffInput struct {
	Name string `json:"name"`
	From string `json:"from,omitempty" jsonschema:"a number or a label; the version before if absent"`
	To   string `json:"to,omitempty" jsonschema:"a number or a label; latest if absent"`
	View
}

func addPromptTools(t tools, k *prompts.Keeper) {
	add(t, "list_prompts", "List the managed prompts, each with its versions and the version of each label.",
		about(func(ctx context.Context, instance string, _ listPromptsInput) (any, error) {
			all, err := k.List(ctx, instance)
			return map[string]any{"items": all}, err
		}))
	add(t, "get_prompt", "Read a version of a managed prompt: its template, variables and settings.",
		about(func(ctx context.Context, instance string, in promptInput) (any, error) {
			return k.Resolve(ctx, instance, prompts.At(in.Name, in.Version))
		}))
	add(t, "get_prompt_history", "List a managed prompt's versions, newest first, with the turns, cost and scores of each, live and in experiments.",
		about(func(ctx context.Context, instance string, in promptHistoryInput) (any, error) {
			r, err := prompts.ParseHistory(map[string][]string{"range": {in.Range}, "cursor": {in.Cursor}})
			if err != nil {
				return nil, err
			}
			r.Limit = pageSize(in.Limit)
			history, err := k.History(ctx, instance, in.Name, r)
			for _, use := range history.Items {
				use.Template = prompts.Template{Type: use.Type} // get_prompt has it
			}
			return history, err
		}))
	add(t, "diff_prompt_versions", "Show the words and settings that changed between two versions of a managed prompt.",
		about(func(ctx context.Context, instance string, in promptDiffInput) (any, error) {
			return k.Diff(ctx, instance, in.Name, in.From, in.To)
		}))
}
