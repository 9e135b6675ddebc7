package mcpserver

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/lenscol/lenscol/internal/query"
)

// Filter is embedded in a tool's input to add the filters of query.Fields to its arguments.
type Filter struct{ arguments []byte }

type filtered interface{ keep(arguments []byte) }

func (f *Filter) keep(arguments []byte) { f.arguments = arguments }

// argumentOf spells model! as not_model, since models' APIs allow few characters in a name.
func argumentOf(parameter string) string {
	if name, not := strings.CutSuffix(parameter, "!"); not {
		return "not_" + name
	}
	return parameter
}

// toolFilters leave out the .also forms, which would fill a model's context for little use.
var toolFilters = slices.DeleteFunc(query.FilterParameters(), func(p query.Parameter) bool {
	return p.Name == query.FieldOf(p.Name).AlsoParam()
})

func schemaWithFilters[In any]() *jsonschema.Schema {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err) // as mcp.AddTool does
	}
	for _, p := range toolFilters {
		property := &jsonschema.Schema{Description: p.Description, Type: fmt.Sprint(p.Schema["type"])}
		if property.Type == "array" {
			property.Type, property.AnyOf = "", []*jsonschema.Schema{{Type: "string"}, {Type: "array", Items: &jsonschema.Schema{Type: "string"}}}
		}
		schema.Properties[argumentOf(p.Name)] = property
	}
	return schema
}

// parameters turns the filters and a tool's other arguments into the API's, so that one parser checks both.
func (f *Filter) parameters(others any) (url.Values, error) {
	var given, members map[string]any
	text, err := json.Marshal(others, json.OmitZeroStructFields(true))
	if err == nil {
		err = json.Unmarshal(text, &members)
	}
	if err == nil && len(f.arguments) > 0 {
		err = json.Unmarshal(f.arguments, &given)
	}
	if err != nil {
		return nil, err
	}
	for _, p := range toolFilters {
		if value := given[argumentOf(p.Name)]; value != nil {
			members[p.Name] = value
		}
	}
	values := url.Values{}
	for name, member := range members {
		items, isList := member.([]any)
		if !isList {
			items = []any{member}
		}
		for _, item := range items {
			values.Add(name, fmt.Sprint(item))
		}
	}
	return values, nil
}
