package mask

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// member finds the value of a member of JSON or of a printed dict. quote is what closes its name.
func (s *search) member(name, quote string, from int, kind naming) {
	quote = strings.TrimSpace(quote)
	digits := decimalDigits.near(s.text, from)
	switch {
	case digits == from:
		s.stated(name, from, kind)
	case digits-from >= len("1234") && isPasswordName(name) && digits < len(s.text) && strings.IndexByte(",} \r\n\\", s.text[digits]) >= 0:
		s.found = append(s.found, match{from, digits, quote})
	}
}

// stated finds the quoted value that data gives a name.
func (s *search) stated(name string, from int, kind naming) {
	kind, how := dataUsage(name, kind)
	// Under a password's name, a list is what a form says is wrong with one.
	if how == asData && strings.HasPrefix(s.text[from:], "[") {
		how = asLiteral
	}
	s.quotedValues(from, kind, how)
}

// dataUsage takes the word of data that a value is a password, however weak. "Cookie" and "credentials" name settings too.
func dataUsage(name string, kind naming) (naming, usage) {
	if isPasswordName(name) {
		return namesPassword, asData
	}
	return kind, asLiteral
}

func isPasswordName(name string) bool {
	for _, word := range [...]string{"password", "passwd", "passphrase", "secret", "secretkey"} {
		if at, found := cutWords(name, word); found {
			return !isAboutPassword.MatchString(name[:at])
		}
	}
	return false
}

// isAboutPassword matches the start of a name such as forgotPassword or has_secret.
var isAboutPassword = regexp.MustCompile(`(?i)(^|[^a-z])(forgot|reset|change|show|hide|invalid|wrong|is|has|use|requires?|needs?|ask|enter|remember)[-_.]?$`)

var passwordWord = regexp.MustCompile(`(?i)^(passwor[dt]|contraseña|senha|wachtwoord|lösenord|hasło|пароль|密码|密碼|パスワード|비밀번호|required|optional|hidden|redacted|(my|some|the|a|test|fake|dummy)\W*_?(password|secret))\W?$`)

var packageVersion = regexp.MustCompile(`^[~^]?\d+\.\d+\.\d+$`)

// isLabel reports what a form, a translation, a schema, a test or a list of packages has under a password's name.
func isLabel(value string) bool {
	isWords := strings.Contains(value, " ") && !strings.ContainsFunc(value, unicode.IsDigit)
	return isWords || utf8.RuneCountInString(value) < 3 || passwordWord.MatchString(value) || packageVersion.MatchString(value)
}

// namePair matches the first half of name="password" value="…", in XML, JSON or a printed dict.
var namePair = regexp.MustCompile(`(?i)\b(?:name|key)[\\"']* ?[:=] ?[\\"']+([\w.:-]+)[\\"']+,?(?:\s|\\+[nrt])*[\\"']*$`)

// namedValue finds a value whose name is the value before it. start is that of the word "value".
func (s *search) namedValue(start, sign int) {
	before := s.text[max(0, start-reach*3/4):start]
	name := strings.TrimRight(before, "\\\"', \t\r\n")
	for trimmed := true; trimmed; { // the line breaks of JSON in a string
		if trimmed = strings.HasSuffix(name, `\n`); trimmed {
			name = strings.TrimRight(name[:len(name)-1], "\\\"', ")
		}
	}
	if kind, _ := namingOf(name); kind != namesNothing && kind < namesAnyKey {
		if found := namePair.FindStringSubmatch(before); found != nil && !isCursor(found[1]) {
			s.stated(found[1], blanks.near(s.text, sign+1), kind)
		}
	}
}

// The brackets of XML are escaped in JSON by Go and .NET, and in HTML.
const (
	opens  = `(?:<|\\+u003[cC]|(?:&|\\+u0026)lt;)`
	closes = `(?:>|\\+u003[eE]|(?:&|\\+u0026)gt;)`
	// attribute has a value in quotes, which may be escaped.
	attribute = `[\w:.-]+=\\*["'][^"'<>]*["']`
	gap       = `(?:\s|\\+[nrt])`
)

var (
	insideTag = regexp.MustCompile(`(?:` + opens + `[\w:.-]+|\s` + attribute + `|=\\*["'][^"'<>]*["'])` + gap + `+$`)
	// openingTag has the element's name, and that which its last attribute gives it.
	openingTag  = regexp.MustCompile(opens + `([\w:.-]+)(?:\s+` + attribute + `)*?(?:\s+(?:name|key)=\\*["']([\w:.-]+)\\*["'])?` + closes + `$`)
	elementText = regexp.MustCompile(`^` + gap + `*(?:` + opens + `!\[CDATA\[)?`)
	textEnd     = regexp.MustCompile(gap + `*(?:` + opens + `/|\]\]` + closes + `)`)
)

// inTag reports that a name which starts at a place is that of an attribute of XML.
func (s *search) inTag(name int) bool {
	return insideTag.MatchString(s.text[max(0, name-reach/2):name])
}

// element finds the text of <password>…</password> or <entry key="password">…</entry>. It is given the end of a tag.
func (s *search) element(from int) {
	tag, ok := cutBracket(s.text[max(0, from-reach):from])
	if !ok {
		return
	}
	// Only a tag with attributes can be a secret's without ending in its name.
	if kind, _ := namingOf(strings.TrimRight(tag, `\"'`)); kind == namesNothing && (!isQuote(tag[len(tag)-1]) || !strings.Contains(tag, "assword")) {
		return
	}
	name := "Password" // of WS-Security, whose type is a URL that puts the name out of reach
	if found := openingTag.FindStringSubmatch(s.text[max(0, from-reach):from]); found != nil && found[2] != "" {
		name = found[2]
	} else if found != nil {
		name = found[1]
	} else if !strings.Contains(tag, "#PasswordText") {
		return
	}
	kind, _ := namingOf(name)
	if kind == namesNothing || kind == namesHeaders || isCursor(name) {
		return
	}
	near := s.text[:min(len(s.text), from+reach-8)]
	opening := elementText.FindString(near[from:])
	from += len(opening)
	// Without an end it is a placeholder, as in "log in with <password> and". A long token's end is out of reach.
	to := tokenBytes.end(s.text, from)
	if end := textEnd.FindStringIndex(near[from:]); end != nil {
		to = from + end[0]
	} else if to < len(near) || len(near) == len(s.text) || len(near)-from < reach/2 {
		return
	}
	value := s.text[from:min(to, from+reach/2)]
	if kind == namesAnyKey && endsInWords(name, "token") && looksRandom(value, 24) {
		kind = namesToken
	}
	isText := strings.HasSuffix(opening, "[") || !hasTag.MatchString(s.text[from:min(to, len(near))])
	if kind, how := dataUsage(name, kind); kind != namesAnyKey && isText && s.isSecret(value, kind, how) {
		s.add(from, to)
	}
}

var hasTag = regexp.MustCompile(opens + `[\w!]`)

// cutBracket returns a text without the bracket that ends it, nor the escaped one that would join its tag's name.
func cutBracket(text string) (tag string, ok bool) {
	for _, bracket := range [...]string{">", `\u003e`, `\u003E`, "&gt;", `\u0026gt;`} {
		if tag, ok = strings.CutSuffix(text, bracket); ok {
			tag = strings.TrimRight(tag, `\`)
			if strings.HasPrefix(bracket, `\u003`) && strings.Contains(tag, `\u003`) {
				tag = tag[min(len(tag), strings.LastIndex(tag, `\u003`)+len(bracket)):]
			}
			return tag, tag != ""
		}
	}
	return "", false
}

var (
	decimalDigits = setOf(isDigit)
	loginBytes    = printableBut("\"'`\\,;<>()[]{}")
	// databaseAddress follows a login in the DSNs of MySQL's drivers, and in a URL that has lost its scheme.
	databaseAddress = regexp.MustCompile(`^(?:(?:tcp[46]?|unix|cloudsql[\w-]*)?\(\S|/\w|(?://)?[\w.-]+:\d{2,5}\b|[a-zA-Z][\w.-]*[a-zA-Z]\d{0,2}/\w|\d+(?:\.\d+){3}/\w|[\w.-]+/\w+\?)`)
	oracleAddress   = regexp.MustCompile(`^(?://)?[\w.-]+:\d{4,5}[/:]\w`)
	oracleCommand   = regexp.MustCompile(`(?i)(?:(?:sqlplus|sqlldr|expdp|impdp)(?: -\w+)* |oracle:\w+:)$`)
	// notUser is a scheme that needs no slashes, or a label before an address.
	notUser = regexp.MustCompile(`(?i)^(?:mailto|sips?|xmpp|acct|npm|jsr|node|pkg|docker|image|ssh|git|github|e?-?mail|from|to|cc|contact)$`)
)

// dataSource finds the password in user:password@tcp(host)/db, user:password@host:3306, and Oracle's user/password@host.
func (s *search) dataSource(at int) {
	start := loginBytes.start(s.text, at)
	login, address := s.text[start:at], s.text[at+1:min(len(s.text), at+reach-8)]
	if strings.Contains(login, "://") || strings.HasPrefix(login, "/") {
		return
	}
	if colon := strings.IndexByte(login, ':'); colon > 0 && !strings.HasPrefix(login, "jdbc:") {
		user := login[nameBytes.start(login, colon):colon]
		if user != "" && isLetter(user[0]) && !strings.Contains(login[:colon], "/") && !notUser.MatchString(user) && !strings.HasPrefix(address, "sha256:") &&
			databaseAddress.MatchString(address) {
			s.loginPassword(start+colon+1, at)
		}
	} else if slash := strings.IndexByte(login, '/'); slash > 0 {
		user := start + nameBytes.start(login, slash)
		if oracleAddress.MatchString(address) || oracleCommand.MatchString(s.text[max(0, user-reach/4):user]) {
			s.loginPassword(start+slash+1, at)
		}
	}
}

func (s *search) loginPassword(from, to int) {
	if s.isSecret(s.text[from:to], namesPassword, asArgument) {
		s.add(from, to)
	}
}
