package words

import "slices"

// multipliers lets a separator empty a hash without a branch.
var multipliers = func() (table [256]uint64) {
	for b, lower := range ascii {
		if lower > slow {
			table[b] = multiplier
		}
	}
	return table
}()

// AppendHashes appends the hashes of the words that Each would visit. It is for indexing, where a branch at the
// end of each word, which the processor cannot predict, would cost more than the rest.
func AppendHashes(hashes []uint64, text []byte) []uint64 {
	// Where one character is not plain, more follow, so Each reads on for this long.
	const stretch = 48
	add := func(word Word) { hashes = append(hashes, word.Hash) }
	for len(text) > 0 {
		hashes = slices.Grow(hashes, len(text)/2+1)
		found, at := plainWords(hashes[len(hashes):cap(hashes)], text)
		hashes = hashes[:len(hashes)+found]
		start, end := at, min(at+stretch, len(text))
		for start > 0 && ascii[text[start-1]] != 0 {
			start--
		}
		for end < len(text) && ascii[text[end]] != 0 {
			end++
		}
		Each(text[start:end], add)
		text = text[end:]
	}
	return hashes
}

// plainWords reads up to the first character that is not plain ASCII, and writes the words that have ended by then.
func plainWords(hashes []uint64, text []byte) (found, stopped int) {
	var hash, inWord uint64
	for at, b := range text {
		lower, times := ascii[b], multipliers[b]
		if lower == slow {
			return found, at
		}
		hashes[found] = hash
		found += int(inWord &^ times & 1)
		hash, inWord = (hash^uint64(lower))*times, times
	}
	return found, len(text)
}
