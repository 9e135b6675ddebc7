package mask

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// structured masks text that may be JSON. Each string and number in it is masked by itself, so
// escapes hide nothing and the JSON stays valid. What does not parse is masked as plain text.
func (m *Masker) structured(text string, depth int) string {
	start := strings.TrimLeft(text, " \t\r\n")
	if start == "" || !strings.ContainsAny(start[:1], `{["`) || depth == limits.ValueDepth {
		return m.plain(text)
	}
	var out []byte
	copied := 0
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for whole := false; !whole; whole = decoder.StackDepth() == 0 {
		kind := decoder.PeekKind()
		if kind != '"' && kind != '0' {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
			continue
		}
		raw, err := decoder.ReadValue()
		if err != nil {
			break
		}
		end := int(decoder.InputOffset())
		inner := unquote(text[end-len(raw) : end])
		if masked := m.structured(inner, depth+1); masked != inner {
			out = otlp.AppendJSONString(append(out, text[copied:end-len(raw)]...), masked)
			copied = end
		}
	}
	if decoder.StackDepth() == 0 && decoder.InputOffset() > 0 && strings.TrimSpace(text[decoder.InputOffset():]) == "" {
		return string(out) + text[copied:]
	}
	// A match may straddle the place where parsing stopped, as in "[4111 1111 1111 1111]".
	return m.plain(string(out) + text[copied:])
}

func unquote(literal string) string {
	if literal[0] != '"' {
		return literal
	}
	if !strings.Contains(literal, `\`) {
		return literal[1 : len(literal)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, literal) // the error only reports a U+FFFD
	return string(text)
}

func (m *Masker) plain(text string) string {
	var found []match
	for _, find := range m.finders {
		found = find(found, text)
	}
	return replace(text, found)
}

// replace puts one marker in the place of each run of overlapping matches.
func replace(text string, found []match) string {
	if len(found) == 0 {
		return text
	}
	slices.SortFunc(found, func(a, b match) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	copied := 0
	for _, m := range found {
		if m.from >= copied {
			out.WriteString(text[copied:m.from])
			out.WriteString(m.quote + dialect.MarkerMasked + m.quote)
		}
		copied = max(copied, m.to)
	}
	out.WriteString(text[copied:])
	return out.String()
}
