package content

import (
	"encoding/binary"
	"slices"
)

// table maps addresses to sources in fixed memory. A full bucket forgets the entry that was used longest ago.
// A map would cost several cache misses for each of the dozen addresses that a span looks at.
type table struct {
	buckets []bucket
	// most is how many buckets it may grow to.
	most, used int
	// epoch is the clock by which entries age. It is never 0, which marks an empty slot.
	epoch   uint8
	volumes []VolumeID
}

type bucket [8]slot

type slot struct {
	address             Address
	block, body, offset uint32
	volume              uint16
	// flags holds a source's tier, and then its tip in the lowest bit.
	flags, epoch uint8
}

func (t *table) bucket(address *Address) *bucket {
	return &t.buckets[binary.LittleEndian.Uint64(address[:])&uint64(len(t.buckets)-1)]
}

func (t *table) get(address Address) (Source, bool) {
	if t.used == 0 {
		return Source{}, false
	}
	for b, i := t.bucket(&address), 0; i < len(b); i++ {
		if s := &b[i]; s.address == address && s.epoch != 0 {
			s.epoch = t.epoch
			return t.source(s), true
		}
	}
	return Source{}, false
}

func (t *table) source(s *slot) Source {
	return Source{Body: BodyID{t.volumes[s.volume], s.block, s.body}, Offset: s.offset, Tip: s.flags&1 == 1, tier: s.flags >> 1}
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
	s := slot{address, source.Body.Block, source.Body.Body, source.Offset, uint16(volume), source.tier << 1, t.epoch}
	if source.Tip {
		s.flags |= 1
	}
	if t.used >= len(t.buckets)*len(bucket{})/4 && len(t.buckets) < t.most {
		t.grow()
	}
	t.insert(&s)
}

func (t *table) insert(s *slot) {
	b := t.bucket(&s.address)
	oldest := &b[0]
	for i := range b {
		if b[i].epoch == 0 || b[i].address == s.address {
			oldest = &b[i]
			break
		}
		if t.epoch-b[i].epoch > t.epoch-oldest.epoch {
			oldest = &b[i]
		}
	}
	if oldest.epoch == 0 {
		t.used++
	}
	*oldest = *s
}

func (t *table) grow() {
	t.rebuild(min(max(4*len(t.buckets), 64), t.most), func(BodyID) bool { return true })
}

// rebuild keeps the chosen entries, in that many buckets.
func (t *table) rebuild(buckets int, keep func(BodyID) bool) {
	old := t.buckets
	t.buckets, t.used = make([]bucket, buckets), 0
	for i := range old {
		for j := range old[i] {
			if s := &old[i][j]; s.epoch != 0 && keep(t.source(s).Body) {
				t.insert(s)
			}
		}
	}
}
