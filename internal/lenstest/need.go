package lenstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips a test for want of something, or fails it in CI, where everything is installed.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// NeedProgram returns the path of a program, which may go by any of the names.
func NeedProgram(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0]+" on PATH")
	return ""
}

// NeedChromium returns the path of a browser.
func NeedChromium(t testing.TB) string {
	t.Helper()
	return NeedProgram(t, "chromium", "chromium-browser", "google-chrome")
}

// NeedNodeModules returns the folder of the installed packages of e2e/node.
func NeedNodeModules(t testing.TB) string {
	t.Helper()
	NeedProgram(t, "node")
	path := filepath.Join(Root(), "e2e", "node", "node_modules")
	if _, err := os.Stat(path); err != nil {
		Missing(t, "`npm install --prefix e2e/node`")
	}
	return path
}

// NeedShared returns a path within the folder of contracts and recordings beside the checkout.
func NeedShared(t testing.TB, elements ...string) string {
	t.Helper()
	path := filepath.Join(append([]string{Root(), "..", "shared"}, elements...)...)
	if _, err := os.Stat(path); err != nil {
		Missing(t, path)
	}
	return path
}
