package query

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// boxTerm matches a quoted phrase, or a word with a sign and a value, any part of which may be quoted.
var boxTerm = regexp.MustCompile(`"[^"]*"|(?:^|\s)(-?)(\pL[\pL-]*)(:[<>]=?|:!|!=|[<>]=?|[:=]) ?((?:"[^"]*"|[^\s"])+)`)

// ReadSearchBox moves the filters that are typed in q, such as user:ada, -model:gpt-5 and cost>0.1,
// to their own parameters. It leaves the words to search for.
func ReadSearchBox(values url.Values) {
	text := boxTerm.ReplaceAllStringFunc(strings.NewReplacer("“", `"`, "”", `"`).Replace(values.Get("q")), func(term string) string {
		parts := boxTerm.FindStringSubmatch(term)
		param, value := typedFilter(parts[1] != "", strings.ToLower(parts[2]), parts[3], strings.ReplaceAll(parts[4], `"`, ""))
		switch {
		case param == "":
			return term
		case !FieldOf(param).Repeats():
			values.Set(param, value)
		case !slices.Contains(values[param], value):
			values.Add(param, value)
		}
		return ""
	})
	if values.Del("q"); strings.TrimSpace(text) != "" {
		values.Set("q", strings.TrimSpace(text))
	}
}

// typedFilter returns the parameter that a term sets, or none if the term is ordinary text.
func typedFilter(not bool, word, sign, value string) (param, spelled string) {
	if strings.ContainsAny(sign, "<>") {
		if not {
			return "", ""
		}
		return typedBound(Measure(word), sign, value)
	}
	field := fieldWhere(func(f *Field) bool { return word != "" && (word == f.Word || strings.EqualFold(word, f.Param)) })
	not = not != strings.Contains(sign, "!")
	switch {
	case field == nil || field.Kind == Words || not && !field.Repeats():
		return "", ""
	case not:
		return field.NotParam(), value
	case field.Measure != "":
		return field.Param, field.Measure.Spell(value)
	case !field.Repeats():
		// "from: Oslo" and "to: ada" are words.
		if _, err := ParseFilter(url.Values{field.Param: {value}}); err != nil {
			return "", ""
		}
	}
	return field.Param, value
}

func typedBound(m Measure, sign, value string) (param, spelled string) {
	kind, step := Least, cmp.Or(map[Measure]float64{CostUSD: 1e-9}[m], 1)
	if strings.Contains(sign, "<") {
		kind, step = Most, -step
	}
	field := fieldWhere(func(f *Field) bool { return f.Kind == kind && f.Measure == m })
	if field == nil {
		return "", ""
	}
	spelled = m.Spell(value)
	// Bounds include their ends, so a strict one moves by the least that the measure can.
	if number, ok := parseNumber(spelled); ok && !strings.HasSuffix(sign, "=") {
		spelled = strconv.FormatFloat(number+step, 'g', 12, 64)
	}
	return field.Param, spelled
}

// Spell turns a number as people type it, such as 2s or $0.10, into the API's. It leaves other text as it is.
func (m Measure) Spell(text string) string {
	if d, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text))); m == Duration && err == nil {
		return strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', -1, 64)
	}
	if m == CostUSD {
		return strings.TrimPrefix(text, "$")
	}
	return text
}
