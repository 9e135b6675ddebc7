package demo

import (
	"context"
	"errors"
	"net/url"

	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/playground"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
)

// Prompt is the managed prompt that Evals adds.
const Prompt = "demo/support"

// addPrompt saves what the support agent ran on as production, and a change of it as staging.
func addPrompt(ctx context.Context, s *playground.Service, instance string) error {
	const author = "demo"
	if _, err := s.Prompts.Prompt(ctx, instance, Prompt); !errors.Is(err, refusal.ErrNotFound) {
		return err
	}
	values, _ := url.ParseQuery(ownTurns + "&agentId=support&limit=1") // it is a constant
	request, err := query.ParseList(values)
	if err != nil {
		return err
	}
	seen, err := s.Queries.Instance(instance).PromptVersions(ctx, request)
	if err != nil || len(seen.Items) == 0 || seen.Items[0].Changes == nil { // they have been erased, or no content is kept
		return err
	}
	first, err := s.SaveSeen(ctx, instance, author, playground.Seen{
		TurnID: seen.Items[0].Examples[0], Label: seen.Items[0].Name, Saving: playground.Saving{Name: Prompt, CommitMessage: "As it was seen in a trace", Keep: true},
	})
	if err != nil {
		return err
	}
	_, errLabel := s.Prompts.Label(instance, author, first.Ref(), prompts.Production)
	first.Messages[0].Content += "\nWhat was bought in a sale can be returned for 14 days, not 30. Answer in {{language}}."
	_, err = s.Prompts.Save(instance, author, prompts.Draft{
		Name: Prompt, Template: first.Template, Labels: []string{"staging"}, Tags: []string{"support"}, CommitMessage: "Add the rule about sales",
	})
	return errors.Join(errLabel, err)
}
