package web

import (
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/scores"
)

// verdicts are the values of the feedback form's buttons.
var verdicts = map[string]any{"yes": true, "no": false}

func addFeedback(v *visit) error {
	feedback := scores.Feedback{Name: "helpful", Value: verdicts[v.PostFormValue("helpful")], Comment: v.PostFormValue("comment")}
	if err := v.site.App.Scores.ScoreTurn(v.Context(), v.holder, v.PathValue("turn"), feedback); err != nil {
		return err
	}
	return v.redirect(turnLink(v.PathValue("turn"), "tab", tabFeedback))
}

// authorText writes an author as "Ada", or as "evaluator groundedness v2".
func authorText(a *dialect.Author) string {
	if a.Kind == dialect.AuthorPerson {
		return a.Name
	}
	return strings.Join(strings.Fields(string(a.Kind)+" "+a.Name+" "+a.Version), " ")
}
