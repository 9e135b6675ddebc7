package turn

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

func wordsOf(text string) (all []word) {
	for w := range words(text) {
		all = append(all, w)
	}
	return all
}

// FuzzWords checks that quoting a text as JSON leaves its words as they were.
func FuzzWords(f *testing.F) {
	for _, seed := range []string{"plain words", "\"Måløy\"\n\tb", "a &amp; b &#39;", "渡轮 😀", `C:\new\u00e5\ud83d`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		plain := wordsOf(text)
		// A backslash before a character that is escaped in turn reads as one escape.
		if utf8.ValidString(text) && !strings.Contains(text, `\`) {
			require.Equal(t, plain, wordsOf(string(otlp.AppendJSONString(nil, text))))
		}
	})
}
