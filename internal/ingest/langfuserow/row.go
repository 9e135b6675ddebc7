// Package langfuserow reads a trace, an observation or a score as Langfuse gives it out, and returns the events that
// send it in again. Its UI, its exports and each version of its API spell the same fields differently.
package langfuserow

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/langfuse"
)

// Kind is what a row is.
type Kind uint8

// The kinds of row.
const (
	Unknown Kind = iota
	Trace
	Observation
	Score
)

func (k Kind) String() string { return [...]string{"row", "trace", "observation", "score"}[k] }

// KindOf tells a row by the names of its members, or a table by its header.
func KindOf(names []string) Kind {
	has := make(map[string]bool, len(names))
	for _, name := range names {
		has[fold(name)] = true
	}
	switch {
	case !has["id"]:
	case has["traceid"] && has["starttime"] && has["type"] && (has["parentobservationid"] || has["level"]):
		return Observation
	case has["datatype"] && has["source"] && has["name"] && has["timestamp"]:
		return Score
	case has["timestamp"] && has["tags"] && has["sessionid"] && has["userid"] && has["release"]:
		return Trace
	}
	return Unknown
}

// fold makes one name of traceId, trace_id and "Trace ID".
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Row is one of Langfuse's records. Any member may be a string that holds its JSON, as each cell of a table does.
type Row struct {
	Kind    Kind
	names   []string
	values  []gjson.Result
	byField map[string]gjson.Result
	// err is the first value that did not fit.
	err error
}

// New takes members in their order.
func New(members iter.Seq2[string, jsontext.Value]) *Row {
	r := &Row{byField: map[string]gjson.Result{}}
	for name, text := range members {
		value := gjson.ParseBytes(text)
		r.names, r.values = append(r.names, name), append(r.values, value)
		// A score's column comes after the fields, and may have the name of one.
		if _, taken := r.byField[fold(name)]; !taken {
			r.byField[fold(name)] = value
		}
	}
	r.Kind = KindOf(r.names)
	return r
}

// Parse takes a JSON object.
func Parse(object []byte) *Row {
	return New(func(yield func(string, jsontext.Value) bool) {
		gjson.ParseBytes(object).ForEach(func(name, value gjson.Result) bool { return yield(name.Str, jsontext.Value(value.Raw)) })
	})
}

// Name names a row for a person.
func (r *Row) Name() string { return fmt.Sprintf("the %s %.60q", r.Kind, r.token("id")) }

// get returns the first of some fields that is neither null nor empty.
func (r *Row) get(fields ...string) gjson.Result {
	for _, field := range fields {
		if value := r.byField[fold(field)]; value.Type != gjson.Null && value.Raw != `""` {
			return value
		}
	}
	return gjson.Result{}
}

// decoded takes a value out of the strings that hold its JSON.
func decoded(value gjson.Result) gjson.Result {
	for value.Type == gjson.String && gjson.Valid(value.Str) {
		value = gjson.Parse(value.Str)
	}
	return value
}

func (r *Row) misfit(field string, value gjson.Result, want string) {
	r.err = cmp.Or(r.err, fmt.Errorf("its %s is %.40q, which is not %s", field, value.String(), want))
}

func (r *Row) text(fields ...string) langfuse.Text { return langfuse.Text(r.get(fields...).String()) }

// token is text that cannot start or end with a space.
func (r *Row) token(fields ...string) langfuse.Text {
	return langfuse.Text(strings.TrimSpace(r.get(fields...).String()))
}

// content reads an input, an output or metadata. Of a text that was encoded as JSON, it returns the text.
func (r *Row) content(field string) jsontext.Value {
	value := r.get(field)
	if value.Type == gjson.String && strings.HasPrefix(value.Str, `"`) && gjson.Valid(value.Str) {
		return jsontext.Value(value.Str)
	}
	if value.Raw == "" {
		return nil
	}
	return jsontext.Value(value.Raw)
}

func (r *Row) object(field string) jsontext.Value {
	switch value := decoded(r.get(field)); {
	case value.IsObject():
		return jsontext.Value(value.Raw)
	case value.Type != gjson.Null:
		r.misfit(field, value, "a JSON object")
	}
	return nil
}

func (r *Row) time(fields ...string) langfuse.Time {
	value := decoded(r.get(fields...))
	parsed, err := langfuse.ParseTime(strings.TrimSpace(value.String()))
	if err != nil {
		r.misfit(fields[0], value, "a time such as 2026-01-31T09:30:00Z")
	}
	return parsed
}

func (r *Row) number(fields ...string) *float64 {
	switch value := decoded(r.get(fields...)); value.Type {
	case gjson.Number:
		return &value.Num
	case gjson.Null:
	default:
		r.misfit(fields[0], value, "a number")
	}
	return nil
}

func (r *Row) tags(fields ...string) (tags []string) {
	value := decoded(r.get(fields...))
	if !value.IsArray() && value.Type != gjson.Null {
		r.misfit(fields[0], value, "a JSON list")
	}
	for _, tag := range value.Array() {
		tags = append(tags, tag.String())
	}
	return tags
}
