package httpkit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ReadBody reads a request's body of up to so many bytes. It fails with a *Problem.
func ReadBody(r *http.Request, most int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, most))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, Refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", tooLarge.Limit)
	}
	if err != nil {
		return nil, Refuse(http.StatusBadRequest, "the body could not be read: %s", err)
	}
	return body, nil
}

// BadJSON says what is wrong with a caller's JSON.
type BadJSON struct {
	// Pointer is the member at fault, or empty for the whole.
	Pointer jsontext.Pointer
	// Detail goes on from the member's name, as in "must be a number".
	Detail string
	// Malformed is set for text that is not JSON, and Unknown for a member that the request does not have.
	Malformed, Unknown bool
}

// DecodeJSON reads a caller's JSON object, or says why not. It refuses unknown and repeated members, since a
// misspelt limit that was ignored would not hold.
func DecodeJSON(data []byte, into any, options ...json.Options) *BadJSON {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	err := json.Unmarshal(data, into, json.RejectUnknownMembers(true), json.JoinOptions(options...))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &BadJSON{Pointer: syntax.JSONPointer, Detail: fmt.Sprintf("is not valid JSON: %v, at byte %d", syntax.Err, syntax.ByteOffset), Malformed: true}
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		if errors.Is(err, json.ErrUnknownName) {
			return &BadJSON{Pointer: wrong.JSONPointer, Detail: "is not a known member", Unknown: true}
		}
		return &BadJSON{Pointer: wrong.JSONPointer, Detail: wanted(wrong)}
	}
	if err != nil || jsontext.Value(data).Kind() != '{' {
		return &BadJSON{Detail: "must be a JSON object"}
	}
	return nil
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "an array",
	reflect.Float64: "a number", reflect.Int: "a whole number", reflect.Int64: "a whole number",
}

func wanted(wrong *json.SemanticError) string {
	// With any other cause, the type has rules of its own that its kind does not tell.
	if wrong.GoType == nil || wrong.Err != nil && !errors.Is(wrong.Err, strconv.ErrSyntax) {
		return "has the wrong type or form"
	}
	return "must be " + cmp.Or(kindNames[wrong.GoType.Kind()], "an object")
}
