package mask

import (
	"regexp"
	"slices"

	"github.com/lenscol/lenscol/internal/otlp"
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
		if attr := &attrs[i]; sensitiveName(attr.Key) != "" || attr.Value.Type >= otlp.TypeArray && holdsMap(attr.Value) {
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

// A header's name and value, in JSON or a Python dict, and on a line of HTTP.
var (
	quotedHeader = regexp.MustCompile(`([\w.-]+)["']\s*:\s*\[?\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')`)
	headerLine   = regexp.MustCompile(`(?m)^([\w.-]+)[ \t]*[:=][ \t]*([^\r\n]+)`)
)

// maskHeaders masks the credentials among headers that were recorded as one string.
func maskHeaders(text string) string {
	var found []match
	for _, form := range []*regexp.Regexp{quotedHeader, headerLine} {
		for _, at := range form.FindAllStringSubmatchIndex(text, -1) {
			// The value is the last group that matched.
			if isCredential(text[at[2]:at[3]]) {
				found = append(found, match{max(at[4], at[len(at)-2]), max(at[5], at[len(at)-1])})
			}
		}
	}
	return replace(text, found)
}
