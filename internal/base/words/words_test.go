package words_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/base/words"
)

func found(t *testing.T, query, text string) (matched []string) {
	t.Helper()
	parsed, err := words.Parse(query)
	require.NoError(t, err)
	for _, match := range parsed.Find(text) {
		matched = append(matched, text[match.Start:match.End])
	}
	return matched
}

func TestFind(t *testing.T) {
	for _, c := range []struct {
		query, text string
		want        []string
	}{
		{"REFUND", "No refunds, one Refund.", []string{"Refund"}},
		{"lamp depot", "The depot has it", []string{"", "depot"}},
		{`"red fruit"`, "red, red\n fruit", []string{"red\n fruit"}},
		{`“red fruit”`, "fruit red", []string{""}},
		{"lmp-4471", "order LMP_4471.", []string{"LMP_4471"}},
		{"STRASSE", "die Straße", []string{"Straße"}},
		{"CAFÉ abc", "cafe, cafe\u0301 ＡＢＣ", []string{"cafe\u0301", "ＡＢＣ"}},
		{"ΟΔΟΣ", "η οδος", []string{"οδος"}},
		{"東京", "明日は東京へ行く", []string{"東京"}},
		{"東京", "京東", []string{""}},
		{"서울", "서울에서 왔어요", []string{"서울"}},
		{"🎉", "done🎉now", []string{"🎉"}},
		{"café", `un caf\\u00e9 noir`, []string{`caf\\u00e9`}},
		{`"one two"`, `one\ntwo`, []string{`one\ntwo`}},
		{`"one two"`, `one.\r\n\ntwo`, []string{`one.\r\n\ntwo`}},
		{`C:\new`, `"C:\\new\\table"`, []string{`C:\\new`}},
	} {
		require.Equal(t, c.want, found(t, c.query, c.text), "%s in %s", c.query, c.text)
	}
	_, err := words.Parse(` "" -- `)
	require.ErrorIs(t, err, words.ErrNoWords)
}

func hashes(text string) map[uint64]bool {
	set := map[uint64]bool{}
	words.Each(text, func(word words.Word) { set[word.Hash] = true })
	return set
}

// escapeToASCII writes a JSON string as Python does by default.
func escapeToASCII(text string) string {
	quoted, _ := json.Marshal(text)
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(string(quoted))) {
		if unit < 0x80 {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}

func TestEscapingHidesNoWord(t *testing.T) {
	pieces := []string{"a", "new", "Tab", "7", " ", "\n", "\t", `"`, `\n`, `\x`, "é", "會", "🎉", "<", "/", "ß"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text string
		for range 8 {
			text += pieces[random.IntN(len(pieces))]
		}
		for _, stored := range []string{escapeToASCII(text), escapeToASCII(escapeToASCII(text))} {
			indexed := hashes(stored)
			for hash := range hashes(text) {
				require.True(t, indexed[hash], "%q stored as %s", text, stored)
			}
		}
	}
}

func FuzzEach(f *testing.F) {
	f.Add(`caf\u00e9 \\\ud83c\udf89\n會 \u12`)
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		words.Each(text, func(word words.Word) {
			require.True(t, word.Start < word.End && end <= word.End && word.End <= len(text))
			end = word.End
		})
	})
}

func TestAppendHashesFindsWhatEachDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "Word", "42", " ", " ", ", ", "\x00", `\`, `\n`, `\u00e9`, `\ud83c\udf89`, "é", "東", "\xff", strings.Repeat("plain text ", 9)}
	for range 3000 {
		var text []byte
		for range random.IntN(40) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		want := []uint64{7}
		words.Each(text, func(word words.Word) { want = append(want, word.Hash) })
		require.Equal(t, want, words.AppendHashes([]uint64{7}, text), "%q", text)
	}
}
