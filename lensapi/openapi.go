package lensapi

import (
	_ "embed"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPI []byte

func serveOpenAPIYAML(w http.ResponseWriter, _ *http.Request) error {
	writeBody(w, http.StatusOK, "application/yaml", openAPI)
	return nil
}

func serveOpenAPIJSON(w http.ResponseWriter, _ *http.Request) error {
	document, err := parsedOpenAPI()
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, document)
}

var parsedOpenAPI = sync.OnceValues(func() (document map[string]any, err error) {
	err = yaml.Unmarshal(openAPI, &document)
	return document, err
})
