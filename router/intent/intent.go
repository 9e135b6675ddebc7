// Package intent reads a task's plain words: what is asked, of which text, and in what form.
// Rules read English for free. What they cannot, a model may: see ReaderPrompt.
package intent

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lenscol/lenscol/router/prose"
)

// The capabilities. General is any task that is none of the others.
const (
	Search    = "search"
	Extract   = "extract"
	Summarize = "summarize"
	Translate = "translate"
	Classify  = "classify"
	General   = "general"
)

// Capabilities lists every capability.
var Capabilities = []string{Search, Extract, Summarize, Translate, Classify, General}

// Spec is what a task asks for.
type Spec struct {
	Capability string
	// Text is the whole task. Instruction and Material are its two parts; Material may be empty.
	Text, Instruction, Material string
	// URL is a page that stands for the material.
	URL string

	// Choices holds the letters of a multiple-choice question.
	Choices string
	// Numeric is set when the choices, or else the text, are about figures.
	Numeric bool
	// Writing is open-ended, so that two good answers need not agree.
	Writing bool

	// Qualified is set when the instruction has words that nothing here stands for, so that only a model
	// can follow it. Compound is set when they ask for a second piece of work, such as an explanation.
	Qualified, Compound bool

	Labels []string
	// PerItem asks for a label for each item of the material. Items counts them, or is 0 if they are not marked.
	PerItem bool
	Items   int
	// Target is the language asked for, and Source the one that the material is said to be in.
	Target, Source *Language
	// MaxSentences and MaxWords bound a summary, where they are not 0.
	MaxSentences, MaxWords int
	Wanted                 []Wanted
	Fields                 []string
	// Schema is a JSON Schema that the result must fit.
	Schema string
	Query  string

	// Unread is set when the rules found no request that they know, and WasRead once a model has read it.
	// IsReading marks the task of doing that.
	Unread, WasRead, IsReading bool
}

// Parse reads a task. A capability that is not empty overrides what the words suggest.
func Parse(text, capability string) *Spec {
	text = normalise(text)
	s := &Spec{Text: text}
	text, s.Schema = cutSchema(text)
	s.Instruction, s.Material = split(text)
	s.Choices, s.Numeric = choices(text)

	suggested := suggest(s.Instruction)
	if at := strings.LastIndexByte(text, '\n'); suggested == General && s.Choices == "" && at > 0 {
		// The instruction may come after the text.
		last, rest := split(strings.TrimSpace(text[at:]))
		if asked := suggest(last); asked != General && asked != Search && rest == "" {
			suggested, s.Instruction, s.Material = asked, last, unquote(strings.TrimSpace(text[:at]))
		}
	}
	if s.Choices != "" && suggested != Summarize && suggested != Translate && suggested != Extract {
		suggested = General
	}
	s.Capability = suggested
	if capability != "" && capability != suggested {
		s.Capability = capability
		if suggested == General && !addressed.MatchString(s.Instruction) && !strings.HasPrefix(text[len(s.Instruction):], ":") {
			// The caller named the capability and sent only the text to work on.
			s.Instruction, s.Material = "", text
		}
	}
	if s.Capability != General && (s.Capability != Classify || suggested != General) {
		s.Choices = ""
	}
	s.readDetails()
	s.Unread = suggested == General && capability != General && s.Choices == "" && !s.Writing && s.Instruction != ""
	return s
}

// Join makes one task of a decision's task and capability, the result wished for, and the input given
// at execution. The input may be the text to work on, or the whole task again.
func Join(decided, capability, wish, input string) string {
	spec, input := Parse(decided, capability), normalise(input)
	switch {
	case input == "" || input == spec.Text || input == spec.Material:
	case strings.HasPrefix(input, spec.Text) || spec.Capability != General && restates(input, spec):
		spec = Parse(input, capability)
	case spec.Capability == Search:
		return "Search: " + input
	case spec.Capability == General || spec.Schema != "":
		spec.Text += "\n\n" + input
	default:
		spec.Text, spec.Material = spec.instruct("")+input, input
	}
	switch wish = strings.Join(strings.Fields(wish), " "); {
	case wish == "" || spec.Capability == Search:
		return spec.Text
	case spec.Capability == General || spec.Material == "" && spec.URL == "" || spec.Schema != "":
		return spec.Text + "\n\nWanted: " + wish
	}
	return spec.instruct(wish) + cmp.Or(spec.Material, spec.URL)
}

// instruct writes the instruction so that material can follow it.
func (s *Spec) instruct(wish string) string {
	instruction := strings.TrimRight(cmp.Or(s.Instruction, s.Capability), ".: ")
	if len(s.Labels) > 0 && !strings.Contains(instruction, s.Labels[0]) {
		instruction += " as one of " + strings.Join(s.Labels, ", ")
	}
	if wish != "" {
		instruction += " (" + strings.NewReplacer(":", "", ". ", ", ", `"`, "").Replace(strings.TrimRight(wish, ".")) + ")"
	}
	return instruction + ":\n\n"
}

// restates reports whether input is a whole task of the same kind, instruction and all.
func restates(input string, decided *Spec) bool {
	spec := Parse(input, "")
	return spec.Capability == decided.Capability && (spec.Material != "" || spec.Capability == Search)
}

// Kind names the class of tasks whose results teach the planner about this one.
func (s *Spec) Kind() string {
	kind := s.Capability
	switch {
	case s.Choices != "":
		kind = "choice"
	case s.Writing:
		return "writing"
	case s.Capability != General:
		return kind
	}
	if s.Numeric {
		kind += "/numeric"
	}
	return kind
}

// NeedsAgreement reports that nothing in the task can tell a right answer from a wrong one,
// but that right answers would be alike.
func (s *Spec) NeedsAgreement() bool {
	switch {
	case s.Choices != "":
		return true
	case s.Capability == Classify:
		return len(s.Labels) == 0
	default:
		return s.Capability == General && !s.Writing && s.Schema == ""
	}
}

func normalise(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
}

// verbs maps the words that ask for a capability.
var verbs = map[string]string{
	"summarize": Summarize, "summarise": Summarize, "summary": Summarize, "tldr": Summarize, "tl": Summarize, "condense": Summarize, "recap": Summarize, "gist": Summarize,
	"translate": Translate, "translation": Translate,
	"classify": Classify, "categorize": Classify, "categorise": Classify, "label": Classify, "sentiment": Classify,
	"extract": Extract, "scrape": Extract,
	"search": Search, "lookup": Search,
}

var (
	// lead holds the words that may come before the verb of a request.
	lead        = prose.Set("please kindly can could would will you i d need want like to give me us write provide make do a an the short brief quick concise one two three sentence line paragraph web just now hi hey hello task what is s are determine briefly quickly read this text following and it then")
	writing     = prose.Set("write draft compose rewrite brainstorm generate create invent imagine design")
	gathering   = prose.Set("find list get pull return collect show give what which read fetch parse grab")
	taking      = prose.Set("grab pull collect")
	documents   = regexp.MustCompile(`(?i)^\W*(?:please )?(?:look up|look for|(?:find|get)\b.*\b(?:documents?|docs|documentation|articles?|pages?|files?|notes?|sources|papers?|information|news|online|the web))\b`)
	eitherOr    = regexp.MustCompile(`(?i)^(?:is|are|was) (?:this|the following|that|it)\b.*\bor\b|^(?:which|what) (?:category|label|class)\b`)
	sumUp       = regexp.MustCompile(`(?i)^\W*(?:please )?(?:sum (?:\w+ )?up\b|(?:give|list|what)\b.{0,12}\b(?:key|main) points (?:of|in|from) (?:this|the following))`)
	howDoYouSay = regexp.MustCompile(`(?i)^how (?:do|would) (?:you|i) say\b`)
	// addressed recognises an instruction whose verb is not known.
	addressed = regexp.MustCompile(`(?i)\b(?:(?:this|these)(?: text)?$|the following|below|labels?|categories|one of|\w+ or \w+$)`)
)

// suggest finds the capability that an instruction asks for. Only a request counts: a verb deep in a
// question is part of the question.
func suggest(instruction string) string {
	const opening = 300
	instruction = prose.Clip(instruction, opening)
	words := prose.Words(instruction)
	for i, word := range words {
		if capability, ok := verbs[word]; ok && (i == 0 || words[i-1] != "this") {
			return capability
		}
		if !lead[word] {
			break
		}
	}
	switch {
	case len(words) == 0:
		return General
	case sumUp.MatchString(instruction):
		return Summarize
	case howDoYouSay.MatchString(instruction):
		return Translate
	case eitherOr.MatchString(instruction):
		return Classify
	case slices.ContainsFunc(words[:min(2, len(words))], func(word string) bool { return gathering[word] }) &&
		len(wanted(instruction)) > 0 && (pointsAtText.MatchString(instruction) || taking[words[0]]):
		return Extract
	case documents.MatchString(instruction):
		return Search
	}
	return General
}

var pointsAtText = regexp.MustCompile(`(?i)\b(?:in|from|of|at|on) (?:this|these|the following|the text|the page|https?://)|\bbelow\b|\b(?:in|from)$`)

var (
	// inlineSource is an extraction whose text follows "from" with no colon, unless it is onlyNamed there.
	inlineSource = regexp.MustCompile(`(?s)^(.+?) from (?:(?:this|the following)(?: text)? )?(.+)$`)
	onlyNamed    = regexp.MustCompile(`^(?:the|an?|my|our|some|this|these) |^\pL+\W*$`)
)

// opensText reports whether what follows a verb is the text itself, with no colon before it: a sentence
// that starts with a capital and is not all capitals.
func opensText(rest string) bool {
	end := strings.IndexAny(rest, ".:\n")
	return end > 1 && rest[end] == '.' && unicode.IsUpper(rune(rest[0])) && rest[:end] != strings.ToUpper(rest[:end]) && !addressed.MatchString(rest[:end])
}

func (s *Spec) readDetails() {
	inline := s.Material == ""
	switch s.Capability {
	case General:
		words := prose.Words(prose.Clip(s.Instruction, 40))
		s.Writing = s.Choices == "" && slices.ContainsFunc(words[:min(3, len(words))], func(word string) bool { return writing[word] })
		s.Numeric = s.Numeric || s.Choices == "" && strings.ContainsFunc(s.Text, unicode.IsDigit)
		return
	case Search:
		s.Query = query(s.Instruction, s.Material)
		s.Qualified = afterSearch.MatchString(s.Instruction)
		return
	case Classify:
		s.readLabels()
	case Translate:
		s.readTranslation()
	case Summarize:
		if verb, rest, _ := strings.Cut(s.Text, " "); suggest(verb) == Summarize && s.Material != "" && opensText(rest) {
			s.Instruction, s.Material = verb, rest
		}
		s.Target = languageAfter(s.Instruction, "in", "into")
		if at := strings.Index(strings.ToLower(s.Instruction), "translat"); at >= 0 {
			s.Target = cmp.Or(languageAfter(strings.ToLower(s.Instruction)[at:], "to", "into"), s.Target)
		}
		s.MaxSentences, s.MaxWords = bounds(s.Instruction)
	case Extract:
		if m := inlineSource.FindStringSubmatch(s.Instruction); m != nil && s.Material == "" && !onlyNamed.MatchString(m[2]) {
			s.Instruction, s.Material = m[1], unquote(m[2])
		}
		s.readExtraction()
	}
	if s.Material == "" {
		s.Material = quoted(s.Instruction, s.Labels, s.Fields)
	}
	s.findPage()
	instruction := s.Instruction
	if inline {
		instruction = strings.Replace(instruction, cmp.Or(s.URL, s.Material), " ", 1)
	}
	s.account(instruction)
}

// findPage notices that the material is a page's address and nothing more.
func (s *Spec) findPage() {
	where := s.Material
	if where == "" {
		where = s.Instruction
	} else if strings.ContainsAny(where, " \n") {
		return
	}
	if links := prose.Links(where); len(links) == 1 && strings.HasPrefix(strings.ToLower(links[0]), "http") {
		s.URL, s.Material = links[0], ""
	}
}

// CapabilityNamed reads a capability's name in any letter case and spelling. An unknown name is
// returned in lower case, and no backend has it.
func CapabilityNamed(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	return cmp.Or(verbs[name], name)
}
