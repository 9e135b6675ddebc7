package llm

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// object is JSON being built. Its values are Go's, or raw.
type object = map[string]any

// raw is JSON that is carried over as it came.
func raw(value gjson.Result) jsontext.Value { return jsontext.Value(value.Raw) }

// stable sorts members, so that the same prompt is the same bytes and the provider's cache finds it.
var stable = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// encode takes values that this package built from valid JSON, so it does not fail.
func encode(value any) []byte {
	data, err := json.Marshal(value, stable)
	if err != nil {
		panic(err)
	}
	return data
}

func quote(text string) string {
	return string(otlp.AppendJSONString(make([]byte, 0, len(text)+2), text))
}

func isValid(text string) bool { return jsontext.Value(text).IsValid(stable) }

func given(value gjson.Result) bool { return value.Type != gjson.Null }

// orNull is a string, or null in place of an empty one.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// withMember returns an object, which may be absent, with one member set.
func withMember(original gjson.Result, name string, value any) object {
	changed := object{}
	for each, kept := range original.Map() {
		changed[each] = raw(kept)
	}
	changed[name] = value
	return changed
}
