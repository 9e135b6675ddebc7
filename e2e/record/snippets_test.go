package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// The docs say that their Python was run, so it must be what the agents have between these marks.
var snippet = regexp.MustCompile(`(?s)( *)# docs\n(.*?) *# end`)

func TestTheDocsHoldEachSnippetThatIsRun(t *testing.T) {
	docs, err := os.ReadFile(filepath.Join(lenstest.Root(), "docs", "frameworks.md"))
	require.NoError(t, err)
	files, err := filepath.Glob("python/*.py")
	require.NoError(t, err)
	found := 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range snippet.FindAllStringSubmatch(string(source), -1) {
			found++
			code := strings.TrimSpace(strings.ReplaceAll("\n"+match[2], "\n"+match[1], "\n"))
			assert.True(t, strings.Contains(string(docs), "```python\n"+code+"\n```"), file)
		}
	}
	const strands = 1
	assert.Equal(t, found+strands, strings.Count(string(docs), "```python"))
}
