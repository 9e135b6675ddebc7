package content

import (
	"encoding/binary"
	"slices"

	"github.com/lenscol/lenscol/internal/base/cpucache"
)

// table maps addresses to sources in fixed memory. Once it has stopped growing, a full bucket forgets the entry
// that was used longest ago. A map would cost several cache misses for each of the dozen addresses that a span looks at.
type table struct {
	buckets []bucket
	// signs are apart from their buckets, so that the processor's cache answers for most absent addresses.
	signs []signs
	// most is how many buckets it may grow to.
	most, used int
	// epoch is the clock by which entries age. It is never 0, which marks an empty slot.
	epoch   uint8
	volumes []VolumeID
}

const bucketSlots = 8

type bucket [bucketSlots]slot

// signs has, for each slot of a bucket, the last byte of its address and the epoch of its last use.
type signs [bucketSlots]struct{ tag, epoch uint8 }

type slot struct {
	address             Address
	block, body, offset uint32
	volume              uint16
	tier                uint8
	tip                 bool
}

func (t *table) bucketOf(address *Address) (number uint64, tag uint8) {
	return binary.LittleEndian.Uint64(address[:]) & uint64(len(t.buckets)-1), address[len(address)-1]
}

func (t *table) get(address Address) (Source, bool) {
	if t.used == 0 {
		return Source{}, false
	}
	number, tag := t.bucketOf(&address)
	for signs, i := &t.signs[number], 0; i < bucketSlots; i++ {
		if signs[i].tag == tag && signs[i].epoch != 0 && t.buckets[number][i].address == address {
			signs[i].epoch = t.epoch
			return t.source(&t.buckets[number][i]), true
		}
	}
	return Source{}, false
}

func (t *table) source(s *slot) Source {
	return Source{Body: BodyID{t.volumes[s.volume], s.block, s.body}, Offset: s.offset, Tip: s.tip, tier: s.tier}
}

func (t *table) put(address Address, source Source) {
	volume := len(t.volumes) - 1
	if volume < 0 || t.volumes[volume] != source.Body.Volume {
		if volume = slices.Index(t.volumes, source.Body.Volume); volume < 0 {
			volume, t.volumes = len(t.volumes), append(t.volumes, source.Body.Volume)
		}
	}
	if volume > 0xffff {
		return
	}
	t.reserve(1)
	t.insert(&slot{address, source.Body.Block, source.Body.Body, source.Offset, uint16(volume), source.tier, source.Tip}, t.epoch)
}

func (t *table) insert(s *slot, epoch uint8) {
	number, tag := t.bucketOf(&s.address)
	signs, oldest := &t.signs[number], 0
	for i, sign := range signs {
		if sign.epoch == 0 || sign.tag == tag && t.buckets[number][i].address == s.address {
			oldest = i
			break
		}
		if t.epoch-sign.epoch > t.epoch-signs[oldest].epoch {
			oldest = i
		}
	}
	switch {
	case signs[oldest].epoch == 0:
		t.used++
	case len(t.buckets) < t.most && t.buckets[number][oldest].address != s.address:
		t.reserve(len(t.buckets) * bucketSlots / 4)
		t.insert(s, epoch)
		return
	}
	t.buckets[number][oldest], signs[oldest].tag, signs[oldest].epoch = *s, tag, epoch
}

// reserve makes room for more entries. A quarter full, a bucket is seldom full.
func (t *table) reserve(more int) {
	buckets := len(t.buckets)
	for t.used+more > buckets*bucketSlots/4 && buckets < t.most {
		buckets = min(max(8*buckets, 32), t.most)
	}
	if buckets > len(t.buckets) {
		t.rebuild(buckets, func(BodyID) bool { return true })
	}
}

// rebuild keeps the chosen entries, in that many buckets.
func (t *table) rebuild(buckets int, keep func(BodyID) bool) {
	old, oldSigns := t.buckets, t.signs
	t.buckets, t.signs, t.used = cpucache.MakeTable[bucket](buckets), cpucache.MakeTable[signs](buckets), 0
	for i := range old {
		for j, sign := range oldSigns[i] {
			if s := &old[i][j]; sign.epoch != 0 && keep(t.source(s).Body) {
				t.insert(s, sign.epoch)
			}
		}
	}
}
