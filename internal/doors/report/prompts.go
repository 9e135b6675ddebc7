package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/prompts"
	"github.com/lenscol/lenscol/internal/query"
)

// Prompts prints managed prompts.
func Prompts(s *terminal.Screen, all []prompts.Prompt) {
	table := [][]string{{"PROMPT", "TYPE", "CHANGED", "LABELS", "TAGS"}}
	for _, p := range all {
		var labels []string
		for _, label := range slices.Sorted(maps.Keys(p.Labels)) {
			labels = append(labels, fmt.Sprintf("%s=%d", label, p.Labels[label]))
		}
		table = append(table, []string{p.Name, string(p.Type), moment(p.Updated), strings.Join(labels, " "), strings.Join(p.Tags, ", ")})
	}
	printTexts(s, 3, table)
}

// Prompt prints a version.
func Prompt(s *terminal.Screen, v *prompts.Version) {
	fact(s, "Prompt", v.Title())
	fact(s, "Saved", joined(" by ", moment(v.Created), v.Author))
	fact(s, "Message", v.CommitMessage)
	fact(s, "From turn", v.Source.TurnID)
	fact(s, "Tags", strings.Join(v.Tags, ", "))
	fact(s, "Variables", strings.Join(v.Variables, ", "))
	fact(s, "Settings", strings.Join(strings.Fields(v.ConfigText()), " "))
	s.Print()
	s.PrintBlock(terminal.Text{}, terminal.Plain, v.String())
}

// PromptHistory prints versions, and the figures of those that have turns.
func PromptHistory(s *terminal.Screen, uses []prompts.Use) {
	table := [][]string{{"VERSION", "SAVED", "BY", "LABELS", "MESSAGE"}}
	var live, tried []query.Group
	add := func(groups []query.Group, number string, f *query.Figures) []query.Group {
		if f == nil || f.Turns == 0 {
			return groups
		}
		return append(groups, query.Group{Name: number, Figures: *f})
	}
	for _, use := range uses {
		number := strconv.Itoa(use.Version.Version)
		table = append(table, []string{number, moment(use.Created), use.Author, strings.Join(use.Labels, " "), use.CommitMessage})
		live, tried = add(live, number, use.Live), add(tried, number, use.Tried)
	}
	printTexts(s, 2, table)
	figureTable(s, "LIVE", live)
	figureTable(s, "TRIED", tried)
}

// PromptDiff prints what changed as `git diff --word-diff` does.
func PromptDiff(s *terminal.Screen, d prompts.Diff) {
	forms := map[conversation.Change]string{conversation.Same: "%s", conversation.Removed: "[-%s-]", conversation.Added: "{+%s+}"}
	fact(s, "Prompt", fmt.Sprintf("%s, from version %d to %d", d.Name, d.From, d.To))
	for _, stretches := range [][]query.Stretch{d.Template, d.Config} {
		var text strings.Builder
		for _, stretch := range stretches {
			fmt.Fprintf(&text, forms[stretch.Change], stretch.Text)
		}
		if text.Len() > 0 {
			s.Print()
			s.PrintBlock(terminal.Text{}, terminal.Plain, text.String())
		}
	}
}
