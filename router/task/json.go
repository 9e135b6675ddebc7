package task

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Encode writes the router's own types as JSON. They hold nothing that JSON cannot, so it does not fail.
func Encode(value any) []byte {
	data, err := json.Marshal(value, lenient)
	if err != nil {
		panic(err)
	}
	return data
}

// Decode reads what Encode wrote, or a backend's reply. It ignores unknown members.
func Decode(data []byte, into any) error { return json.Unmarshal(data, into, lenient) }
