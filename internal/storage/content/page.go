package content

import (
	"bytes"
	"slices"

	"github.com/lenscol/lenscol/internal/base/packed"
	"github.com/lenscol/lenscol/internal/base/words"
)

// MediaPage is the number of the page that holds a block's images, sounds and documents. It has no words.
const MediaPage = 0

// Page is some of a block's own text.
type Page struct {
	Bytes []byte
	// breaks are where a string meets protobuf framing, which can look like a letter.
	breaks []int
}

// Page decompresses one of a block's pages.
func (p *Pack) Page(at Location, number int) (*Page, error) {
	plain, err := p.section(at, sectionPages+number)
	if err != nil || number == MediaPage {
		return &Page{Bytes: plain}, err
	}
	r := packed.NewReader(plain)
	page := &Page{Bytes: r.Bytes(r.Count())}
	for at := 0; r.More(); page.breaks = append(page.breaks, at) {
		if at += r.Count(); at > len(page.Bytes) {
			r.Fail()
		}
	}
	if r.Failed() {
		return nil, ErrDamaged
	}
	return page, nil
}

// Size is the memory that the page takes.
func (p *Page) Size() int { return cap(p.Bytes) + 8*len(p.breaks) }

// Words visits the words that start between two offsets.
func (p *Page) Words(from, to int, visit func(words.Word)) {
	const margin = 512 // longer than any word that someone would search for
	start, end := max(0, from-margin), min(to, len(p.Bytes)-margin)+margin
	inRange := func(word words.Word) {
		if word.Start, word.End = word.Start+start, word.End+start; word.Start >= from && word.Start < to {
			visit(word)
		}
	}
	next, _ := slices.BinarySearch(p.breaks, start)
	for ; next < len(p.breaks) && p.breaks[next] < end; next++ {
		words.Each(p.Bytes[start:p.breaks[next]], inRange)
		start = p.breaks[next]
	}
	words.Each(p.Bytes[min(start, end):end], inRange)
}

// AppendHashes appends the hashes of what Words would visit.
func (p *Page) AppendHashes(hashes []uint64, from, to int) []uint64 {
	add := func(word words.Word) { hashes = append(hashes, word.Hash) }
	// Words reads around an offset, which may be inside a word. From space to space that is not needed.
	start, end := from, to
	if from > 0 {
		if start = from + bytes.IndexByte(p.Bytes[from:to], ' '); start < from {
			start = to
		}
		p.Words(from, start, add)
	}
	if to < len(p.Bytes) {
		end = start + max(0, bytes.LastIndexByte(p.Bytes[start:to], ' '))
		p.Words(end, to, add)
	}
	next, _ := slices.BinarySearch(p.breaks, start)
	for ; next < len(p.breaks) && p.breaks[next] < end; next++ {
		hashes, start = words.AppendHashes(hashes, p.Bytes[start:p.breaks[next]]), p.breaks[next]
	}
	return words.AppendHashes(hashes, p.Bytes[start:end])
}
