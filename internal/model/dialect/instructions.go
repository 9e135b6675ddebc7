package dialect

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/zeebo/xxh3"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// DerivedPrompt starts the version of a prompt that was sent with none.
const DerivedPrompt = "auto-"

// knownInstructions remembers the versions of instructions as they were sent, since each call of a conversation
// repeats them. A slot holds the top half of a digest, and then the version.
var knownInstructions [1 << 16]atomic.Uint64

// promptVersion derives one from a model call's instructions, or returns "". It reads no other message.
func (v *view) promptVersion() string {
	sent := v.instructions()
	if sent.Encoded() == "" {
		return ""
	}
	digest := xxh3.HashString(sent.Encoded())
	slot := &knownInstructions[digest%uint64(len(knownInstructions))]
	known := slot.Load()
	if known>>32 != digest>>32 {
		known = digest>>32<<32 | uint64(versionOf(instructionsText(sent)))
		slot.Store(known)
	}
	if uint32(known) == 0 {
		return ""
	}
	return DerivedPrompt + hex.EncodeToString(binary.BigEndian.AppendUint32(nil, uint32(known)))
}

// instructions returns them as they were sent: apart, or as the first message.
func (v *view) instructions() otlp.Value {
	if v.at[fieldSystem] != 0 {
		return v.value(fieldSystem)
	}
	if v.hasList(fieldPrompt) {
		for _, keys := range flattenedInstructions {
			if isInstructionRole(v.attrs.Get(keys[0]).Str()) {
				return first(v.attrs, keys[1:]...)
			}
		}
		return otlp.Value{}
	}
	messages := v.value(fieldPrompt)
	if messages.IsEmpty() {
		messages = v.value(fieldInput)
	}
	for message := range messages.Items() {
		if isInstructionRole(message.Map().Get("role").Str()) {
			return message
		}
		break
	}
	const nearEnd = 96 // a role comes before the text or after it
	message := firstObjectInArray(messages.Str())
	for _, end := range [...]string{message[:min(len(message), nearEnd)], message[max(0, len(message)-nearEnd):]} {
		if strings.Contains(end, `"`+RoleSystem+`"`) || strings.Contains(end, `"`+RoleDeveloper+`"`) {
			return otlp.StringValue(message)
		}
	}
	return otlp.Value{}
}

// flattenedInstructions are the keys of a first message's role, and then those of its text.
var flattenedInstructions = [][]string{
	{"llm.input_messages.0.message.role", "llm.input_messages.0.message.content", "llm.input_messages.0.message.contents.0.message_content.text"},
	{"gen_ai.prompt.0.role", "gen_ai.prompt.0.content"},
}

func isInstructionRole(role string) bool { return role == RoleSystem || role == RoleDeveloper }

// firstObjectInArray returns the first object of an array near the start of some JSON, or "". It hops from quote to
// quote, where a parser would read every byte.
func firstObjectInArray(text string) string {
	const nearStart = 64
	open := strings.IndexByte(text[:min(len(text), nearStart)], '[')
	if text = strings.TrimLeft(text[open+1:], "[ \r\n\t"); open < 0 || !strings.HasPrefix(text, "{") {
		return ""
	}
	for at, depth := 0, 0; at < len(text); at++ {
		switch text[at] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return text[:at+1]
			}
		case '"':
			for escaped := true; escaped; {
				next := strings.IndexByte(text[at+1:], '"')
				if next < 0 {
					return ""
				}
				at += 1 + next
				escaped = (at-len(strings.TrimRight(text[:at], `\`)))%2 == 1
			}
		}
	}
	return ""
}

func instructionsText(sent otlp.Value) string {
	var texts []string
	for _, message := range (Body{Text: sent.Text(), System: true, Kind: KindPrompt}).Messages() {
		if message.IsInstruction() {
			texts = append(texts, message.Text())
		}
	}
	return strings.Join(texts, "\n")
}

// valueKeys are words after which a template puts a value, as in "user: ada" or "today is monday".
var valueKeys = []string{"name", "user", "username", "customer", "date", "day", "time", "today", "id", "email"}

// versionOf digests instructions without what a template fills in: words with a digit, addresses, names inside a
// sentence, and what follows one of valueKeys. It is 0 for no text.
func versionOf(text string) uint32 {
	if text == "" {
		return 0
	}
	kept := make([]byte, 0, len(text))
	for line := range strings.Lines(text) {
		before, key := ".", ""
		for word := range strings.FieldsSeq(line) {
			if before == "is" || before[len(before)-1] == ':' {
				key = strings.ToLower(strings.TrimSuffix(key, ":"))
			} else {
				key = ""
			}
			if !isFilledIn(word, before) && (key == "" || !slices.Contains(valueKeys, key)) {
				kept = append(append(kept, word...), ' ')
			}
			if key = word; word == "is" {
				key = before
			}
			before = word
		}
	}
	return uint32(xxhash.Sum64(kept)) | 1
}

func isFilledIn(word, before string) bool {
	for i := range len(word) {
		if c := word[i]; c-'0' <= 9 || c == '@' || c == ':' && strings.HasPrefix(word[i:], "://") {
			return true
		}
	}
	if word[0] >= 'a' && word[0] <= 'z' {
		return false
	}
	word = strings.TrimFunc(word, unicode.IsPunct)
	initial, _ := utf8.DecodeRuneInString(word)
	if !unicode.IsUpper(initial) || word == "NOT" || len(word) > 4 && word == strings.ToUpper(word) { // shouted, and not a zone or a code
		return false
	}
	endsSentence := strings.IndexByte(".!?-*#", before[len(before)-1]) >= 0 && !slices.Contains([]string{"Mr.", "Ms.", "Mrs.", "Dr."}, before)
	return !endsSentence
}
