package check

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/model/conversation"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/prose"
	"github.com/lenscol/lenscol/router/verify"
)

// expecting makes a kind's rule anew from each item: from its metadata under the kind's name, or else from what it expects.
func expecting(kind *Kind) rule {
	return func(c *Case) (Verdict, error) {
		value := c.Item.Expected
		if own := gjson.GetBytes(c.Item.Metadata, kind.Name); own.Exists() {
			value = jsontext.Value(own.Raw)
		}
		if strings.TrimSpace(dataset.Text(value)) == "" {
			return Verdict{}, errors.New("the item expects nothing, and the check has no value of its own")
		}
		rule, err := kind.compile(dataset.Text(value))
		if err != nil {
			return Verdict{}, fmt.Errorf("what the item expects %w", err)
		}
		return rule(c)
	}
}

// readable fails for a text that was not kept, since there is then nothing to pass or fail.
func readable(what string, text conversation.Text) error {
	if text.Availability.HasText() {
		return nil
	}
	return absent(what, text.Availability)
}

func absent(what string, why dialect.Availability) error {
	return fmt.Errorf("%s cannot be read: it is %s", what, strings.ToLower(strings.ReplaceAll(why.String(), "_", " ")))
}

// onAnswer makes a rule of a test of the answer, without the space around that.
func onAnswer(test func(answer string) Verdict) rule {
	return func(c *Case) (Verdict, error) {
		if err := readable("the answer", c.Answer); err != nil {
			return Verdict{}, err
		}
		return test(unix(c.Answer.Text)), nil
	}
}

func unix(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n") }

// parsed returns the value of a JSON text, or else the text.
func parsed(text string) (value any) {
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return value
}

// canonical writes a JSON object or array one way, and leaves long integers whole. It is empty for anything else.
func canonical(text string) string {
	value := jsontext.Value(text)
	if kind := value.Kind(); kind != '{' && kind != '[' || value.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return ""
	}
	return string(value)
}

func equals(want string) (rule, error) {
	want = unix(want)
	asJSON := canonical(want)
	return onAnswer(func(answer string) Verdict {
		return verdict(answer == want || asJSON != "" && canonical(prose.Unfence(answer)) == asJSON, "")
	}), nil
}

func contains(want string) (rule, error) {
	want = unix(want)
	return onAnswer(func(answer string) Verdict { return verdict(strings.Contains(answer, want), "") }), nil
}

func pattern(source string) (rule, error) {
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("is not a regular expression: %w", err)
	}
	return onAnswer(func(answer string) Verdict { return verdict(compiled.MatchString(answer), "") }), nil
}

func schema(source string) (rule, error) {
	compiled, err := verify.CompileSchema(source)
	if err != nil {
		return nil, fmt.Errorf("is not a JSON Schema: %w", err)
	}
	return onAnswer(func(answer string) Verdict {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(prose.Unfence(answer)))
		if err != nil {
			return verdict(false, "the answer is not JSON")
		}
		err = compiled.Validate(value)
		return verdict(err == nil, "%v", err)
	}), nil
}

// toolCall is a call that was made, or that is expected.
type toolCall struct {
	Name      string `json:"name"      expr:"name"`
	Arguments any    `json:"arguments" expr:"arguments"`
	Result    string `json:"-"         expr:"result"`
	Failed    bool   `json:"-"         expr:"failed"`
}

func callsIn(messages []conversation.Message) (calls []toolCall) {
	byID := map[string]int{}
	for _, m := range messages {
		for _, part := range m.Parts {
			if part.Type == dialect.PartToolCall {
				byID[part.ID], calls = len(calls), append(calls, toolCall{Name: part.Name, Arguments: parsed(part.Text)})
			} else if i, asked := byID[part.ID]; asked && part.Type == dialect.PartToolResult {
				calls[i].Result, calls[i].Failed = part.Text, m.Failed
			}
		}
	}
	return calls
}

// expectedCalls reads names with commas between them, or a JSON array of names and of calls with their arguments.
func expectedCalls(source string) (calls []toolCall, err error) {
	if source = strings.TrimSpace(source); !strings.HasPrefix(source, "[") {
		for name := range strings.SplitSeq(source, ",") {
			calls = append(calls, toolCall{Name: strings.TrimSpace(name)})
		}
		return calls, nil
	}
	var values []jsontext.Value
	err = json.Unmarshal([]byte(source), &values)
	for _, value := range values {
		call := toolCall{Name: dataset.Text(value)}
		if value.Kind() != '"' {
			call.Name = ""
			err = errors.Join(err, json.Unmarshal(value, &call, json.RejectUnknownMembers(true)))
		}
		calls = append(calls, call)
	}
	return calls, err
}

// tools passes if the calls were made in order, whatever others came between. An empty array asks for no call at all.
func tools(source string) (rule, error) {
	want, err := expectedCalls(source)
	if err != nil || slices.ContainsFunc(want, func(c toolCall) bool { return c.Name == "" || c.Name[0] == '{' }) {
		return nil, errors.New(`is not a list of tools, such as search,book or [{"name": "search", "arguments": {"city": "Oslo"}}]`)
	}
	return func(c *Case) (Verdict, error) {
		if len(want) == 0 {
			return verdict(len(c.Tools)+len(callsIn(c.Messages)) == 0, "a tool was called"), nil
		}
		left, names := want, []string{}
		for _, call := range callsIn(c.Messages) {
			if names = append(names, call.Name); len(left) > 0 && call.Name == left[0].Name && covers(call.Arguments, left[0].Arguments) {
				left = left[1:]
			}
		}
		switch {
		case len(left) == 0:
			return Verdict{Value: 1}, nil
		case !c.Missing.HasText() && slices.Contains(c.Tools, left[0].Name):
			return Verdict{}, absent("what the tools were given", c.Missing)
		}
		return verdict(false, "%s was not called as expected; the calls were: %s", left[0].Name, cmp.Or(strings.Join(names, ", "), "none")), nil
	}, nil
}

// covers reports that a value is the wanted one, but for further members of its objects.
func covers(got, want any) bool {
	wanted, isObject := want.(map[string]any)
	if !isObject {
		return want == nil || reflect.DeepEqual(got, want)
	}
	members, _ := got.(map[string]any)
	for name, value := range wanted {
		if !covers(members[name], value) {
			return false
		}
	}
	return true
}
