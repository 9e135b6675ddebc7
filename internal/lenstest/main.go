package lenstest

import (
	"flag"
	"log"
	"runtime"
	"strconv"
	"testing"
)

// Main runs the tests of a package that drives the binary. They wait about as long as they work, so two run
// for each core, unless -parallel says otherwise. Those that load the whole machine, or measure it, are not parallel.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
