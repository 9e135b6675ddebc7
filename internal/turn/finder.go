package turn

import (
	"html"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Texts are compared as runs of words, so that case, spacing, punctuation and escaping do not matter.
const (
	runWords = 6
	// A text is found by all its runs. Of those that no other result of its search shares, enoughRuns
	// do too (12 words in a row), and so do half of them if that is at least fewestRuns (8 words).
	enoughRuns = 7
	fewestRuns = 3
	// A text with fewer letters than this in its uncommon words could be anywhere, and is never found.
	// One of under three words needs twice as many.
	fewestLetters = 10
)

// finder looks for many texts at once, in one pass over each prompt.
type finder struct {
	heads    map[uint64]int32 // for the hash of a run, its first posting, counted from 1
	postings []posting
	lengths  [runWords + 1]bool // of the runs that are sought
	open     int                // texts not yet found
}

type posting struct {
	needle *needle
	own    bool
	next   int32
}

// needle is a text that is sought in the prompts from a time on.
type needle struct {
	from             int64
	runs, ownRuns    int
	seen, ownRunSeen int
	found            bool
}

// add starts to look for the results of one search. It returns nil for an empty text.
func (f *finder) add(texts []string, from int64) []*needle {
	if len(texts) == 0 {
		return nil
	}
	if f.heads == nil {
		f.heads = map[uint64]int32{}
	}
	needles, first := make([]*needle, len(texts)), len(f.postings)
	for i, text := range texts {
		if twin := slices.Index(texts[:i], text); twin >= 0 {
			needles[i] = needles[twin]
		} else if text != "" {
			needles[i] = f.addText(text, from, first)
		}
	}
	return needles
}

// addText takes the place where the postings of the text's own search begin.
func (f *finder) addText(text string, from int64, first int) *needle {
	n := &needle{from: from}
	f.open++
	post := func(run uint64) {
		p := posting{needle: n, own: true, next: f.heads[run]}
		if int(p.next) > first {
			sibling := &f.postings[p.next-1]
			if sibling.needle == n {
				return
			}
			sibling.needle.ownRuns -= change(false, sibling.own)
			sibling.own, p.own = false, false
		}
		n.runs++
		n.ownRuns += change(false, p.own)
		f.postings = append(f.postings, p)
		f.heads[run] = int32(len(f.postings))
	}
	var recent window
	letters := 0
	for w := range words(text) {
		if recent.push(w.hash); recent.count <= runWords && !commonWords[w.hash] {
			letters += w.bytes
		}
		if recent.count >= runWords {
			post(recent.run(runWords))
		}
	}
	if recent.count >= runWords {
		f.lengths[runWords] = true
	} else if letters >= 2*fewestLetters || letters >= fewestLetters && recent.count >= 3 {
		f.lengths[recent.count] = true
		post(recent.run(recent.count))
	}
	return n
}

// search reads a prompt that was sent at that time.
func (f *finder) search(prompt string, time int64) {
	var recent window
	for w := range words(prompt) {
		recent.push(w.hash)
		for length := 1; length <= min(runWords, recent.count); length++ {
			if !f.lengths[length] {
				continue
			}
			if run := recent.run(length); f.heads[run] != 0 {
				if f.hit(run, time); f.open == 0 {
					return
				}
			}
		}
	}
}

// hit credits a run to the texts that have it, once.
func (f *finder) hit(run uint64, time int64) {
	head := f.heads[run]
	for link := &head; *link != 0; {
		p := &f.postings[*link-1]
		n := p.needle
		if n.from > time {
			link = &p.next
			continue
		}
		*link = p.next
		n.seen++
		n.ownRunSeen += change(false, p.own)
		if !n.found && (n.seen == n.runs || n.ownRunSeen >= min(enoughRuns, max(fewestRuns, (n.ownRuns+1)/2))) {
			n.found = true
			f.open--
		}
	}
	f.heads[run] = head
}

// window holds the hashes of the latest words.
type window struct {
	hashes [8]uint64
	count  int
}

func (w *window) push(hash uint64) {
	w.hashes[w.count%len(w.hashes)] = hash
	w.count++
}

func (w *window) run(length int) (hash uint64) {
	for i := w.count - length; i < w.count; i++ {
		hash = mix(hash, w.hashes[i%len(w.hashes)])
	}
	return hash
}

func mix(hash, value uint64) uint64 {
	hash = (hash ^ value) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

type word struct {
	hash  uint64
	bytes int
}

// words yields the words of plain or escaped text, in lower case. In scripts that are written without
// spaces each character is one.
func words(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		var w word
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
				if !yield(w) {
					return
				}
				w = word{}
			}
			if letter {
				w = word{mix(w.hash, uint64(unicode.ToLower(r))), w.bytes + utf8.RuneLen(r)}
			}
			if alone && letter {
				if !yield(w) {
					return
				}
				w = word{}
			}
		}
		if w.bytes > 0 {
			yield(w)
		}
	}
}

// nextRune undoes the escapes of JSON, however often they were applied, and then those of HTML.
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
	case len(rest) >= 5 && rest[0] == 'u':
		if code, err := strconv.ParseUint(rest[1:5], 16, 16); err == nil {
			return rune(code), slashes + 5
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
