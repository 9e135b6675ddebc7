package offline

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
)

// summarizer picks the sentences whose terms are commonest in the text, and discounts the terms of each
// one picked so that the next says something else.
type summarizer struct{}

func (summarizer) Declines(spec *intent.Spec) string {
	if spec.Target != nil || spec.Schema != "" {
		return "it only picks sentences, and cannot change their language or form"
	}
	return spec.Beyond()
}

type sentence struct {
	text   string
	terms  []string
	words  int
	picked bool
}

func (summarizer) Call(_ context.Context, request backend.Request) (backend.Reply, error) {
	spec := request.Spec
	var sentences []sentence
	weights := map[string]float64{}
	for _, text := range prose.Distinct(prose.Sentences(prose.Readable(spec.Material))) {
		terms := prose.Terms(text)
		for _, term := range terms {
			weights[term]++
		}
		sentences = append(sentences, sentence{text: text, terms: prose.Distinct(terms), words: len(strings.Fields(text))})
	}
	if len(sentences) < 2 {
		return backend.Reply{}, backend.Abstain("it picks sentences, and the text has only one")
	}
	const usual, longest = 5, 50
	count := min(cmp.Or(spec.MaxSentences, min(usual, (len(sentences)+2)/3)), longest, len(sentences)-1)
	room := cmp.Or(spec.MaxWords, math.MaxInt)
	for range count {
		best := pick(sentences, weights, room)
		if best == nil {
			break
		}
		best.picked, room = true, room-best.words
		for _, term := range best.terms {
			weights[term] /= 2
		}
	}
	var picked []string
	for _, s := range slices.DeleteFunc(sentences, func(s sentence) bool { return !s.picked }) {
		picked = append(picked, s.text)
	}
	if len(picked) == 0 {
		return backend.Reply{}, backend.Abstain("no sentence of the text is short enough")
	}
	if strings.Contains(strings.ToLower(spec.Instruction), "bullet") {
		return backend.Reply{Text: "- " + strings.Join(picked, "\n- ")}, nil
	}
	return backend.Reply{Text: strings.Join(picked, " ")}, nil
}

func pick(sentences []sentence, weights map[string]float64, room int) (best *sentence) {
	bestScore := 0.0
	for i := range sentences {
		s := &sentences[i]
		if s.picked || s.words > room {
			continue
		}
		score := 0.0
		for _, term := range s.terms {
			score += math.Sqrt(weights[term])
		}
		// The offset keeps headings and fragments down. Openings tend to state the subject.
		const offset = 6
		score *= (1 + 0.5/float64(1+i)) / float64(len(s.terms)+offset)
		if score > bestScore {
			best, bestScore = s, score
		}
	}
	return best
}
