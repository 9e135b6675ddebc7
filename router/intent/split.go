package intent

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lenscol/lenscol/router/prose"
)

// listIntro ends an instruction whose colon introduces labels or fields, not the material.
var listIntro = regexp.MustCompile(`(?i)\b(?:one of(?: these| the following)?|labels?|categories|classes|options|fields?|keys?|as|into)\s*$`)

// textIntro is the heading that often stands before the material.
var textIntro = regexp.MustCompile(`(?i)^(?:text|input|message|review|ticket|content|document|article|json|html)\s*:\s+`)

// split cuts a task at the first colon, line break or sentence end that can close an instruction.
func split(text string) (instruction, material string) {
	inList, inQuote := false, false
	for i := 0; i < len(text); i++ {
		next := byte(' ')
		if i+1 < len(text) {
			next = text[i+1]
		}
		atGap := next == ' ' || next == '\n'
		switch c := text[i]; {
		case c == '"':
			inQuote = !inQuote
			continue
		case inQuote && c != '\n':
			continue
		case (c == '{' || c == '<') && i > 0 && text[i-1] == ' ' && next != ' ' && suggest(text[:i]) == Extract:
			return strings.TrimRight(text[:i], ": "), text[i:]
		case c == ':' && atGap && !inList && listIntro.MatchString(text[max(0, i-32):i]):
			inList = true
			for i+1 < len(text) && (text[i+1] == '\n' || text[i+1] == ' ') {
				i++
			}
			continue
		case c == '\n' && inList && strings.HasPrefix(text[i+1:], "- "):
			continue
		case c == ':' && (atGap || next == '"' || next == '{' || next == '<'), c == '\n':
		case c == ':' && next != '/' && (next < '0' || next > '9') && !strings.Contains(text[:i], "://"):
		case (c == '.' || c == '?') && atGap:
		default:
			continue
		}
		rest := strings.TrimSpace(text[i+1:])
		if continues(rest, text[i] == ':') {
			inList = false
			continue
		}
		return strings.TrimSpace(text[:i]), unquote(textIntro.ReplaceAllString(rest, ""))
	}
	return text, ""
}

var continuation = regexp.MustCompile(`(?i)^(?:(?:labels?|categories|classes|fields?|keys?)\s*:|(?:use|keep it|answer|reply|respond|return|output) (?:only|with|in|as|to|at most|under|one|json)\b[^\n]{0,80}?[.:\n])`)

// request opens a sentence that asks for more. After a colon, it could as well open the text.
var request = regexp.MustCompile(`(?i)^(?:(?:and|then|also|next|please|briefly),? )*(?:translate|summari[sz]e (?:it|them)|explain|justify|say why|` +
	`give (?:a |your |the )?reason|focus on|(?:only|do not|don['’]t) (?:include|mention|list|cover)|include only|leave out|omit|exclude|make it|write it|format|sort)\b`)

// continues reports whether the instruction goes on in what follows its first sentence.
func continues(rest string, afterColon bool) bool {
	rest = prose.Clip(rest, 128)
	return continuation.MatchString(rest) || !afterColon && request.MatchString(rest)
}

var quotePairs = [][2]string{{`"""`, `"""`}, {`"`, `"`}, {"“", "”"}, {"'", "'"}, {"‘", "’"}, {"«", "»"}}

func unquote(text string) string {
	if strings.HasPrefix(text, "```") && strings.HasSuffix(text, "```") {
		return prose.Unfence(text)
	}
	for _, pair := range quotePairs {
		inner, opened := strings.CutPrefix(text, pair[0])
		if inner, closed := strings.CutSuffix(inner, pair[1]); opened && closed && !strings.Contains(inner, pair[1]) {
			return strings.TrimSpace(inner)
		}
	}
	return text
}

var quotation = regexp.MustCompile(`"([^"]+)"|“([^”]+)”|«([^»]+)»|(?:^|\s)'(.+?)'(?:\s|[.,?]|$)`)

// quoted returns the longest quotation in an instruction that is not one of the names.
func quoted(instruction string, names ...[]string) string {
	longest := ""
	for _, m := range quotation.FindAllStringSubmatch(instruction, -1) {
		if inner := m[1] + m[2] + m[3] + m[4]; len(inner) > len(longest) && !slices.Contains(slices.Concat(names...), inner) {
			longest = inner
		}
	}
	return longest
}

// cutSchema takes out the JSON Schema that follows the word "schema".
func cutSchema(text string) (rest, schema string) {
	const near = 32
	at := max(strings.Index(text, "schema"), strings.Index(text, "Schema"))
	if at < 0 {
		return text, ""
	}
	open := strings.IndexByte(text[at:min(at+near, len(text))], '{')
	if open < 0 {
		return text, ""
	}
	var value map[string]json.RawMessage
	decoder := json.NewDecoder(strings.NewReader(text[at+open:]))
	if decoder.Decode(&value) != nil || value["type"] == nil && value["properties"] == nil {
		return text, ""
	}
	end := at + open + int(decoder.InputOffset())
	after := strings.TrimPrefix(strings.TrimLeft(text[end:], " \n"), "```")
	if !strings.HasPrefix(after, ":") {
		after = text[end:][:min(1, len(text)-end)] + after
	}
	return strings.TrimSpace(text[:at+len("schema")] + after), text[at+open : end]
}

// choices finds the lettered options of a question, and whether most of them hold a figure.
func choices(text string) (letters string, numeric bool) {
	figures := 0
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(line, " \t(")
		if len(line) < 3 || strings.IndexByte(".):", line[1]) < 0 || line[2] != ' ' {
			continue
		}
		letter := byte(unicode.ToUpper(rune(line[0])))
		if letter == 'A' {
			letters, figures = "", 0
		}
		if letter <= 'Z' && int(letter) == 'A'+len(letters) {
			letters += string(letter)
			if strings.ContainsFunc(line, unicode.IsDigit) {
				figures++
			}
		}
	}
	if len(letters) < 2 {
		return "", false
	}
	return letters, 2*figures > len(letters)
}
