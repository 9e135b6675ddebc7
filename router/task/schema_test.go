package task_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

func TestTheSchemaJudgesTheContractsExamples(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(lenstest.NeedShared(t, "contracts", "task-examples"), "*.json"))
	require.NoError(t, err)
	require.Len(t, files, 12)
	for _, file := range files {
		example, err := os.ReadFile(file)
		require.NoError(t, err)
		err = routertest.FitsTaskSchema(example)
		assert.Equal(t, strings.HasPrefix(filepath.Base(file), "valid-"), err == nil, "%s: %v", file, err)
	}
}
