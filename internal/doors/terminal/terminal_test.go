package terminal

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"

	"github.com/rivo/uniseg"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSafeShowsWhatWouldAct(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[2J\a":               `\u001b[2J\u0007`,
		"a\rb\bc\x7f":             `a\u000db\u0008c\u007f`,
		"\u009b31m":               `\u009b31m`,
		"pay \u202egnp.exe\u2066": `pay \u202egnp.exe\u2066`,
		"hidden\U000E0041\u200b":  `hidden\udb40\udc41\u200b`,
		"cut \x9b\xff":            "cut \ufffd\ufffd",
		"one\r\n\ttwo":            "one\n\ttwo",
		"👩\u200d💻 می\u200cخواهم 東京": "👩\u200d💻 می\u200cخواهم 東京",
	} {
		assert.Equal(t, want, Safe(text))
	}
}

func TestSafeJSONMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		var back string
		require.NoError(t, json.Unmarshal([]byte(Safe(string(encoded))), &back))
		require.Equal(t, text, back)
	})
}

func TestClipAndWrapFitAndLoseNothing(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "word", " ", "東京", "e\u0301", "👩\u200d💻", "-", "🇳🇴"})
	rapid.Check(t, func(t *rapid.T) {
		line, columns := strings.Join(rapid.SliceOf(pieces).Draw(t, "line"), ""), rapid.IntRange(2, 20).Draw(t, "columns")
		clipped := Clip(line, columns)
		require.LessOrEqual(t, uniseg.StringWidth(clipped), columns)
		require.Equal(t, uniseg.StringWidth(line) <= columns, clipped == line)

		lines := Wrap(line, columns)
		for _, l := range lines {
			require.LessOrEqual(t, uniseg.StringWidth(strings.TrimRight(l, " ")), columns)
		}
		require.Equal(t, strings.ReplaceAll(line, " ", ""), strings.ReplaceAll(strings.Join(lines, ""), " ", ""))
	})
}

func printed(t *testing.T, columns int, print func(*Screen)) string {
	var out strings.Builder
	s := &Screen{out: bufio.NewWriter(&out), columns: columns}
	print(s)
	require.NoError(t, s.Flush())
	return "\n" + out.String()
}

func TestTableAlignsWideLettersAndShrinksToFit(t *testing.T) {
	table := func(s *Screen) {
		s.PrintTable([]Column{{Title: "ID"}, {Title: "NONE"}, {Title: "TEXT", Shrinks: true}, {Title: "N", Right: true}}, []Row{
			{Cells: []Text{Plain.Text("東京"), {}, Plain.Text("two\nlines"), Plain.Text("7")}},
			{Cells: []Text{Plain.Text("b"), {}, Plain.Text("a text of some length"), Plain.Text("120")}, Notes: [][]Text{{Plain.Text("a note that is longer than the screen")}}},
		})
	}
	assert.Equal(t, `
ID    TEXT                     N
東京  two lines                7
b     a text of some length  120
  a note that is longer than the screen
`, printed(t, 0, table))
	assert.Equal(t, `
ID    TEXT                 N
東京  two lines            7
b     a text of some l…  120
  a note that is longer tha…
`, printed(t, 28, table))
}

func TestBlockKeepsItsMargin(t *testing.T) {
	assert.Equal(t, `
user  The first line
      goes on.
      tool  forged
`, printed(t, 22, func(s *Screen) { s.PrintBlock(Bold.Text("user  "), Plain, "The first line goes on.\ntool  forged") }))
}
