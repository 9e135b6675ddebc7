package terminal

import (
	"bufio"
	"io"
	"os"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// Style is a way to show text, as the parameter of its escape sequence.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Text is a piece of a line in one style. It can only be made safe.
type Text struct {
	safe  string
	style Style
}

// Text returns text in the style. Its line breaks and tabs become spaces.
func (s Style) Text(text string) Text {
	return Text{spaces.Replace(Safe(text)), s}
}

var spaces = strings.NewReplacer("\n", " ", "\t", "    ")

func (t Text) width() int { return uniseg.StringWidth(t.safe) }

// Screen prints lines. It holds them, and its first error, until Flush.
type Screen struct {
	out *bufio.Writer
	// columns is 0 in a file or a pipe, where nothing is wrapped or clipped to fit.
	columns int
	color   bool
}

// Is reports that a stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// NewScreen prints to w, in color if that is a terminal and NO_COLOR is not set.
func NewScreen(w io.Writer) *Screen {
	s := &Screen{out: bufio.NewWriter(w)}
	if file, ok := w.(*os.File); ok && Is(file) {
		s.columns, _, _ = term.GetSize(int(file.Fd())) // 0 if it does not say
		s.color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return s
}

// Flush writes what was printed.
func (s *Screen) Flush() error { return s.out.Flush() }

// Print prints one line.
func (s *Screen) Print(pieces ...Text) {
	var line strings.Builder
	for _, piece := range pieces {
		if s.color && piece.style != Plain && piece.safe != "" {
			line.WriteString("\x1b[" + string(piece.style) + "m" + piece.safe + "\x1b[0m")
		} else {
			line.WriteString(piece.safe)
		}
	}
	_, _ = s.out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
}

// PrintClipped prints as much of one line as fits.
func (s *Screen) PrintClipped(pieces ...Text) {
	room := s.columns
	for i := 0; i < len(pieces) && s.columns > 0; i++ {
		width := pieces[i].width()
		if width > room || width == room && i < len(pieces)-1 {
			pieces = append(pieces[:i:i], Text{Clip(pieces[i].safe+" ", room), pieces[i].style})
			break
		}
		room -= width
	}
	s.Print(pieces...)
}

// narrowest is the least width that text is wrapped or clipped to.
const narrowest = 16

// PrintBlock prints text of any number of lines beside a label, so that none can pass for a label.
func (s *Screen) PrintBlock(label Text, style Style, text string) {
	margin := Plain.Text(strings.Repeat(" ", label.width()))
	for line := range strings.SplitSeq(Safe(text), "\n") {
		lines := []string{spaces.Replace(line)}
		if s.columns > 0 {
			lines = Wrap(lines[0], max(s.columns-len(margin.safe), narrowest))
		}
		for _, line := range lines {
			s.Print(label, Text{line, style})
			label = margin
		}
	}
}
