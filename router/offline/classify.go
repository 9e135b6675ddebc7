package offline

import (
	"context"
	_ "embed" // the cues
	"strings"

	"github.com/lenscol/lenscol/router/backend"
	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
)

// cueList has a line for each common label: its names, a colon, and words that speak for it.
//
//go:embed cues.txt
var cueList string

// cues maps a label's stems to the stems that speak for it.
var cues = func() map[string]map[string]bool {
	byLabel := map[string]map[string]bool{}
	for line := range strings.Lines(cueList) {
		names, words, _ := strings.Cut(line, ":")
		for name := range strings.SplitSeq(names, ",") {
			byLabel[labelKey(name)] = prose.SetOf(prose.Terms(words))
		}
	}
	return byLabel
}()

func labelKey(label string) string { return strings.Join(prose.Terms(label), " ") }

var (
	negations = prose.Set("not no never t without hardly nothing neither nor non")
	opposites = map[string]string{"positive": "negative", "negative": "positive"}
)

// classifier counts the words that speak for each label: its own, and those of the cue list.
type classifier struct{}

func (classifier) Declines(spec *intent.Spec) string {
	if len(spec.Labels) == 0 {
		return `the task lists no labels, as in "Classify as a, b or c: text"`
	}
	return spec.Beyond()
}

func (classifier) Call(_ context.Context, request backend.Request) (backend.Reply, error) {
	stated, denied := stems(request.Spec.Material)
	best, bestScore, runnerUp := "", 0, 0
	for _, label := range request.Spec.Labels {
		// Nothing in a text speaks for "not spam": only the lack of something does.
		if words := prose.Words(label); len(words) == 0 || negations[words[0]] {
			continue
		}
		own, score := prose.SetOf(prose.Terms(label)), 0
		speakFor, speakAgainst := cues[labelKey(label)], cues[labelKey(opposites[strings.ToLower(label)])]
		for _, stem := range stated {
			if own[stem] || speakFor[stem] {
				score++
			}
		}
		for _, stem := range denied {
			if speakAgainst[stem] {
				score++
			}
		}
		if score > bestScore {
			best, bestScore, runnerUp = label, score, bestScore
		} else {
			runnerUp = max(runnerUp, score)
		}
	}
	if bestScore == 0 || bestScore < 2*runnerUp {
		return backend.Reply{}, backend.Abstain("no label stands out by the words that it knows")
	}
	return backend.Reply{Text: best}, nil
}

// stems returns the distinct stems of a text, apart from those that closely follow a negation in their clause.
func stems(text string) (stated, denied []string) {
	const reach = 3
	for clause := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(".,;:!?\n", r) }) {
		negated := 0
		for _, word := range prose.Words(clause) {
			switch {
			case negations[word]:
				negated = reach
			case negated > 0:
				denied, negated = append(denied, prose.Stem(word)), negated-1
			default:
				stated = append(stated, prose.Stem(word))
			}
		}
	}
	return prose.Distinct(stated), prose.Distinct(denied)
}
