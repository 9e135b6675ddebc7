package dataset

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/storage/changelog"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// ItemRef names an item in all versions of its set.
type ItemRef struct {
	Set, SetID, ItemID string
	Position           int
}

// owned lists the items that were made from turns: under an Owner, and then the item's place in histories.
var owned = records.Declare(records.Type[ItemRef]{Name: "data set item's owner"})

// Owner is a turn, a session or a user. It is a hash, so that it names nobody.
type Owner string

func ownerOf(kind, id string) Owner {
	sum := sha256.Sum256([]byte(kind + id))
	return Owner(sum[:16])
}

// OfTurn is the owner of the items that were made from a turn.
func OfTurn(id string) Owner { return ownerOf("t", id) }

// OfSession is the owner of the items that were made from a session's turns.
func OfSession(id string) Owner { return ownerOf("s", id) }

// OfUser is the owner of the items that were made from a user's turns.
func OfUser(id string) Owner { return ownerOf("u", catalog.Fold(id)) }

// OfUsers is OfUser for each of some.
func OfUsers(ids []string) (owners []Owner) {
	for _, id := range ids {
		owners = append(owners, OfUser(id))
	}
	return owners
}

// SetOf returns owners to look up.
func SetOf(owners []Owner) map[Owner]bool {
	set := make(map[Owner]bool, len(owners))
	for _, owner := range owners {
		set[owner] = true
	}
	return set
}

// ErasedBy returns the turns and sessions that some changes erased. Those that only expired are not among them.
func ErasedBy(changes []changelog.Change) (owners []Owner) {
	for _, change := range changes {
		switch change.Kind {
		case changelog.Erased:
			owners = append(owners, OfTurn(change.Turn.String()))
		case changelog.SessionErased:
			owners = append(owners, OfSession(change.Session))
		case changelog.Changed, changelog.Expired:
		}
	}
	return owners
}

// Owners returns those whose erasure takes what was made from the source.
func (s Source) Owners() (owners []Owner) {
	for owner, id := range map[Owner]string{OfTurn(s.TurnID): s.TurnID, OfSession(s.SessionID): s.SessionID, OfUser(s.UserID): s.UserID} {
		if id != "" {
			owners = append(owners, owner)
		}
	}
	return owners
}

func (s Source) ownerIDs(setID string, position int) (ids []string) {
	for _, owner := range s.Owners() {
		ids = append(ids, string(owner)+positionID(setID, position))
	}
	return ids
}

// ownersByLookup is how many owners are looked up one by one. For more, one pass over the list is quicker.
const ownersByLookup = 64

// Owned returns the items of any of the owners.
func (s *Store) Owned(ctx context.Context, instance string, owners []Owner) (found []ItemRef, err error) {
	wanted, seen := SetOf(owners), map[ItemRef]bool{}
	if len(owners) > ownersByLookup {
		owners = []Owner{""}
	}
	for _, prefix := range owners {
		err = errors.Join(err, owned.Scan(ctx, s.Records, records.Range{Instance: instance, Prefix: string(prefix)}, func(id string, ref *ItemRef) error {
			if wanted[Owner(id[:len(OfTurn(""))])] && !seen[*ref] {
				found, seen[*ref] = append(found, *ref), true
			}
			return nil
		}))
	}
	return found, err
}

// Erase removes items from every version of their sets.
func (s *Store) Erase(instance string, items []ItemRef) error {
	return records.Each(items, func(item ItemRef) error {
		return s.Records.Update(func(tx *records.Tx) error { return item.erase(tx, instance) }, histories.At(instance, positionID(item.SetID, item.Position)))
	})
}

func (i ItemRef) erase(tx *records.Tx, instance string) error {
	ref := histories.At(instance, positionID(i.SetID, i.Position))
	item, err := ref.GetOrZero(tx)
	if errors.Is(err, records.ErrMalformed) {
		item = &history{}
	} else if err != nil {
		return err
	}
	ref.Delete(tx)
	positions.At(instance, records.ID(i.SetID, i.ItemID)).Delete(tx)
	setsOfItems.At(instance, itemDigest(i.ItemID)+i.SetID).Delete(tx)
	for _, r := range slices.DeleteFunc(slices.Clone(item.Revisions), func(r revision) bool { return r.Item == nil }) {
		for _, id := range r.Item.Source.ownerIDs(i.SetID, i.Position) {
			owned.At(instance, id).Delete(tx)
		}
	}
	h, err := headers.At(instance, i.Set).GetOrZero(tx)
	if err == nil && h.Dataset.ID == i.SetID && item.at(h.Dataset.Version) != nil {
		h.Dataset.Items--
		headers.At(instance, i.Set).Put(tx, h)
	}
	return err
}

// Delete removes a set with all its versions. The set goes last, so one that was cut short can be deleted again.
func (s *Store) Delete(ctx context.Context, instance, name string) error {
	set, err := s.Get(ctx, instance, name)
	if err != nil {
		return err
	}
	var items []ItemRef
	prefix := records.ID(set.ID)
	err = histories.Scan(ctx, s.Records, records.Range{Instance: instance, Prefix: prefix}, func(id string, h *history) error {
		position, err := strconv.Atoi(id[len(prefix):])
		items = append(items, ItemRef{name, set.ID, h.ID, position})
		return err
	})
	if err == nil {
		err = s.Erase(instance, items)
	}
	if err != nil {
		return err
	}
	return s.Records.Update(func(tx *records.Tx) error {
		headers.At(instance, name).Delete(tx)
		return nil
	})
}
