package main

import (
	"testing"

	"github.com/lenscol/lenscol/internal/lenstest"
)

func TestTheModesMeetTheirTargets(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs 30,000 tasks")
	}
	if err := run(t.Context(), lenstest.NeedShared(t, "routing")); err != nil {
		t.Fatal(err)
	}
}
