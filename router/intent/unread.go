package intent

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/router/prose"
)

var (
	// plainWords ask for nothing of their own, in an instruction of any kind.
	plainWords = prose.Set(`please kindly pls thanks thank hi hey hello can could would will you your help me us my our
		give provide make do write tell show return output reply respond answer use keep read look just only now then quickly briefly task result
		a an the this that it its is s are was be of to for in into as with from on at and or here following below above given attached
		provided text input content`)
	// openers lead up to a request. Later on they narrow it, as in "Summarize what we need".
	openers = prose.Set("i d m we need want like what which")
	// textNames name the text to work on, where they follow one of the pointers.
	textNames = prose.Set(`article passage paragraph document doc page webpage web site website url link post blog story news report paper essay
		abstract chapter excerpt snippet piece note notes minutes meeting call transcript conversation chat thread discussion interview speech
		email e mail letter memo message comment review feedback ticket tweet headline sentence statement phrase line string request complaint
		issue question description announcement update release press file html json markdown data record object invoice receipt log contract
		customer user support product movie book research short long whole entire full quarterly annual weekly`)
	pointers = prose.Set("this these that the following below above given attached provided my our")

	// ownWords say no more than their capability does.
	ownWords = map[string]map[string]bool{
		Summarize: prose.Set(`summarize summarise summary tldr tl dr condense recap shorten sum up gist overview short brief quick concise concisely
			succinct succinctly key main most important points takeaways idea ideas these bullet bullets bulleted few one single paragraph sentences`),
		Classify: prose.Set(`classify categorize categorise classification label labels category categories class classes options sentiment tone
			topic intent type overall determine decide choose pick assign whether either one single word exactly between among vs using best fits
			does belong belongs`),
		Extract: prose.Set(`extract scrape grab find list get pull out collect fetch parse all every each any there these distinct unique mentioned found
			contained appear appears appearing json array object field fields key keys property properties value values named called schema using
			matching fits`),
		Translate: prose.Set("translate translation how say language"),
	}
	// ownPhrases are those whose words, taken alone, could ask for more.
	ownPhrases = map[string]*regexp.Regexp{
		Summarize: regexp.MustCompile(`(?i)\b(?:not? (?:more|longer) than|(?:less|fewer) than|or (?:less|fewer)|under|within|about|around|max(?:imum)?|list (?:the|of))\b|` +
			`(?:\b\w+(?:-|–| to | or ))??` + lengthBound.String() + `s?\b`),
		Classify: regexp.MustCompile(`(?i)\bone of these\b|\bthese (?:labels|categories|classes|options)\b`),
	}
)

// further starts a second piece of work. Its group is the verb, where there is one.
var further = regexp.MustCompile(`(?i)(?:,? \b(?:and|then|plus)\b|[.;\n(]),? ?(?:(?:then|also|briefly|please) )*` +
	`(?:(explain|justify|translate|summari[sz]e|classify|categori[sz]e)|(?:say |tell (?:me |us )?)?why|(?:give|provide|state|include|add|show) ` + grounds + `)\b|` +
	`,? (?:explaining|justifying|(?:with|giving) ` + grounds + `)\b`)

const grounds = `(?:\w+[ -]){0,3}(?:reasons?|reasoning|explanations?|justification|rationale|confidence)`

// afterSearch is work to be done on a search's results. Any other word is part of the query.
var afterSearch = regexp.MustCompile(`(?i)\b(?:and|then) (?:summari[sz]e|translate|classify|extract|explain|compare)(?:\W*$| (?:it|them|the|each|what|to|into)\b)`)

// account looks for words of an instruction that the rest of the spec does not stand for.
func (s *Spec) account(instruction string) {
	known := prose.SetOf(prose.Words(strings.Join(slices.Concat(s.Labels, s.Fields), " ")))
	rest := instruction
	if phrases := ownPhrases[s.Capability]; phrases != nil {
		rest = phrases.ReplaceAllString(rest, " ")
	}
	if s.Capability == Extract {
		for _, name := range wantedNames {
			if slices.Contains(s.Wanted, name.wanted) {
				rest = name.pattern.ReplaceAllString(rest, " ")
			}
		}
	}
	var unread []string
	asked, naming, previous := false, false, ""
	for _, word := range prose.Words(rest) {
		if naming && textNames[word] {
			continue
		}
		isLanguage := languages[word] != nil && (languages[word] == s.Target || languages[word] == s.Source)
		isOwn := ownWords[s.Capability][word]
		asked = asked || isOwn
		if !isOwn && !plainWords[word] && !known[word] && !isLanguage && (asked || !openers[word]) {
			unread = append(unread, word)
		}
		// "Summarize an email" names the text, and "Summarize as an email" does not.
		naming = pointers[word] || (word == "a" || word == "an") && (verbs[previous] != "" || previous == "of" || previous == "from")
		previous = word
	}
	if s.Capability == Classify {
		s.readItems(unread)
	}
	s.Qualified = len(unread) > 0 || trailsOff(s.Labels)
	s.Compound = s.Qualified && slices.ContainsFunc(further.FindAllStringSubmatch(instruction, -1), func(m []string) bool {
		return CapabilityNamed(m[1]) != s.Capability
	})
}

// trailsOff reports that the last label is so much longer than the rest that it may hold more of the instruction.
func trailsOff(labels []string) bool {
	longest := 0
	for i, label := range labels {
		words := len(strings.Fields(label))
		if i == len(labels)-1 {
			return words > longest+1
		}
		longest = max(longest, words)
	}
	return false
}

var (
	several  = prose.Set("each every all these those them both separately individually items lines sentences texts")
	listItem = regexp.MustCompile(`(?m)^(?:[-*•]|\d+[.)])\s`)
)

// readItems notices that a label is wanted for each of several items. "This ticket" may hold a list and be one.
func (s *Spec) readItems(unread []string) {
	marks := listItem.FindAllStringIndex(s.Material, -1)
	isList := len(marks) > 1 && marks[0][0] == 0
	words := prose.Words(s.Instruction)
	s.PerItem = !slices.Contains(words, "overall") && (isList && !slices.Contains(words, "this") ||
		slices.ContainsFunc(unread, func(word string) bool {
			return several[word] || strings.HasSuffix(word, "s") && textNames[strings.TrimSuffix(word, "s")]
		}))
	if s.PerItem && isList {
		s.Items = len(marks)
	}
}

// Beyond says why a backend that goes by rules, and does not read the instruction, cannot do the task, or "".
func (s *Spec) Beyond() string {
	switch {
	case s.Capability != Search && s.Material == "" && s.URL == "":
		return "the task gives no text to work on; put it after a colon"
	case s.PerItem:
		return "it gives one label, and the task has several items"
	case s.Qualified:
		return "the instruction asks for more than it can do"
	}
	return ""
}
