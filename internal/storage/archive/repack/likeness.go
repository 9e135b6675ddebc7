package repack

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/lenscol/lenscol/internal/base/words"
)

// sketch stands for the words of a text: for each of 64 classes of word, a byte of its least hash. Two texts
// agree in about the share of bytes that they have words in common.
type sketch [8]uint64

// sketchedBytes is enough of a session to tell its language, agent and subject.
const sketchedBytes = 6 << 10

func (x *excerpt) sketch(s *session) (sketched sketch) {
	var least [64]uint64
	left := sketchedBytes
	for _, t := range s.turns {
		for i := 0; x.turns[t] != nil && i < len(x.turns[t].records) && left > 0; i++ {
			for text := range x.OwnText(x.skeletons[x.turns[t].records[i]]) {
				text = text[:min(len(text), left)]
				left -= len(text)
				words.Each(text, func(word words.Word) {
					if class := &least[word.Hash>>58]; *class == 0 || word.Hash < *class {
						*class = word.Hash
					}
				})
			}
		}
	}
	var marks [len(least)]byte
	for i, hash := range least {
		marks[i] = byte(hash >> 32)
	}
	for i := range sketched {
		sketched[i] = binary.LittleEndian.Uint64(marks[8*i:])
	}
	return sketched
}

// distance counts the bytes that differ.
func (s *sketch) distance(other *sketch) (count int) {
	const low7, high = 0x7f7f7f7f7f7f7f7f, 0x8080808080808080
	for i := range s {
		differ := s[i] ^ other[i]
		count += bits.OnesCount64((differ&low7 + low7 | differ) & high)
	}
	return count
}

// orderByLikeness follows each session by the one most like it. A pack then compresses as well as if its
// sessions had come one after another, however many others were open beside them.
func (x *excerpt) orderByLikeness(all []*session) {
	const compared = 4096 // each with each
	for sessions := range slices.Chunk(all, compared) {
		sketches := make([]sketch, len(sessions))
		for i, s := range sessions {
			sketches[i] = x.sketch(s)
		}
		for next := 1; next < len(sessions); next++ {
			best, least := next, sketches[next-1].distance(&sketches[next])
			for i := next + 1; i < len(sessions); i++ {
				if distance := sketches[next-1].distance(&sketches[i]); distance < least {
					best, least = i, distance
				}
			}
			sessions[next], sessions[best] = sessions[best], sessions[next]
			sketches[next], sketches[best] = sketches[best], sketches[next]
		}
	}
}
