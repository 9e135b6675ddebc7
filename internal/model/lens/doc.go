// Package lens holds the types of the Lens v1beta1 API, and builds its replies from assembled turns.
// Every reply fits the API's schema, whatever the spans held.
package lens

//go:generate go run github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0 -config codegen.yaml ../../../lensapi/openapi.yaml
