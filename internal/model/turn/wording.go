package turn

import (
	"html"
	"regexp"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/base/words"
)

// eachWord visits the hashes of a text's words. Templates escape a document for HTML, and Python prints one
// with escapes of its own, so those are undone first.
func eachWord(text string, visit func(hash uint64)) {
	if strings.Contains(text, `\x`) || strings.Contains(text, `\U`) || strings.Contains(text, `\u0026`) {
		text = otherEscapes.ReplaceAllStringFunc(text, func(escape string) string {
			code, _ := strconv.ParseUint(strings.TrimLeft(escape, `\`)[1:], 16, 32) // the pattern has only hex digits there
			return string(rune(code))
		})
	}
	text = html.UnescapeString(text)
	words.Each(text, func(word words.Word) {
		// Of the two readings of `\nice`, take the one in which it is an escape.
		if word.Start == 0 || text[word.Start-1] != '\\' || strings.IndexByte("nrtbf", text[word.Start]) < 0 {
			visit(word.Hash)
		}
	})
}

// otherEscapes are Python's, and the one that hides an HTML entity in JSON.
var otherEscapes = regexp.MustCompile(`\\+(x[[:xdigit:]]{2}|U[[:xdigit:]]{8}|u0026)`)

// blockEnd returns the first space a block or more into a text, which no word or escape reaches across.
func blockEnd(text string, start int) int {
	from := min(start+block, len(text))
	if space := strings.IndexByte(text[from:], ' '); space >= 0 {
		return from + space
	}
	return len(text)
}

var commonWords = func() map[uint64]bool {
	set := map[uint64]bool{}
	eachWord(`a about all am an and any are as at be been but by can could day did do does for from get good had has have
		he hello help her here his how i if in information is it just know let like me more morning much my need no not now of ok on or our
		please she should so some thank thanks that the their them then there these they this to up us very want was we welcome were
		what when where which who why will with would yes you your`, func(word uint64) { set[word] = true })
	return set
}()
