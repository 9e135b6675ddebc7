package verify

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
)

const noInput = "grounding: the task gives no text to compare with"

// grounded returns the share of a summary's terms that come from the source, and whether that is enough.
// A free paraphrase keeps about a third. Text on another subject keeps next to none of a short source,
// but meets more of a long one's terms by chance.
func grounded(summary, source string) (share float64, enough bool) {
	const ofShort, ofLong, longSource, shortestRoot = 0.3, 0.4, 200, 5
	known, terms := prose.SetOf(prose.Terms(source)), prose.Terms(summary)
	for i, term := range terms {
		// "Mayoral" comes from "mayor".
		for end := shortestRoot; end < min(len(term), 4*shortestRoot) && !known[terms[i]]; end++ {
			terms[i] = term[:end]
		}
	}
	share = prose.Share(terms, known)
	return share, share >= ofLong || share >= ofShort && len(known) < longSource
}

var listMark = regexp.MustCompile(`(?m)^\s*(?:[-*•]|\d+[.)])\s+`)

func (v *Verdict) summary(spec *intent.Spec) {
	v.skip("whether the summary keeps the meaning and the main points")
	text := v.Answer
	if strings.Contains(text, "\n") {
		text = listMark.ReplaceAllString(text, "\n")
	}
	// A very short input cannot be made shorter.
	const shortInput = 400
	words := len(strings.Fields(text))
	switch {
	case spec.MaxWords > 0 && words > spec.MaxWords+spec.MaxWords/10:
		v.check("length", false, "%d words, where %d were asked for", words, spec.MaxWords)
	case spec.MaxSentences > 0 && statements(text) > spec.MaxSentences:
		v.check("length", false, "more than %d sentences", spec.MaxSentences)
	default:
		v.check("length", len(text) < len(spec.Material) || len(spec.Material) < shortInput, "the summary is no shorter than the text")
	}
	if spec.Material == "" {
		v.skip(noInput)
		return
	}
	source, _ := prose.Visible(spec.Material, "")
	if spec.Target != nil {
		v.language(spec.Target, "")
		if writtenIn(source, spec.Target) != yes {
			v.skip("grounding: the summary is in another language")
			return
		}
	}
	if share, enough := grounded(text, source); !enough {
		v.check("grounding", false, "only %.0f%% of the summary's terms are in the text", 100*share)
		return
	}
	figure := foreignFigure(text, source)
	v.check("grounding", figure == "", "the figure %s is not in the text", figure)
}

// statements counts sentences, but not a line that introduces them.
func statements(text string) int {
	return len(slices.DeleteFunc(prose.Sentences(text), func(s string) bool { return strings.HasSuffix(s, ":") }))
}

var spelledOut = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve")

// foreignFigure returns a number that text has and source has not, or "".
func foreignFigure(text, source string) string {
	figures := prose.Numbers(text)
	if len(figures) == 0 {
		return ""
	}
	known := prose.SetOf(prose.Numbers(source))
	for _, figure := range figures {
		n, err := strconv.Atoi(figure)
		if !known[figure] && (err != nil || n >= len(spelledOut) || !strings.Contains(strings.ToLower(source), spelledOut[n])) {
			return figure
		}
	}
	return ""
}

func (v *Verdict) extraction(spec *intent.Spec) {
	v.skip("whether anything was missed")
	document := prose.Unfence(v.Answer)
	isJSON := gjson.Valid(document) && !slices.Contains(spec.Wanted, intent.ReadableText)
	if len(spec.Fields) > 0 && spec.Schema == "" {
		members := gjson.Parse(document).Map()
		missing := slices.IndexFunc(spec.Fields, func(field string) bool { return !members[field].Exists() })
		if !v.check("json_fields", isJSON && missing < 0, "the reply is not a JSON object with every field") {
			return
		}
	}
	var values []string
	if isJSON {
		v.Answer, values = document, leaves(document)
	} else {
		values = strings.Split(listMark.ReplaceAllString(v.Answer, ""), "\n")
	}
	if spec.Material == "" {
		v.skip(noInput)
		return
	}
	if spec.Compound {
		v.skip("grounding: the task asks for more than what is in the text")
		return
	}
	source := newSource(spec)
	stray := slices.IndexFunc(values, func(value string) bool { return !source.holds(value) && (isJSON || !source.holdsList(value)) })
	v.check("grounding", stray < 0, "value %d of the reply is not in the text", stray+1)
}

// leaves returns the strings and numbers of a JSON document, but not its names.
func leaves(document string) (values []string) {
	decoder := jsontext.NewDecoder(strings.NewReader(document), jsontext.AllowDuplicateNames(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return values
		}
		within, place := decoder.StackIndex(decoder.StackDepth())
		if isName := within == '{' && place%2 == 1; !isName && (token.Kind() == '"' || token.Kind() == '0') {
			values = append(values, token.String())
		}
	}
}

// source is a task's material, prepared for finding values in it.
type source struct {
	words  map[string]bool
	phrase string
	// at is where in phrase the last value was found. Values mostly come in the order of the text.
	at int
	// forms holds each number and date in its standard form.
	forms map[string]bool
}

func newSource(spec *intent.Spec) *source {
	visible, targets := prose.Visible(spec.Material, spec.URL)
	text := visible + "\n" + strings.Join(targets, "\n")
	if document := prose.Unfence(spec.Material); gjson.Valid(document) {
		text += "\n" + strings.Join(leaves(document), "\n")
	}
	s := &source{words: prose.SetOf(prose.Words(text)), phrase: phrase(text), forms: prose.SetOf(prose.Numbers(text))}
	for _, date := range prose.Dates(text) {
		for _, reading := range date.Readings {
			s.forms[reading] = true
		}
	}
	return s
}

// holds reports whether the value is in the text, whatever its case and punctuation. A long passage
// needs only its words to be, since markup may have split it.
func (s *source) holds(value string) bool {
	const passage = 8
	words := prose.Words(value)
	if len(words) >= passage && !strings.Contains(value, "://") && prose.Share(words, s.words) >= 0.95 {
		return true
	}
	if len(words) == 0 || s.forms[value] {
		return true
	}
	for _, from := range []int{s.at, 0} {
		if at := strings.Index(s.phrase[from:], phrase(value)); at >= 0 {
			s.at = from + at
			return true
		}
	}
	numbers := prose.Numbers(value)
	return len(numbers) == 1 && strings.Trim(value, "0123456789.,-$€£% ") == "" && s.forms[numbers[0]]
}

// holdsList reads a line of a plain reply as values separated by commas, after any label.
func (s *source) holdsList(line string) bool {
	if _, values, labelled := strings.Cut(line+" ", ": "); labelled {
		line = values
	}
	return !slices.ContainsFunc(strings.Split(strings.ReplaceAll(line, " and ", ", "), ", "), func(value string) bool { return !s.holds(strings.TrimSpace(value)) })
}

// CheckSchema fails for a schema that no answer could be tested against.
func CheckSchema(schema string) error {
	_, err := CompileSchema(schema)
	return err
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to itself")
}

// CompileSchema reads a JSON Schema, and loads nothing that it refers to.
func CompileSchema(schema string) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	if err != nil {
		return nil, err
	}
	const name = "urn:lenscol:task"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	return compiler.Compile(name)
}

func (v *Verdict) fitsSchema(text string) bool {
	v.Answer = prose.Unfence(v.Answer)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(v.Answer))
	if err != nil {
		return v.check("json_schema", false, "the reply is not JSON")
	}
	schema, err := CompileSchema(text)
	if err == nil {
		err = schema.Validate(value)
	}
	return v.check("json_schema", err == nil, "%v", err)
}
