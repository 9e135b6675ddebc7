package dialect

import "github.com/tidwall/gjson"

// ToolNamedIn returns the tool that a span's attributes name, where a backend has kept them as a JSON object.
func ToolNamedIn(attributes gjson.Result) string {
	for _, m := range objectOf(attributes) {
		if rules.keys[m.name].field == fieldTool {
			return m.value.Str
		}
	}
	return ""
}
