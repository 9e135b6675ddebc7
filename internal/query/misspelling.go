package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// unknownLabels names the attributes in the filter and in some groupings that no turn has, with what may have been
// meant. That is no fault, since such turns may yet come.
func (s *selection) unknownLabels(ctx context.Context, groupings []Grouping) (note string, err error) {
	var keys []string
	for _, c := range s.filter.Conditions {
		if c.Field.Kind == AttributeTest && dialect.IsLabel(c.Key) {
			keys = append(keys, c.Key)
		}
	}
	for _, g := range groupings {
		for _, part := range g.Parts() {
			if key, isAttribute := strings.CutPrefix(string(part), AttributePrefix); isAttribute {
				keys = append(keys, key)
			}
		}
	}
	if slices.Sort(keys); keys == nil {
		return "", nil
	}
	err = s.read(ctx, func(snapshot *columns.Snapshot) error {
		var notes []string
		unknown, known, err := snapshot.Lacks(ctx, slices.Compact(slices.Clone(keys)))
		for _, key := range unknown {
			notes = append(notes, fmt.Sprintf("No turn has the label %s.", AttributePrefix+key))
			if like := likeliest(key, known); like != "" {
				notes = append(notes, fmt.Sprintf("Did you mean %s?", like))
			}
		}
		note = strings.Join(notes, " ")
		return err
	})
	return note, err
}

// likeliest returns the label that is spelled most like a key, or that holds it, or "".
func likeliest(key string, labels []string) (best Grouping) {
	key = strings.ToLower(key)
	mostEdits := min(2, len(key)/3)
	least := mostEdits + 2
	for _, column := range labels {
		name := strings.ToLower(strings.TrimPrefix(string(groupingOf(column)), AttributePrefix))
		edits := editsBetween(key, name)
		if edits > mostEdits {
			if edits = mostEdits + 1; len(key) < 3 || !strings.Contains(name, key) && !strings.HasSuffix(key, "."+name) {
				continue
			}
		}
		if cmp.Or(edits-least, len(groupingOf(column))-len(best)) < 0 {
			best, least = groupingOf(column), edits
		}
	}
	return best
}

// editsBetween is Levenshtein's distance, in bytes.
func editsBetween(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
