package content

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// shortestMedia is the length from which base64 or raw bytes are taken for an image, a sound or a document.
const shortestMedia = 4096

// piece is something in new text that may have been stored in another wrapping: a tool's result that now
// stands in a JSON string, or an image that now has other words around it.
type piece struct {
	span
	address Address
	// kind is how its text is kept if it is new: OwnText, OwnBytes, OwnBase64, or unescaped for Escaped
	// and EscapedASCII.
	kind ExtentKind
	// plain is the text that the address names.
	plain []byte
	// isMessage marks a JSON object, whose strings are pieces too.
	isMessage bool
}

// pieceFinder visits pieces in order. A piece's plain text is valid only during its visit.
type pieceFinder struct {
	secret *Secret
	raw    []byte
	// visit reports whether it cut the piece out.
	visit     func(piece) bool
	unescaped []byte
	chunks    []chunk
}

// find looks in some of a body.
func (f *pieceFinder) find(body *part, within span) {
	if len(body.leaves) == 0 {
		f.inString(within, body.span, false)
	}
	for _, l := range leavesIn(body.leaves, within) {
		switch some := (span{max(l.from, within.from), min(l.to, within.to)}); {
		case some.len() < shortestShared:
		case l.binary:
			f.offer(some, OwnBytes, f.raw[some.from:some.to])
		default:
			f.inString(some, l.span, some == l.span)
		}
	}
}

func (f *pieceFinder) offer(at span, kind ExtentKind, plain []byte) {
	if f.chunks = f.secret.appendChunks(f.chunks[:0], plain, span{0, len(plain)}, nil); len(f.chunks) > 0 {
		f.visit(piece{span: at, address: f.chunks[len(f.chunks)-1].prefix, kind: kind, plain: plain})
	}
}

// inString looks in some of a string. One that is whole, and holds no media, is itself a piece.
func (f *pieceFinder) inString(some, all span, whole bool) {
	// Outside JSON, a backslash is no escape, and reading it as one would change the words.
	isJSON := f.raw[all.from] == '{' || f.raw[all.from] == '['
	for {
		media := findBase64(f.raw, some)
		if whole && media.len() == 0 {
			f.offer(some, OwnText, f.raw[some.from:some.to])
			return
		}
		if isJSON {
			f.inJSON(f.afterMessage(span{some.from, media.from}))
		} else if some != all {
			f.inLines(span{some.from, media.from})
		}
		if media.len() == 0 {
			return
		}
		f.offer(media, OwnBase64, f.raw[media.from:media.to])
		some.from, whole = media.to, false
	}
}

// inLines offers long lines, one of which may come to open a history that is trimmed.
func (f *pieceFinder) inLines(within span) {
	for line := range bytes.SplitSeq(f.raw[within.from:within.to], []byte("\n")) {
		if len(line) >= shortestAlone {
			f.offer(span{within.from, within.from + len(line)}, OwnText, line)
		}
		within.from += len(line) + 1
	}
}

// afterMessage offers the message that some JSON starts with, and returns what is left to look in. A model's reply
// comes again as the first new message of the next prompt, after other brackets.
func (f *pieceFinder) afterMessage(within span) span {
	const longestMessage = 1024
	text := f.raw[:min(within.to, within.from+longestMessage)]
	from := within.from
	for from < len(text) && strings.IndexByte("[]}, ", text[from]) >= 0 {
		from++
	}
	if !bytes.HasPrefix(text[from:], []byte(`{"role"`)) {
		return within
	}
	to := landmarks[0].find(f.raw[:within.to], from+landmarks[0].spacing, len(text))
	if message := f.raw[from:to]; f.raw[to-1] == '}' && f.visit(piece{span{from, to}, f.secret.address(message), OwnText, message, true}) {
		within.from = to
	}
	return within
}

// inJSON offers what lies between quotes. It need not know which of them open a string.
func (f *pieceFinder) inJSON(within span) {
	text := f.raw[:within.to]
	for from, at := within.from, within.from; from < len(text); at++ {
		if at = nextQuote(text, at); at-from >= shortestShared {
			f.inQuotes(span{from, at})
		}
		from = at + 1
	}
}

// nextQuote returns where the first quote that is not escaped stands, or the end.
func nextQuote(text []byte, from int) int {
	for at := from; ; at++ {
		offset := bytes.IndexByte(text[at:], '"')
		if offset < 0 {
			return len(text)
		}
		at += offset
		escapes := 0
		for at-escapes > from && text[at-escapes-1] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return at
		}
	}
}

func (f *pieceFinder) inQuotes(at span) {
	text := f.raw[at.from:at.to]
	if bytes.IndexByte(text, '\\') >= 0 {
		var kind ExtentKind
		if f.unescaped, kind = unescape(f.unescaped[:0], text); kind != OwnText {
			f.offer(at, kind, f.unescaped)
			return
		}
	}
	f.offer(at, OwnText, text)
}

var isBase64 = func() (table [256]bool) {
	for _, b := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		table[b] = true
	}
	return table
}()

var strictBase64 = base64.StdEncoding.Strict()

// findBase64 returns the first long run of base64 that decodes and encodes to itself, or else the empty span at the end.
func findBase64(raw []byte, within span) span {
	const group = 4
	for probe := within.from + shortestMedia - 1; probe < within.to; probe += shortestMedia {
		run := span{probe, probe}
		for run.to < within.to && isBase64[raw[run.to]] {
			run.to++
		}
		for run.from > within.from && isBase64[raw[run.from-1]] {
			run.from--
		}
		if probe = run.to; run.len() < shortestMedia {
			continue
		}
		run.to -= run.len() % group
		if run.to+group <= within.to && raw[run.to+group-1] == '=' {
			var last [group]byte
			if _, err := strictBase64.Decode(last[:], raw[run.to:run.to+group]); err == nil && isBase64[raw[run.to]] && !bytes.ContainsAny(raw[run.to:run.to+group], "\r\n") {
				run.to += group
			}
		}
		return run
	}
	return span{within.to, within.to}
}
