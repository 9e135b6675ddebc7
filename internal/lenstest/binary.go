// Package lenstest runs the real lenscol binary in tests.
package lenstest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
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

// build writes to the same place each time, so that the Go tool skips the link when nothing changed.
var build = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(Root(), "bin", "test", "lenscol")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "./cmd/lenscol")
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building lenscol: %w\n%s", err, output)
	}
	return binary, nil
})

// Binary returns the path of lenscol, built from the checkout.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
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
