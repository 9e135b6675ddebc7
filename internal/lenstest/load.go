package lenstest

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
)

// Corpus returns the path of a file of recorded conversations, such as "support".
func Corpus(t testing.TB, name string) string {
	t.Helper()
	return NeedShared(t, "corpus", name+".jsonl.gz")
}

// Millis is the spread of an operation's times.
type Millis struct{ P50, P99 float64 }

// LoadReport is what one command of the load tool prints.
type LoadReport struct {
	Spans     float64           `json:"spans"`
	WireBytes float64           `json:"wire_bytes"`
	Seconds   float64           `json:"seconds"`
	TurnsRead int               `json:"turns_read"`
	Turn      Millis            `json:"turn_ms"`
	Session   Millis            `json:"session_ms"`
	List      Millis            `json:"list_ms"`
	Content   Millis            `json:"content_ms"`
	Cause     map[string]string `json:"cause"`
}

// Agentload runs the tool that replays recorded conversations and checks what comes back. A refused span or
// a wrong turn fails the test.
func Agentload(t testing.TB, key string, args ...string) (report LoadReport) {
	t.Helper()
	NeedShared(t, "agentload")
	tool, err := buildAgentload()
	require.NoError(t, err)

	cmd := exec.CommandContext(t.Context(), tool, args...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(environment(), auth.OwnerKeyEnv+"="+key), &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s%s", output, &stderr)
	require.NoError(t, json.Unmarshal(output, &report))
	return report
}

// Replay sends recorded conversations, with more arguments for the load tool, and returns the file that lists them.
func (s *Server) Replay(args ...string) (ledger string, report LoadReport) {
	s.t.Helper()
	ledger = filepath.Join(s.t.TempDir(), "sent.json")
	return ledger, Agentload(s.t, s.Key, append([]string{"send", "-url", s.OTLP + "/v1/traces", "-ledger", ledger}, args...)...)
}

// ReadBack checks that many of the turns that Replay sent, or all of them for 0.
func (s *Server) ReadBack(ledger string, sample int) LoadReport {
	s.t.Helper()
	return Agentload(s.t, s.Key, "read", "-url", s.API, "-ledger", ledger, "-sample", strconv.Itoa(sample))
}

// DiskBytes returns the blocks allocated to a folder's files, as du counts them.
func DiskBytes(t testing.TB, dir string) (total float64) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				total += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512
			}
		}
		if os.IsNotExist(err) { // a running server replaces its files
			return nil
		}
		return err
	}))
	return total
}

// Memory returns the process's resident bytes, now and at their peak. It needs Linux.
func (p *Process) Memory() (resident, peak float64) {
	p.t.Helper()
	status, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/status")
	if err != nil {
		Missing(p.t, "the /proc of Linux")
	}
	kilobytes := func(name string) float64 {
		value, err := strconv.ParseFloat(string(regexp.MustCompile(name + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
		require.NoError(p.t, err)
		return value * 1024
	}
	return kilobytes("VmRSS"), kilobytes("VmHWM")
}
