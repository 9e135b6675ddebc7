package mask

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// match is a range of bytes in a text.
type match struct {
	from, to int
	// quote goes around the marker that replaces a number of JSON.
	quote string
}

// finder appends its matches in a text.
type finder func(found []match, text string) []match

// readyMade rules see every byte of every resent history. Each therefore looks for a literal or a
// digit first, which is many times faster than one regular expression.
var readyMade = map[string][]finder{
	"email": {findEmails},
	"card":  {findCards},
	// These are found by default. The rule keeps that so where credentials are kept.
	"provider_keys": {findCredentials},
	passwordsRule:   nil,
}

// passwordsRule has content searched as any other value is, so that short passwords go too, real or made up.
const passwordsRule = "passwords"

func findCredentials(found []match, text string) []match {
	s := search{text: text, inContent: true, found: found}
	s.between(0, len(text))
	return s.found
}

func matching(pattern *regexp.Regexp) finder {
	return func(found []match, text string) []match {
		for _, at := range pattern.FindAllStringIndex(text, -1) {
			if at[0] < at[1] {
				found = append(found, match{from: at[0], to: at[1]})
			}
		}
		return found
	}
}

// startsWord allows for an escape before the word: \n in JSON that was cut short, or %20 in a URL.
func startsWord(text string, at int) bool {
	return at == 0 || !isLetter(text[at-1]) && !isDigit(text[at-1]) || at >= 2 && text[at-2] == '\\' ||
		at >= 3 && text[at-3] == '%' && isDigit(text[at-2])
}

// inAddress leaves out the scripts that are written without spaces, which would join an address to its sentence.
func inAddress(r rune) bool {
	const firstUnspaced = 0x0E00
	return r < firstUnspaced && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)) || r == '.' || r == '-'
}

func findEmails(found []match, text string) []match {
	for at := 0; ; at++ {
		skip := strings.IndexByte(text[at:], '@')
		if skip < 0 {
			return found
		}
		at += skip
		from := len(strings.TrimRightFunc(text[:at], func(r rune) bool { return inAddress(r) || strings.ContainsRune("_%+", r) }))
		if from > 0 && from < at-1 && text[from-1] == '\\' && strings.ContainsAny(text[from:from+1], "nrt") {
			from++
		}
		after := text[at+1:]
		domain := strings.TrimRight(after[:len(after)-len(strings.TrimLeftFunc(after, inAddress))], ".-")
		dot := strings.LastIndexByte(domain, '.')
		// A last label that starts with a digit is a version, as in react@18.2.0.
		if first, _ := utf8.DecodeRuneInString(domain[dot+1:]); from < at && dot > 0 && len(domain)-dot > 2 && unicode.IsLetter(first) {
			found = append(found, match{from: from, to: at + 1 + len(domain)})
		}
	}
}

// findCards finds 13 to 19 digits, whole or in groups, that start as a card's do and pass its check.
func findCards(found []match, text string) []match {
	for at := 0; at < len(text); at++ {
		if text[at] < '2' || text[at] > '6' || !startsWord(text, at) || isFraction(text, at) {
			continue
		}
		if to := cardEnd(text, at); to > 0 {
			found = append(found, match{from: at, to: to})
			at = to
		}
	}
	return found
}

func isFraction(text string, at int) bool { return at >= 2 && text[at-1] == '.' && isDigit(text[at-2]) }

// cardEnd returns where the longest card number that starts at a place ends, or 0.
func cardEnd(text string, at int) (end int) {
	const fewest, most, shortestGroup = 13, 19, 3
	digits := make([]byte, 0, most)
	for {
		from := at
		for ; at < len(text) && isDigit(text[at]); at++ {
			if len(digits) == most {
				return end
			}
			digits = append(digits, text[at]-'0')
		}
		if at-from < shortestGroup || at < len(text) && isLetter(text[at]) {
			return end
		}
		if len(digits) >= fewest && passesLuhn(digits) {
			end = at
		}
		if at == len(text) || text[at] != ' ' && text[at] != '-' {
			return end
		}
		at++
	}
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, digit := range digits {
		if (len(digits)-i)%2 == 0 {
			digit = digit*2%10 + digit/5
		}
		sum += int(digit)
	}
	return sum%10 == 0
}
