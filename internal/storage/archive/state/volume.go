package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// Volume describes the packs of a volume that have been folded.
type Volume struct {
	ID content.VolumeID `json:"id"`
	// Generation is the instance's when a raw volume was opened. A raw volume copies text from those of its
	// generation, and from repacked ones. It is 0 for a repacked volume, which copies from no other.
	Generation uint32         `json:"generation,omitempty"`
	Effort     content.Effort `json:"effort,omitempty"`
	Packs      uint32         `json:"packs"`
	// Written is how many packs are known to have been written. One of them that is missing was lost.
	Written uint32 `json:"written,omitempty"`
	// Locations counts the pairs of a turn and a block that holds some of it.
	Locations int `json:"locations"`
	Counts
	// StrippedBefore says that records which arrived earlier have had their content removed.
	StrippedBefore int64 `json:"strippedBefore,omitempty"`
	// These describe its stored word index. IndexVersion is 0 while there is none.
	IndexBytes   int64 `json:"indexBytes,omitempty"`
	Shards       int   `json:"shards,omitempty"`
	IndexVersion int   `json:"indexVersion,omitempty"`
	// Unsettled says that a repack is moving turns to or from it.
	Unsettled bool `json:"unsettled,omitempty"`
	// Retired is set once its turns have all moved. It then only lends text, to the raw volumes that were
	// open by then.
	Retired Retirement `json:"retired,omitzero"`
}

// Retirement is how a volume was retired.
type Retirement struct {
	// Generation and Erasures are the instance's at that time.
	Generation uint32 `json:"generation"`
	Erasures   int64  `json:"erasures"`
	// Urgent says that it holds what was erased or has expired.
	Urgent bool `json:"urgent,omitempty"`
}

// IsRaw reports that the volume is as it was committed.
func (v Volume) IsRaw() bool { return v.Generation > 0 }

// IsRetired reports that no turn is in it.
func (v Volume) IsRetired() bool { return v.Retired.Generation > 0 }

// StoredBytes is the size of its packs and its word index.
func (v Volume) StoredBytes() int64 { return v.Bytes + v.IndexBytes }

// Counts sums some packs.
type Counts struct {
	Records    int64 `json:"records"`
	WireBytes  int64 `json:"wireBytes"`
	PlainBytes int64 `json:"plainBytes"`
	Bytes      int64 `json:"bytes"`
	// First and Last are the times of arrival, in Unix milliseconds.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Add adds more packs.
func (c *Counts) Add(more Counts) {
	if c.Records == 0 || more.Records > 0 && more.First < c.First {
		c.First = more.First
	}
	c.Last, c.Records, c.WireBytes = max(c.Last, more.Last), c.Records+more.Records, c.WireBytes+more.WireBytes
	c.PlainBytes, c.Bytes = c.PlainBytes+more.PlainBytes, c.Bytes+more.Bytes
}

// AddBlock adds all of a block but its stored size.
func (c *Counts) AddBlock(records *content.Records) {
	c.PlainBytes += int64(records.PlainBytes())
	for i := range records.Len() {
		arrived := records.Header(i).Arrived
		c.Add(Counts{Records: 1, WireBytes: int64(records.WireBytes(i)), First: arrived, Last: arrived})
	}
}

// Volumes is a list in order of id.
type Volumes []Volume

// Find returns nil if the volume is not in the list.
func (vs Volumes) Find(id content.VolumeID) *Volume {
	if i, found := slices.BinarySearchFunc(vs, id, func(v Volume, id content.VolumeID) int { return cmp.Compare(v.ID, id) }); found {
		return &vs[i]
	}
	return nil
}

// Where returns the chosen volumes.
func (vs Volumes) Where(chosen func(Volume) bool) (some Volumes) {
	for _, v := range vs {
		if chosen(v) {
			some = append(some, v)
		}
	}
	return some
}

// Live returns those that are not retired.
func (vs Volumes) Live() Volumes { return vs.Where(func(v Volume) bool { return !v.IsRetired() }) }

// Sort puts a list in order.
func (vs Volumes) Sort() {
	slices.SortFunc(vs, func(a, b Volume) int { return cmp.Compare(a.ID, b.ID) })
}

type sealedList struct {
	version uint64
	volumes Volumes
}

// Sealed returns the sealed volumes, retired ones too, as they were at that state or later. They must not be changed.
func (k *Keeper) Sealed(ctx context.Context, s *State) (Volumes, error) {
	if list := k.sealed.Load(); list != nil && list.version == s.SealedVersion {
		return list.volumes, nil
	}
	var volumes Volumes
	err := k.Engine.Scan(ctx, store.Range{Prefix: k.Space.Key(store.TableVolumes)}, func(_, value []byte) error {
		var v Volume
		if err := json.Unmarshal(value, &v); err != nil {
			return errors.Join(ErrAstray, err)
		}
		volumes = append(volumes, v)
		return nil
	})
	if err != nil {
		return nil, Astray(err)
	}
	k.sealed.Store(&sealedList{s.SealedVersion, volumes})
	return volumes, nil
}

// Astray turns damage that was met in the index into an ErrAstray.
func Astray(err error) error {
	if errors.Is(err, store.ErrDamaged) && !errors.Is(err, ErrAstray) {
		return errors.Join(ErrAstray, err)
	}
	return err
}

// Volumes returns the sealed and the open volumes.
func (k *Keeper) Volumes(ctx context.Context, s *State) (Volumes, error) {
	sealed, err := k.Sealed(ctx, s)
	volumes := slices.Clone(sealed)
	for _, v := range s.Open {
		if sealed.Find(v.ID) == nil {
			volumes = append(volumes, v)
		}
	}
	volumes.Sort()
	return volumes, err
}

// PutSealed lists a sealed volume, or changes its description. Sealed must not be called after it in one update.
func (k *Keeper) PutSealed(s *State, batch *store.Batch, v Volume) {
	batch.Put(k.Space.Key(store.TableVolumes, v.ID.Bytes()), marshal(v))
	s.SealedVersion = s.Version
}

// DeleteSealed takes a volume off the list.
func (k *Keeper) DeleteSealed(s *State, batch *store.Batch, id content.VolumeID) {
	batch.Delete(k.Space.Key(store.TableVolumes, id.Bytes()))
	s.SealedVersion = s.Version
}

// EditSealed changes the descriptions of the sealed volumes for which edit returns true.
func (k *Keeper) EditSealed(ctx context.Context, s *State, batch *store.Batch, edit func(*Volume) bool) error {
	sealed, err := k.Sealed(ctx, s)
	for _, v := range sealed {
		if edit(&v) {
			k.PutSealed(s, batch, v)
		}
	}
	return err
}

// CheckNamed compares how many of a volume's locations the listings were found to name with how many should
// be live, at a state before they were read and one after. It fails with ErrAstray if some were lost.
func CheckNamed(v Volume, named int, before, after *State) error {
	if named < v.Locations-max(before.Dead[v.ID], after.Dead[v.ID]) {
		return fmt.Errorf("%w: it lacks turns that are in them", ErrAstray)
	}
	return nil
}
