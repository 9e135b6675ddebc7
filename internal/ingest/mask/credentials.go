package mask

import (
	"math/bits"
	"regexp"
	"strconv"
	"strings"
)

// reach is how far from its anchor a finder looks before it knows whether there is a credential.
const reach = 128

// anchors are the bytes at which credentials are looked for. Prose has few of them.
var anchors = [256]uint32{':': 1, '=': 1, '-': 1, '_': 1, 'I': 1, 'J': 1, 'B': 1}

// search finds the credentials in one text.
type search struct {
	text string
	// inContent spares what source code and documentation write under a credential's name.
	inContent bool
	found     []match
	// searched is past the last credential that was found, and past its anchor.
	searched int
}

// between looks at the anchors in [from, to).
func (s *search) between(from, to int) {
	text := s.text[:to]
	for at := nextAnchor(text, max(from, s.searched)); at < len(text); at = nextAnchor(text, at+1) {
		if at > 0 && text[at-1] == text[at] { // a rule of dashes, or the second of a pair
			continue
		}
		before := len(s.found)
		switch text[at] {
		case ':':
			s.urlPassword(at)
			s.assignment(at)
		case '=':
			s.assignment(at)
		case '-':
			s.prefixedKey(at)
			s.flag(at)
		case '_':
			s.prefixedKey(at)
		case 'I':
			s.cloudKey(at)
		case 'J':
			s.webToken(at)
		case 'B':
			s.scheme(at)
			s.privateKey(at)
		}
		if len(s.found) > before {
			at = max(at, s.found[len(s.found)-1].to-1)
			s.searched = at + 1
		}
	}
}

// nextAnchor reads eight bytes for each branch that it takes.
func nextAnchor(text string, at int) int {
	for ; at+8 <= len(text); at += 8 {
		b := text[at : at+8]
		if hits := anchors[b[0]] | anchors[b[1]]<<1 | anchors[b[2]]<<2 | anchors[b[3]]<<3 |
			anchors[b[4]]<<4 | anchors[b[5]]<<5 | anchors[b[6]]<<6 | anchors[b[7]]<<7; hits != 0 {
			return at + bits.TrailingZeros32(hits)
		}
	}
	for at < len(text) && anchors[text[at]] == 0 {
		at++
	}
	return at
}

func (s *search) add(from, to int) { s.found = append(s.found, match{from, to}) }

// byteSet is a class of bytes.
type byteSet [256]bool

func setOf(has func(byte) bool) (set byteSet) {
	for b := range set {
		set[b] = has(byte(b))
	}
	return set
}

func alphanumericOr(others string) byteSet {
	return setOf(func(b byte) bool { return isLetter(b) || isDigit(b) || strings.IndexByte(others, b) >= 0 })
}

func printableBut(others string) byteSet {
	return setOf(func(b byte) bool { return b > ' ' && strings.IndexByte(others, b) < 0 })
}

var (
	alphanumeric = alphanumericOr("")
	keyBytes     = alphanumericOr("-_")
	tokenBytes   = alphanumericOr("-_.~+/=")
	nameBytes    = alphanumericOr("-_.")
	valueBytes   = printableBut("\"'`\\&,;)]}>")
	userBytes    = printableBut("\"'`\\/?#,<>")
	backslashes  = setOf(func(b byte) bool { return b == '\\' })
	blanks       = setOf(func(b byte) bool { return b == ' ' || b == '\t' })
	spaces       = setOf(func(b byte) bool { return b <= ' ' })
)

// end returns where the run of a set's bytes that starts at a place ends.
func (set *byteSet) end(text string, at int) int {
	for at < len(text) && set[text[at]] {
		at++
	}
	return at
}

// near is end for a run that matters only within reach.
func (set *byteSet) near(text string, at int) int {
	return set.end(text[:min(len(text), at+reach/2)], at)
}

// start returns where the run of a set's bytes that ends at a place starts, or else the farthest place within reach.
func (set *byteSet) start(text string, at int) int {
	for farthest := max(0, at-reach/2); at > farthest && set[text[at-1]]; {
		at--
	}
	return at
}

// keyPrefix is how a provider's keys start, and what must follow.
type keyPrefix struct {
	prefix   string
	rest     *byteSet
	shortest int
}

// keyPrefixes are filed by the two letters before their last byte.
var keyPrefixes = func() (table [32 * 32][]keyPrefix) {
	add := func(prefixes string, rest *byteSet, shortest int) {
		for prefix := range strings.FieldsSeq(prefixes) {
			letters := ending(prefix[:len(prefix)-1])
			table[letters] = append(table[letters], keyPrefix{prefix, rest, shortest})
		}
	}
	add("sk- nvapi- tvly- glpat- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- lsv2_ pcsk_ github_pat_", &keyBytes, 20)
	add("sk_ sk_live_ sk_test_ rk_live_ whsec_ gsk_ fw_ lens_", &alphanumeric, 20)
	add("hf_ r8_ ghp_ gho_ ghu_ ghs_ ghr_ npm_ xai- pplx- csk-", &alphanumeric, 30)
	return table
}()

func (s *search) prefixedKey(at int) {
	for _, key := range keyPrefixes[ending(s.text[:at])] {
		from := at + 1 - len(key.prefix)
		if from < 0 || s.text[from] != key.prefix[0] || s.text[from:at+1] != key.prefix || !startsWord(s.text, from) {
			continue
		}
		if rest := s.text[at+1 : key.rest.near(s.text, at+1)]; len(rest) >= key.shortest && !isSlug(rest) {
			s.add(from, key.rest.end(s.text, at+1))
			return
		}
	}
}

// isSlug tells sk-estimator-id-1-doc-link from a key, which has capitals or a long run.
func isSlug(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '-' || r == '_' }) {
		if len(word) >= 20 || looksRandom(word, 12) || word != strings.ToLower(word) {
			return false
		}
	}
	return true
}

// cloudKey finds Google's API keys and AWS's key ids by their capital I.
func (s *search) cloudKey(at int) {
	switch text := s.text; {
	case at >= 1 && strings.HasPrefix(text[at-1:], "AIza") && startsWord(text, at-1) && keyBytes.near(text, at)-at >= 38:
		s.add(at-1, keyBytes.end(text, at))
	case at >= 2 && text[at-2] == 'A' && (strings.HasPrefix(text[at-1:], "KIA") || strings.HasPrefix(text[at-1:], "SIA")) &&
		startsWord(text, at-2) && alphanumeric.near(text, at)-at == 18 && text[at:at+18] == strings.ToUpper(text[at:at+18]):
		s.add(at-2, at+18)
	}
}

// webToken finds a JWT by the start of its payload.
func (s *search) webToken(at int) {
	const shortestPart = 12
	dot := at - len(".ey")
	if dot < 0 || s.text[dot:at] != ".ey" || dot-keyBytes.start(s.text, dot) < shortestPart || keyBytes.near(s.text, at)-at < shortestPart {
		return
	}
	header := strings.Index(s.text[max(0, dot-4*reach):dot], "eyJ")
	from := dot + 1
	if header >= 0 && keyBytes.end(s.text, max(0, dot-4*reach)+header) == dot {
		from = max(0, dot-4*reach) + header
	}
	end := keyBytes.end(s.text, at)
	if end < len(s.text) && s.text[end] == '.' {
		end = keyBytes.end(s.text, end+1)
	}
	s.add(from, end)
}

// scheme finds what follows "Bearer ".
func (s *search) scheme(at int) {
	if from := at + len("Bearer "); strings.HasPrefix(s.text[at:], "Bearer ") && looksRandom(s.text[from:tokenBytes.near(s.text, from)], 8) {
		s.add(from, tokenBytes.end(s.text, from))
	}
}

var (
	privateKeyStart = regexp.MustCompile(`^BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----`)
	privateKeyBody  = regexp.MustCompile(`^(?:\s|\\+[rn])*((?:[\w+/=:,\s]|\\+[rn/]|-\w)*[\w+/=])`)
)

// privateKey finds the inside of a PEM block.
func (s *search) privateKey(at int) {
	if !strings.HasPrefix(s.text[at:], "BEGIN ") {
		return
	}
	start := privateKeyStart.FindString(s.text[at:])
	if start == "" {
		return
	}
	at += len(start)
	if body := privateKeyBody.FindStringSubmatchIndex(s.text[at:]); body != nil && body[3]-body[2] >= 40 {
		s.add(at+body[2], at+body[3])
	}
}

// urlPassword finds the password in scheme://user:password@host, or a token in the place of both.
func (s *search) urlPassword(colon int) {
	from := colon + 1
	for range len("//") {
		if from = backslashes.near(s.text, from); from == len(s.text) || s.text[from] != '/' {
			return
		}
		from++
	}
	rest := s.text[from:]
	authority := rest[:userBytes.end(rest, 0)]
	end := strings.LastIndexByte(authority, '@')
	if end < 0 {
		if from+len(authority) < colon+reach || len(authority) < reach/2 || !strings.Contains(authority[:reach/2], ":") {
			return
		}
		end = len(authority) // no host and port are this long, and an @ would be out of reach
	}
	user, password, hasPassword := strings.Cut(authority[:end], ":")
	switch {
	case hasPassword && s.isSecret(password[:min(len(password), reach/4)], namesPassword, true):
		s.add(from+len(user)+1, from+end)
	case password == "" && looksRandom(user, 16):
		s.add(from, from+len(user))
	}
}

// assignment finds a value after a telling name and a colon or an equals sign: in JSON, a printed dict, a header,
// a URL's query, a flag, the environment or a message.
func (s *search) assignment(at int) {
	text, end := s.text, at
	for end > 0 && at-end < 8 && text[end-1] <= '\\' && (text[end-1] == ' ' || text[end-1] == '\\' || isQuote(text[end-1])) {
		end--
	}
	kind, words := namingOf(text[max(0, end-reach/2):end])
	if kind == namesNothing || kind == namesHeaders {
		return
	}
	start := nameBytes.start(text, max(0, end-reach/2)+words)
	name := text[start:end]
	if s.inContent && kind == namesToken && isCursor(name) {
		return
	}
	isMember := text[at] == ':' && strings.ContainsAny(text[end:at], `"'`)
	if isMember {
		s.quotedValues(spaces.near(text, at+1), kind, true)
		return
	}
	from := blanks.near(text, at+1)
	tight := text[at] == '=' && end == at && from == at+1
	inQuery := tight && start > 0 && (text[start-1] == '?' || text[start-1] == '&' || strings.HasPrefix(name, "u0026"))
	// Only a program's own text has a variable where the value could be.
	certain := inQuery || tight && (strings.HasPrefix(name, "--") || name == strings.ToUpper(name) || start > 0 && text[start-1] == ';')
	if kind == namesAnyKey && inQuery && (!s.inContent || looksRandom(text[from:valueBytes.near(text, from)], 8)) {
		kind = namesToken
	}
	if _, _, isString := quotedAt(text[:min(len(text), from+8)], from); isString {
		s.quotedValues(from, kind, certain || !s.inContent)
		return
	}
	if endsInWords(name, "authorization") {
		if scheme := alphanumeric.near(text, from); scheme > from && scheme < len(text) && text[scheme] == ' ' && isScheme(text[from:scheme]) {
			from, certain = scheme+1, true
		}
	}
	s.bareValue(from, kind, certain)
}

func isScheme(word string) bool {
	return strings.EqualFold(word, "bearer") || strings.EqualFold(word, "basic") || strings.EqualFold(word, "token")
}

// isCursor reports the name under which a tool's result says where its next page starts.
func isCursor(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "next") || strings.Contains(name, "page") || strings.Contains(name, "continuation")
}

// flag finds the value after "--api-key " and the like, and the password after curl's -u.
func (s *search) flag(at int) {
	text := s.text
	if at == 0 || text[at-1] > ' ' && !isQuote(text[at-1]) || at+2 >= len(text) || text[at+1] != '-' && text[at+1] != 'u' {
		return
	}
	end := nameBytes.near(text, at)
	from := argumentGap.near(text, end)
	if gap := text[end:from]; !strings.ContainsAny(gap, " ,") || from == len(text) || text[from] == '-' {
		return
	}
	if name := text[at:end]; name == "-u" || name == "--user" {
		login := text[from:valueBytes.near(text, from)]
		if user, password, _ := strings.Cut(login, ":"); !isCount(password) && !strings.HasPrefix(password, "/") && !strings.ContainsAny(user, "$/") {
			s.bareValue(from+len(user)+1, namesPassword, true)
		}
	} else if kind := flagNaming(name); kind != namesNothing {
		s.bareValue(from, kind, !s.inContent)
	}
}

// argumentGap lies between two arguments of a command line, or of a printed list.
var argumentGap = setOf(func(b byte) bool { return b == ' ' || b == ',' || b == '\\' || isQuote(b) })

// flagNaming reads an argument that may be a flag whose value is the next argument.
func flagNaming(argument string) naming {
	kind, _ := namingOf(argument)
	switch {
	case !strings.HasPrefix(argument, "--") || strings.HasPrefix(argument, "--no-") || kind == namesHeaders:
		return namesNothing
	case argument == "--token":
		return namesToken
	}
	return kind
}

func (s *search) bareValue(from int, kind naming, certain bool) {
	if s.isSecret(s.text[from:valueBytes.near(s.text, from)], kind, certain) {
		s.add(from, valueBytes.end(s.text, from))
	}
}

// quotedValues finds the insides of a string, or of a list of them, which may be cut short or be inside another string.
func (s *search) quotedValues(at int, kind naming, certain bool) {
	rest, inList := strings.CutPrefix(s.text[at:], "[")
	for more := true; more; more = more && inList {
		value, end, isString := quotedAt(s.text, spaces.near(s.text, len(s.text)-len(rest)))
		if !isString {
			return
		}
		if s.isSecret(s.text[value.from:min(value.to, value.from+reach/2)], kind, certain) {
			s.found = append(s.found, value)
		}
		rest, more = strings.CutPrefix(s.text[end:], ",")
	}
}

// isSecret judges the start of a value. Certain says that its place leaves no doubt that it is a value.
func (s *search) isSecret(value string, kind naming, certain bool) bool {
	switch {
	case value == "" || s.isExample(value):
		return false
	case kind == namesPassword && s.inContent && !isStrong(value):
		return false
	case kind == namesAnyKey:
		return !s.inContent && certain && looksRandom(value, 32)
	case kind == namesToken && isCount(value):
		return false
	case certain:
		return !s.inContent || strings.Count(value, " ") < 2 // more is a description
	}
	return looksRandom(value, 6)
}

var (
	// reference is a variable, a template's field, or what was masked before.
	reference = regexp.MustCompile(`^(\w+ )?([$%]\W|\$[A-Z_]+$|%s|[{<]|\[[A-Z_]+\]?|\*\*\*|\.\.\.)`)
	example   = regexp.MustCompile(`(?i)your|xxx|\.\.\.|example|placeholder|^(none|null|true|false|str|string)$`)
)

func (s *search) isExample(value string) bool {
	return reference.MatchString(value) || s.inContent && example.MatchString(value)
}

var percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// isStrong tells a password that is in use from those that examples are written with, and from a link to reset one.
func isStrong(value string) bool {
	if scheme, rest, _ := strings.Cut(value, " "); isScheme(scheme) {
		value = rest
	}
	word := percentEscape.ReplaceAllString(value[:valueBytes.end(value, 0)], "%")
	return (len(word) >= 16 || looksRandom(word, 10)) && !strings.Contains(word, "://")
}

func isCount(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return text == "" || err == nil && len(text) <= 10
}

// looksRandom tells a generated value from a word, a variable or an expression.
func looksRandom(text string, shortest int) bool {
	return len(text) >= shortest && strings.ContainsAny(text, "0123456789") && !strings.ContainsAny(text, " ([{") && !isCount(text)
}

// quotedAt returns the inside and the end of a string. The backslashes before its opening quote tell how
// often it was escaped, and so which quote closes it.
func quotedAt(text string, at int) (inside match, end int, isString bool) {
	open := len(text) - len(strings.TrimLeft(text[at:], `\`))
	if open == len(text) || !isQuote(text[open]) {
		return match{}, 0, false
	}
	escapes, run := open-at, 0
	for i := open + 1; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			run++
		case text[i] == text[open] && run%(2*escapes+2) == escapes:
			return match{open + 1, i - escapes}, i + 1, true
		case text[i] == '\n', text[i] == '"' && run < max(escapes, 1) && i+1 < len(text) && strings.IndexByte(",]}", text[i+1]) >= 0:
			return match{open + 1, i - run}, i, true // the line or the enclosing string ends first
		default:
			run = 0
		}
	}
	return match{open + 1, len(text)}, len(text), true
}

var headerLine = regexp.MustCompile(`(?m)^([\w.-]+)[ \t]*[:=][ \t]*([^\r\n]+)`)

// findHeaders finds the credentials among headers that were recorded as lines of one string.
func findHeaders(found []match, text string) []match {
	for _, at := range headerLine.FindAllStringSubmatchIndex(text, -1) {
		if kind, _ := namingOf(text[at[2]:at[3]]); kind != namesNothing && kind < namesAnyKey {
			found = append(found, match{at[4], at[5]})
		}
	}
	return found
}
