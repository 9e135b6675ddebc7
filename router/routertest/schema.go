package routertest

import (
	"bytes"
	"errors"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/lenscol/lenscol/router/task"
)

var taskSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(task.Schema))
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := errors.Join(err, compiler.AddResource("urn:task", document)); err != nil {
		return nil, err
	}
	return compiler.Compile("urn:task")
})

// FitsTaskSchema says what is wrong with a task resource, or nil.
func FitsTaskSchema(resource []byte) error {
	schema, err := taskSchema()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(resource))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
