package lensapi

import (
	_ "embed"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/query"
)

//go:embed openapi.yaml
var openAPISource string

// openAPI is the file with each filter of query.Fields in place of the reference that stands for them all.
var openAPI = func() []byte {
	const item = "        - "
	var filters strings.Builder
	for _, p := range query.FilterParameters() {
		line, _ := json.Marshal(map[string]any{"name": p.Name, "in": "query", "description": p.Description, "schema": p.Schema}, json.Deterministic(true))
		filters.WriteString(item + string(line) + "\n")
	}
	return []byte(strings.ReplaceAll(openAPISource, item+`$ref: "#/components/parameters/filters"`+"\n", filters.String()))
}()

func serveOpenAPIYAML(w http.ResponseWriter, _ *http.Request) error {
	httpkit.WriteBody(w, http.StatusOK, "application/yaml", openAPI)
	return nil
}

func serveOpenAPIJSON(w http.ResponseWriter, _ *http.Request) error {
	document, err := parsedOpenAPI()
	if err != nil {
		return err
	}
	return httpkit.WriteJSON(w, http.StatusOK, document)
}

var parsedOpenAPI = sync.OnceValues(func() (document map[string]any, err error) {
	err = yaml.Unmarshal(openAPI, &document)
	return document, err
})
