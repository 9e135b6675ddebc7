package verify

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/prose"
)

const noLabel = "the reply does not name exactly one of the labels"

func (v *Verdict) label(spec *intent.Spec) {
	v.skip("whether the label is the right one")
	switch {
	case spec.PerItem:
		v.itemLabels(spec)
	case spec.Compound:
		label := firstLabel(spec.Labels, v.Answer)
		if v.check("label_in_set", label != "", noLabel) {
			v.check("complete", len(prose.Words(v.Answer)) > len(prose.Words(label)), "the reply is a label alone, and the task asks for more")
		}
	default:
		label := namedLabel(spec.Labels, v.Answer)
		if v.check("label_in_set", label != "", noLabel) && spec.Schema == "" && !spec.Qualified {
			v.Answer = label
		}
	}
}

// itemLabels wants a label for each item: on a line each, in a list on one line, or in JSON.
func (v *Verdict) itemLabels(spec *intent.Spec) {
	parts := strings.Split(v.Answer, "\n")
	if len(parts) == 1 {
		parts = strings.Split(v.Answer, ",")
	}
	labels := len(slices.DeleteFunc(parts, func(part string) bool { return firstLabel(spec.Labels, part) == "" }))
	if spec.Items == 0 {
		v.skip("whether every item has a label: the items are not marked as a list")
		v.check("label_in_set", labels > 0, "the reply names none of the labels")
		return
	}
	// An explanation may name a label again.
	v.check("label_in_set", labels == spec.Items || spec.Compound && labels > spec.Items, "%d of the labels for %d items", labels, spec.Items)
}

var clauseEnd = regexp.MustCompile(`\n|[.:;] |[(|—–→]| -+>? |\b(?:because|since)\b|, as\b`)

// firstLabel returns the label of the first clause that names one. Its reasons may go on to name others.
func firstLabel(labels []string, reply string) string {
	for _, clause := range clauseEnd.Split(prose.Clip(reply, 2000), -1) {
		if label := namedLabel(labels, clause); label != "" {
			return label
		}
	}
	return ""
}

// namedLabel returns the one label that a reply names, or "". "Not spam" does not also name "spam".
func namedLabel(labels []string, reply string) string {
	firstLine, _, _ := strings.Cut(reply, "\n")
	for _, label := range labels {
		if strings.EqualFold(strings.Trim(firstLine, " .*\"'`"), label) {
			return label
		}
	}
	text, named := phrase(prose.Clip(reply, 2000)), ""
	for _, label := range slices.SortedStableFunc(slices.Values(labels), func(a, b string) int { return len(b) - len(a) }) {
		words := phrase(label)
		if text = strings.ReplaceAll(text, " not "+words, " "); !strings.Contains(text, words) {
			continue
		}
		if named != "" {
			return ""
		}
		named, text = label, strings.ReplaceAll(text, words, " ")
	}
	return named
}
