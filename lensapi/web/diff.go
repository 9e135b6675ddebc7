package web

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/query"
)

// diffRow is messages that both sides have, messages that only one has, or one message that was edited.
type diffRow struct {
	change   conversation.Change
	messages []query.Message
	words    []query.Stretch
}

func diffRows(runs []query.Run) (rows []diffRow) {
	add := func(change conversation.Change, messages []query.Message) {
		if len(messages) > 0 {
			rows = append(rows, diffRow{change: change, messages: messages})
		}
	}
	for i, run := range runs {
		if i+1 < len(runs) && runs[i+1].Edits != nil {
			continue
		}
		from, to := 0, 0
		for _, edit := range run.Edits {
			add(conversation.Removed, runs[i-1].Messages[from:edit.From])
			add(conversation.Added, run.Messages[to:edit.To])
			rows = append(rows, diffRow{messages: run.Messages[edit.To:][:1], words: edit.Words})
			from, to = edit.From+1, edit.To+1
		}
		if run.Edits != nil {
			add(conversation.Removed, runs[i-1].Messages[from:])
		}
		add(run.Change, run.Messages[to:])
	}
	return rows
}

func isUnchanged(d *query.Diff) bool {
	return len(d.Parameters)+len(d.ToolEdits) == 0 && !slices.ContainsFunc(d.Runs, func(run query.Run) bool { return run.Change != conversation.Same })
}

func changesSinceBefore(call query.CallID) templ.Component {
	return loaded(func(v *visit) (templ.Component, error) {
		diff, err := v.queries.Diff(v.Context(), query.DiffRequest{To: call})
		return diffView(&diff, [2]string{"before", "now"}), err
	})
}

// shownStretch is a stretch whose middle is folded if it is long.
type shownStretch struct {
	change             conversation.Change
	start, folded, end string
}

// Beside a change, so much of what stayed the same is shown.
const (
	contextLines = 2
	contextBytes = 200
)

func shownStretches(words []query.Stretch) []shownStretch {
	all := make([]shownStretch, len(words))
	for i, s := range words {
		from, to := len(head(s.Text, openingBytes)), len(s.Text)
		if s.Change == conversation.Same {
			if from = 0; i > 0 {
				from = contextEnd(s.Text)
			}
			if i < len(words)-1 {
				to = contextStart(s.Text)
			}
		}
		if all[i] = (shownStretch{change: s.Change, start: s.Text}); to-from > contextBytes/2 {
			all[i] = shownStretch{s.Change, s.Text[:from], s.Text[from:to], s.Text[to:]}
		}
	}
	return all
}

// contextEnd returns the end of the first lines of a text.
func contextEnd(text string) int {
	lines := strings.SplitAfterN(head(text, contextBytes), "\n", contextLines+2)
	return len(strings.Join(lines[:min(len(lines), contextLines+1)], ""))
}

// contextStart returns the start of the last lines of a text.
func contextStart(text string) int {
	from := max(0, len(text)-contextBytes)
	for from < len(text) && !utf8.RuneStart(text[from]) {
		from++
	}
	lines := strings.SplitAfter(text[from:], "\n")
	if from > 0 && len(lines) > 1 { // the first is only the end of one
		lines = lines[1:]
	}
	return len(text) - len(strings.Join(lines[max(0, len(lines)-contextLines-1):], ""))
}

var blankSigns = strings.NewReplacer(" ", "·", "\n", "↵", "\t", "→", "\r", "␍", "\u00a0", "°")

// signsOf spells out a change that is only spacing.
func signsOf(text string) string {
	if strings.TrimSpace(text) != "" {
		return ""
	}
	return blankSigns.Replace(head(text, 40))
}
