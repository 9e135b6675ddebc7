package content

// What is worth a look in the store.
const (
	shortestRecalled = 512
	// recalledPrefixes is how many chunks a call may add to a history and still find it by its tip.
	recalledPrefixes = 64
	// longAddition is how much may follow a tip before the store is asked for it all the same.
	longAddition = 16 << 10
	// shortestSaved is the shortest chunk or piece whose address is saved.
	shortestSaved = 200
)

// Recall asks the store for the addresses that these records need and memory lacks, in two rounds: for where
// each history left off, then for what is in the rest. If others write to the store too, a history may have
// gone on from the tip that memory has.
func (a *Addresses) Recall(outlines []Outline, secret *Secret, others bool, lookUp func([]Address) ([]Known, error)) error {
	type doubt struct {
		raw  []byte
		body *part
		// unknown counts the chunks after the prefix that memory had.
		unknown int
	}
	var doubts []doubt
	wanted := map[Address]struct{}{}
	a.mu.Lock()
	for _, o := range outlines {
		for i := range o.parts {
			body := &o.parts[i]
			if body.len() < shortestRecalled {
				continue
			}
			rest, source := a.afterKnownPrefix(body.chunks)
			if len(rest) == 0 || source.Tip && !others && body.to-rest[0].from < longAddition {
				continue
			}
			doubts = append(doubts, doubt{o.raw, body, len(rest)})
			if o.NoHistory {
				rest = rest[len(rest)-1:]
			}
			for _, c := range rest[max(0, len(rest)-recalledPrefixes):] {
				wanted[c.prefix] = struct{}{}
			}
		}
	}
	a.mu.Unlock()
	if err := a.recall(wanted, lookUp); err != nil {
		return err
	}

	finder := pieceFinder{secret: secret, visit: func(p piece) bool {
		if len(p.plain) >= shortestSaved && !p.isMessage {
			wanted[p.address] = struct{}{}
		}
		return false
	}}
	for _, d := range doubts {
		a.mu.Lock()
		rest, _ := a.afterKnownPrefix(d.body.chunks)
		a.mu.Unlock()
		if len(rest) == 0 {
			continue
		}
		// A short rest is new if the store knew no more of its history. Others may have stored a tool's result all the same.
		if len(rest) == d.unknown && d.body.to-rest[0].from < shortestMedia && (!others || len(rest) == len(d.body.chunks)) {
			continue
		}
		for _, c := range rest {
			if c.len() >= shortestShared {
				wanted[c.address] = struct{}{}
			}
		}
		finder.raw = d.raw
		finder.find(d.body, span{rest[0].from, d.body.to})
	}
	return a.recall(wanted, lookUp)
}

// afterKnownPrefix returns the chunks after the longest prefix that memory has, and that prefix's source.
func (a *Addresses) afterKnownPrefix(chunks []chunk) ([]chunk, Source) {
	for end := len(chunks); end > 0; end-- {
		if source, ok := a.get(chunks[end-1].prefix); ok {
			return chunks[end:], source
		}
	}
	return chunks, Source{}
}

// recall empties the set.
func (a *Addresses) recall(wanted map[Address]struct{}, lookUp func([]Address) ([]Known, error)) error {
	missing := make([]Address, 0, len(wanted))
	a.mu.Lock()
	for address := range wanted {
		if _, have := a.get(address); !have {
			missing = append(missing, address)
		}
	}
	a.mu.Unlock()
	if clear(wanted); len(missing) == 0 {
		return nil
	}
	found, err := lookUp(missing)
	a.Learn(found)
	return err
}
