package lensapi

import (
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/audit"
)

// Replies are held to the OpenAPI file on the built binary, in e2e.

func TestRoutesAreThoseOfTheOpenAPIFile(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	require.NoError(t, err)
	described, served := map[string]bool{}, map[string]bool{} // whether each needs a key
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			described[method+" "+path] = operation.Security == nil
		}
	}
	for _, operation := range new(server).operations() {
		served[operation.method+" "+operation.path] = operation.allows != nil
	}
	require.Equal(t, described, served)
}

func TestEveryChangeHasANameInTheAuditLog(t *testing.T) {
	for _, operation := range new(server).operations() {
		route := operation.method + " " + strings.TrimPrefix(operation.path, instancePath)
		assert.NotEqual(t, route, audit.ActionOf(route), "name it in internal/audit/actions.go")
	}
}
