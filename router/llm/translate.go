package llm

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// translation keeps the first thing in a request that cannot be carried, so that the rest reads straight.
type translation struct {
	// to names the backend's API.
	to  string
	err error
}

// located is a value of a request, with the path by which an error names it.
type located struct {
	gjson.Result
	path string
}

func (v located) member(name string) located { return located{v.Get(name), v.path + "." + name} }

func (v located) elements() []located {
	var all []located
	for i, element := range v.Array() {
		all = append(all, located{element, v.path + "[" + strconv.Itoa(i) + "]"})
	}
	return all
}

// kind is the value's type member.
func (v located) kind() string { return v.Get("type").Str }

func (t *translation) refuse(path, what string) {
	if t.err == nil {
		t.err = &Invalid{path, what + "cannot be carried to a backend of the " + t.to + " API"}
	}
}

func (t *translation) refuseKind(v located) { t.refuse(v.path, "the type "+quote(v.kind())+" ") }

// only refuses an object's members other than those named. One that is null or empty asks for nothing.
func (t *translation) only(v located, names ...string) {
	v.ForEach(func(name, value gjson.Result) bool {
		if v.IsObject() && !isEmpty(value) && !slices.Contains(names, name.Str) {
			t.refuse(v.path+"."+name.Str, "")
		}
		return true
	})
}

func isEmpty(value gjson.Result) bool { return !given(value) || value.Raw == "[]" || value.Raw == "{}" }

// carry copies those of an object's named members that are given.
func carry(to object, from located, names ...string) object {
	for _, name := range names {
		if value := from.Get(name); given(value) {
			to[name] = raw(value)
		}
	}
	return to
}

// inner returns the object under a name, which it adds if need be.
func inner(outer object, name string) object {
	if outer[name] == nil {
		outer[name] = object{}
	}
	return outer[name].(object)
}

// given returns the members that ask for something.
func (r *Request) given() []located {
	var all []located
	for _, m := range r.members {
		if value := gjson.Parse(m.json); !isEmpty(value) {
			all = append(all, located{value, m.name})
		}
	}
	return all
}

// efforts relates OpenAI's levels of reasoning to Anthropic's budgets of thinking.
var efforts = []struct {
	name   string
	tokens int64
}{{"minimal", 1024}, {"low", 2048}, {"medium", 8192}, {"high", 16384}, {"xhigh", 24576}, {"max", 30720}}
