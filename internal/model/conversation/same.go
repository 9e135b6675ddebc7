package conversation

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// key stands for a part of a message, byte for byte.
type key uint64

type keySet map[key]bool

func keyOf(fields ...string) key {
	digest := xxhash.New()
	for _, field := range fields {
		_, _ = digest.WriteString(field) // a digest takes all that it is given
		_, _ = digest.WriteString("\x00")
	}
	return key(digest.Sum64())
}

func partKey(role string, p dialect.Part) key {
	switch p.Type {
	case dialect.PartToolCall:
		return keyOf(string(p.Type), p.Name, canonical(p.Text))
	case dialect.PartToolResult:
		return keyOf(string(p.Type), p.Text)
	default:
		return keyOf(string(p.Type), role, p.Text, p.URL)
	}
}

// resultKey stands for whatever result a call had, since frameworks respell and shorten results that they resend.
func resultKey(call key) key { return ^call }

func messageKey(messages ...dialect.Message) (sum key) {
	for _, m := range messages {
		for _, p := range m.Parts {
			sum = sum*31 + partKey(m.Role, p)
		}
	}
	return sum
}

// canonical gives JSON one spelling, as frameworks decode arguments and encode them again. Numbers stay as they are.
func canonical(text string) string {
	value := jsontext.Value(dialect.PlainText(text))
	_ = value.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false)) // it leaves any other text as it is
	return string(value)
}

// wording is the text of a question or a reply.
type wording struct{ role, text string }

// wordingsOf returns a message's text in each way that its parts are joined when it is resent.
func wordingsOf(m dialect.Message) (all []wording) {
	for _, separator := range [...]string{"", " ", "\n", "\n\n"} {
		w := wording{m.Role, joinParts(m, separator)}
		if w.text == "" || slices.Contains(all, w) {
			break
		}
		all = append(all, w)
	}
	return all
}

func joinParts(m dialect.Message, separator string) string {
	var texts []string
	for _, p := range m.Parts {
		if p.Type == dialect.PartText && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, separator)
}

// repeats reports a text that only says again all or some of a wording, as a question does without the
// context that it was wrapped in, or a reply without its reasoning.
func repeats(role string, p dialect.Part, wordings []wording) bool {
	return p.Type == dialect.PartText && slices.ContainsFunc(wordings, func(w wording) bool { return w.role == role && quotes(w.text, p.Text) })
}

// quotes reports that a text has another in it, set off from the rest: "-50" does not quote "50".
func quotes(text, quoted string) bool {
	quoted = strings.TrimSpace(quoted)
	setOff := func(at int) bool {
		return at < 0 || at == len(text) || strings.IndexByte(" \t\r\n\"'`<>", text[at]) >= 0
	}
	// Text that repeats itself matches at every byte, so the bytes that are compared are bounded.
	for from, budget := 0, 16*len(text); quoted != "" && budget > 0; budget -= len(quoted) {
		at := strings.Index(text[from:], quoted)
		if at < 0 {
			break
		}
		if from += at + 1; setOff(from-2) && setOff(from-1+len(quoted)) {
			return true
		}
	}
	return false
}

// sharedMessages counts the first messages of two prompts that are the same.
func sharedMessages(a, b []dialect.Message) (count int) {
	for count < min(len(a), len(b)) && a[count].Equal(b[count]) {
		count++
	}
	return count
}

// Repeated counts the first messages of a prompt that are an earlier call's prompt, byte for byte, and then its reply.
func Repeated(earlierPrompt, earlierReply, prompt []dialect.Message) int {
	count := sharedMessages(earlierPrompt, prompt)
	if count < len(earlierPrompt) {
		return count
	}
	replied := keySet{}
	for _, m := range earlierReply {
		replied[partKey(m.Role, dialect.Part{Type: dialect.PartText, Text: joinParts(m, "")})] = true
		for _, p := range m.Parts {
			replied[partKey(m.Role, p)] = true
		}
	}
	for ; count < len(prompt) && prompt[count].Role == dialect.RoleAssistant; count++ {
		if slices.ContainsFunc(prompt[count].Parts, func(p dialect.Part) bool { return !replied[partKey(dialect.RoleAssistant, p)] }) {
			break
		}
	}
	return count
}
