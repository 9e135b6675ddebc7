package dataset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/lenscol/lenscol/internal/evals/refusal"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "input,expected,topic\n\"Hi, \"\"you\"\"\nthere\",007,a;b\n\"{\"\"n\"\": 1}\",,é\n"
	want, err := Parse([]byte(clean), Columns{})
	require.NoError(t, err)
	require.Len(t, want, 2)
	assert.Equal(t, []string{`"Hi, \"you\"\nthere"`, `"007"`, `{"topic":"a;b"}`, `{"n":1}`, ""},
		[]string{string(want[0].Input), string(want[0].Expected), string(want[0].Metadata), string(want[1].Input), string(want[1].Expected)})

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	const first, second = `{"input": "Hi, \"you\"\nthere", "Expected_Output": "007", "metadata": {"topic": "a;b"}}`, `{"topic":"\u00e9","input":{"n":1},"expected":null}`
	for name, file := range map[string]string{
		"Excel in Europe": "\ufeffsep=;\r\nMy \"tests\";;\r\n\r\n Input ;EXPECTED;topic;\r\n\"Hi, \"\"you\"\"\r\nthere\";007;\"a;b\";\r\n;;;\r\n\"{\"\"n\"\": 1}\";;é;",
		"tabs, reordered": "\ttopic\tinput\texpected\n0\ta;b\t\"Hi, \"\"you\"\"\nthere\"\t007\n1\té\t\"{\"\"n\"\": 1}\"\n",
		"UTF-16":          wide,
		"from a chat":     "```csv\n" + clean + "```\n",
		"JSON Lines":      "\ufeff\r\n" + first + "\r\n\r\n" + second,
		"a JSON array":    "[\n" + first + ",\n" + second + "\n]\n",
	} {
		got, err := Parse([]byte(file), Columns{})
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}

	named, err := Parse([]byte("ID,Question,Right answer,input\n7,q,a,other\n"), Columns{"question", "right_answer"})
	require.NoError(t, err)
	assert.Equal(t, []Item{{ID: "7", Input: JSON("q"), Expected: JSON("a"), Metadata: []byte(`{"input":"other"}`)}}, named)

	twice, err := Parse([]byte("input\nsame\nsame\n"), Columns{})
	require.NoError(t, err)
	assert.Equal(t, twice[0].ID+"-2", twice[1].ID)
}

func TestFaultyFilesNameTheLine(t *testing.T) {
	for file, want := range map[string]string{
		"":                                     "no items",
		"# tests\n{\"input\":1}\n":             "starts with what is not JSON",
		"input,expected\n":                     "no items",
		"question,answer\nq,a\n":               `nothing under "input"`,
		`{"prompt": "q"}`:                      `nothing under "input"`,
		"input,expected\nq,a\n,b\n":            "line 3 has no input",
		"input,expected\nq,a\nHi, you,b\n":     "line 3 has more values",
		"input,expected\nq,a\n\"open,b\nc,d\n": "line 3 is not valid CSV",
		"id,input\n1,q\n1,r\n":                 "line 3 has the id of line 2",
		"input,Input\nq,r\n":                   "line 2 gives its input twice",
		"input\ncaf\xe9\n":                     "UTF-8",
		"{\"input\":1}\n\n{\"input\":\n":       "is not valid JSON",
		"{\"input\":1}\n\"text\"\n":            "line 2 is not a JSON object",
		"[{\"input\":1},\n{\"input\":2}":       "line 2 is not valid JSON",
	} {
		_, err := Parse([]byte(file), Columns{})
		assert.ErrorIs(t, err, refusal.ErrInvalid, file)
		assert.ErrorContains(t, err, want, file)
	}
}
