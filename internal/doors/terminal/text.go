// Package terminal prints users' text so that it stays text, and lays it out by its width on a screen.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/rivo/uniseg"
)

// acts reports that a terminal could take a character for a command, or reorder or hide text by it.
// Joiners are let through, since scripts and emoji need them.
func acts(r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	if r < 0x7f {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return r != nonJoiner && r != joiner && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Safe writes each character that acts as an escape such as \u001b, which JSON reads back as that
// character. Line breaks and tabs stay, and invalid UTF-8 becomes U+FFFD.
func Safe(text string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if !acts(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// Line is Safe on one line, with one space for each run of white space.
func Line(text string) string {
	return strings.Join(strings.Fields(Safe(text)), " ")
}

// Clip cuts a line to a number of columns, the last of which is then an ellipsis.
func Clip(line string, columns int) string {
	end, width := 0, 0
	for letters := uniseg.NewGraphemes(line); letters.Next(); {
		if width += letters.Width(); width > columns {
			return line[:end] + "…"
		}
		if width < columns {
			_, end = letters.Positions()
		}
	}
	return line
}

// Wrap breaks a line into lines of at most that many columns, where Unicode allows it if it can.
func Wrap(line string, columns int) (lines []string) {
	start, width := 0, 0
	breakAt, widthAtBreak := 0, 0
	for letters := uniseg.NewGraphemes(line); letters.Next(); {
		from, to := letters.Positions()
		for width+letters.Width() > columns && from > start && letters.Str() != " " {
			if breakAt <= start {
				breakAt, widthAtBreak = from, width
			}
			lines = append(lines, strings.TrimRight(line[start:breakAt], " "))
			start, width = breakAt, width-widthAtBreak
		}
		width += letters.Width()
		if letters.LineBreak() != uniseg.LineDontBreak {
			breakAt, widthAtBreak = to, width
		}
	}
	return append(lines, line[start:])
}

// Pad fills a line up with spaces to a number of columns.
func Pad(line string, columns int) string {
	return line + strings.Repeat(" ", max(0, columns-uniseg.StringWidth(line)))
}
