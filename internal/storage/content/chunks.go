package content

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"

	"github.com/minio/highwayhash"
	"github.com/zeebo/xxh3"
)

// Address names some text by its content. A sender, who lacks the Secret, cannot make two collide.
type Address [highwayhash.Size128]byte

// Secret is the key of an instance's addresses.
type Secret [highwayhash.Size]byte

// NewSecret returns a random one.
func NewSecret() (secret Secret) {
	_, _ = rand.Read(secret[:]) // never fails
	return secret
}

func (s *Secret) address(text []byte) Address { return highwayhash.Sum128(text, s[:]) }

// shortestShared is the length below which a copy costs more than the text that it saves.
const shortestShared = 48

// chunk is the text of a body between two cuts. Cuts depend only on the text near them, so a resent
// message is cut as it was before.
type chunk struct {
	span
	address Address
	// prefix is the address of the body up to the chunk's end.
	prefix Address
}

func (s *Secret) appendChunks(chunks []chunk, raw []byte, body span, leaves []leaf) []chunk {
	if body.len() < shortestShared {
		return chunks
	}
	return s.appendChunksFrom(chunks, raw, body, leaves, chunk{span: span{to: body.from}})
}

// appendChunksFrom appends the chunks of a body that follow one.
func (s *Secret) appendChunksFrom(chunks []chunk, raw []byte, body span, leaves []leaf, last chunk) []chunk {
	cuts := cutter{text: raw[body.from:body.to], start: body.from, leaves: leaves}
	var chain [2 * len(Address{})]byte
	copy(chain[:], last.prefix[:])
	for from := last.to; from < body.to; {
		c := chunk{span: span{from, body.from + cuts.next(from-body.from)}}
		c.address = s.address(raw[c.from:c.to])
		// Chunks' addresses are secret and random, so a plain hash is enough to chain them.
		if c.prefix = c.address; from > body.from {
			copy(chain[len(Address{}):], c.address[:])
			c.prefix = xxh3.Hash128(chain[:]).Bytes()
		}
		copy(chain[:], c.prefix[:])
		chunks, from = append(chunks, c), c.to
	}
	return chunks
}

// landmark is a kind of place to cut. Each is found by one byte, which the processor scans for at the speed
// of memory: a rolling hash would cost more than all the rest of ingest. None falls inside a word.
type landmark struct {
	sign byte
	// spacing is the shortest chunk that it may end. Weak landmarks count only where strong ones are far apart.
	spacing int
	// cut returns where to cut, given where the sign is, or 0 if this one is no landmark.
	cut func(text []byte, at int) int
}

var landmarks = [...]landmark{
	{'}', 64, afterObject},
	{'\n', 64, atLineEnd},
	{'\\', 1024, beforeEscapedLine},
	{'.', 2048, afterSentence},
}

// cutReach is how far past a cut the text has a say in it.
const cutReach = 24

// afterObject finds the end of a JSON object, alike whether its list ends there or goes on. It passes over
// JSON inside a string, whose quotes are escaped.
func afterObject(text []byte, at int) int {
	const deepest = 8
	rest := text[at+1:]
	for closed := 0; closed < deepest && len(rest) > 0 && (rest[0] == ']' || rest[0] == '}'); closed++ {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return at + 1
	}
	if rest[0] != ',' {
		return 0
	}
	for _, b := range rest[1:min(len(rest), deepest)] {
		if b == '"' {
			return at + 1
		} else if b != ' ' && b != '{' {
			break
		}
	}
	return 0
}

// atLineEnd takes the end of each long line, and of about one short line in eight, chosen by how it ends.
func atLineEnd(text []byte, at int) int {
	const longLine = 128
	if binary.LittleEndian.Uint64(text[at-8:])*0x9E3779B97F4A7C15>>61 == 0 || at >= longLine && bytes.IndexByte(text[at-longLine:at], '\n') < 0 {
		return at
	}
	return 0
}

func beforeEscapedLine(text []byte, at int) int {
	if at+1 < len(text) && text[at+1] == 'n' && text[at-1] != '\\' {
		return at
	}
	return 0
}

func afterSentence(text []byte, at int) int {
	if at+1 < len(text) && text[at+1] == ' ' {
		return at + 1
	}
	return 0
}

// find returns the first cut whose sign lies between two offsets, or else the second.
func (l *landmark) find(text []byte, from, to int) int {
	for from < to {
		offset := bytes.IndexByte(text[from:to], l.sign)
		if offset < 0 {
			break
		}
		if cut := l.cut(text, from+offset); cut != 0 {
			return cut
		}
		from += offset + 1
	}
	return to
}

type cutter struct {
	text []byte
	// start is where the text is in its record, which its leaves count from.
	start  int
	leaves []leaf
	// object is the next cut of the strongest landmark, which may lie many chunks ahead.
	object int
}

// next returns the end of the chunk that starts there. The first is kept short, as a prompt often opens with the time.
func (c *cutter) next(from int) int {
	const leafSpacing, firstSpacing = 64, 12
	end := len(c.text)
	for len(c.leaves) > 0 && c.leaves[0].to-c.start < from+leafSpacing {
		c.leaves = c.leaves[1:]
	}
	if len(c.leaves) > 0 {
		if end = c.leaves[0].to - c.start; c.leaves[0].binary {
			return end
		}
	}
	for i := range landmarks {
		earliest := from + landmarks[i].spacing
		if from == 0 && i > 0 {
			earliest = firstSpacing
		}
		if earliest >= end {
			break
		}
		if i > 0 {
			end = landmarks[i].find(c.text, earliest, end)
			continue
		}
		if c.object <= earliest {
			c.object = landmarks[i].find(c.text, earliest, len(c.text))
		}
		end = min(end, c.object)
	}
	return end
}
