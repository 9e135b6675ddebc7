package content

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// A JSON library may not change a byte here, as a span must come back as it was sent. So these write the two
// spellings that nearly all producers use, and text in any other is kept as it came.

// shortEscapes gives the letter after the backslash, or 'u' for a byte that is written as a number.
var shortEscapes = func() (table [256]byte) {
	for b := range ' ' {
		table[b] = 'u'
	}
	table['"'], table['\\'], table['\b'], table['\f'], table['\n'], table['\r'], table['\t'] = '"', '\\', 'b', 'f', 'n', 'r', 't'
	return table
}()

var unescapes = func() (table [256]byte) {
	for b, letter := range shortEscapes {
		if letter != 0 && letter != 'u' {
			table[letter] = byte(b)
		}
	}
	return table
}()

// appendEscaped writes text as the inside of a JSON string, for the kind Escaped or EscapedASCII.
func appendEscaped(dst, text []byte, kind ExtentKind) []byte {
	const firstNotASCII = 0x7f // Python escapes DEL too
	asciiOnly, written := kind == EscapedASCII, 0
	for at := 0; at < len(text); {
		letter := shortEscapes[text[at]]
		if letter == 0 && (!asciiOnly || text[at] < firstNotASCII) {
			at++
			continue
		}
		dst = append(dst, text[written:at]...)
		if letter != 0 && letter != 'u' {
			dst, at = append(dst, '\\', letter), at+1
		} else {
			r, size := utf8.DecodeRune(text[at:])
			if at += size; r > 0xffff {
				high, low := utf16.EncodeRune(r)
				dst, r = appendUnit(dst, high), low
			}
			dst = appendUnit(dst, r)
		}
		written = at
	}
	return append(dst, text[written:]...)
}

func appendUnit(dst []byte, unit rune) []byte {
	const digits = "0123456789abcdef"
	return append(dst, '\\', 'u', digits[unit>>12&15], digits[unit>>8&15], digits[unit>>4&15], digits[unit&15])
}

// unescape appends the text that escaped stands for, and returns the kind that writes it again byte for
// byte, or OwnText if neither does.
func unescape(dst, escaped []byte) ([]byte, ExtentKind) {
	const unitBytes = len(`\u0000`)
	kind, checked := Escaped, true
	for at := 0; at < len(escaped); at++ {
		start := at
		for at < len(escaped) && shortEscapes[escaped[at]] == 0 {
			at++
		}
		switch dst = append(dst, escaped[start:at]...); {
		case at == len(escaped):
		case escaped[at] != '\\' || at+1 == len(escaped):
			return dst, OwnText
		case unescapes[escaped[at+1]] != 0:
			dst, at = append(dst, unescapes[escaped[at+1]]), at+1
		default:
			r := readUnit(escaped[at:])
			if r < 0 {
				return dst, OwnText
			}
			if utf16.IsSurrogate(r) {
				at += unitBytes
				r = utf16.DecodeRune(r, readUnit(escaped[at:]))
			}
			if r >= ' ' {
				kind = EscapedASCII
			}
			dst, at, checked = utf8.AppendRune(dst, r), at+unitBytes-1, false
		}
	}
	if !checked && !bytes.Equal(appendEscaped(nil, dst, kind), escaped) {
		return dst, OwnText
	}
	return dst, kind
}

// readUnit returns the number of the \u escape that starts the text, or -1.
func readUnit(text []byte) rune {
	if len(text) < len(`\u0000`) || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}
