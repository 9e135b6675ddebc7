// Package lenstest runs the real lenscol binary in tests.
package lenstest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Root returns the folder of the checkout.
func Root() string { return root }

// root is found from the folder in which a test starts, since -trimpath leaves no path in the program.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "lenscol")); err == nil {
			break
		}
	}
	return dir
}()

var (
	buildLenscol   = builder("lenscol", filepath.Join(root, "cmd", "lenscol"))
	buildAgentload = builder("agentload", filepath.Join(root, "..", "shared", "agentload"))
)

// builder builds a program once. It writes to the same place each time, so that the Go tool skips the link when
// nothing changed.
func builder(name, source string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		binary := filepath.Join(root, "bin", "test", name)
		if err := os.MkdirAll(filepath.Dir(binary), 0o750); err != nil {
			return "", err
		}
		// The tests of another package must not replace the file while these run it.
		lock, err := os.Create(binary + ".lock")
		if err != nil {
			return "", err
		}
		defer lock.Close()
		if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
			return "", err
		}
		if output, err := exec.Command("go", "build", "-C", source, "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return binary, nil
	})
}

// Binary returns the path of lenscol, built from the checkout.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := buildLenscol()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Command returns a run of lenscol that ends with the test, and sees none of the caller's settings for it.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Env = environment()
	return cmd
}

func environment() (env []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "LENS_") && !strings.HasPrefix(variable, "OTEL_") {
			env = append(env, variable)
		}
	}
	return env
}
