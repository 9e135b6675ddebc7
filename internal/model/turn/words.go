package turn

import (
	"html"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type word struct {
	hash  uint64
	bytes int
}

// words yields the words of plain or escaped text, in lower case. In scripts that are written without
// spaces each character is one. With each comes its end, from which the rest can be read.
func words(whole string) iter.Seq2[word, int] {
	return func(yield func(word, int) bool) {
		var w word
		text := whole
		for len(text) > 0 {
			r, size := rune(text[0]), 1
			if r >= 'a' && r <= 'z' {
				w, text = word{mix(w.hash, uint64(r)), w.bytes + 1}, text[1:]
				continue
			}
			if r != ' ' {
				r, size = nextRune(text)
			}
			text = text[size:]
			alone := r >= 0x0e00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
			letter := unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
			if (alone || !letter) && w.bytes > 0 {
				if !yield(w, len(whole)-len(text)-size) {
					return
				}
				w = word{}
			}
			if letter {
				w = word{mix(w.hash, uint64(unicode.ToLower(r))), w.bytes + utf8.RuneLen(r)}
			}
			if alone && letter {
				if !yield(w, len(whole)-len(text)) {
					return
				}
				w = word{}
			}
		}
		if w.bytes > 0 {
			yield(w, len(whole))
		}
	}
}

// nextRune undoes the escapes of JSON and Python, however often they were applied, and then those of HTML.
func nextRune(text string) (rune, int) {
	r, size := unescape(text)
	if r != '&' {
		return r, size
	}
	const longestName = 10
	if end := strings.IndexByte(text[size:min(size+longestName, len(text))], ';'); end > 0 {
		plain := html.UnescapeString("&" + text[size:size+end+1])
		if entity, length := utf8.DecodeRuneInString(plain); length == len(plain) {
			return entity, size + end + 1
		}
	}
	return r, size
}

func unescape(text string) (rune, int) {
	r, size := unescapeUnit(text)
	if utf16.IsSurrogate(r) {
		low, more := unescapeUnit(text[size:])
		if pair := utf16.DecodeRune(r, low); pair != unicode.ReplacementChar {
			return pair, size + more
		}
	}
	return r, size
}

func unescapeUnit(text string) (rune, int) {
	rest := strings.TrimLeft(text, `\`)
	slashes := len(text) - len(rest)
	switch {
	case slashes == 0:
		return utf8.DecodeRuneInString(text)
	case rest != "" && strings.IndexByte("nrtbf", rest[0]) >= 0:
		return ' ', slashes + 1
	case rest != "" && strings.IndexByte("xuU", rest[0]) >= 0:
		end := 1 + 2<<strings.IndexByte("xuU", rest[0]) // of 2, 4 or 8 digits
		if code, err := strconv.ParseUint(rest[1:min(end, len(rest))], 16, 21); err == nil && end <= len(rest) {
			return rune(code), slashes + end
		}
	}
	return ' ', slashes
}

var commonWords = func() map[uint64]bool {
	set := map[uint64]bool{}
	for w := range words(`a about all am an and any are as at be been but by can could day did do does for from get good had has have
		he hello help her here his how i if in information is it just know let like me more morning much my need no not now of ok on or our
		please she should so some thank thanks that the their them then there these they this to up us very want was we welcome were
		what when where which who why will with would yes you your`) {
		set[w.hash] = true
	}
	return set
}()
