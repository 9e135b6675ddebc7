// Package content turns records into packs and back, keeping repeated text once.
//
// A volume is a numbered series of packs, and a pack is a few blocks. A block holds records without their
// long values, which are called bodies. Each body has a recipe: a list of extents, each of which is text of
// its own or a copy from an earlier body. Text is found again by its address. docs/format.md gives the bytes.
package content

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// VolumeID is a volume's time of birth in Unix milliseconds, then 20 random bits.
type VolumeID uint64

// NewVolumeID names a volume that is born at that time.
func NewVolumeID(millis int64) VolumeID { return VolumeID(millis)<<20 | rand.N[VolumeID](1<<20) }

// Born is in Unix milliseconds.
func (id VolumeID) Born() int64 { return int64(id >> 20) }

// Bytes sort as ids do.
func (id VolumeID) Bytes() []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

// PackBlocks is the most blocks that a pack has.
const PackBlocks = 16

// Location names a block.
type Location struct {
	Volume VolumeID
	Pack   uint32
	Block  uint32
}

func (at Location) String() string { return fmt.Sprintf("%016x/%d", uint64(at.Volume), at.Pack) }

// Compare orders the blocks of a volume as they were written.
func (at Location) Compare(other Location) int {
	return cmp.Or(cmp.Compare(at.Volume, other.Volume), cmp.Compare(at.Number(), other.Number()))
}

// Number tells the blocks of a volume apart.
func (at Location) Number() uint32 { return at.Pack*PackBlocks + at.Block }

// LocationOf undoes Number.
func LocationOf(volume VolumeID, number uint32) Location {
	return Location{volume, number / PackBlocks, number % PackBlocks}
}

// BodyID names a body. It is never reused.
type BodyID struct {
	Volume VolumeID
	// Block is a Location's Number.
	Block, Body uint32
}

// Body names one of the block's bodies.
func (at Location) Body(number uint32) BodyID { return BodyID{at.Volume, at.Number(), number} }

// Location is the body's block.
func (id BodyID) Location() Location { return LocationOf(id.Volume, id.Block) }
