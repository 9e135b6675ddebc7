package turn

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

type timedScore struct {
	Score
	at int64
}

func (t *Tally) noteScores(n *node) {
	for i, score := range n.facts.Scores {
		if t.scores == nil {
			t.scores = map[string]timedScore{}
		}
		next := timedScore{score, max(n.facts.Start, n.facts.End) + int64(i)} // within a record the last stands
		last, known := t.scores[score.Name]
		if !known || cmp.Or(cmp.Compare(next.at, last.at), cmp.Compare(scoreText(score), scoreText(last.Score))) > 0 {
			t.scores[score.Name] = next
		}
	}
}

// latestScores also returns them as one line, such as "helpful: 1, tone: warm".
func (t *Tally) latestScores() (scores []Score, line string) {
	if len(t.scores) == 0 {
		return nil, ""
	}
	for _, latest := range t.scores {
		scores = append(scores, latest.Score)
	}
	slices.SortFunc(scores, func(a, b Score) int { return cmp.Compare(a.Name, b.Name) })
	scores = scores[:min(len(scores), limits.NamesPerTurn)]
	texts := make([]string, len(scores))
	for i, score := range scores {
		switch text := scoreText(score); {
		case text == "":
			texts[i] = score.Name
		case score.Name == dialect.FeedbackName:
			texts[i] = text
		default:
			texts[i] = score.Name + ": " + text
		}
	}
	return scores, dialect.Clip(strings.Join(texts, ", "), limits.TextLength)
}

func scoreText(score Score) string {
	if !score.HasValue {
		return score.Label
	}
	value := strconv.FormatFloat(score.Value, 'g', -1, 64)
	if score.Label == "" {
		return value
	}
	return score.Label + " (" + value + ")"
}
