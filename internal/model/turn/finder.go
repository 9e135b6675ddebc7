package turn

import "slices"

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
			sibling.needle.ownRuns -= one(sibling.own)
			sibling.own, p.own = false, false
		}
		n.runs++
		n.ownRuns += one(p.own)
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

// search reads what is new in a prompt that was sent at that time. It notes in the trail the runs of
// later, which holds the texts that will be sought before the prompt is sent again.
func (f *finder) search(prompt string, time int64, t *trail, later *finder) {
	from := t.rewind(prompt)
	for run := range t.runs {
		if f.heads[run] != 0 {
			f.hit(run, time)
		}
	}
	recent, next := from.recent, from.end+block
	for w, end := range words(prompt[from.end:]) {
		if f.open == 0 {
			return
		}
		end += from.end
		recent.push(w.hash)
		for length := 1; length <= min(runWords, recent.count); length++ {
			if !f.lengths[length] && !later.lengths[length] {
				continue
			}
			run := recent.run(length)
			if f.heads[run] != 0 {
				f.hit(run, time)
			}
			if later.heads[run] != 0 {
				t.note(run, end)
			}
		}
		if end >= next {
			t.stops, next = append(t.stops, stop{end, recent}), end+block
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
		n.ownRunSeen += one(p.own)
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
