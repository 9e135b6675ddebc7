package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// unwrapArguments takes a tool's arguments out of what a tracer wrapped them in. Some wrappers differ from one
// run to the next, which would hide that a call was repeated.
func (v *view) unwrapArguments(text string) string {
	switch {
	case v.scope == "opentelemetry.instrumentation.langchain":
		if o := objectOf(parseContainer(text)); o.get("input_str").Exists() {
			return o.text("inputs", "input_str")
		}
	case v.scope == traceloopLangChain:
		if args := parseContainer(text).Get("args").Array(); len(args) == 1 {
			return jsonText(args[0])
		}
	case v.scope == openInferencePython+"llama_index":
		if o := objectOf(parseContainer(text)); len(o) == 1 && o.get("kwargs").IsObject() {
			return o.text("kwargs")
		}
	case v.scope == "langsmith" && strings.HasPrefix(text, `{"input":"{'`): // a tool that failed
		if arguments := pythonJSON(parseJSON(text).Get("input").Str); gjson.Valid(arguments) {
			return arguments
		}
	}
	return text
}
