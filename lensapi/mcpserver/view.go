package mcpserver

import (
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// An answer goes into a model's context, so its texts and its whole are bounded.
const (
	textCharacters = 2100 // more than a cursor has
	pageBytes      = 32 << 10
)

// View says how much of an answer to show.
type View struct {
	Full   bool `json:"full,omitempty" jsonschema:"show everything, and long texts whole"`
	Offset int  `json:"offset,omitempty" jsonschema:"where to go on in an answer that was cut, as that answer says"`
}

func (v View) view() View { return v }

var shortTexts = json.WithMarshalers(json.MarshalToFunc(func(out *jsontext.Encoder, text string) error {
	if left := utf8.RuneCountInString(text) - textCharacters; left > 0 {
		text = fmt.Sprintf("%s… [%d more characters with full=true]", dialect.Clip(text, textCharacters), left)
	}
	return out.WriteToken(jsontext.String(text))
}))

// render returns one page of a value's JSON.
func (v View) render(value any) (*mcp.CallToolResult, error) {
	options := []json.Options{json.Deterministic(true), jsontext.AllowInvalidUTF8(true)}
	if !v.Full {
		options = append(options, shortTexts)
	}
	text, err := json.Marshal(value, options...)
	if err != nil {
		return nil, err
	}
	if v.Offset < 0 || v.Offset >= len(text) || !utf8.RuneStart(text[v.Offset]) {
		return nil, fmt.Errorf("offset must be one that an answer gave, below %d", len(text))
	}
	end := min(len(text), v.Offset+pageBytes)
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text[v.Offset:end])}}}
	if end < len(text) {
		note := fmt.Sprintf("The answer was cut at %d of %d bytes. For the rest, repeat the call with offset=%d.", end, len(text), end)
		result.Content = append(result.Content, &mcp.TextContent{Text: note})
	}
	return result, nil
}
