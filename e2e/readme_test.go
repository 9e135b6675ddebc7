package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/lenstest"
)

func TestTheReadmesLoopRunsAsItIsWritten(t *testing.T) {
	t.Parallel()
	lenstest.NeedProgram(t, "bash")
	lenstest.NeedProgram(t, "curl")
	readme, err := os.ReadFile(filepath.Join(lenstest.Root(), "README.md"))
	require.NoError(t, err)
	_, loop, found := strings.Cut(string(readme), "Then go round the loop")
	require.True(t, found)
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(loop, -1) {
		script += block[1]
	}

	s := lenstest.Start(t)
	shell := exec.CommandContext(t.Context(), "bash", "-ec", strings.NewReplacer("127.0.0.1:4319", s.API, "127.0.0.1:4320", s.Router).Replace(script))
	shell.Env = []string{"PATH=" + filepath.Dir(lenstest.Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"), "LENS_URL=" + s.API, "LENS_API_KEY=" + s.Key}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, want := range []string{"refund", `"state":"ok"`, `"text":"billing"`, `"outcome":"COMPLETED"`} {
		require.Contains(t, string(output), want)
	}
}
