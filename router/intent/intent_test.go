package intent

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

// brief writes what was read of a task on one line.
func brief(s *Spec) string {
	parts := []string{s.Kind()}
	add := func(name string, value any) {
		if text := fmt.Sprint(value); text != "" && text != "[]" && text != "0" {
			parts = append(parts, name+"="+text)
		}
	}
	add("labels", strings.Join(s.Labels, "|"))
	add("from", cmp.Or(s.Source, &Language{}).Code)
	add("to", cmp.Or(s.Target, &Language{}).Code)
	add("sentences", s.MaxSentences)
	add("words", s.MaxWords)
	add("wanted", s.Wanted)
	add("fields", strings.Join(s.Fields, "|"))
	add("choices", s.Choices)
	add("query", s.Query)
	add("url", s.URL)
	if s.Capability != General && s.Capability != Search {
		add("text", s.Material)
	}
	return strings.Join(parts, " ")
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"Summarize: One. Two.": "summarize text=One. Two.",
		"\ufeffSUMMARISE THIS IN 2 SENTENCES.\r\n\r\nOne.\r\nTwo.":     "summarize sentences=2 text=One.\nTwo.",
		"Please give me a one-sentence summary of the following: A b.": "summarize sentences=1 text=A b.",
		"TL;DR in under 30 words: A b.":                                "summarize words=30 text=A b.",
		"It rained. We left.\n\nSummarize the above.":                  "summarize text=It rained. We left.",
		"Summarize this. Use at most two sentences. It rained.":        "summarize sentences=2 text=It rained.",
		"Summarize https://example.com/a?b=c":                          "summarize url=https://example.com/a?b=c",
		"Summarize:It rained. We left.":                                "summarize text=It rained. We left.",
		"summarize It rained. We left.":                                "summarize text=It rained. We left.",
		"Read this and briefly summarize it: A b.":                     "summarize text=A b.",
		"Summarize https://example.com/Help:Contents":                  "summarize url=https://example.com/Help:Contents",
		"Summarize the release notes.":                                 "summarize",
		"Summarize:\nA. first point\nB. second point":                  "summarize text=A. first point\nB. second point",

		"Translate to French: go to Spanish class":           "translate to=fr text=go to Spanish class",
		`Translate "Where is it? Here." into German.`:        "translate to=de text=Where is it? Here.",
		"Translate from German to Brazilian Portuguese: Ja":  "translate from=de to=pt text=Ja",
		"translate good morning to chinese":                  "translate to=zh text=good morning",
		"Translate this to es: hi":                           "translate to=es text=hi",
		"How do you say 'thank you' in Japanese?":            "translate to=ja text=thank you",
		"Translate the following text into Klingon: Success": "translate text=Success",

		"Classify as positive or negative: fine":                      "classify labels=positive|negative text=fine",
		"Classify into billing, bug, or feature request: it broke":    "classify labels=billing|bug|feature request text=it broke",
		"Classify this ticket as one of: a1, b2, c3. Text: it broke":  "classify labels=a1|b2|c3 text=it broke",
		"Classify into one of [sports, politics]: goal":               "classify labels=sports|politics text=goal",
		"Classify as spam or not spam: hello":                         "classify labels=spam|not spam text=hello",
		"Classify: hello there\nLabels: spam, ham":                    "classify labels=spam|ham text=hello there",
		"Categorize this.\nCategories: red, green\nText: grass":       "classify labels=red|green text=grass",
		`Classify "I hate it" as good or bad`:                         "classify labels=good|bad text=I hate it",
		"What is the sentiment of this review? Lovely.":               "classify labels=positive|negative|neutral text=Lovely.",
		"Classify with labels a1, b2: hello":                          "classify labels=a1|b2 text=hello",
		"Is this spam or ham? Win now":                                "classify labels=spam|ham text=Win now",
		"Classify this text (labels: billing, shipping): it was late": "classify labels=billing|shipping text=it was late",

		"Extract the email addresses from: a@b.co":                                         "extract wanted=[emails] text=a@b.co",
		"Extract emails from write to a@b.co":                                              "extract wanted=[emails] text=write to a@b.co",
		"Extract emails from this text a@b.co and more":                                    "extract wanted=[emails] text=a@b.co and more",
		"Extract emails from the following text":                                           "extract wanted=[emails]",
		`Extract the date from this JSON: {"date":"soon"}`:                                 `extract fields=date text={"date":"soon"}`,
		`Extract the dates from this JSON: {"at":"soon"}`:                                  `extract wanted=[dates] text={"at":"soon"}`,
		`Extract the price field: {"price":1}`:                                             `extract fields=price text={"price":1}`,
		"Find all links and dates in this text: none":                                      "extract wanted=[links dates] text=none",
		"Extract the readable text from https://example.com/":                              "extract wanted=[text] url=https://example.com/",
		`Extract the fields name and a.b from {"name": "x. y"}`:                            `extract fields=name|a.b text={"name": "x. y"}`,
		`Extract id, total from this JSON: {"id":1}`:                                       `extract fields=id|total text={"id":1}`,
		"Extract the people and dates from: Ann met Bob":                                   "extract text=Ann met Bob",
		"Extract the due date of the invoice from: Due 2026-01-02":                         "extract text=Due 2026-01-02",
		`Extract with the schema {"type":"object","properties":{"b":{},"a":{}}}: Ann is 3`: "extract fields=a|b text=Ann is 3",

		"Search the web for go generics":       "search query=go generics",
		"Find documents about refund policy":   "search query=refund policy",
		`Look up "hard budgets"`:               "search query=hard budgets",
		"Find the derivative of x^2":           "general/numeric",
		"This summary is wrong. Why?":          "general",
		"Why do people summarize books?":       "general",
		"Write a haiku about rain":             "writing",
		"Classify the shape.\nA. 3\nB. 4":      "choice/numeric choices=AB",
		"Which?\n(a) red\n(b) green\n(c) blue": "choice choices=ABC",
	} {
		assert.Equal(t, want, brief(Parse(text, "")), text)
	}
}

func TestTheTextInsideAnInstructionIsNoQualification(t *testing.T) {
	for text, qualified := range map[string]bool{
		"Summarize https://example.com/a?b=c":       false,
		`Classify "I hate it" as good or bad`:       false,
		"Extract emails from write to a@b.co":       false,
		"translate good morning to chinese":         false,
		"How do you say 'thank you' in Japanese?":   false,
		"Translate from German to French: Ja":       false,
		"Search for how to parse and extract dates": false,
		"Translate to French and summarize: Hello":  true,
		"Translate to formal German: Hello":         true,
	} {
		assert.Equal(t, qualified, Parse(text, "").Qualified, text)
	}
}

func TestANamedCapabilityTakesBareText(t *testing.T) {
	assert.Equal(t, "summarize text=It rained. We left.", brief(Parse("It rained. We left.", Summarize)))
	assert.Equal(t, "summarize text=This is new. We left.", brief(Parse("This is new. We left.", Summarize)))
	assert.Equal(t, "summarize text=It rained.", brief(Parse("Shorten the following: It rained.", Summarize)))
	assert.Equal(t, "search query=refund policy", brief(Parse("refund policy", Search)))
}

func TestJoin(t *testing.T) {
	for _, c := range []struct{ decided, wish, input, want string }{
		{"Summarize a text", "", "One. Two.", "summarize text=One. Two."},
		{"Summarize: Old.", "", "New one.", "summarize text=New one."},
		{"Summarize: One. Two.", "", "Summarize: One. Two.", "summarize text=One. Two."},
		{"Summarize: One. Two.", "in one sentence", "", "summarize sentences=1 text=One. Two."},
		{"Translate to French", "", "to", "translate to=fr text=to"},
		{"Classify as a1 or b2", "", "it broke", "classify labels=a1|b2 text=it broke"},
		{"Classify as one of: a1, b2", "just the label", "it broke", "classify labels=a1|b2 text=it broke"},
		{"Classify: old\nLabels: a1, b2", "", "it broke", "classify labels=a1|b2 text=it broke"},
		{"Search the web", "", "go generics", "search query=go generics"},
	} {
		capability := Parse(c.decided, "").Capability
		assert.Equal(t, c.want, brief(Parse(Join(c.decided, capability, c.wish, c.input), capability)), c)
	}
}

func TestAnyTextCanBeRead(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"Summarize", "Translate", "Classify", "Extract", "search", " to ", "French", " as ", " from ", "labels", ":", " ", "\n", "\"", "'", ",", " or ",
		"schema", `{"type":"object"}`, "{", "A. x", "B. y", "é", "İ", "\xff", "https://a.b", "```", ".", "(", "[",
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 14).Draw(t, "pieces"), "")
		capability := rapid.SampledFrom(append([]string{""}, Capabilities...)).Draw(t, "capability")
		assert.Contains(t, Capabilities, Parse(text, capability).Capability)
		assert.Contains(t, Join(text, capability, "", "the input"), "the input")
	})
}
