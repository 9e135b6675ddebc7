// Package dataset keeps versioned sets of test items. Every change makes a new version, and the old ones stay
// readable. Retention does not touch items, and erasure removes them from every version.
package dataset

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/lru"
	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/mask"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Dataset describes a set as it is now.
type Dataset struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Metadata    jsontext.Value `json:"metadata,omitzero"`
	// ID tells it from an earlier set of the same name.
	ID      string    `json:"id"`
	Version int       `json:"version"`
	Items   int       `json:"items"`
	Created time.Time `json:"createdAt"`
	Updated time.Time `json:"updatedAt"`
}

// header is a set's own record.
type header struct {
	Dataset Dataset
	// Positions is how many have been given to items.
	Positions int
	// DescribedHere says that its description or metadata was changed by other than a copy.
	DescribedHere bool `json:",omitzero"`
}

// revision is what an item was from a version on. It is nil once the item is removed.
type revision struct {
	Version int
	Item    *Item
	Copied  bool `json:",omitzero"`
}

// history is an item's revisions, oldest first.
type history struct {
	ID        string
	Revisions []revision
}

func (h *history) at(version int) *Item {
	for _, r := range slices.Backward(h.Revisions) {
		if r.Version <= version {
			return r.Item
		}
	}
	return nil
}

func (h *history) wasChangedHere() bool {
	return len(h.Revisions) > 0 && !h.Revisions[len(h.Revisions)-1].Copied
}

func (h *history) size() (total int) {
	for _, r := range h.Revisions {
		if r.Item != nil {
			total += r.Item.size()
		}
	}
	return total
}

var (
	// headers is under each set's name.
	headers = records.Declare(records.Type[header]{Name: "data set"})
	// histories is under the set's id and the item's position, which is the order that items were added in.
	histories = records.Declare(records.Type[history]{Name: "data set item"})
	// positions is under the set's id and the item's.
	positions = records.Declare(records.Type[int]{Name: "data set position"})
	// setsOfItems has a set's name, under the digest of an item's id and the set's id.
	setsOfItems = records.Declare(records.Type[string]{Name: "data set of an item"})
)

func positionID(set string, position int) string {
	return records.ID(set) + fmt.Sprintf("%09d", position)
}

func itemDigest(id string) string { return digest([]byte(id)) }

var errFull = refusal.Invalid("a data set holds at most %d items, counting those that were removed", limits.DatasetItems)

// Store keeps every instance's sets.
type Store struct {
	Records *records.DB
	Masker  *mask.Masker
	// pageStarts spares a client that asks for pages by their numbers the reading of all those before.
	pageStarts *lru.Cache[pageStart, string]
}

// New returns the sets in some records.
func New(db *records.DB, masker *mask.Masker) *Store {
	const readersAtOnce = 1000
	return &Store{db, masker, lru.New[pageStart, string](readersAtOnce)}
}

func notFound(name string, err error) error {
	if errors.Is(err, records.ErrNotFound) {
		return refusal.NotFound("there is no data set named %q", name)
	}
	return err
}

// Get returns a set.
func (s *Store) Get(ctx context.Context, instance, name string) (Dataset, error) {
	h, err := headers.At(instance, name).Read(ctx, s.Records)
	if err != nil {
		return Dataset{}, notFound(name, err)
	}
	return h.Dataset, nil
}

// List returns an instance's sets, by name.
func (s *Store) List(ctx context.Context, instance string) (sets []Dataset, err error) {
	err = headers.Scan(ctx, s.Records, records.Range{Instance: instance}, func(_ string, h *header) error {
		sets = append(sets, h.Dataset)
		return nil
	})
	return sets, err
}

// Page is some of a version's items, in the order that they were added.
type Page struct {
	Dataset    Dataset `json:"dataset"`
	Version    int     `json:"version"`
	Items      []Item  `json:"items"`
	NextCursor string  `json:"nextCursor,omitempty"`
}

// Read asks for a page. Its zero value is all of the latest version.
type Read struct {
	Version, Limit int
	Cursor         string
}

// Items returns a page of a set.
func (s *Store) Items(ctx context.Context, instance, name string, r Read) (page Page, err error) {
	if page.Dataset, err = s.Get(ctx, instance, name); err != nil {
		return page, err
	}
	set := &page.Dataset
	if page.Version = set.Version; r.Version < 0 || r.Version > set.Version {
		return page, refusal.NotFound("the data set %q has versions up to %d", name, set.Version)
	} else if r.Version > 0 {
		page.Version = r.Version
	}
	span := records.Range{Instance: instance, Prefix: records.ID(set.ID)}
	if r.Cursor != "" {
		var position int
		if _, err := fmt.Sscanf(r.Cursor, "%d.%d", &page.Version, &position); err != nil {
			return page, refusal.Invalid("the cursor is not one that this data set gave")
		}
		span.From = positionID(set.ID, position)
	}
	err = histories.Scan(ctx, s.Records, span, func(id string, h *history) error {
		if item := h.at(page.Version); item != nil && r.Limit > 0 && len(page.Items) == r.Limit {
			page.NextCursor = strconv.Itoa(page.Version) + "." + id[len(span.Prefix):]
			return store.Stop
		} else if item != nil {
			page.Items = append(page.Items, *item)
		}
		return nil
	})
	return page, err
}

// pageStart is a place among a set's latest items. An erasure makes no version, but leaves fewer of them.
type pageStart struct {
	setID                   string
	version, items, skipped int
}

// ItemsAfter returns up to limit of a set's latest items, without the first few.
func (s *Store) ItemsAfter(ctx context.Context, instance string, set Dataset, skip, limit int) ([]Item, error) {
	start := pageStart{set.ID, set.Version, set.Items, skip}
	read := Read{Version: set.Version, Limit: skip + limit}
	if cursor, known := s.pageStarts.Get(start); known {
		read, skip = Read{Cursor: cursor, Limit: limit}, 0
	}
	page, err := s.Items(ctx, instance, set.Name, read)
	if start.skipped += limit; err == nil && page.NextCursor != "" {
		s.pageStarts.Put(start, page.NextCursor, 1)
	}
	return page.Items[min(skip, len(page.Items)):], err
}

// SetsWith returns the sets that may have an item with an id. Find tells whether they do.
func (s *Store) SetsWith(ctx context.Context, instance, id string) (sets []Dataset, err error) {
	names, err := setsOfItems.List(ctx, s.Records, records.Range{Instance: instance, Prefix: itemDigest(id)})
	for _, name := range names {
		if set, err := s.Get(ctx, instance, *name); err == nil {
			sets = append(sets, set)
		} else if !errors.Is(err, refusal.ErrNotFound) {
			return nil, err
		}
	}
	return sets, err
}

// Find returns the items with some ids as a version of a set has them, and nil for each that it has not.
func (s *Store) Find(ctx context.Context, instance, setID string, version int, ids ...string) ([]*Item, error) {
	refs := make([]records.Ref[int], len(ids))
	for i, id := range ids {
		refs[i] = positions.At(instance, records.ID(setID, id))
	}
	found, err := records.ReadAll(ctx, s.Records, refs...)
	if err != nil {
		return nil, err
	}
	stored := make([]records.Ref[history], len(ids))
	for i, position := range found {
		if stored[i] = histories.At(instance, positionID(setID, 0)); position != nil { // positions start at 1
			stored[i] = histories.At(instance, positionID(setID, *position))
		}
	}
	all, err := records.ReadAll(ctx, s.Records, stored...)
	items := make([]*Item, len(ids))
	for i, h := range all {
		if h != nil {
			items[i] = h.at(version)
		}
	}
	return items, err
}

// Edit is a change to a set, which it creates if need be.
type Edit struct {
	// Description and Metadata stay as they are unless they are given.
	Description *string        `json:"description,omitzero"`
	Metadata    jsontext.Value `json:"metadata,omitzero"`
	// Items are added, or replace those with the same ids.
	Items  []Item   `json:"items,omitempty"`
	Remove []string `json:"remove,omitempty"`
	// Replace removes every item that is not among Items.
	Replace bool `json:"replace,omitzero"`
	// Copied says that it comes with a copy from elsewhere, which leaves whatever was last changed here.
	Copied bool `json:"-"`
}

// Edited says what an edit did.
type Edited struct {
	Dataset Dataset `json:"dataset"`
	Added   int     `json:"added"`
	Changed int     `json:"changed"`
	Removed int     `json:"removed"`
	// Skipped counts the turns that gave no item, as they have no text.
	Skipped int `json:"skipped,omitzero"`
}

func (e Edited) String() string {
	text := fmt.Sprintf("Added %d, changed %d and removed %d. Version %d of %s has %s.",
		e.Added, e.Changed, e.Removed, e.Dataset.Version, e.Dataset.Name, readable.Plural(e.Dataset.Items, "item"))
	if e.Skipped > 0 {
		text += " " + readable.Plural(e.Skipped, "turn") + " had no question to keep."
	}
	return text
}

// A transaction takes this many items, or this many bytes of them. A larger edit makes several versions.
const (
	itemsAtOnce = 2500
	bytesAtOnce = store.BatchBytes / 2
)

// change sets an item, or with none removes it.
type change struct {
	id   string
	item *Item
}

// Apply makes an edit, and gives its items their ids. One that changes no item makes no version.
func (s *Store) Apply(ctx context.Context, instance, name string, edit Edit) (done Edited, err error) {
	changes, err := s.changesOf(ctx, instance, name, edit)
	for first := true; err == nil && (first || len(changes) > 0); first = false {
		n := 0
		for size := 0; n < min(len(changes), itemsAtOnce) && size < bytesAtOnce; n++ {
			if item := changes[n].item; item != nil {
				size += item.size()
			}
		}
		n, err = s.write(ctx, instance, name, &edit, changes[:n], &done)
		changes = changes[n:]
	}
	return done, err
}

func (s *Store) changesOf(ctx context.Context, instance, name string, edit Edit) (changes []change, err error) {
	if err := refusal.UnlessTitle("a data set", name); err != nil {
		return nil, err
	}
	if err := prepare(edit.Items, func(i int) string { return "item " + strconv.Itoa(i+1) }); err != nil {
		return nil, err
	}
	kept := make(map[string]bool, len(edit.Items))
	for i := range edit.Items {
		edit.Items[i].mask(s.Masker)
		changes, kept[edit.Items[i].ID] = append(changes, change{edit.Items[i].ID, &edit.Items[i]}), true
	}
	for _, id := range edit.Remove {
		changes = append(changes, change{id: id})
	}
	if !edit.Replace {
		return changes, nil
	}
	now, err := s.Items(ctx, instance, name, Read{})
	for _, item := range now.Items {
		if !kept[item.ID] {
			changes = append(changes, change{id: item.ID})
		}
	}
	if errors.Is(err, refusal.ErrNotFound) {
		err = nil
	}
	return changes, err
}

// write makes one version, of as many of the changes as fit: each rewrites its item's earlier revisions too.
func (s *Store) write(ctx context.Context, instance, name string, edit *Edit, changes []change, done *Edited) (made int, err error) {
	ref, now, before := headers.At(instance, name), time.Now().UTC(), *done
	setID := rand.Text()
	if set, err := s.Get(ctx, instance, name); err == nil {
		setID = set.ID
	}
	expected := []records.Key{ref}
	for _, c := range changes {
		expected = append(expected, positions.At(instance, records.ID(setID, c.id)))
	}
	err = s.Records.Admit(func(tx *records.Tx) error {
		*done, made = before, 0
		h, err := ref.GetOrZero(tx)
		if err != nil {
			return err
		}
		set := &h.Dataset
		if set.ID == "" {
			*set = Dataset{Name: name, ID: setID, Created: now, Updated: now}
		}
		h.describe(edit)
		for size := 0; made < len(changes) && size < bytesAtOnce; made++ {
			written, err := h.revise(tx, instance, changes[made], edit.Copied, done)
			if size += written; err != nil {
				return err
			}
		}
		if done.Added+done.Changed+done.Removed != before.Added+before.Changed+before.Removed {
			set.Version, set.Updated = set.Version+1, now
		}
		done.Dataset = *set
		ref.Put(tx, h)
		return nil
	}, expected...)
	return made, err
}

func (h *header) describe(edit *Edit) {
	if edit.Copied && h.DescribedHere {
		return
	}
	set := &h.Dataset
	if edit.Description != nil && *edit.Description != set.Description {
		set.Description, h.DescribedHere = *edit.Description, !edit.Copied
	}
	if edit.Metadata != nil && !bytes.Equal(edit.Metadata, set.Metadata) {
		set.Metadata, h.DescribedHere = edit.Metadata, !edit.Copied
	}
}

// revise adds a change to the set's next version, unless it changes nothing. It returns the bytes of items that it wrote.
func (h *header) revise(tx *records.Tx, instance string, c change, copied bool, done *Edited) (written int, err error) {
	set, item := &h.Dataset, &history{ID: c.id}
	ref := positions.At(instance, records.ID(set.ID, c.id))
	position, err := ref.GetOrZero(tx)
	if err == nil && *position > 0 {
		item, err = histories.At(instance, positionID(set.ID, *position)).Get(tx)
	}
	if err != nil {
		return 0, err
	}
	old := item.at(set.Version + 1)
	if c.item != nil && old != nil && c.item.Source == (Source{}) {
		c.item.Source = old.Source
	}
	switch {
	case c.item == nil && old == nil, c.item != nil && c.item.equal(old), copied && item.wasChangedHere():
		return 0, nil
	case c.item == nil:
		done.Removed, set.Items = done.Removed+1, set.Items-1
	case old == nil:
		done.Added, set.Items = done.Added+1, set.Items+1
	default:
		done.Changed++
	}
	if *position == 0 {
		if h.Positions++; h.Positions > limits.DatasetItems {
			return 0, errFull
		}
		*position = h.Positions
		ref.Put(tx, position)
		setsOfItems.At(instance, itemDigest(c.id)+set.ID).Put(tx, &set.Name)
	}
	item.Revisions = append(item.Revisions, revision{set.Version + 1, c.item, copied})
	histories.At(instance, positionID(set.ID, *position)).Put(tx, item)
	if c.item != nil {
		for _, id := range c.item.Source.ownerIDs(set.ID, *position) {
			owned.At(instance, id).Put(tx, &ItemRef{set.Name, set.ID, c.id, *position})
		}
	}
	return item.size(), nil
}
