package content

const (
	// shortestAlone is the shortest copy in the midst of new text. It parts the pieces around it.
	shortestAlone = 256
	// shortestForeign is the shortest copy for which a read of a group must fetch another block.
	shortestForeign = 1024
	// shortestInHaste is the shortest chunk or piece whose address is saved in haste.
	shortestInHaste = 32 << 10
	// shortBody is the length below which a body that is all new is remembered only as a whole.
	shortBody = 2048
	// learnedPrefixes is how many of a body's prefixes get an address. The next call may rewrite its last messages.
	learnedPrefixes = 4
	// A body with this many copies of one tier becomes their source, so that the next one needs a single copy.
	copiesInTier = 8
	tiers        = 4
)

// run is chunks of a body that lie together in one source, or that are new.
type run struct {
	chunks []chunk
	source Source
	known  bool
	// prefix says that the run was found by one address for all of it.
	prefix bool
}

func (r *run) span() span { return span{r.chunks[0].from, r.chunks[len(r.chunks)-1].to} }

// match cuts a body into runs: the longest known prefix, then known and new chunks.
func (e *Encoder) match(chunks []chunk) []run {
	runs := e.runs[:0]
	for end := len(chunks); end > 0; end-- {
		source, ok := e.addresses.get(chunks[end-1].prefix)
		// Another group's prefix would be fetched for its last few bytes, as the chunks find the rest.
		if ok && (!e.isForeign(source) || (source.Tip || end == len(chunks)) && chunks[end-1].to-chunks[0].from >= shortestForeign) {
			runs, chunks = append(runs, run{chunks[:end], source, true, true}), chunks[end:]
			break
		}
	}
	for i := range chunks {
		next := run{chunks: chunks[i : i+1]}
		if chunks[i].len() >= shortestShared || len(runs) > 0 && !runs[len(runs)-1].prefix {
			next.source, next.known = e.addresses.get(chunks[i].address)
		}
		runs = appendRun(runs, next)
	}
	for i := range runs {
		alone := (i == 0 || !runs[i-1].known) && (i == len(runs)-1 || !runs[i+1].known)
		if r := &runs[i]; !r.prefix {
			length := r.span().len()
			r.known = r.known && e.worthCopying(r.source, length) && (!alone || length >= shortestAlone)
		}
	}
	e.runs = runs[:0]
	for _, r := range runs {
		e.runs = appendRun(e.runs, r)
	}
	return e.runs
}

func appendRun(runs []run, next run) []run {
	if len(runs) > 0 {
		last := &runs[len(runs)-1]
		follows := last.source.Body == next.source.Body && int(last.source.Offset)+last.span().len() == int(next.source.Offset)
		if last.known == next.known && (!next.known || follows && !last.prefix) {
			last.chunks = last.chunks[:len(last.chunks)+len(next.chunks)]
			return runs
		}
	}
	return append(runs, next)
}

func (e *Encoder) isForeign(source Source) bool { return source.Body.Block < e.groupStart }

func (e *Encoder) worthCopying(source Source, length int) bool {
	return length >= shortestForeign || length >= shortestShared && !e.isForeign(source)
}

// learn gives addresses to what a later body may repeat of this one.
func (e *Encoder) learn(id BodyID, body *part, runs []run) {
	sourceAt := func(offset int) Source { return Source{Body: id, Offset: uint32(offset - body.from)} }
	if len(runs) == 1 && runs[0].prefix {
		return
	}
	var copies [tiers + 1]int
	for _, r := range runs {
		if r.known && !r.prefix {
			copies[r.source.tier]++
		}
	}
	goesOn := runs[0].prefix && runs[0].source.Tip
	if goesOn {
		first := runs[0]
		first.source.Tip = false
		e.addresses.put(first.chunks[len(first.chunks)-1].prefix, first.source)
		for _, source := range e.copied {
			e.addresses.recent.resent.add(source)
		}
	}
	shortest := shortestSaved
	if goesOn { // its tip will stand for the rest
		shortest = shortestMedia
	} else if len(runs) > 1 { // a history that is not resent as it was, which only its chunks can find
		shortest = shortestShared
	}
	if e.InHaste {
		shortest = shortestInHaste
	}
	remember := func(address Address, source Source, length int) {
		if e.addresses.put(address, source); length >= shortest {
			e.addresses.save(Known{address, source, uint32(length), id.Body})
		}
	}
	for _, p := range e.newPieces {
		source := p.Source
		if source.Body == (BodyID{}) {
			source = sourceAt(int(source.Offset))
		}
		remember(p.Address, source, int(p.Bytes))
	}
	whole := body.len() < shortBody && len(runs) == 1
	for _, r := range runs {
		gathered := r.known && !r.prefix && r.source.tier < tiers && copies[r.source.tier] >= copiesInTier
		if whole || r.known && !gathered {
			continue
		}
		for _, c := range r.chunks {
			if source := sourceAt(c.from); gathered {
				source.tier = r.source.tier + 1
				e.addresses.put(c.address, source)
			} else {
				remember(c.address, source, c.len())
			}
		}
	}
	e.learnPrefixes(id, body, runs)
}

// learnPrefixes remembers the whole body, and the ends of its last new chunks. The last two of those are its tip.
func (e *Encoder) learnPrefixes(id BodyID, body *part, runs []run) {
	const tips, closingBytes = 2, 32
	// A short reply is sent again in its loose pieces, and nothing would tell that it had been.
	inPieces := body.len() < shortBody && !runs[0].known && len(e.copied) > 0
	learn := func(c *chunk, tip bool) {
		source, length := Source{Body: id, Tip: tip}, c.to-body.from
		e.addresses.put(c.prefix, source)
		if !inPieces && (tip && length >= shortestRecalled || c.to == body.to && !runs[0].known && length >= shortestSaved) {
			e.addresses.save(Known{Address: c.prefix, Source: source, Bytes: uint32(length)})
		}
	}
	last := &body.chunks[len(body.chunks)-1]
	if runs[len(runs)-1].known || last.len() < closingBytes {
		learn(last, false)
	}
	learned := 0
	for i := len(runs) - 1; i >= 0; i-- {
		for j := len(runs[i].chunks) - 1; j >= 0 && !runs[i].known && learned < learnedPrefixes; j-- {
			if c := &runs[i].chunks[j]; c.len() >= closingBytes {
				learn(c, learned < tips)
				learned++
			}
		}
	}
}
