package turn

// Texts are compared as runs of words, so that case, spacing, punctuation and escaping do not matter.
const (
	runWords = 6
	// A text is found by all its runs. Of those that no other result of the turn shares, enoughRuns
	// do too (12 words in a row), and so do half of them if that is at least fewestRuns (8 words).
	enoughRuns = 7
	fewestRuns = 3
)

// finder looks for many texts at once, in one pass over each prompt.
type finder struct {
	runs     map[uint64]soughtRun // by hash
	postings []posting
	texts    map[string]*soughtText
	lengths  [runWords + 1]bool // of the runs that are sought
	// open counts the needles that are not yet found, and found the others.
	open, found int
}

type soughtRun struct {
	// first is its first posting that has not been seen, counted from 1.
	first int32
	// owner is nil if several texts have it.
	owner *soughtText
}

// soughtText has a needle for each search that returned it.
type soughtText struct{ needles []*needle }

type posting struct {
	needle *needle
	run    uint64
	next   int32
	seen   bool
}

// needle is a text that is sought in the prompts from a time on.
type needle struct {
	from int64
	// Its postings start at firstPosting, one for each of its runs.
	firstPosting, runs, ownRuns int
	seen, ownRunsSeen           int
	// vague marks a text that could be in a prompt by chance: one word, or only common ones.
	vague, found bool
}

// add starts to look for the results of one search, and gives nil for an empty one. reopened says that a text
// that had been found no longer is, since these share the wording that it was found by.
func (f *finder) add(texts []string, from int64) (needles []*needle, reopened bool) {
	if len(texts) == 0 {
		return nil, false
	}
	if f.runs == nil {
		f.runs, f.texts = map[uint64]soughtRun{}, map[string]*soughtText{}
	}
	needles = make([]*needle, len(texts))
	var sharing map[*soughtText]bool
	for i, text := range texts {
		if text == "" {
			continue
		}
		sought := entry(&f.texts, text)
		if count := len(sought.needles); count > 0 && sought.needles[count-1].from == from {
			needles[i] = sought.needles[count-1]
			continue
		}
		needles[i] = f.addText(text, sought, from, func(former *soughtText) {
			if sharing == nil {
				sharing = map[*soughtText]bool{}
			}
			sharing[former] = true
		})
	}
	for sought := range sharing {
		for _, n := range sought.needles {
			was := n.found
			f.recount(n)
			reopened = reopened || was && !n.found
		}
	}
	return needles, reopened
}

// addText tells lost of the owner of each run that is now shared.
func (f *finder) addText(text string, sought *soughtText, from int64, lost func(*soughtText)) *needle {
	n := &needle{from: from, firstPosting: len(f.postings)}
	sought.needles = append(sought.needles, n)
	f.open++
	post := func(hash uint64) {
		run, known := f.runs[hash]
		switch {
		case run.first != 0 && f.postings[run.first-1].needle == n:
			return
		case !known:
			run.owner = sought
		case run.owner != nil && run.owner != sought:
			lost(run.owner)
			run.owner = nil
		}
		n.runs++
		n.ownRuns += one(run.owner != nil)
		f.postings = append(f.postings, posting{needle: n, run: hash, next: run.first})
		run.first = int32(len(f.postings))
		f.runs[hash] = run
	}
	var recent window
	common := true
	eachWord(text, func(word uint64) {
		if recent.push(word); recent.count >= runWords {
			post(recent.run(runWords))
		} else {
			common = common && commonWords[word]
		}
	})
	if recent.count > 0 && recent.count < runWords {
		post(recent.run(recent.count))
	}
	f.lengths[min(recent.count, runWords)] = true
	n.vague = recent.count < 2 || recent.count < runWords && common
	return n
}

func (f *finder) recount(n *needle) {
	n.ownRuns, n.ownRunsSeen = 0, 0
	for _, p := range f.postings[n.firstPosting:][:n.runs] {
		own := f.runs[p.run].owner != nil
		n.ownRuns += one(own)
		n.ownRunsSeen += one(own && p.seen)
	}
	f.settle(n)
}

func (f *finder) settle(n *needle) {
	found := n.runs > 0 && n.seen == n.runs || n.ownRunsSeen >= min(enoughRuns, max(fewestRuns, (n.ownRuns+1)/2))
	f.open -= change(n.found, found)
	f.found += change(n.found, found)
	n.found = found
}

// mayBeThere reports a text that was not found, though nothing shows that it is absent: it has no words, or a prompt
// has much of it in wording that it shares with others, none of which was found either.
func (f *finder) mayBeThere(n *needle) bool {
	return n.runs == 0 || f.found == 0 && n.seen >= enoughRuns
}

// search reads what is new in a prompt that was sent at that time. It notes in the trail the runs of
// later, which holds the texts that will be sought before the prompt is sent again.
func (f *finder) search(prompt string, time int64, t *trail, later *finder) {
	at := t.rewind(prompt)
	for run := range t.runs {
		f.hit(run, time)
	}
	for at.end < len(prompt) && f.open > 0 {
		start := at.end
		at.end = blockEnd(prompt, start)
		eachWord(prompt[start:at.end], func(word uint64) {
			at.recent.push(word)
			for length := 1; length <= min(runWords, at.recent.count); length++ {
				if !f.lengths[length] && !later.lengths[length] {
					continue
				}
				run := at.recent.run(length)
				f.hit(run, time)
				if later.runs[run].first != 0 {
					t.note(run, at.end)
				}
			}
		})
		t.stops = append(t.stops, at)
	}
}

// hit credits a run to the texts that have it, once.
func (f *finder) hit(hash uint64, time int64) {
	run := f.runs[hash]
	if run.first == 0 {
		return
	}
	for link := &run.first; *link != 0; {
		p := &f.postings[*link-1]
		n := p.needle
		if n.from > time {
			link = &p.next
			continue
		}
		*link, p.seen = p.next, true
		n.seen++
		n.ownRunsSeen += one(run.owner != nil)
		f.settle(n)
	}
	f.runs[hash] = run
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
