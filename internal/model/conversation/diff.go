package conversation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Change is what happened to some messages or words.
type Change string

// The changes. What was edited is removed and then added.
const (
	Same    Change = "same"
	Removed Change = "removed"
	Added   Change = "added"
)

// Run is consecutive items with the same change.
type Run[T any] struct {
	Change Change
	Items  []T
}

// compare returns the runs that turn one list into another, whose items are told apart by their names.
func compare[T any](before, after []T, name func(T) string) (runs []Run[T]) {
	add := func(change Change, items []T) {
		if len(items) > 0 {
			runs = append(runs, Run[T]{change, items})
		}
	}
	names := func(items []T) []string {
		all := make([]string, len(items))
		for i, item := range items {
			all[i] = name(item)
		}
		return all
	}
	done := 0
	for _, edit := range lcs.DiffLines(names(before), names(after)) {
		add(Same, after[done:edit.ReplStart])
		add(Removed, before[edit.Start:edit.End])
		add(Added, after[edit.ReplStart:edit.ReplEnd])
		done = edit.ReplEnd
	}
	add(Same, after[done:])
	return runs
}

// DiffMessages tells messages apart by every byte, since a changed space is enough to lose a provider's cache.
func DiffMessages(before, after []dialect.Message) []Run[dialect.Message] {
	return compare(before, after, func(m dialect.Message) string {
		fields := []string{m.Role, m.Name}
		for _, p := range m.Parts {
			fields = append(fields, string(p.Type), p.Text, p.ID, p.Name, p.MediaType, p.URL)
		}
		return strconv.FormatUint(uint64(keyOf(fields...)), 36)
	})
}

// Edit is a removed message with the added one that took its place, each by its place in its run.
type Edit struct {
	From, To int
	Words    []Stretch
}

// Edits pairs the messages of a removed run with those of the added run after it, by their roles in order.
func Edits(removed, added []dialect.Message) (edits []Edit) {
	from, to := 0, 0
	for _, run := range compare(removed, added, func(m dialect.Message) string { return m.Role }) {
		for range run.Items {
			if run.Change == Same {
				edits = append(edits, Edit{from, to, DiffWords(spelledOut(removed[from]), spelledOut(added[to]))})
			}
			if run.Change != Added {
				from++
			}
			if run.Change != Removed {
				to++
			}
		}
	}
	return edits
}

// spelledOut returns all that tells a message from another of its role.
func spelledOut(m dialect.Message) string {
	var texts []string
	if m.Name != "" {
		texts = append(texts, "[name "+m.Name+"]")
	}
	for _, p := range m.Parts {
		if p.Type != dialect.PartText {
			address := p.URL
			if strings.HasPrefix(address, "data:") {
				address = fmt.Sprintf("inline %016x", keyOf(address))
			}
			about := slices.DeleteFunc([]string{string(p.Type), p.Name, p.ID, p.MediaType, address}, func(s string) bool { return s == "" })
			texts = append(texts, "["+strings.Join(about, " ")+"]")
		}
		if p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Stretch is a piece of text that two texts share, or that only one has.
type Stretch struct {
	Change Change
	Text   string
}

// DiffWords compares two texts by line, and changed lines by word. Those stretches that were not added join
// to the first text, and those that were not removed to the second.
func DiffWords(before, after string) (stretches []Stretch) {
	lines := diffPieces(slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after)))
	for i := 0; i < len(lines); i++ {
		some := lines[i : i+1]
		if lines[i].Change == Removed && i+1 < len(lines) && lines[i+1].Change == Added {
			some = diffLines(lines[i], lines[i+1])
			i++
		}
		for _, s := range some {
			if last := len(stretches) - 1; last >= 0 && stretches[last].Change == s.Change {
				stretches[last].Text += s.Text
			} else {
				stretches = append(stretches, s)
			}
		}
	}
	return stretches
}

// diffLines leaves lines whole that have too little in common for their words to be worth marking.
func diffLines(removed, added Stretch) []Stretch {
	stretches, shared := diffPieces(pieces(removed.Text), pieces(added.Text)), 0
	for _, s := range stretches {
		if s.Change == Same {
			shared += len(strings.TrimSpace(s.Text))
		}
	}
	if shared*3 < min(len(strings.TrimSpace(removed.Text)), len(strings.TrimSpace(added.Text))) {
		return []Stretch{removed, added}
	}
	return stretches
}

func diffPieces(before, after []string) (stretches []Stretch) {
	for _, run := range compare(before, after, func(piece string) string { return piece }) {
		stretches = append(stretches, Stretch{run.Change, strings.Join(run.Items, "")})
	}
	return stretches
}

// pieces cuts a text into its words, and each character between them.
func pieces(text string) (all []string) {
	done := 0
	addCharacters := func(end int) {
		for done < end {
			_, size := utf8.DecodeRuneInString(text[done:end])
			all, done = append(all, text[done:done+size]), done+size
		}
	}
	words.Each(text, func(word words.Word) {
		if word.Start >= done {
			addCharacters(word.Start)
			all, done = append(all, text[word.Start:word.End]), word.End
		}
	})
	addCharacters(len(text))
	return all
}
