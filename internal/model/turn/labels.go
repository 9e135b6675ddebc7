package turn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Label is a name and a value that turns are filtered and grouped by.
type Label = dialect.Label

// labelSet gathers the labels of a turn's records and their resources.
type labelSet struct {
	// taken is how many of the records are in labels, which are sorted and each there once. Summaries share them.
	taken  int
	labels []Label
	// best has the lowest rank so far, plus one, of each of rankedLabels.
	best [len(rankedLabels)]byte
}

// rankedLabels may come in several ways, of which the best counts.
var rankedLabels = [...]string{dialect.LabelEnvironment, dialect.LabelRelease, dialect.LabelPrompt, dialect.LabelProblem, dialect.LabelExperiment}

func (l *labelSet) of(records []*node) []Label {
	if l.taken < len(records) {
		l.add(records[l.taken:])
		l.taken = len(records)
	}
	if len(l.labels) > limits.LabelsPerTurn {
		return compactLabels(append(slices.Clone(l.labels[:limits.LabelsPerTurn-1]), Label{Key: dialect.LabelMore}))
	}
	return l.labels
}

func (l *labelSet) add(records []*node) {
	labels := append(make([]Label, 0, 64), l.labels...)
	var recent [8]dialect.Labels // most spans repeat those of one just before
	sets, compactAt := 0, 4*limits.LabelsPerTurn
	for _, n := range records {
		for _, set := range [...]dialect.Labels{n.facts.Labels, n.facts.Resource.Labels} {
			if n.facts.StandIn || slices.Contains(recent[:], set) {
				continue
			}
			recent[sets%len(recent)] = set
			sets++
			for label, rank := range set.All() {
				labels = l.addRanked(labels, label, rank+1)
			}
			if len(labels) > compactAt {
				labels = compactLabels(labels)
				compactAt = max(compactAt, 2*len(labels))
			}
		}
	}
	l.labels = slices.Clone(compactLabels(labels))
}

func (l *labelSet) addRanked(labels []Label, label Label, rank byte) []Label {
	which := slices.Index(rankedLabels[:], label.Key)
	if which < 0 {
		if slices.Contains(labels[max(0, len(labels)-16):], label) { // cheaper than sorting it away
			return labels
		}
		return append(labels, label)
	}
	best := &l.best[which]
	if *best != 0 && rank > *best {
		return labels
	}
	if rank < *best {
		labels = slices.DeleteFunc(labels, func(other Label) bool { return other.Key == label.Key })
	}
	*best = rank
	return append(labels, label)
}

// compactLabels sorts labels, drops repeats, and puts ValueMany in place of a key's values past the limit.
func compactLabels(labels []Label) []Label {
	slices.SortFunc(labels, func(a, b Label) int {
		if order := strings.Compare(a.Key, b.Key); order != 0 {
			return order
		}
		return cmp.Compare(a.Value, b.Value)
	})
	labels = slices.Compact(labels)
	kept := labels[:0]
	for len(labels) > 0 {
		count, many := 0, false
		for ; count < len(labels) && labels[count].Key == labels[0].Key; count++ {
			many = many || labels[count].Value == dialect.ValueMany
		}
		if many || count > limits.ValuesPerLabel {
			kept = append(kept, Label{Key: labels[0].Key, Value: dialect.ValueMany})
		} else {
			kept = append(kept, labels[:count]...)
		}
		labels = labels[count:]
	}
	return kept
}
