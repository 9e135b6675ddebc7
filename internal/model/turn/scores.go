package turn

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// TimedScore is a score with the time that ranks it among those of its name.
type TimedScore struct {
	Score
	At int64
}

// Replaces reports whether the score stands in place of another of its name, whichever came first.
func (s TimedScore) Replaces(other TimedScore) bool {
	return cmp.Or(cmp.Compare(s.At, other.At), cmp.Compare(scoreText(s.Score), scoreText(other.Score))) > 0
}

// standing holds the latest score under each name.
type standing map[string]TimedScore

func (s standing) note(next TimedScore) {
	if last, known := s[next.Name]; !known || next.Replaces(last) {
		s[next.Name] = next
	}
}

func (t *Tally) noteScores(n *node) {
	for i, score := range n.facts.Scores {
		if t.scores == nil {
			t.scores = standing{}
		}
		t.scores.note(TimedScore{score, max(n.facts.Start, n.facts.End) + int64(i)}) // within a record the last stands
	}
}

// AddScores adds scores from outside the turn's records to a summary that has its Detail. It writes to no slice
// that the summary shares.
func (s *Summary) AddScores(outside []TimedScore) {
	all := standing{}
	for i, score := range s.Scores {
		all.note(TimedScore{score, s.ScoredAt[i]})
	}
	for _, score := range outside {
		all.note(score)
	}
	s.setScores(all)
}

// setScores also writes them as one line, such as "helpful: 1, tone: warm".
func (s *Summary) setScores(all standing) {
	if len(all) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(all))[:min(len(all), limits.NamesPerTurn)]
	s.Scores, s.ScoredAt = make([]Score, len(names)), make([]int64, len(names))
	texts := make([]string, len(names))
	for i, name := range names {
		score := all[name].Score
		s.Scores[i], s.ScoredAt[i] = score, all[name].At
		switch text := scoreText(score); {
		case text == "":
			texts[i] = score.Name
		case score.Name == dialect.FeedbackName:
			texts[i] = text
		default:
			texts[i] = score.Name + ": " + text
		}
	}
	s.Feedback = dialect.Clip(strings.Join(texts, ", "), limits.TextLength)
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
