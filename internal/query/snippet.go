package query

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Hit is where a search found its text.
type Hit struct {
	// Snippet is one line of plain text.
	Snippet string `json:"snippet,omitempty"`
	// Highlights are the terms in Snippet, as byte offsets, in order and not overlapping.
	Highlights []words.Match `json:"-"`
	SpanID     string        `json:"spanId,omitempty"`
	Kind       dialect.Kind  `json:"kind,omitempty"`
	Role       string        `json:"role,omitempty"`
}

// How many bytes of a text a snippet shows before a match, and in all unless the match is longer.
const (
	snippetLead  = 80
	snippetBytes = 240
)

func (h Hit) showing(text string, match words.Match, query words.Query) Hit {
	from := max(0, match.Start-snippetLead)
	to := min(len(text), max(from+snippetBytes, min(match.End, from+8*snippetBytes)))
	if space := strings.IndexAny(text[from:match.Start], " \n"); from > 0 && space >= 0 {
		from += space
	}
	if space := strings.LastIndexAny(text[min(match.End, to):to], " \n"); to < len(text) && space >= 0 {
		to = match.End + space
	}
	for !utf8.RuneStart(text[from]) && from < match.Start {
		from++
	}
	for to < len(text) && !utf8.RuneStart(text[to]) && to > match.End {
		to--
	}
	h.Role, h.Snippet = validText(h.Role), validText(strings.Join(strings.Fields(text[from:to]), " "))
	if from > 0 {
		h.Snippet = "…" + h.Snippet
	}
	if to < len(text) {
		h.Snippet += "…"
	}
	matches := query.Find(h.Snippet)
	slices.SortFunc(matches, func(a, b words.Match) int { return a.Start - b.Start })
	end := 0
	for _, m := range matches {
		if m.End != 0 && m.Start >= end {
			h.Highlights, end = append(h.Highlights, m), m.End
		}
	}
	return h
}

// validText returns text as valid UTF-8 that does not keep the record that it came from in memory.
func validText(text string) string {
	if utf8.ValidString(text) {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
