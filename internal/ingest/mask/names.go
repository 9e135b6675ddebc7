package mask

import "strings"

// naming is what a key, a flag or a member's name says of its value.
type naming uint8

const (
	namesNothing naming = iota
	// namesCredential holds one, whatever it looks like.
	namesCredential
	// namesPassword does too, but examples and tests are full of made-up ones.
	namesPassword
	// namesToken holds a credential or a count.
	namesToken
	// namesAnyKey is "key" or "token" alone, which name cache entries and log-probabilities as often.
	namesAnyKey
	namesHeaders
)

type lastWords struct {
	spelling string
	naming   naming
}

// endings files the last words of telling names by their last two letters, and so dismisses most names in one step.
var endings = func() (table [32 * 32][]lastWords) {
	for kind, spellings := range []string{
		namesCredential: "apikey accesskey accountkey privatekey subscriptionkey masterkey keyprovided clientsecret apisecret " +
			"apitoken authtoken accesstoken refreshtoken idtoken bearertoken sessiontoken securitytoken",
		namesPassword: "authorization cookie cookies password pgpassword passwd passphrase secret secretkey credential credentials connectionstring",
		namesToken:    "token",
		namesAnyKey:   "key sig signature pwd pass",
		namesHeaders:  "headers",
	} {
		for spelling := range strings.FieldsSeq(spellings) {
			table[ending(spelling)] = append(table[ending(spelling)], lastWords{spelling, naming(kind)})
		}
	}
	return table
}()

// ending ignores letter case.
func ending(name string) int {
	if len(name) < 2 {
		return 0
	}
	return int(name[len(name)-2]&31)<<5 | int(name[len(name)-1]&31)
}

// namingOf reads the name that a text ends in, and returns where its last words start.
func namingOf(text string) (naming, int) {
	for _, last := range endings[ending(text)] {
		if at, found := cutWords(text, last.spelling); found {
			if last.naming == namesToken {
				return tokenNaming(text[:at]), at
			}
			return last.naming, at
		}
	}
	return namesNothing, 0
}

// tokenNaming takes what stands before the word "token".
func tokenNaming(before string) naming {
	before = strings.TrimRight(before, "_-")
	if before == "" || !isLetter(before[len(before)-1]) && !isDigit(before[len(before)-1]) {
		return namesAnyKey
	}
	// These time or price a model's tokens, or are tokens of its vocabulary.
	for _, word := range [...]string{"first", "last", "per", "input", "output", "inter", "bos", "eos", "pad", "unk", "sep", "cls", "stop"} {
		if endsInWords(before, word) {
			return namesNothing
		}
	}
	return namesToken
}

// endsInWords reports that a key's last words have that spelling, however they are joined and capitalised.
func endsInWords(key, spelling string) bool {
	_, found := cutWords(key, spelling)
	return found
}

func cutWords(key, spelling string) (at int, found bool) {
	at = len(key)
	for i := len(spelling) - 1; i >= 0; i-- {
		if at--; at > 0 && isSeparator(key[at]) {
			at--
		}
		if at < 0 || key[at]|0x20 != spelling[i] {
			return 0, false
		}
	}
	return at, at == 0 || !isLetter(key[at-1]) || key[at] <= 'Z' && key[at-1] >= 'a' || at >= 2 && key[at-2] == '\\'
}

func isSeparator(b byte) bool { return b == '_' || b == '-' || b == '.' || b == ' ' }
func isLetter(b byte) bool    { return b|0x20 >= 'a' && b|0x20 <= 'z' }
func isDigit(b byte) bool     { return b >= '0' && b <= '9' }
func isQuote(b byte) bool     { return b == '"' || b == '\'' }

// isID reports a key whose values must stay apart when they are masked.
func isID(key string) bool {
	return endsInWords(key, "id") || endsInWords(key, "user") || endsInWords(key, "session") || key == "user.email"
}
