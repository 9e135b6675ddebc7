package archive

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/lenscol/lenscol/internal/storage/content"
	"github.com/lenscol/lenscol/internal/storage/store"
)

// volumeID is a volume's time of birth in Unix milliseconds, then 20 random bits.
type volumeID uint64

func newVolumeID(now int64) volumeID { return volumeID(now)<<20 | rand.N[volumeID](1<<20) }
func (id volumeID) born() int64      { return int64(id >> 20) }
func (id volumeID) bytes() []byte    { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

// volume describes the packs of a volume that have been folded. Text is shared only within a volume, so
// each can be repacked or dropped without looking at the others.
type volume struct {
	ID    volumeID `json:"id"`
	Packs uint32   `json:"packs"`
	// Locations counts the pairs of a turn and a pack that holds some of it.
	Locations  int   `json:"locations"`
	Records    int64 `json:"records"`
	WireBytes  int64 `json:"wireBytes"`
	PlainBytes int64 `json:"plainBytes"`
	Bytes      int64 `json:"bytes"`
	// First and Last are the times of arrival, in Unix milliseconds.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// StrippedBefore says that records which arrived earlier have had their content removed.
	StrippedBefore int64          `json:"strippedBefore,omitempty"`
	Effort         content.Effort `json:"effort,omitempty"`
	// Shards is the size of the stored word index, or 0 if there is none yet.
	Shards int `json:"shards,omitempty"`
}

// count adds the volume's next pack.
func (v *volume) count(pack section) {
	v.Packs++
	v.Bytes += int64(pack.storedBytes)
	v.PlainBytes += int64(pack.records.PlainBytes())
	for i := range pack.records.Len() {
		arrived := pack.records.Head(i).Arrived
		if v.Records == 0 || arrived < v.First {
			v.First = arrived
		}
		v.Last = max(v.Last, arrived)
		v.Records++
		v.WireBytes += int64(pack.records.WireBytes(i))
	}
}

type sealedList struct {
	version uint64
	volumes []volume
}

// sealed returns the sealed volumes, oldest first, as they were at the head or later.
func (in *Instance) sealed(ctx context.Context, h *head) ([]volume, error) {
	if list := in.heads.sealed.Load(); list != nil && list.version == h.SealedVersion {
		return list.volumes, nil
	}
	var volumes []volume
	err := in.engine.Scan(ctx, store.Range{Prefix: in.space.Key(store.TableVolumes)}, func(_, value []byte) error {
		var v volume
		if err := json.Unmarshal(value, &v); err != nil {
			return fmt.Errorf("%w: a volume's description: %w", ErrDamaged, err)
		}
		volumes = append(volumes, v)
		return nil
	})
	if err != nil {
		return nil, err
	}
	in.heads.sealed.Store(&sealedList{h.SealedVersion, volumes})
	return volumes, nil
}

// volumes returns the sealed volumes, then the open ones.
func (in *Instance) volumes(ctx context.Context, h *head) ([]volume, error) {
	sealed, err := in.sealed(ctx, h)
	volumes := slices.Clone(sealed)
	for _, v := range h.Open {
		if !slices.ContainsFunc(sealed, func(s volume) bool { return s.ID == v.ID }) {
			volumes = append(volumes, v)
		}
	}
	return volumes, err
}

func (in *Instance) putSealed(h *head, batch *store.Batch, v volume) {
	batch.Put(in.space.Key(store.TableVolumes, v.ID.bytes()), marshal(v))
	h.SealedVersion = h.Version
}

func (in *Instance) deleteSealed(h *head, batch *store.Batch, id volumeID) {
	batch.Delete(in.space.Key(store.TableVolumes, id.bytes()))
	h.SealedVersion = h.Version
}

// seal ends a volume, whoever is writing it, by taking the place of its next pack.
func (in *Instance) seal(ctx context.Context, v volume) error {
	for at := (location{v.ID, v.Packs}); ; at.pack++ {
		_, err := in.recordsAt(ctx, at)
		if errors.Is(err, errNoPack) {
			var batch store.Batch
			batch.Swap(in.packKey(at), nil, sealMark)
			if err = in.engine.Write(ctx, &batch); !errors.Is(err, store.ErrConflict) {
				return err
			}
			_, err = in.recordsAt(ctx, at)
		}
		if errors.Is(err, errSealed) {
			return nil
		}
		if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
}

// Usage is what an instance holds. It counts removed records until they are repacked away.
type Usage struct {
	Turns, Records int64
	// WireBytes is the size of the records as they were sent, and StoredBytes that of their packs.
	WireBytes, StoredBytes int64
}

// Usage sums the instance's volumes.
func (in *Instance) Usage(ctx context.Context) (Usage, error) {
	h, volumes, err := in.currentVolumes(ctx)
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{Turns: h.Turns}
	for _, v := range volumes {
		usage.Records += v.Records
		usage.WireBytes += v.WireBytes
		usage.StoredBytes += v.Bytes
	}
	return usage, nil
}

// currentVolumes catches up and returns every volume.
func (in *Instance) currentVolumes(ctx context.Context) (*head, []volume, error) {
	h, err := in.catchUp(ctx)
	if err != nil {
		return nil, nil, err
	}
	volumes, err := in.volumes(ctx, h)
	return h, volumes, err
}
