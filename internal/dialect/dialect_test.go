package dialect

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A second rule for a key would silently replace the first.
func TestEachKeyHasOneRule(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range dialects {
		for _, key := range slices.Concat(append(slices.Collect(maps.Values(d.keys)), d.marks, slices.Collect(maps.Keys(d.operations)))...) {
			assert.False(t, seen[key], key)
			seen[key] = true
		}
	}
	assert.LessOrEqual(t, len(dialects), 32, "view.seen has a bit for each")
	assert.LessOrEqual(t, int(fieldCount), 64, "view.lists has a bit for each")
}
