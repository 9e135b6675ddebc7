package words

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// Query is what to search for. A text matches if it holds every term.
type Query []Term

// Term is the hashes of words that must follow one another, whatever separates them.
type Term []uint64

// ErrNoWords reports a query of punctuation alone.
var ErrNoWords = errors.New("the query holds no word or number")

// Parse reads words and "quoted phrases". A term such as order-4471 is a phrase of its two words.
func Parse(query string) (Query, error) {
	var terms Query
	quoted := false
	for _, text := range strings.FieldsFunc(query, func(r rune) bool {
		if r == '"' || r == '“' || r == '”' {
			quoted = !quoted
			return true
		}
		return !quoted && unicode.IsSpace(r)
	}) {
		var term Term
		end := 0
		Each(text, func(word Word) {
			if word.End > end { // a typed backslash is a backslash
				term, end = append(term, word.Hash), word.End
			}
		})
		if len(term) > 0 {
			terms = append(terms, term)
		}
	}
	if len(terms) == 0 {
		return nil, ErrNoWords
	}
	return terms, nil
}

// Words returns the hash of each distinct word.
func (q Query) Words() []uint64 {
	all := slices.Concat(q...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Match is a term's first place in a text. End is 0 if it is not there.
type Match struct{ Start, End int }

// Find returns a match for each of the query's terms, in one pass over the text.
func (q Query) Find(text string) []Match {
	matches := make([]Match, len(q))
	// begun holds the terms that the words so far are the start of.
	type partial struct{ term, length, start, end int }
	var begun []partial
	previousEnd, end := 0, 0
	advance := func(p partial, word Word) {
		if q[p.term][p.length] != word.Hash || matches[p.term].End != 0 {
			return
		}
		if p.length, p.end = p.length+1, word.End; p.length == len(q[p.term]) {
			matches[p.term] = Match{p.start, p.end}
		} else {
			begun = append(begun, p)
		}
	}
	Each(text, func(word Word) {
		if word.End > end {
			previousEnd, end = end, word.End
			if len(begun) > 0 {
				begun = slices.DeleteFunc(begun, func(p partial) bool { return p.end < previousEnd })
			}
		}
		for _, p := range begun {
			if p.end == previousEnd {
				advance(p, word)
			}
		}
		for term := range q {
			if q[term][0] == word.Hash {
				advance(partial{term: term, start: word.Start}, word)
			}
		}
	})
	return matches
}
