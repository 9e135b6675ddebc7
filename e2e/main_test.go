package e2e

import (
	"log"
	"os"
	"testing"

	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/router/routertest"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("PROVIDER_KEY", routertest.ProviderKey); err != nil {
		log.Fatal(err)
	}
	lenstest.Main(m)
}
