// Package prose cuts natural text into the units that the router compares: sentences, terms, numbers,
// links and dates.
package prose

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/sentences"
)

// Set makes a set of the words in a list separated by white space.
func Set(list string) map[string]bool { return SetOf(strings.Fields(list)) }

// SetOf makes a set of strings.
func SetOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

var stopWords = Set(`a about after all also am an and any are as at be because been before being but by can could did do does
	for from had has have he her here him his how i if in into is it its just me more most my no not of on one only or other our
	out over s she so some such t than that the their them then there these they this those to too up us very was we were what
	when where which while who why will with would you your`)

// Words returns the runs of letters and digits, in lower case. In scripts written without spaces,
// each character is a word.
func Words(text string) []string {
	text = strings.ToLower(text)
	var words []string
	start := -1
	for i, r := range text {
		alone := r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
		inWord := !alone && (unicode.IsLetter(r) || unicode.IsDigit(r) || r > unicode.MaxLatin1 && unicode.IsMark(r))
		if start >= 0 && !inWord {
			words, start = append(words, text[start:i]), -1
		}
		if alone {
			words = append(words, text[i:i+utf8.RuneLen(r)])
		} else if inWord && start < 0 {
			start = i
		}
	}
	if start >= 0 {
		words = append(words, text[start:])
	}
	return words
}

// Terms returns the stems of the words that carry meaning.
func Terms(text string) []string {
	words := Words(text)
	terms := words[:0]
	for _, word := range words {
		if !stopWords[word] {
			terms = append(terms, Stem(word))
		}
	}
	return terms
}

// Stem strips the commonest English endings, so that forms of one word compare equal.
func Stem(word string) string {
	const shortest = 3
	for _, ending := range [...]string{"ies", "ied", "ing", "ed", "ly", "es", "s"} {
		stem, ok := strings.CutSuffix(word, ending)
		if !ok || len(stem) < shortest || ending == "s" && strings.HasSuffix(stem, "s") {
			continue
		}
		word = stem
		break
	}
	if n := len(word); n > shortest && (word[n-1] == 'e' || word[n-1] == 'y' || word[n-1] == word[n-2] && word[n-1] >= 'a' && word[n-1] <= 'z') {
		word = word[:n-1]
	}
	return word
}

// Share is the part of terms that occur in known, or 1 if there are none.
func Share(terms []string, known map[string]bool) float64 {
	if len(terms) == 0 {
		return 1
	}
	found := 0
	for _, term := range terms {
		if known[term] {
			found++
		}
	}
	return float64(found) / float64(len(terms))
}

var (
	blockStart    = regexp.MustCompile(`^\s*(?:$|#{1,6}\s|[-*•]\s|\d{1,3}[.)]\s)`)
	abbreviations = Set("dr. mr. mrs. ms. prof. st. vs. e.g. i.e. fig. approx. u.s. u.k.")
)

// Sentences splits text. A line break inside a paragraph does not end a sentence.
func Sentences(text string) []string {
	var out []string
	for _, paragraph := range paragraphs(text) {
		start := 0
		for segments := sentences.FromString(paragraph); segments.Next(); {
			sentence := strings.TrimSpace(paragraph[start:segments.End()])
			last := sentence[strings.LastIndexByte(sentence, ' ')+1:]
			isInitial := len(last) == 2 && last[1] == '.' && unicode.IsUpper(rune(last[0]))
			if segments.End() == len(paragraph) || !isInitial && !abbreviations[strings.ToLower(last)] {
				out, start = append(out, sentence), segments.End()
			}
		}
	}
	return out
}

// paragraphs joins wrapped lines. Blank lines, headings and list items start anew, and lose their marks.
func paragraphs(text string) []string {
	var out, lines []string
	flush := func() {
		if len(lines) > 0 {
			out, lines = append(out, strings.Join(lines, " ")), nil
		}
	}
	for line := range strings.Lines(text) {
		mark := blockStart.FindString(line)
		if mark != "" {
			flush()
		}
		if line = strings.TrimSpace(line[len(mark):]); line != "" {
			lines = append(lines, line)
		}
		if strings.Contains(mark, "#") {
			flush()
		}
	}
	flush()
	return out
}

// Clip shortens text to at most n bytes and an ellipsis, on a character boundary.
func Clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n] + "…"
}

// Unfence returns what is inside a reply's Markdown code fence, or the reply if it has none.
func Unfence(text string) string {
	_, rest, fenced := strings.Cut(text, "```")
	if !fenced {
		return strings.TrimSpace(text)
	}
	inside, _, _ := strings.Cut(rest, "```")
	if tag, body, ok := strings.Cut(inside, "\n"); ok && !strings.ContainsAny(tag, "{[\"") {
		inside = body
	}
	return strings.TrimSpace(inside)
}
