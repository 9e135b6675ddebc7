package content

import (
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
	Bytes uint32
	// Within is the body, in the same block, that a loose body was cut out of.
	Within uint32
}

// Addresses holds the recently used addresses in bounded memory, and says which are worth saving in the
// store. Most are not: the call that resends their text makes its own address stand for them. It is safe
// for concurrent use.
type Addresses struct {
	mu sync.Mutex
	table
	// puts counts those of this epoch.
	puts int
	// What is still unsaved after two epochs is saved, before the table forgets it.
	recent, older unsavedSet
	overdue       []Known
}

type unsavedSet struct {
	unsaved []Known
	// resent holds the bodies that a later call's history has taken in.
	resent bodySet
}

// bodySet has a bit for each body, under the first of every 64.
type bodySet map[BodyID]uint64

func (s bodySet) add(id BodyID) { s[BodyID{id.Volume, id.Block, id.Body &^ 63}] |= 1 << (id.Body & 63) }

func (s bodySet) has(id BodyID) bool {
	return s[BodyID{id.Volume, id.Block, id.Body &^ 63}]&(1<<(id.Body&63)) != 0
}

// RecentAddresses take 32 MiB, and are enough for some 20,000 open conversations. The store answers for any more.
const RecentAddresses = 1 << 20

// NewAddresses returns a table that holds up to that many, which must be a power of two.
func NewAddresses(capacity int) *Addresses {
	a := &Addresses{table: table{most: capacity / bucketSlots}}
	a.Clear()
	return a
}

// Clear forgets every address, and frees their memory.
func (a *Addresses) Clear() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.table, a.overdue = table{most: a.most, epoch: 1}, nil
	a.recent, a.older = unsavedSet{resent: bodySet{}}, unsavedSet{resent: bodySet{}}
}

// Len is how many it holds.
func (a *Addresses) Len() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used
}

// put and save need the lock, as the table's get does.
func (a *Addresses) put(address Address, source Source) {
	const epochsInTable = 4
	if a.puts++; a.puts > a.most*bucketSlots/epochsInTable {
		a.overdue = a.appendWorthSaving(a.overdue, a.older.unsaved)
		clear(a.older.resent)
		a.recent, a.older = unsavedSet{a.older.unsaved[:0], a.older.resent}, a.recent
		a.puts, a.epoch = 0, max(a.epoch+1, 1)
	}
	a.table.put(address, source)
}

func (a *Addresses) save(known Known) { a.recent.unsaved = append(a.recent.unsaved, known) }

func (a *Addresses) appendWorthSaving(worth, unsaved []Known) []Known {
	worth = slices.Grow(worth, len(unsaved))
	for _, known := range unsaved {
		body := known.Source.Body
		resent := a.wasResent(body) || known.Within > 0 && a.wasResent(body.Location().Body(known.Within))
		// Other conversations may send a document too, and they start from no tip.
		if !resent || !known.Source.Tip && known.Bytes >= shortestMedia {
			worth = append(worth, known)
		}
	}
	return worth
}

func (a *Addresses) wasResent(body BodyID) bool {
	return a.recent.resent.has(body) || a.older.resent.has(body)
}

// Keep forgets the addresses in all other bodies.
func (a *Addresses) Keep(kept func(BodyID) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rebuild(len(a.buckets), kept)
	for _, list := range []*[]Known{&a.recent.unsaved, &a.older.unsaved, &a.overdue} {
		*list = slices.DeleteFunc(*list, func(known Known) bool { return !kept(known.Source.Body) })
	}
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

// Resume takes in the addresses that an earlier process left unsaved.
func (a *Addresses) Resume(unsaved []Known) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reserve(len(unsaved))
	a.recent.unsaved = slices.Grow(a.recent.unsaved, 2*len(unsaved))
	for _, known := range unsaved {
		a.put(known.Address, known.Source)
		a.save(known)
	}
}

// TakeUnsaved returns addresses to save: those that are about to leave memory, or else all. It keeps back any whose
// body is not written yet.
func (a *Addresses) TakeUnsaved(all bool, written func(BodyID) bool) (taken []Known) {
	a.mu.Lock()
	defer a.mu.Unlock()
	take := func(list *[]Known) []Known {
		end := len(*list)
		for end > 0 && !written((*list)[end-1].Source.Body) {
			end--
		}
		ready := (*list)[:end:end]
		*list = slices.Clone((*list)[end:])
		return ready
	}
	if taken = take(&a.overdue); all {
		taken = a.appendWorthSaving(a.appendWorthSaving(taken, take(&a.older.unsaved)), take(&a.recent.unsaved))
	}
	return taken
}
