package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// parseJSON reads JSON in place, and as far as it goes: SDKs cut long values at any byte.
func parseJSON(text string) gjson.Result { return gjson.Parse(text) }

// parseContainer returns the array or object that text holds, or a result that does not exist.
// Prose may open with a bracket too, so the next token must be one that JSON allows there.
func parseContainer(text string) gjson.Result {
	text = strings.TrimSpace(text)
	if len(text) < 2 || text[0] != '[' && text[0] != '{' {
		return gjson.Result{}
	}
	allowed := `"}`
	if text[0] == '[' {
		allowed = `{["]`
	}
	if strings.IndexByte(allowed, strings.TrimSpace(text[1:])[0]) < 0 {
		return gjson.Result{}
	}
	if last := text[len(text)-1]; last != ']' && last != '}' {
		text = strings.TrimRight(text, `\`) + `"` // keeps a string that was cut short
	}
	return gjson.Parse(text)
}

// object is a JSON object, split into its members in one pass.
type object []member

type member struct {
	name  string
	value gjson.Result
}

func objectOf(value gjson.Result) (o object) {
	if !value.IsObject() {
		return nil
	}
	o = make(object, 0, 4)
	value.ForEach(func(name, value gjson.Result) bool {
		if value.Type != gjson.Null {
			o = append(o, member{name.Str, value})
		}
		return true
	})
	return o
}

// get returns the first of the named members that is present and not null.
func (o object) get(names ...string) gjson.Result {
	for _, name := range names {
		for i := range o {
			if o[i].name == name {
				return o[i].value
			}
		}
	}
	return gjson.Result{}
}

// text returns a string member as it is, and any other as JSON.
func (o object) text(names ...string) string { return jsonText(o.get(names...)) }

func jsonText(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

// each calls visit for each item of an array, or once for any other value that exists.
func each(value gjson.Result, visit func(gjson.Result)) {
	if value.IsArray() {
		value.ForEach(func(_, item gjson.Result) bool {
			visit(item)
			return true
		})
	} else if value.Exists() {
		visit(value)
	}
}
