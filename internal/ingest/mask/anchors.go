package mask

import (
	"math/bits"
	"strings"
)

// anchors marks the pairs of bytes at whose second a credential is looked for. Prose and JSON have few of them.
var anchors = func() (table [1 << 16]uint8) {
	add := func(firsts, seconds string) {
		for _, first := range []byte(firsts) {
			for _, second := range []byte(seconds) {
				table[uint16(first)|uint16(second)<<8] = 1
			}
		}
	}
	var nameEnds strings.Builder
	for _, names := range endings {
		for _, name := range names {
			last := name.spelling[len(name.spelling)-1:]
			nameEnds.WriteString(last + strings.ToUpper(last))
		}
	}
	add(nameEnds.String()+` "'\2`, ":=")
	add(nameEnds.String()+`"'`, ">")
	add("3", "eE") // \u003e
	add("t", ";")  // &gt;
	add(":", `/\`)
	for b := range byte(' ') {
		add(string(b), "-")
	}
	add(` "'`, "-")
	for _, keys := range keyPrefixes {
		for _, key := range keys {
			add(key.prefix[len(key.prefix)-2:len(key.prefix)-1], key.prefix[len(key.prefix)-1:])
		}
	}
	for b := '!'; b < 256; b++ {
		add(string([]byte{byte(b)}), "@")
	}
	add("AKS", "I")
	add("y", "J")
	add("B", "eaSE")
	add("p", "i") // dapi
	return table
}()

// between looks at the anchors in [from, to).
func (s *search) between(from, to int) {
	text := s.text[:to]
	for at := nextAnchor(text, max(1, from, s.searched)); at < len(text); at = nextAnchor(text, at+1) {
		before := len(s.found)
		switch text[at] {
		case ':', '=':
			s.assignment(at)
		case '/', '\\':
			s.urlPassword(at - 1)
		case '@':
			s.dataSource(at)
		case '-':
			s.prefixedKey(at)
			s.flag(at)
		case '_', '.':
			s.prefixedKey(at)
		case 'I':
			s.cloudKey(at)
		case 'J':
			s.webToken(at)
		case '>', ';':
			s.element(at + 1)
		default:
			switch text[at-1] {
			case 'B':
				s.scheme(at - 1)
				s.privateKey(at - 1)
			case '3':
				s.element(at + 1)
			default:
				s.databricksToken(at + 1)
			}
		}
		if len(s.found) > before {
			at = max(at, s.found[len(s.found)-1].to-1)
			s.searched = at + 1
		}
	}
}

func pair(text string) uint32 { return uint32(anchors[uint16(text[0])|uint16(text[1])<<8]) }

// nextAnchor reads eight bytes for each branch that it takes. It starts after the text's first byte.
func nextAnchor(text string, at int) int {
	for ; at+8 <= len(text); at += 8 {
		b := text[at-1 : at+8]
		if hits := pair(b) | pair(b[1:])<<1 | pair(b[2:])<<2 | pair(b[3:])<<3 | pair(b[4:])<<4 | pair(b[5:])<<5 | pair(b[6:])<<6 | pair(b[7:])<<7; hits != 0 {
			return at + bits.TrailingZeros32(hits)
		}
	}
	for at < len(text) && pair(text[at-1:]) == 0 {
		at++
	}
	return at
}
