package conversation

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// matchingCall returns the place of the call that another record of it stands for, or -1 where nothing tells: by its
// id, then by its arguments, then as the only one that it can be.
func matchingCall(calls []*toolCall, record dialect.Part) int {
	hasID := func(call *toolCall) bool { return record.ID != "" && call.ID == record.ID }
	if i := onlyIndex(calls, hasID); i >= 0 {
		return i
	}
	recordKey := partKey("", record)
	if i := slices.IndexFunc(calls, func(call *toolCall) bool { return call.key == recordKey }); i >= 0 {
		return i
	}
	possible := possibleCalls(calls, record)
	if given := valuesOf(record.Text); len(possible) > 1 {
		possible = slices.DeleteFunc(possible, func(call *toolCall) bool {
			values := valuesOf(call.Text)
			return len(values) == 0 || slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(given, value) })
		})
	}
	if len(possible) == 0 || slices.ContainsFunc(possible, func(call *toolCall) bool { return call.key != possible[0].key }) {
		return -1
	}
	return slices.Index(calls, possible[0])
}

// possibleCalls returns the calls of a record's tool whose arguments it does not contradict. Frameworks add defaults
// to arguments, wrap them, and record a lone one without its name.
func possibleCalls(calls []*toolCall, record dialect.Part) (possible []*toolCall) {
	given, members := valuesOf(record.Text), parseArguments(record.Text).Map()
	for _, call := range calls {
		if call.Name != record.Name {
			continue
		}
		values := valuesOf(call.Text)
		agrees := len(given) == 0 || len(values) == 0 || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(given, value) })
		for name, value := range parseArguments(call.Text).Map() {
			other, both := members[name]
			agrees = agrees && (!both || sameArgument(value, other))
		}
		if agrees {
			possible = append(possible, call)
		}
	}
	return possible
}

// sameArgument compares numbers by value, as a framework turns a model's 1 into 1.0 for a parameter that is a float.
func sameArgument(a, b gjson.Result) bool {
	return a.String() == b.String() || slices.Equal(valuesOf(a.Raw), valuesOf(b.Raw))
}

// parseArguments reads JSON, or a dict as Python prints it. Any other text is one string.
func parseArguments(text string) gjson.Result {
	for _, spelling := range [...]string{text, dialect.PlainText(text), pythonToJSON.Replace(text)} {
		if value := gjson.Parse(spelling); value.Type == gjson.JSON && gjson.Valid(spelling) {
			return value
		}
	}
	return gjson.Result{Type: gjson.String, Str: dialect.PlainText(text)}
}

var pythonToJSON = strings.NewReplacer("'", `"`, ": True", ": true", ": False", ": false", ": None", ": null")

// valuesOf returns the strings, numbers and booleans in some arguments, sorted.
func valuesOf(arguments string) (values []string) {
	for rest := []gjson.Result{parseArguments(arguments)}; len(rest) > 0; rest = rest[1:] {
		if value := rest[0]; value.Type == gjson.JSON {
			value.ForEach(func(_, inner gjson.Result) bool {
				rest = append(rest, inner)
				return true
			})
		} else if text := value.String(); text != "" {
			values = append(values, text)
		}
	}
	slices.Sort(values)
	return values
}

// onlyIndex returns the place of the one item that matches, or -1 if none or several do.
func onlyIndex[T any](items []T, matches func(T) bool) int {
	i := slices.IndexFunc(items, matches)
	if i >= 0 && slices.ContainsFunc(items[i+1:], matches) {
		return -1
	}
	return i
}

// sentCall is a call in a prompt, with the id that it has there.
type sentCall struct {
	id string
	*toolCall
}

func (c sentCall) mayHave(result dialect.Part) bool {
	return (result.ID == "" || c.id == "" || result.ID == c.id) && (result.Name == "" || result.Name == c.Name)
}

// pairResults returns the call of each result of a prompt, or nil where nothing tells: by its id, then as the call
// whose span returned the same, then as the only one that it can be. Their order is never taken to tell.
func pairResults(results []dialect.Part, sent []sentCall) (calls []*toolCall, unanswered []sentCall) {
	calls, unanswered = make([]*toolCall, len(results)), slices.Clone(sent)
	for _, find := range [...]func(dialect.Part) int{
		func(result dialect.Part) int {
			return onlyIndex(unanswered, func(c sentCall) bool { return result.ID != "" && result.ID == c.id })
		},
		func(result dialect.Part) int {
			return slices.IndexFunc(unanswered, func(c sentCall) bool {
				return c.mayHave(result) && c.result != nil && c.result.tells(result.Name, result.Text)
			})
		},
		func(result dialect.Part) int {
			return onlyIndex(unanswered, func(c sentCall) bool { return c.mayHave(result) })
		},
	} {
		for i, result := range results {
			if calls[i] != nil {
				continue
			}
			if at := find(result); at >= 0 {
				calls[i] = unanswered[at].toolCall
				unanswered = slices.Delete(unanswered, at, at+1)
			}
		}
	}
	return calls, unanswered
}

// CallAnswered returns the place of the call that a result in a prompt answers, or -1 where nothing tells.
func CallAnswered(result dialect.Part, calls []dialect.Part) int {
	sent := make([]sentCall, len(calls))
	for i, call := range calls {
		sent[i] = sentCall{call.ID, &toolCall{Part: call}}
	}
	paired, _ := pairResults([]dialect.Part{result}, sent)
	return slices.IndexFunc(sent, func(c sentCall) bool { return c.toolCall == paired[0] })
}
