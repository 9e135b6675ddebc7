package content

import (
	"maps"
	"slices"
	"sync"
)

// Source is where the text of an address starts.
type Source struct {
	Body   BodyID
	Offset uint32
	// Tip marks the end of a history that no later call is known to have gone on from.
	Tip bool
	// tier counts how often the address was pointed to a later body, which is how deep a read must go.
	tier uint8
}

// Known is an address with its source.
type Known struct {
	Address Address
	Source  Source
	// Bytes is the length of its text.
	Bytes int
}

// Addresses holds the recently used addresses in bounded memory, and says which are worth saving in the
// store. Most are not: the call that resends their text makes its own address stand for them. It is safe
// for concurrent use.
type Addresses struct {
	mu       sync.Mutex
	capacity int
	// When recent is full it takes the place of older.
	recent, older addressSet
	// evicted are addresses that left memory unsaved.
	evicted []Known
}

type addressSet struct {
	sources map[Address]Source
	unsaved []Known
	// resent holds the bodies that a later call's history has taken in.
	resent map[BodyID]struct{}
}

// NewAddresses returns a table that holds up to twice that many.
func NewAddresses(capacity int) *Addresses {
	newSet := func() addressSet { return addressSet{sources: map[Address]Source{}, resent: map[BodyID]struct{}{}} }
	return &Addresses{capacity: capacity, recent: newSet(), older: newSet()}
}

// Len is how many it holds.
func (a *Addresses) Len() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.recent.sources) + len(a.older.sources)
}

// get, put and save need the lock.
func (a *Addresses) get(address Address) (Source, bool) {
	source, ok := a.recent.sources[address]
	if !ok {
		if source, ok = a.older.sources[address]; ok {
			a.put(address, source)
		}
	}
	return source, ok
}

func (a *Addresses) put(address Address, source Source) {
	if len(a.recent.sources) >= a.capacity {
		a.evicted = a.appendWorthSaving(a.evicted, a.older.unsaved)
		clear(a.older.sources)
		clear(a.older.resent)
		a.older.unsaved = a.older.unsaved[:0]
		a.recent, a.older = a.older, a.recent
	}
	a.recent.sources[address] = source
}

func (a *Addresses) save(known Known) { a.recent.unsaved = append(a.recent.unsaved, known) }

func (a *Addresses) appendWorthSaving(worth, unsaved []Known) []Known {
	for _, known := range unsaved {
		_, resent := a.recent.resent[known.Source.Body]
		if !resent {
			_, resent = a.older.resent[known.Source.Body]
		}
		// Other conversations may send a document too, and they start from no tip.
		if !resent || !known.Source.Tip && known.Bytes >= shortestMedia {
			worth = append(worth, known)
		}
	}
	return worth
}

// Drop forgets the addresses in the chosen bodies, and the memory that they took.
func (a *Addresses) Drop(chosen func(BodyID) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	isChosen := func(known Known) bool { return chosen(known.Source.Body) }
	for _, set := range []*addressSet{&a.recent, &a.older} {
		maps.DeleteFunc(set.sources, func(_ Address, source Source) bool { return chosen(source.Body) })
		if set.unsaved = slices.DeleteFunc(set.unsaved, isChosen); len(set.sources) == 0 {
			*set = addressSet{sources: map[Address]Source{}, unsaved: slices.Clone(set.unsaved), resent: map[BodyID]struct{}{}}
		}
	}
	a.evicted = slices.DeleteFunc(a.evicted, isChosen)
}

// Learn takes in addresses from the store.
func (a *Addresses) Learn(stored []Known) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, known := range stored {
		if _, have := a.get(known.Address); !have {
			a.put(known.Address, known.Source)
		}
	}
}

// TakeUnsaved returns addresses to save: those that have left memory, or else all. It keeps back any whose
// body is not written yet.
func (a *Addresses) TakeUnsaved(all bool, written func(BodyID) bool) (taken []Known) {
	a.mu.Lock()
	defer a.mu.Unlock()
	take := func(list *[]Known) []Known {
		end := len(*list)
		for end > 0 && !written((*list)[end-1].Source.Body) {
			end--
		}
		ready := (*list)[:end]
		*list = slices.Clone((*list)[end:])
		return ready
	}
	if taken = take(&a.evicted); all {
		taken = a.appendWorthSaving(a.appendWorthSaving(taken, take(&a.older.unsaved)), take(&a.recent.unsaved))
	}
	return taken
}
