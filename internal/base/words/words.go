// Package words decides what a word is, for the search index and for checking its hits.
//
// A word is a run of letters, digits and marks, in any letter case. Symbols, and the characters of scripts
// written without spaces, are each a word. JSON escapes are read through at any depth, so that stored text
// has the same words before and after it is decoded.
package words

import (
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Word is a word's hash and where it stands in its text.
type Word struct {
	Hash       uint64
	Start, End int
}

// ascii maps letters and digits to their lower case, separators to 0, and the rest to slow.
var ascii = func() (table [256]byte) {
	for b := range table {
		switch r := rune(b); {
		case b >= utf8.RuneSelf || b == '\\':
			table[b] = slow
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			table[b] = byte(unicode.ToLower(r))
		}
	}
	return table
}()

const slow = 1

// Each visits the words of a text in order. The text `\nice` may hold a line break or a backslash, so it
// yields "nice" and then "ice", which end at the same place. A `\n` by itself is no word.
func Each[Text string | []byte](text Text, visit func(Word)) {
	for at := 0; at < len(text); {
		if ascii[text[at]] == 0 {
			at++
			continue
		}
		word := readWord(text, at)
		switch {
		case word.Hash == 0:
		case !followsEscape(text, word):
			visit(word)
		case word.End-at > 1:
			visit(word)
			if inner := readWord(text, at+1); inner.Hash != 0 && inner.End == word.End {
				visit(inner)
			}
		}
		at = word.End
	}
}

func followsEscape[Text string | []byte](text Text, word Word) bool {
	if word.Start == 0 || text[word.Start-1] != '\\' {
		return false
	}
	first := text[word.Start]
	return first == 'n' || first == 't' || first == 'r' || first == 'b' || first == 'f'
}

// readWord reads the word at start. If a separator stands there, it returns that with no hash.
func readWord[Text string | []byte](text Text, start int) Word {
	hash, at := uint64(0), start
	for at < len(text) {
		if lower := ascii[text[at]]; lower > slow {
			hash, at = mix(hash, rune(lower)), at+1
			continue
		} else if lower == 0 {
			break
		}
		r, size := readRune(text, at)
		c := characterOf(r)
		if !c.joins && at > start {
			break
		}
		if at += size; c.joins || c.alone {
			hash = c.mixInto(hash, r)
		}
		if !c.joins {
			break
		}
	}
	return Word{Hash: hash, Start: start, End: at}
}

// readRune decodes UTF-8 or a \u escape. Any other run of backslashes reads as one backslash.
func readRune[Text string | []byte](text Text, at int) (r rune, size int) {
	if text[at] != '\\' {
		return utf8.DecodeRuneInString(string(text[at:min(at+utf8.UTFMax, len(text))]))
	}
	r, size = readEscape(text, at)
	if utf16.IsSurrogate(r) {
		low, lowSize := readEscape(text, at+size)
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, size + lowSize
		}
	}
	return r, size
}

func readEscape[Text string | []byte](text Text, start int) (r rune, size int) {
	at := start
	for at < len(text) && text[at] == '\\' {
		at++
	}
	if at > start && at+5 <= len(text) && text[at] == 'u' {
		if code, err := strconv.ParseUint(string(text[at+1:at+5]), 16, 16); err == nil {
			return rune(code), at + 5 - start
		}
	}
	return '\\', at - start
}

// multiplier and mix are part of the stored format: the index holds the top bits of these hashes.
const multiplier = 0x9E3779B97F4A7C15

func mix(hash uint64, r rune) uint64 { return (hash ^ uint64(r)) * multiplier }
