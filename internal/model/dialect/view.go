package dialect

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// view knows which attribute is the best for each field.
type view struct {
	attrs  otlp.Attrs
	scope  string
	at     [fieldCount]int32 // a place in attrs, counted from 1
	rank   [fieldCount]uint8
	listed [fieldCount]bool // it came as a flattened list
	seen   uint32           // a bit for each dialect

	metered bool // a key gave a count, a cost, a model or a provider

	operation Operation
	declared  bool // a key named the kind of step, if only as one that we do not tell apart
}

func (v *view) scan(attrs otlp.Attrs) {
	v.attrs = attrs
	list := ""
	for i := range attrs {
		key, value := attrs[i].Key, &attrs[i].Value
		if inList(key, list) { // the usual case in a long flattened history
			continue
		}
		r, known := rules.keys[key]
		if !known {
			prefix := listPrefix(key)
			if r, known = rules.lists[prefix]; known {
				list = prefix
				v.listed[r.field] = true
				v.seen |= 1 << r.dialect
			}
			continue
		}
		v.seen |= 1 << r.dialect
		switch {
		case r.operations != nil:
			v.declare(r.operations, value.Str())
		case (v.at[r.field] == 0 || r.rank < v.rank[r.field]) && fits(r.field, value):
			v.at[r.field], v.rank[r.field] = int32(i+1), r.rank
			v.metered = v.metered || r.field.isMetered()
		}
	}
}

func fits(f field, value *otlp.Value) bool {
	if f.isNumber() {
		number, ok := value.Float()
		return ok && number >= 0
	}
	if value.Str() == "{}" { // Google ADK's request and response where it has none to give
		return f != fieldPrompt && f != fieldCompletion
	}
	return !value.IsEmpty() && (value.Type != otlp.TypeString || value.Str() != "")
}

// declare notes the kind of step. Where two keys disagree, the more particular kind wins.
func (v *view) declare(operations map[string]Operation, name string) {
	operation, known := operations[name]
	if !known {
		operation = operations[strings.ToLower(unquote(name))]
	}
	v.operation, v.declared = max(v.operation, operation), true
}

// scanRecord also settles the kind of step.
func (v *view) scanRecord(r *otlp.Record) {
	v.scan(r.Attrs)
	if r.Origin != nil {
		v.scope = r.Origin.ScopeName
	}
	if v.scope != "" {
		for _, known := range rules.scopes[v.scope[0]] {
			if strings.HasPrefix(v.scope, known.prefix) {
				v.seen |= 1 << known.dialect
			}
		}
	}
	if named, known := rules.spanNames[r.Name]; known {
		v.seen |= 1 << named.dialect
		v.declare(named.operations, r.Name)
	}
	if v.seen&withRefine != 0 {
		*v = refined(*v, r)
	}
	if v.operation == opMislabelled {
		v.operation = OpOther
	}
	if !v.declared {
		v.operation = v.guessOperation(r)
	}
}

var withRefine = dialectsThat(func(d *dialect) bool { return d.refine != nil })

// refined takes a copy, which keeps the views of all other dialects off the heap.
func refined(v view, r *otlp.Record) view {
	for place, d := range dialects {
		if d.refine != nil && v.seen&(1<<place) != 0 {
			d.refine(&v, r)
		}
	}
	return v
}

func (v *view) setOperation(operation Operation) { v.operation, v.declared = operation, true }

// bind reads a field from the first of some keys that has a value, and reports whether one has.
func (v *view) bind(f field, keys ...string) bool {
	for _, key := range keys {
		for i := range v.attrs {
			if v.attrs[i].Key == key && fits(f, &v.attrs[i].Value) {
				v.at[f] = int32(i + 1)
				return true
			}
		}
	}
	return false
}

func (v *view) bindIfAbsent(f field, keys ...string) {
	if !v.has(f) {
		v.bind(f, keys...)
	}
}

func (v *view) guessOperation(r *otlp.Record) Operation {
	switch {
	case v.has(fieldDocuments), slices.ContainsFunc(r.Events, func(e otlp.Event) bool { return e.Name == vectorResultEvent }):
		return OpRetrieval
	case v.has(fieldModel), v.has(fieldRequestedModel):
		return OpModel
	case v.has(fieldTool), strings.HasPrefix(r.Name, "execute_tool "): // Google ADK gives a tool that failed no attributes
		return OpTool
	}
	return OpOther
}

func (v *view) has(f field) bool     { return v.at[f] != 0 || v.hasList(f) }
func (v *view) hasList(f field) bool { return v.listed[f] }

func (v *view) value(f field) otlp.Value {
	if v.at[f] == 0 {
		return otlp.Value{}
	}
	return v.attrs[v.at[f]-1].Value
}

// key returns the key that gave a field its value, or "".
func (v *view) key(f field) string {
	if v.at[f] == 0 {
		return ""
	}
	return v.attrs[v.at[f]-1].Key
}

func (v *view) text(f field) string { return v.value(f).Text() }

// plain returns a field without the quotes that some libraries give to every value.
func (v *view) plain(f field) string {
	if v.at[f] == 0 {
		return ""
	}
	return unquote(v.text(f))
}

// name returns a field as a name of its own memory, which fits the Lens schema.
func (v *view) name(f field) string {
	if v.at[f] == 0 {
		return ""
	}
	return FitID(v.plain(f))
}

func (v *view) flag(f field) bool {
	if v.at[f] == 0 {
		return false
	}
	set, _ := v.value(f).Bool()
	return set
}

// unquote undoes the JSON encoding that some libraries give to every value.
func unquote(text string) string {
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		return parseJSON(text).Str
	}
	return text
}

// detachedDialects has a bit for each dialect whose library makes no span active.
var detachedDialects = dialectsThat(func(d *dialect) bool { return d.detached })

func dialectsThat(holds func(*dialect) bool) (set uint32) {
	for place, d := range dialects {
		if holds(d) {
			set |= 1 << place
		}
	}
	return set
}

// detached adds the frameworks that any tracer follows through their callbacks or events.
func (v *view) detached() bool {
	return v.seen&detachedDialects != 0 || slices.ContainsFunc(callbackFrameworks, func(name string) bool { return strings.HasSuffix(v.scope, name) })
}

var callbackFrameworks = []string{"langchain", "litellm", "llama_index", "llamaindex", "beeai", "crewai", "openai_agents"}
