package words

import (
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// character is what reading words needs to know of one.
type character struct {
	joins, alone bool
	// folded is what it stands for in a hash, or 0 if that must be worked out.
	folded uint16
}

// commonCharacters spares text in any script the look-ups in Unicode's tables.
var commonCharacters = sync.OnceValue(func() *[1 << 16]character {
	table := new([1 << 16]character)
	for r := range rune(len(table)) {
		c := &table[r]
		c.joins, c.alone = classify(r)
		if folded := fold(r); folded < rune(len(table)) && mixFolded(0, r) == mix(0, folded) {
			c.folded = uint16(folded)
		}
	}
	return table
})

func characterOf(r rune) (c character) {
	if r >= utf8.RuneSelf && r < 1<<16 {
		return commonCharacters()[r]
	}
	c.joins, c.alone = classify(r)
	return c
}

func (c character) mixInto(hash uint64, r rune) uint64 {
	if c.folded != 0 {
		return mix(hash, rune(c.folded))
	}
	return mixFolded(hash, r)
}

var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// classify says whether a character joins its neighbours in a word, or is a word alone.
func classify(r rune) (joins, alone bool) {
	switch {
	case r < utf8.RuneSelf:
		return ascii[r] > slow, false
	case r == utf8.RuneError || unicode.Is(unicode.Variation_Selector, r):
		return false, false
	case r >= 0x0E00 && unicode.In(r, unspaced...) || unicode.Is(unicode.So, r):
		return false, true
	default:
		return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark), false
	}
}

func fold(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// mixFolded takes a character apart, so that its composed, decomposed and full-width forms are one.
func mixFolded(hash uint64, r rune) uint64 {
	if r = fold(r); r == 'ß' {
		return mix(mix(hash, 's'), 's')
	}
	parts := norm.NFKD.PropertiesString(string(r)).Decomposition()
	if parts == nil {
		return mix(hash, r)
	}
	for _, part := range string(parts) {
		hash = mix(hash, fold(part))
	}
	return hash
}
