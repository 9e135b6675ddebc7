package query

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// bodyReader gives a search a turn's spans in order, without reading a resent history again.
type bodyReader struct {
	renderer dialect.Renderer
	// last holds the latest prompt of each kind of step, and its instructions.
	last map[promptSlot]lastPrompt
}

type lastPrompt struct {
	text      string
	otherTurn bool
}

type promptSlot struct {
	op     dialect.Operation
	system bool
}

// freshBody is a body, less the messages that the one before it had.
type freshBody struct {
	dialect.Body
	// shared is how many of its first bytes were the same, where it does not simply go on from that one.
	shared int
}

// kindError is the kind of a hit in what was said of a failure. It is no content of the Lens API.
const kindError dialect.Kind = "ERROR"

// read returns a span's bodies, documents and errors. Its instructions come before its prompt.
func (r *bodyReader) read(s *turn.Span) ([]freshBody, error) {
	content, err := s.Open()
	if err != nil {
		return nil, publicError(err)
	}
	var bodies []freshBody
	for _, body := range content.BodiesAfter(&r.renderer) {
		if body.System {
			bodies = slices.Insert(bodies, 0, r.trim(s, body))
		} else {
			bodies = append(bodies, r.trim(s, body))
		}
	}
	for _, d := range documentsOf(content) {
		bodies = append(bodies, freshBody{Body: d.Text})
	}
	if s.Facts.Failed || len(content.Record.Events)+len(content.Logs) > 0 {
		for _, text := range content.ErrorTexts() {
			bodies = append(bodies, freshBody{Body: dialect.Body{Kind: kindError, Text: text}})
		}
	}
	return bodies, nil
}

func documentsOf(content *dialect.Content) []dialect.Document {
	switch r := content.Retrieval(); {
	case r == nil:
		return nil
	case r.Summary == nil:
		return r.Documents
	default:
		return append(slices.Clip(r.Documents), *r.Summary)
	}
}

// follow starts the reader after the last prompt of the turn before.
func (r *bodyReader) follow(content *dialect.Content) {
	for _, body := range content.PromptBodies(&r.renderer) {
		r.swap(promptSlot{dialect.OpModel, body.System}, lastPrompt{body.Text, true})
	}
}

func (r *bodyReader) swap(slot promptSlot, next lastPrompt) lastPrompt {
	if r.last == nil {
		r.last = map[promptSlot]lastPrompt{}
	}
	before := r.last[slot]
	r.last[slot] = next
	return before
}

func (r *bodyReader) trim(s *turn.Span, body dialect.Body) freshBody {
	fresh := freshBody{Body: body}
	if body.Kind != dialect.KindPrompt {
		return fresh
	}
	last := r.swap(promptSlot{s.Facts.Op, body.System}, lastPrompt{text: body.Text})
	before := last.text
	shared := dialect.CommonPrefix(before, body.Text)
	switch rest := body.Text[shared:]; {
	case before == body.Text && (body.System || !last.otherTurn): // the same question in another turn is asked anew
		fresh.Text = ""
	case strings.HasPrefix(before, "[") && strings.HasSuffix(before, "}]") && shared == len(before)-1 && strings.HasPrefix(rest, ","):
		fresh.Text = "[" + rest[1:]
	case !last.otherTurn && len(body.Text) >= len(before):
		fresh.shared = shared
	}
	return fresh
}

// fingerprint stands for a text's words. Escaping and spacing, which change when a reply or a tool's
// result is resent as history, leave it the same.
func fingerprint(text string) (hash uint64) {
	end := 0
	words.Each(text, func(word words.Word) {
		if word.End > end {
			hash, end = (hash>>29^hash^word.Hash)*0x9E3779B97F4A7C15, word.End
		}
	})
	return hash
}
