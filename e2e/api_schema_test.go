package e2e

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/lenscol/lenscol/internal/lenstest"
)

// apiSchema is an OpenAPI document that replies are held to.
type apiSchema struct {
	*openapi3.T
	routes map[string]*regexp.Regexp
}

var (
	ownSchema  = loadSchema(filepath.Join(lenstest.Root(), "lensapi", "openapi.yaml"))
	lensSchema = loadSchema(filepath.Join(lenstest.Root(), "..", "shared", "contracts", "lens.openapi.json"))
)

func loadSchema(file string) func() (*apiSchema, error) {
	return sync.OnceValues(func() (*apiSchema, error) {
		document, err := openapi3.NewLoader().LoadFromFile(file)
		if err != nil {
			return nil, err
		}
		schema := &apiSchema{document, map[string]*regexp.Regexp{}}
		for template := range document.Paths.Map() {
			schema.routes[template] = regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(template, "[^/]+") + "$")
		}
		return schema, nil
	})
}

// operation returns the one that a request is for, or nil.
func (s *apiSchema) operation(method, target string) *openapi3.Operation {
	target, _, _ = strings.Cut(target, "?")
	for template, route := range s.routes {
		if route.MatchString(target) {
			return s.Paths.Value(template).GetOperation(method)
		}
	}
	return nil
}

// features is a set of a schema's members, as Type.member, and enum values, as Type=VALUE.
type features map[string]bool

// fit checks a value, refuses any member that the schema lacks, and notes the features that it has.
func (f features) fit(schema *openapi3.SchemaRef, value any) error {
	if err := schema.Value.VisitJSON(value, openapi3.EnableFormatValidation()); err != nil {
		return err
	}
	return f.note(schema, value)
}

func (f features) note(schema *openapi3.SchemaRef, value any) error {
	name, open := path.Base(schema.Ref), schema.Value.AdditionalProperties
	switch value := value.(type) {
	case string:
		if schema.Value.Enum != nil {
			f[name+"="+value] = true
		}
	case []any:
		for i := 0; i < len(value) && schema.Value.Items != nil; i++ {
			if err := f.note(schema.Value.Items, value[i]); err != nil {
				return err
			}
		}
	case map[string]any:
		members := membersOf(schema.Value)
		for key, member := range value {
			inner := open.Schema
			if members[key] != nil {
				f[name+"."+key], inner = true, members[key]
			} else if len(members) > 0 {
				return fmt.Errorf("%s has no member %q", name, key)
			}
			if inner == nil {
				continue
			}
			if err := f.note(inner, member); err != nil {
				return err
			}
		}
	}
	return nil
}

func membersOf(schema *openapi3.Schema) openapi3.Schemas {
	if len(schema.AllOf) == 0 {
		return schema.Properties
	}
	members := openapi3.Schemas{}
	for _, part := range schema.AllOf {
		maps.Copy(members, membersOf(part.Value))
	}
	return members
}

// offer notes every feature that a schema allows.
func (f features) offer(schema *openapi3.SchemaRef) {
	name := path.Base(schema.Ref)
	for _, value := range schema.Value.Enum {
		f[fmt.Sprint(name, "=", value)] = true
	}
	if schema.Value.Items != nil {
		f.offer(schema.Value.Items)
	}
	for key, member := range schema.Value.Properties {
		if !f[name+"."+key] {
			f[name+"."+key] = true
			f.offer(member)
		}
	}
}

func (f features) without(seen features) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(feature string) bool { return seen[feature] })
}
