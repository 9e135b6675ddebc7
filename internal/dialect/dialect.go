// Package dialect reads what instrumentation libraries put in OTLP. Nothing above it knows an
// attribute's name.
//
// A dialect is mostly a table from its keys to the fields that all dialects share. One span may mix
// dialects, so each field is decided by itself, from the best key that is present.
package dialect

import (
	"strings"

	"github.com/lenscol/lenscol/internal/otlp"
)

// dialects is in order of precedence: where a span has two keys for one field, the earlier wins.
var dialects = []*dialect{
	&iris, &genAI, &common, &openInference, &vercel, &openLLMetry, &langfuse, &strands, &mastra,
	&openLIT, &pydanticAI, &googleADK, &langSmith, &mlflow, &claudeCodeSpans,
}

type dialect struct {
	name string
	// Any of a dialect's keys shows that a span uses it. So do its marks, and the prefix of its scopes.
	marks []string
	scope string

	keys keys
	// lists are the prefixes of flattened arrays, whose keys go on with ".0.", ".1." and so on.
	lists map[string]field
	// operations gives, for each key that names the kind of step, the kinds by lower-case value.
	operations map[string]map[string]Operation
	// spanNames gives the kind of step where no key does.
	spanNames map[string]Operation

	// usage corrects what the keys gave, where the library counts in its own way.
	usage func(v *view, u *usage)
}

// keys lists a dialect's keys for each field, best first.
type keys map[field][]string

// field is something that an attribute can say.
type field uint8

const (
	fieldNone field = iota
	fieldSession
	fieldThread
	fieldAgent
	fieldUser
	fieldOutcome
	fieldFeedback
	fieldIrisSDK
	fieldComponent
	fieldGuest
	fieldStandIn
	fieldModel
	fieldProvider
	fieldFinish
	fieldTool
	fieldToolCallID
	fieldToolDescription
	fieldToolStatus
	fieldErrorType
	fieldSource
	fieldUsedHashes
	fieldScore

	// Numbers.
	fieldInputTokens
	fieldOutputTokens
	fieldTotalTokens
	fieldCacheRead
	fieldCacheWrite
	fieldReasoning
	fieldCost
	fieldFetched

	// Content.
	fieldPrompt
	fieldSystem
	fieldCompletion
	fieldToolCalls
	fieldToolDefinitions
	fieldArguments
	fieldResult
	fieldQuery
	fieldDocuments
	fieldInput  // a prompt, arguments or a query, by the kind of step
	fieldOutput // a completion, a result or documents, likewise
	fieldOtherContent

	fieldCount
)

func (f field) isNumber() bool  { return f >= fieldInputTokens && f < fieldPrompt }
func (f field) isContent() bool { return f >= fieldPrompt }

// rule says what one key means.
type rule struct {
	field      field
	rank       uint8 // lower is better
	dialect    uint8 // its place in dialects
	operations map[string]Operation
}

type ruleBook struct {
	keys, lists map[string]rule
	spanNames   map[string]Operation
}

var rules = compile()

func compile() ruleBook {
	book := ruleBook{keys: map[string]rule{}, lists: map[string]rule{}, spanNames: map[string]Operation{}}
	var ranks [fieldCount]uint8
	for place, d := range dialects {
		for _, key := range d.marks {
			book.keys[key] = rule{dialect: uint8(place)}
		}
		for f, names := range d.keys {
			for _, key := range names {
				ranks[f]++
				book.keys[key] = rule{field: f, rank: ranks[f], dialect: uint8(place)}
			}
		}
		for key, operations := range d.operations {
			book.keys[key] = rule{dialect: uint8(place), operations: operations}
		}
		for prefix, f := range d.lists {
			book.lists[prefix] = rule{field: f, dialect: uint8(place)}
		}
		for name, operation := range d.spanNames {
			book.spanNames[name] = operation
		}
	}
	return book
}

// listPrefix returns what comes before the first index in a flattened key, or "".
func listPrefix(key string) string {
	for i := 1; i < len(key); i++ {
		if key[i]-'0' <= 9 && key[i-1] == '.' {
			return key[:i-1]
		}
	}
	return ""
}

// inList reports that key is prefix, a dot and then an index.
func inList(key, prefix string) bool {
	n := len(prefix)
	return n > 0 && len(key) > n+1 && key[n] == '.' && key[n+1]-'0' <= 9 && key[:n] == prefix
}

// view knows which attribute is the best for each field.
type view struct {
	attrs otlp.Attrs
	scope string
	at    [fieldCount]int32 // a place in attrs, counted from 1
	rank  [fieldCount]uint8
	lists uint64 // a bit for each field that came as a flattened list
	seen  uint32 // a bit for each dialect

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
				v.lists |= 1 << r.field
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
		}
	}
}

func fits(f field, value *otlp.Value) bool {
	if f.isNumber() {
		number, ok := value.Float()
		return ok && number >= 0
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
	for place, d := range dialects {
		if d.scope != "" && strings.HasPrefix(v.scope, d.scope) {
			v.seen |= 1 << place
		}
	}
	if !v.declared {
		v.operation = v.guessOperation(r.Name)
	}
}

func (v *view) guessOperation(name string) Operation {
	if operation, known := rules.spanNames[name]; known {
		return operation
	}
	switch {
	case v.has(fieldDocuments):
		return OpRetrieval
	case v.has(fieldModel) && !v.has(fieldAgent), v.has(fieldModel) && v.has(fieldProvider):
		return OpModel
	case v.has(fieldTool):
		return OpTool
	case v.has(fieldModel) && (v.has(fieldInputTokens) || v.has(fieldPrompt)):
		return OpModel
	}
	return OpOther
}

func (v *view) has(f field) bool     { return v.at[f] != 0 || v.hasList(f) }
func (v *view) hasList(f field) bool { return v.lists&(1<<f) != 0 }

func (v *view) value(f field) otlp.Value {
	if v.at[f] == 0 {
		return otlp.Value{}
	}
	return v.attrs[v.at[f]-1].Value
}

func (v *view) text(f field) string { return v.value(f).Text() }

// name returns a field as a name of its own memory, which fits the Lens schema.
func (v *view) name(f field) string {
	if v.at[f] == 0 {
		return ""
	}
	return FitID(unquote(v.text(f)))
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

// IsContent reports that an attribute of a span, an event or a log record holds prompts,
// completions, tool data or documents.
func IsContent(key string) bool {
	if r, known := rules.keys[key]; known {
		return r.field.isContent()
	}
	if r, known := rules.lists[listPrefix(key)]; known {
		switch key[strings.LastIndexByte(key, '.')+1:] {
		case "role", "id", "tool_call_id", "type", "name", "score", "label", "finish_reason":
			return false
		}
		return r.field.isContent() || strings.HasSuffix(key, ".explanation")
	}
	return strings.HasSuffix(key, ".input") && !strings.Contains(key, "token") ||
		strings.HasSuffix(key, ".output") && !strings.Contains(key, "token")
}
