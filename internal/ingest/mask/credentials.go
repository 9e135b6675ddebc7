package mask

import (
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
)

// reach is how far from its anchor a finder looks before it knows whether there is a credential.
const reach = 128

// search finds the credentials in one text.
type search struct {
	text string
	// inContent spares what source code and documentation write under a credential's name.
	inContent bool
	found     []match
	// searched is past the last credential that was found, and past its anchor.
	searched int
}

func (s *search) add(from, to int) { s.found = append(s.found, match{from: from, to: to}) }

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
	alphanumeric  = alphanumericOr("")
	keyBytes      = alphanumericOr("-_")
	tokenBytes    = alphanumericOr("-_.~+/=")
	pathBytes     = alphanumericOr("-_:/")
	nameBytes     = alphanumericOr("-_.")
	valueBytes    = printableBut("\"'`\\&,;)]}>")
	passwordBytes = printableBut("\"'`\\,;")
	userBytes     = printableBut("\"'`\\/?#,<>")
	lineBytes     = setOf(func(b byte) bool { return b >= ' ' && b != '\\' && b != '`' && !isQuote(b) })
	hexDigits     = setOf(func(b byte) bool { return isDigit(b) || b >= 'a' && b <= 'f' })
	backslashes   = setOf(func(b byte) bool { return b == '\\' })
	blanks        = setOf(func(b byte) bool { return b == ' ' || b == '\t' })
	spaces        = setOf(func(b byte) bool { return b <= ' ' })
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
	add("sk- nvapi- tvly- glpat- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- lsv2_ pcsk_ github_pat_ tgp_v1_ jina_ GOCSPX-", &keyBytes, 20)
	add("ya29.", &tokenBytes, 20)
	add("bedrock-api-key-", &tokenBytes, 40)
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

// databricksToken finds "dapi" and 32 hexadecimal digits, which start at a place.
func (s *search) databricksToken(at int) {
	const digits = 32
	if from := at - len("dapi"); strings.HasSuffix(s.text[:at], "dapi") && startsWord(s.text, from) &&
		hexDigits.near(s.text, at)-at >= digits {
		s.add(from, keyBytes.end(s.text, at))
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

// scheme finds what follows "Bearer " or "Basic ", and Bedrock's API keys by their capital B.
func (s *search) scheme(at int) {
	token := func(from int) string { return s.text[from:tokenBytes.near(s.text, from)] }
	from := at
	switch rest := s.text[at:]; {
	case strings.HasPrefix(rest, "Bearer ") && looksRandom(token(at+len("Bearer ")), 8):
		from += len("Bearer ")
	case strings.HasPrefix(rest, "Basic ") && s.isLogin(token(at+len("Basic "))):
		from += len("Basic ")
	case strings.HasPrefix(rest, "BSKQmVkcm9ja") && at > 0 && s.text[at-1] == 'A':
		from--
	default:
		return
	}
	s.add(from, tokenBytes.end(s.text, from))
}

// isLogin tells user:password in base64 from the next word of a sentence.
func (s *search) isLogin(encoded string) bool {
	login, err := base64.StdEncoding.DecodeString(encoded)
	_, password, _ := strings.Cut(string(login), ":")
	return err == nil && len(encoded) >= 12 && !strings.ContainsFunc(string(login), func(r rune) bool { return r < ' ' || r > '~' }) &&
		s.isSecret(password, namesPassword, asArgument)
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
	s.webhook(from)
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
	case hasPassword && s.isSecret(password[:min(len(password), reach/4)], namesPassword, asArgument):
		s.add(from+len(user)+1, from+end)
	case password == "" && looksRandom(user, 16):
		s.add(from, from+len(user))
	}
}

// secretPaths start the URLs whose path is the credential.
var secretPaths = [...]string{"hooks.slack.com/services/", "discord.com/api/webhooks/", "api.telegram.org/bot"}

func (s *search) webhook(host int) {
	for _, start := range secretPaths {
		from := host + len(start)
		if !strings.HasPrefix(s.text[host:], start) {
			continue
		}
		if path := s.text[from:pathBytes.near(s.text, from)]; looksRandom(path, 32) && !s.isExample(path) {
			s.add(from, pathBytes.end(s.text, from))
		}
	}
}

// assignment finds a value after a telling name and a colon or an equals sign: in JSON, a printed dict, a header,
// a URL's query, a flag, the environment or a message.
func (s *search) assignment(at int) {
	text, end := s.text, nameEnd(s.text, at)
	kind, words := namingOf(text[max(0, end-reach/2):end])
	if kind == namesNothing || kind == namesHeaders {
		if end >= len("value") && text[end-len("alue"):end] == "alue" {
			s.namedValue(end-len("value"), at)
		}
		return
	}
	start := nameBytes.start(text, max(0, end-reach/2)+words)
	name := text[start:end]
	if s.inContent && kind == namesToken && isCursor(name) {
		return
	}
	isMember := text[at] == ':' && (strings.ContainsAny(text[end:at], `"'`) || strings.HasSuffix(text[:at], codedQuote))
	if isMember {
		if kind == namesAnyKey && endsInWords(name, "token") && s.quotesRandom(spaces.near(text, at+1)) {
			kind = namesToken
		}
		s.member(name, text[end:at], spaces.near(text, at+1), kind)
		return
	}
	from := blanks.near(text, at+1)
	tight := text[at] == '=' && end == at && from == at+1
	inQuery := tight && start > 0 && (text[start-1] == '?' || text[start-1] == '&' || strings.HasPrefix(name, "u0026"))
	// Only a program's own text has a variable where the value could be.
	how := asWord
	isVariable := tight && (name[0] == '-' || name == strings.ToUpper(name) && !s.isPassedInCall(start, from))
	switch {
	case inQuery:
		how = asParameter
	case isVariable, tight && inConnectionString(text[:start], kind):
		how = asArgument
	}
	inside, _, isString := quotedAt(text[:min(len(text), from+8)], from)
	if kind == namesAnyKey && how >= asArgument {
		valueAt := max(from, inside.from)
		kind = s.argumentNaming(name, text[valueAt:valueBytes.near(text, valueAt)], inQuery, isVariable)
	}
	if isString && tight && how == asWord && name != "accesskey" && s.inTag(start) { // that one is HTML's shortcut
		s.stated(name, from, kind)
		return
	}
	if isString {
		// A program passes SECRET_KEY='abc' just as a shell does.
		if how == asWord && !s.inContent || how == asArgument && endsInWords(name, "key") {
			how = asLiteral
		}
		s.quotedValues(from, kind, how)
		return
	}
	if text[at] == ':' && endsInWords(name, "cookie") && s.cookies(from) {
		return
	}
	if endsInWords(name, "authorization") {
		if scheme := alphanumeric.near(text, from); scheme > from && scheme < len(text) && text[scheme] == ' ' && isScheme(text[from:scheme]) {
			from, how = scheme+1, asLiteral
		}
	}
	s.bareValue(from, kind, how)
}

// nameEnd steps back from a colon or an equals sign over spaces, and over a quote however it is escaped.
func nameEnd(text string, at int) int {
	end := at
	if end > 0 && text[end-1] == '2' && strings.HasSuffix(text[:end], `\`+codedQuote) {
		end -= len(codedQuote)
	}
	for end > 0 && at-end < 16 && text[end-1] <= '\\' && (text[end-1] == ' ' || text[end-1] == '\\' || isQuote(text[end-1])) {
		end--
	}
	return end
}

// isPassedInCall tells settings(SECRET_KEY=fallback) in a program from a shell's variable.
func (s *search) isPassedInCall(name, value int) bool {
	end := nameBytes.near(s.text, value)
	return s.inContent && strings.HasSuffix(s.text[:name], "(") && end > value && end < len(s.text) && (s.text[end] == ')' || s.text[end] == ',')
}

// cookies finds the whole of a Cookie header, as the session's need not be the first in it.
func (s *search) cookies(from int) bool {
	equals := nameBytes.near(s.text, from)
	found := equals > from && strings.HasPrefix(s.text[equals:], "=") && !s.isExample(s.text[equals+1:valueBytes.near(s.text, equals+1)])
	if found {
		s.add(from, lineBytes.end(s.text, from))
	}
	return found
}

// inConnectionString takes what stands before a name: "Uid=sa;", or "user=app " as PostgreSQL has it.
func inConnectionString(before string, kind naming) bool {
	previous, spaced := strings.CutSuffix(before, " ")
	if !spaced {
		return strings.HasSuffix(before, ";")
	}
	start := nameBytes.start(previous, len(previous))
	return kind == namesPassword && start < len(previous) && strings.HasSuffix(previous[:start], "=")
}

// argumentNaming reads a name such as TOKEN, OPENAI_KEY or Pwd by the value that a URL, a flag or the environment gives it.
func (s *search) argumentNaming(name, value string, inQuery, isVariable bool) naming {
	switch {
	case inQuery && (!s.inContent || looksRandom(value, 8)):
		return namesToken
	case strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~") || strings.HasPrefix(value, "."): // a key's file, or the shell's PWD
		return namesAnyKey
	case (endsInWords(name, "pwd") || endsInWords(name, "pass")) && !isCount(value) && !strings.HasPrefix(name, "PWD"):
		return namesPassword
	case isVariable && (looksRandom(value, 16) && !strings.ContainsAny(value, ":./") || endsInWords(name, "token") && looksRandom(value, 8)):
		return namesToken
	}
	return namesAnyKey
}

func isScheme(word string) bool {
	return strings.EqualFold(word, "bearer") || strings.EqualFold(word, "basic") || strings.EqualFold(word, "token")
}

// isCursor reports the name under which a tool's result says where its next page starts.
func isCursor(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "next") || strings.Contains(name, "page") || strings.Contains(name, "continuation")
}

func (s *search) bareValue(from int, kind naming, how usage) {
	if !s.isSecret(s.text[from:valueBytes.near(s.text, from)], kind, how) {
		return
	}
	if kind == namesPassword && how == asArgument {
		s.add(from, passwordEnd(s.text, from))
	} else {
		s.add(from, valueBytes.end(s.text, from))
	}
}

// passwordEnd reads on through the escapes that JSON has for & and for letters beyond ASCII.
func passwordEnd(text string, at int) int {
	for {
		at = passwordBytes.end(text, at)
		escaped := backslashes.near(text, at)
		if escaped == at || !strings.HasPrefix(text[escaped:], "u0") {
			return at
		}
		at = escaped
	}
}

// quotesRandom tells what a sign-in returns under "token" from a token of a model's text.
func (s *search) quotesRandom(at int) bool {
	text := s.text[:min(len(s.text), at+reach/2)]
	value, _, _ := quotedAt(text, at)
	return looksRandom(text[value.from:value.to], 24)
}

// quotedValues finds the insides of a string, or of a list of them, which may be cut short or be inside another string.
func (s *search) quotedValues(at int, kind naming, how usage) {
	rest, inList := strings.CutPrefix(s.text[at:], "[")
	for more := true; more; more = more && inList {
		value, end, isString := quotedAt(s.text, spaces.near(s.text, len(s.text)-len(rest)))
		if !isString {
			return
		}
		if s.isSecret(s.text[value.from:min(value.to, value.from+reach/2)], kind, how) {
			s.found = append(s.found, value)
		}
		rest, more = strings.CutPrefix(s.text[end:], ",")
	}
}

// usage is how a value is written, and so how sure it is to be in use.
type usage uint8

const (
	// asWord may be a variable, or the next word of a sentence.
	asWord usage = iota
	// asLiteral is surely a value, but as often that of a test or an example.
	asLiteral
	// asData is in JSON or XML, which tools take and return.
	asData
	// asArgument is in a command line, the environment, a connection string or a URL's login.
	asArgument
	// asParameter is in a URL's query, where & ends it.
	asParameter
)

// isSecret judges the start of a value.
func (s *search) isSecret(value string, kind naming, how usage) bool {
	switch {
	case value == "" || s.isExample(value):
		return false
	case kind == namesPassword && s.inContent && !isStrong(value) && (how < asData || standsForPassword(value)):
		return false
	case kind == namesPassword && s.inContent && how == asData && isLabel(value):
		return false
	case kind == namesAnyKey:
		return !s.inContent && how != asWord && looksRandom(value, 32)
	case kind == namesToken && isCount(value):
		return false
	case how != asWord:
		return !s.inContent || strings.Count(value, " ") < 2 // more is a description
	}
	return looksRandom(value, 6)
}

var (
	// reference is a variable, a template's field, or what was masked before.
	reference = regexp.MustCompile(`^(\w+ )?([$%]\W|\$[A-Z_]+$|%s|[{<]|\[[A-Z_]+\]?|\*\*\*|\.\.\.)`)
	example   = regexp.MustCompile(`(?i)^\(|your|xxx|\.\.\.|example|placeholder|^(none|null|true|false|str|string|\$[a-z_]+)$`)
)

func (s *search) isExample(value string) bool {
	return reference.MatchString(value) || s.inContent && example.MatchString(value)
}

var percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

var passwordStandIn = regexp.MustCompile(`^((?i:p[a@]ss\W?(word|wd)?|pwd|secret)|[a-z]{1,4}(\W[a-z]{0,4})?)$`)

// standsForPassword reports what documentation writes in a password's place, as in user:pass@host. One or
// two very short words, such as foo or clef, are that in any language.
func standsForPassword(value string) bool {
	return passwordStandIn.MatchString(percentEscape.ReplaceAllString(value, "%"))
}

// isStrong tells a password that is in use from those that examples are written with, and from a link to reset one.
func isStrong(value string) bool {
	if scheme, rest, _ := strings.Cut(value, " "); isScheme(scheme) {
		value = rest
	}
	word := percentEscape.ReplaceAllString(value[:passwordBytes.end(value, 0)], "%")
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
	if open > at && strings.HasPrefix(text[open:], codedQuote) {
		return codedString(text, text[at:open+len(codedQuote)], open+len(codedQuote))
	}
	if open == len(text) || !isQuote(text[open]) {
		return match{}, 0, false
	}
	escapes, run := open-at, 0
	for i := open + 1; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			run++
		case text[i] == text[open] && run%(2*escapes+2) == escapes:
			return match{from: open + 1, to: i - escapes}, i + 1, true
		case text[i] == '\n', text[i] == '"' && run < max(escapes, 1) && i+1 < len(text) && strings.IndexByte(",]}", text[i+1]) >= 0:
			return match{from: open + 1, to: i - run}, i, true // the line or the enclosing string ends first
		default:
			run = 0
		}
	}
	return match{from: open + 1, to: len(text)}, len(text), true
}

// codedQuote follows the backslash where .NET writes JSON inside a string.
const codedQuote = "u0022"

// codedString is quotedAt for a string whose inside starts at a place, and ends at the next such quote.
func codedString(text, quote string, from int) (inside match, end int, isString bool) {
	for at := from; at < len(text); at++ {
		switch {
		case text[at] == '"': // the enclosing string ends first
			return match{from: from, to: from + len(strings.TrimRight(text[from:at], `\`))}, at, true
		case text[at-1] != '\\' && strings.HasPrefix(text[at:], quote):
			return match{from: from, to: at}, at + len(quote), true
		}
	}
	return match{from: from, to: len(text)}, len(text), true
}

var headerLine = regexp.MustCompile(`(?m)^([\w.-]+)[ \t]*[:=][ \t]*([^\r\n]+)`)

// findHeaders finds the credentials among headers that were recorded as lines of one string.
func findHeaders(found []match, text string) []match {
	for _, at := range headerLine.FindAllStringSubmatchIndex(text, -1) {
		if kind, _ := namingOf(text[at[2]:at[3]]); kind != namesNothing && kind < namesAnyKey {
			found = append(found, match{from: at[4], to: at[5]})
		}
	}
	return found
}
