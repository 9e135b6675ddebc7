package prompts

import (
	"cmp"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/router/llm"
)

// Settings are the members of a template's config that lenscol calls a model with. They are named and shaped as in a
// request to Chat Completions.
type Settings struct {
	Model          string         `json:"model,omitempty"`
	Temperature    *float64       `json:"temperature,omitzero"`
	MaxTokens      int64          `json:"max_tokens,omitzero"`
	Effort         string         `json:"reasoning_effort,omitempty"`
	Tools          jsontext.Value `json:"tools,omitzero"`
	ResponseFormat jsontext.Value `json:"response_format,omitzero"`
}

var maxTokensNames = []string{"max_tokens", "max_completion_tokens", "max_output_tokens", "maxTokens"}

// SettingsIn reads a config, and passes over what is not a setting of the right type.
func SettingsIn(config []byte) (s Settings) {
	member := func(name string) gjson.Result { return gjson.GetBytes(config, name) }
	s.Model, s.Effort = member("model").Str, member("reasoning_effort").Str
	if temperature := member("temperature"); temperature.Type == gjson.Number {
		s.Temperature = &temperature.Num
	}
	for _, name := range maxTokensNames {
		// Langfuse's wrapper of OpenAI records no bound as an infinite one.
		if bound := member(name).Float(); bound >= 1 && bound <= math.MaxInt32 {
			s.MaxTokens = cmp.Or(s.MaxTokens, int64(bound))
		}
	}
	if tools := member("tools"); tools.IsArray() {
		s.Tools = jsontext.Value(tools.Raw)
	}
	if format := member("response_format"); format.Get("json_schema.schema").IsObject() {
		s.ResponseFormat = jsontext.Value(format.Raw)
	}
	return s
}

// Over returns a config whose settings are these, and whose other members stay.
func (s Settings) Over(config jsontext.Value) (jsontext.Value, error) {
	members, was := map[string]jsontext.Value{}, map[string]jsontext.Value{}
	if config.Kind() == '{' {
		_ = json.Unmarshal(config, &members) // it was checked as it was saved
	}
	old, _ := json.Marshal(SettingsIn(config)) // it was read from JSON
	_ = json.Unmarshal(old, &was)
	for name := range was {
		delete(members, name)
	}
	bound := maxTokensNames[0]
	for _, name := range maxTokensNames {
		if _, has := members[name]; has {
			bound = name
			delete(members, name)
		}
	}
	own, err := json.Marshal(s)
	if err = cmp.Or(err, json.Unmarshal(own, &members)); err != nil {
		return nil, refusal.Invalid("the tools and the format of the reply must be JSON")
	}
	if value, has := members[maxTokensNames[0]]; has { // an application reads it by the name that it had
		delete(members, maxTokensNames[0])
		members[bound] = value
	}
	if len(members) == 0 {
		return nil, nil
	}
	return json.Marshal(members, json.Deterministic(true))
}

// Call returns a call with these settings and no messages. A tool may also be in Anthropic's form, or that of Responses.
func (s Settings) Call() (llm.Prompt, error) {
	p := llm.Prompt{
		Model: s.Model, Temperature: s.Temperature, MaxTokens: s.MaxTokens, Effort: s.Effort,
		Schema: gjson.GetBytes(s.ResponseFormat, "json_schema.schema").Raw,
	}
	if s.MaxTokens < 0 {
		return p, refusal.Invalid("the bound on tokens must be above 0")
	} else if len(s.ResponseFormat) > 0 && p.Schema == "" {
		return p, refusal.Invalid(`the format of the reply is {"type": "json_schema", "json_schema": {"name": …, "schema": …}}`)
	}
	for i, tool := range gjson.ParseBytes(s.Tools).Array() {
		if function := tool.Get("function"); function.IsObject() {
			tool = function
		}
		if tool.Get("name").Str == "" {
			return p, refusal.Invalid(`tool %d has no name: a tool is {"type": "function", "function": {"name": …, "description": …, "parameters": …}}`, i+1)
		}
		p.Tools = append(p.Tools, llm.Tool{
			Name: tool.Get("name").Str, Description: tool.Get("description").Str, Parameters: cmp.Or(tool.Get("parameters").Raw, tool.Get("input_schema").Raw),
		})
	}
	return p, nil
}
