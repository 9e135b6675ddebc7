package turn

import "maps"

// trail is what the search of a prompt leaves for the next one, which mostly repeats it.
type trail struct {
	prompt string
	stops  []stop
	// runs gives the first stop after each run that a later retrieval has.
	runs map[uint64]int
}

// stop is a space between words, from which a search can go on.
type stop struct {
	end    int
	recent window
}

// rewind forgets what a new prompt does not share with the last, and returns where its search begins.
func (t *trail) rewind(prompt string) (from stop) {
	shared := sharedBlocks(t.prompt, prompt) * block
	for len(t.stops) > 0 && t.stops[len(t.stops)-1].end >= shared {
		t.stops = t.stops[:len(t.stops)-1]
	}
	if len(t.stops) > 0 {
		from = t.stops[len(t.stops)-1]
	}
	t.prompt = prompt
	maps.DeleteFunc(t.runs, func(_ uint64, end int) bool { return end > from.end })
	return from
}

func (t *trail) note(run uint64, end int) {
	if t.runs == nil {
		t.runs = map[uint64]int{}
	}
	if _, known := t.runs[run]; !known {
		t.runs[run] = end
	}
}
