package mask

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// credentialNames are the last words of the keys that hold credentials. "token" and "key" alone
// are not among them: they name counts, log-probabilities and cache entries as often.
var credentialNames = []string{
	"authorization", "cookie", "cookies", "password", "passwd", "passphrase", "secret", "credential", "credentials",
	"apikey", "secretkey", "accesskey", "privatekey", "subscriptionkey", "connectionstring",
	"apitoken", "authtoken", "accesstoken", "refreshtoken", "idtoken", "bearertoken", "sessiontoken", "securitytoken",
}

// endings holds the last two letters of those names and of "headers", and so dismisses most keys in one step.
var endings = func() (table [32 * 32][]string) {
	for _, name := range append(credentialNames, headersName) {
		table[ending(name)] = append(table[ending(name)], name)
	}
	return table
}()

const headersName = "headers"

// ending ignores letter case.
func ending(key string) int {
	if len(key) < 2 {
		return 0
	}
	return int(key[len(key)-2]&31)<<5 | int(key[len(key)-1]&31)
}

// sensitiveName returns the name of endings that a key ends in, or "".
func sensitiveName(key string) string {
	for _, name := range endings[ending(key)] {
		if endsInWords(key, name) {
			return name
		}
	}
	return ""
}

func isCredential(key string) bool {
	name := sensitiveName(key)
	return name != "" && name != headersName
}

func holdsHeaders(key string) bool { return sensitiveName(key) == headersName }

// endsInWords reports that a key's last words spell name, however they are joined and capitalised.
func endsInWords(key, name string) bool {
	at := len(key)
	for i := len(name) - 1; i >= 0; i-- {
		if at--; at > 0 && isSeparator(key[at]) {
			at--
		}
		if at < 0 || key[at]|0x20 != name[i] {
			return false
		}
	}
	return at == 0 || !isLetter(key[at-1]) || key[at] <= 'Z' && key[at-1] >= 'a'
}

func isSeparator(b byte) bool { return b == '_' || b == '-' || b == '.' || b == ' ' }
func isLetter(b byte) bool    { return b|0x20 >= 'a' && b|0x20 <= 'z' }
func isDigit(b byte) bool     { return b >= '0' && b <= '9' }

// recordMayHoldCredential spares nearly every record the walk of its bytes.
func recordMayHoldCredential(r *otlp.Record) bool {
	return mayHoldCredential(r.Attrs) || holdsMap(r.Body) ||
		slices.ContainsFunc(r.Events, func(e otlp.Event) bool { return mayHoldCredential(e.Attrs) }) ||
		slices.ContainsFunc(r.Links, func(l otlp.Link) bool { return mayHoldCredential(l.Attrs) })
}

func mayHoldCredential(attrs otlp.Attrs) bool {
	for i := range attrs {
		if attr := &attrs[i]; sensitiveName(attr.Key) != "" || attr.Value.Type >= otlp.TypeArray && holdsMap(attr.Value) ||
			quotesCredential(attr.Key, attr.Value) {
			return true
		}
	}
	return false
}

func holdsMap(value otlp.Value) bool {
	for item := range value.Items() {
		if item.Type == otlp.TypeMap || item.Type == otlp.TypeArray {
			return true
		}
	}
	return value.Type == otlp.TypeMap
}

// mayQuoteMembers reports a value that opens as JSON or a Python dict does, and is no prompt or other long content.
func mayQuoteMembers(key string, value otlp.Value) bool {
	return (value.Type == otlp.TypeString || value.Type == otlp.TypeBytes) && opensAsJSON(value.Encoded()) &&
		key != otlp.BodyKey && (!dialect.IsContent(key) || dialect.IsSettings(key))
}

func opensAsJSON(text string) bool {
	for i := range len(text) {
		if b := text[i]; b > ' ' {
			return b == '{' || b == '[' || b == '"'
		}
	}
	return false
}

func quotesCredential(key string, value otlp.Value) bool {
	if value.Type != otlp.TypeArray {
		return mayQuoteMembers(key, value) && len(findMembers(value.Encoded())) > 0
	}
	for item := range value.Items() {
		if quotesCredential(key, item) {
			return true
		}
	}
	return false
}

// findMembers finds the strings under a credential's name in JSON or a Python dict, which may be cut
// short or be inside another string.
func findMembers(text string) (found []match) {
	for at := 0; ; {
		colon := strings.IndexByte(text[at:], ':')
		if colon < 0 {
			return found
		}
		name := strings.TrimRight(text[at:at+colon], " ")
		at += colon + 1
		if name == "" || !isQuote(name[len(name)-1]) || !isCredential(strings.TrimRight(name[:len(name)-1], `\`)) {
			continue
		}
		rest := strings.TrimLeft(text[at:], spaces)
		rest, inArray := strings.CutPrefix(rest, "[")
		for more := true; more; more = more && inArray {
			value, end, isString := quotedAt(text, len(text)-len(strings.TrimLeft(rest, spaces)))
			if !isString {
				break
			}
			if value.from < value.to {
				found = append(found, value)
			}
			at = end
			rest, more = strings.CutPrefix(text[end:], ",")
		}
	}
}

const spaces = " \t\r\n"

func isQuote(b byte) bool { return b == '"' || b == '\'' }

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
		default:
			run = 0
		}
	}
	return match{open + 1, len(text)}, len(text), true
}

var headerLine = regexp.MustCompile(`(?m)^([\w.-]+)[ \t]*[:=][ \t]*([^\r\n]+)`)

// maskHeaders masks the credentials among headers that were recorded as one string.
func maskHeaders(text string) string {
	found := findMembers(text)
	for _, at := range headerLine.FindAllStringSubmatchIndex(text, -1) {
		if isCredential(text[at[2]:at[3]]) {
			found = append(found, match{at[4], at[5]})
		}
	}
	return replace(text, found)
}
