package dialect

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// Parameter is a setting of a model call, such as its temperature. Its name is in snake case.
type Parameter struct{ Name, Value string }

// parameterPrefixes go on with a parameter's name.
var parameterPrefixes = []string{"gen_ai.request.", "gen_ai.openai.request.", "openai.request.", "ai.settings."}

// notParameters are the members of a request that are shown in another way, or that differ in every call.
var notParameters = []string{
	"messages", "contents", "input", "inputs", "prompt", "prompts", "system", "instructions", "system_instruction", "tools", "functions",
	"function_tools", "available_tools", "config", "args", "kwargs", "metadata", "user", "id", "previous_response_id",
}

// Parameters returns the settings of a model call, by name.
func (c *Content) Parameters() (all []Parameter) {
	add := func(name, value string) {
		name = snakeCase(name)
		known := slices.ContainsFunc(all, func(p Parameter) bool { return p.Name == name })
		if !known && readable(value) != "" && !slices.Contains(notParameters, name) {
			all = append(all, Parameter{name, value})
		}
	}
	addMembers := func(settings gjson.Result) {
		for _, m := range objectOf(settings) {
			add(m.name, jsonText(m.value))
		}
	}
	v := &c.view
	for _, attr := range v.attrs {
		for _, prefix := range parameterPrefixes {
			if name, found := strings.CutPrefix(attr.Key, prefix); found && !strings.HasPrefix(name, "context.") {
				add(name, attr.Value.Text())
			}
		}
	}
	addMembers(parseContainer(readable(v.text(fieldSettings))))
	addMembers(parseContainer(readable(v.attrs.Get("langfuse.observation.model.parameters").Text())))
	if request := parseContainer(cmp.Or(v.text(fieldPrompt), v.text(fieldInput))); v.operation == OpModel && objectOf(request).get("model").Exists() {
		addMembers(request)
		addMembers(request.Get("config"))
	}
	add("model", v.name(fieldModel))
	slices.SortFunc(all, func(a, b Parameter) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func snakeCase(name string) string {
	var snake strings.Builder
	for _, letter := range name {
		if unicode.IsUpper(letter) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(letter))
	}
	return snake.String()
}
