package intent

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/router/prose"
)

var (
	labelLists = []*regexp.Regexp{
		regexp.MustCompile(`(?is)\b(?:labels?|categories|classes|options)\s*(?:[:=]|are\b)\s*(.+)`),
		regexp.MustCompile(`(?is)\bone of(?: these| the following)?(?: labels| categories| classes)?:?\s*(.+)`),
		regexp.MustCompile(`[\[(]([^\])]+)[\])]`),
		regexp.MustCompile(`(?is)\b(?:as|into|between|among)\b:?(?: either)?(?: the)?(?: labels| categories| classes)?\s*(.+)`),
		regexp.MustCompile(`(?is)\b(?:labels|categories|classes) (.+)`),
		regexp.MustCompile(`(?i)((?:[\p{L}-]+, )*[\p{L}-]+,? or (?:not )?[\p{L}-]+)\W*$`),
	}
	labelHeading  = regexp.MustCompile(`(?i)\b(?:labels|categories|classes|options) ?$`)
	listSeparator = regexp.MustCompile(`(?i)\s*(?:,\s*(?:or |and )?|\n-?|[;|]| or )\s*`)
	lastSeparator = regexp.MustCompile(`(?i) and |/| vs\.? `)
	listEnd       = regexp.MustCompile(`[.?](?:\s|$)| \(`)
	article       = regexp.MustCompile(`(?i)^(?:an?|the) `)
)

// list reads "a, b or c" and its usual variants.
func list(text string) []string {
	if text = strings.TrimLeft(text, "-\n "); strings.HasPrefix(text, "[") || strings.HasPrefix(text, "(") {
		text = text[1:]
	}
	for _, pair := range []string{"[]", "()"} {
		if strings.Count(text, pair[1:]) > strings.Count(text, pair[:1]) {
			text = text[:strings.LastIndex(text, pair[1:])]
		}
	}
	if end := listEnd.FindStringIndex(text); end != nil {
		text = text[:end[0]]
	}
	items := listSeparator.Split(text, -1)
	if last := len(items) - 1; !strings.Contains(text, " or ") {
		items = append(items[:last], lastSeparator.Split(items[last], -1)...)
	}
	var out []string
	for _, item := range items {
		if item = article.ReplaceAllString(strings.Trim(item, " \"'`“”‘’"), ""); item != "" {
			out = append(out, item)
		}
	}
	return prose.Distinct(out)
}

var criterion = regexp.MustCompile(`(?i),? (?:based on|according to|depending on|ignoring|judging|please|(?:in|as) json)\b|, (?:with|without|using|but|unless) `)

// beforeMore cuts a list of labels where the instruction goes on.
func beforeMore(labels string) string {
	for _, more := range []*regexp.Regexp{further, criterion} {
		if at := more.FindStringIndex(labels); at != nil {
			labels = labels[:at[0]]
		}
	}
	return labels
}

func (s *Spec) readLabels() {
	if colon := strings.LastIndexByte(s.Material, ':'); colon > 0 && !strings.Contains(s.Material[colon:], "\n") {
		from := max(0, colon-len(" categories "))
		heading, labels := labelHeading.FindStringIndex(s.Material[from:colon]), s.Material[colon+1:]
		if heading != nil && len(list(labels)) > 1 {
			s.Labels, s.Material = list(labels), unquote(strings.TrimSpace(s.Material[:from+heading[0]]))
			return
		}
	}
	instruction := strings.Replace(s.Instruction, "each one of", "each of", 1)
	if s.Material == "" && strings.Contains(quoted(instruction), " ") {
		instruction = strings.Replace(instruction, quoted(instruction), "", 1)
	}
	for _, pattern := range labelLists {
		if m := pattern.FindStringSubmatch(instruction); m != nil {
			if labels := list(beforeMore(m[1])); len(labels) > 1 {
				s.Labels = labels
				return
			}
		}
	}
	if strings.Contains(strings.ToLower(instruction), "sentiment") {
		s.Labels = []string{"positive", "negative", "neutral"}
	}
}

var unquotedPhrase = regexp.MustCompile(`(?is)^(?:please )?(?:translate|how \w+ \w+ say) (.+?)(?: from \p{L}+)? (?:to|into|in) \p{L}+\W*$`)

func (s *Spec) readTranslation() {
	instruction := s.Instruction
	if s.Material == "" {
		instruction = strings.Replace(instruction, quoted(instruction), "", 1)
	}
	s.Source = languageAfter(instruction, "from", "this", "following")
	s.Target = languageAfter(instruction, "to", "into", "in")
	if s.Target == nil {
		// The language may come last: "Translate: good morning, into German".
		if at := strings.LastIndex(s.Material, "to "); at > 0 && len(prose.Words(s.Material[at:])) == 2 {
			if s.Target = languageAfter(s.Material[at:], "to"); s.Target != nil {
				s.Material = unquote(strings.TrimRight(strings.TrimSuffix(s.Material[:at], " in"), ", \n"))
			}
		}
	}
	if m := unquotedPhrase.FindStringSubmatch(instruction); s.Material == "" && instruction == s.Instruction && m != nil && !addressed.MatchString(m[1]) {
		s.Material = m[1]
	}
}

var (
	lengthBound = regexp.MustCompile(`(?i)\b(\d{1,4}|a single|single|a|one|two|three|four|five|six|seven|eight|nine|ten)[ -](?:short |brief |concise |key |main )?(sentence|line|bullet|point|word)`)
	counts      = []string{"", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"}
)

// bounds reads how long a summary may be.
func bounds(instruction string) (sentences, words int) {
	for _, m := range lengthBound.FindAllStringSubmatch(instruction, -1) {
		n, err := strconv.Atoi(m[1])
		if err != nil {
			n = max(1, slices.Index(counts, strings.ToLower(m[1])))
		}
		if strings.EqualFold(m[2], "word") {
			words = n
		} else {
			sentences = n
		}
	}
	return sentences, words
}

// Wanted is a kind of thing that can be extracted by its form.
type Wanted string

// What an extraction can ask for by name.
const (
	Emails  Wanted = "emails"
	Links   Wanted = "links"
	Dates   Wanted = "dates"
	Phones  Wanted = "phones"
	Streets Wanted = "street_addresses"
	// Addresses are of either kind, street or e-mail.
	Addresses    Wanted = "addresses"
	ReadableText Wanted = "text"
)

var wantedNames = []struct {
	wanted  Wanted
	pattern *regexp.Regexp
}{
	{Emails, regexp.MustCompile(`(?i)\be-?mails?(?: address(?:es)?)?\b`)},
	{Links, regexp.MustCompile(`(?i)\b(?:(?:hyper)?links?|urls?|web address(?:es)?)\b`)},
	{Dates, regexp.MustCompile(`(?i)\bdates?\b`)},
	{Phones, regexp.MustCompile(`(?i)\b(?:tele)?phones?(?: numbers?)?\b`)},
	{Streets, regexp.MustCompile(`(?i)\b(?:street|postal|mailing) address(?:es)?\b`)},
	{Addresses, regexp.MustCompile(`(?i)\baddress(?:es)?\b`)},
	{ReadableText, regexp.MustCompile(`(?i)\b(?:(?:readable|main|plain|visible|article|body) )*(?:text|content|article)\b`)},
}

var (
	object    = regexp.MustCompile(`(?is)^.*?\b(?:extract|scrape|grab|find|list|get|pull(?: out)?|return|collect|show|give|what|which|read|fetch|parse)\b(.*?)(?:\b(?:from|in|out of|of (?:this|the following|https?)|as (?:an? )?(?:json|list|array)|at https?|on this|mentioned|found|below)\b.*)?$`)
	fieldList = regexp.MustCompile(`(?is)\b(?:fields?|keys?|propert(?:y|ies))\b(?: named| called)?:?\s*(.+?)(?:\s(?:from|in|of|as)\b.*)?$`)
	filler    = prose.Set("all every each any the a an and or me us are is there distinct unique please of following json field fields key keys value values")
)

// things returns the part of an instruction that names what to extract.
func things(instruction string) string {
	if m := object.FindStringSubmatch(instruction); m != nil {
		return m[1]
	}
	return instruction
}

// wanted returns the kinds that an instruction asks for, or none if it asks for anything besides.
func wanted(instruction string) []Wanted {
	rest := things(instruction)
	var kinds []Wanted
	for _, name := range wantedNames {
		if name.pattern.MatchString(rest) {
			kinds, rest = append(kinds, name.wanted), name.pattern.ReplaceAllString(rest, "")
		}
	}
	if slices.ContainsFunc(prose.Words(rest), func(word string) bool { return !filler[word] }) {
		return nil
	}
	return kinds
}

func (s *Spec) readExtraction() {
	if s.Schema != "" {
		var schema struct{ Properties map[string]json.RawMessage }
		if json.Unmarshal([]byte(s.Schema), &schema) == nil {
			s.Fields = slices.Sorted(maps.Keys(schema.Properties))
		}
		return
	}
	if m := fieldList.FindStringSubmatch(s.Instruction); m != nil && !strings.HasPrefix(m[1], "from ") && !strings.HasPrefix(m[1], "in ") {
		s.Fields = list(m[1])
		return
	}
	isJSON := strings.HasPrefix(s.Material, "{") && json.Valid([]byte(s.Material))
	s.Wanted = wanted(s.Instruction)
	if !isJSON && (len(s.Wanted) > 0 || !strings.Contains(strings.ToLower(s.Instruction), "json")) {
		return
	}
	for _, item := range list(things(s.Instruction)) {
		if words := slices.DeleteFunc(strings.Fields(item), func(word string) bool { return filler[strings.ToLower(word)] }); len(words) > 0 {
			s.Fields = append(s.Fields, strings.Trim(strings.Join(words, " "), "\"'`"))
		}
	}
	// "The date" of a document that has a member by that name is that member.
	if len(s.Wanted) > 0 && slices.ContainsFunc(s.Fields, func(field string) bool { return !strings.Contains(s.Material, `"`+field+`":`) }) {
		s.Fields = nil
	} else {
		s.Wanted = nil
	}
}

var searchOpening = regexp.MustCompile(`(?i)^.*?\b(?:search|look ?up|look for|find|get)\b` +
	`(?: (?:in |through )?(?:me|the|our|my|all|some|local|web|internet|online|folder|docs|documents?|documentation|files?|notes?|articles?|pages?|sources|papers?|information|knowledge base)\b)*` +
	`(?: (?:for|about|on|regarding|mentioning|that mentions?)\b)?`)

// query is what a search task looks for.
func query(instruction, material string) string {
	terms := unquote(strings.TrimSpace(searchOpening.ReplaceAllString(instruction, "")))
	return strings.Join(strings.Fields(terms+" "+material), " ")
}
