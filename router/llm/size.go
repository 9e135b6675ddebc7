package llm

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
)

const (
	// BytesPerToken is usual for English. No tokenizer makes more than a token of a byte.
	BytesPerToken = 4
	// templateTokens is what a provider may put around the messages, and toolsTokens what around tools.
	templateTokens = 64
	toolsTokens    = 600
	// builtInTokens is more than a provider writes to describe a tool that the request only names.
	builtInTokens = 8000
	// imageTokens is the most that an image counts for, as providers scale a larger one down.
	imageTokens = 5000
)

// Hidden is a part of the prompt whose size the request does not show. A later one is harder to size.
type Hidden int

// The kinds of hidden input.
const (
	NothingHidden Hidden = iota
	// EarlierResponse is what previous_response_id stands for.
	EarlierResponse
	// Countable is a PDF, a file or a stored item, which the provider can be asked to count.
	Countable
	// Changeable may have grown between a count and the call: an address, a conversation or a stored prompt.
	Changeable
)

// Input is what a request shows of the size of its prompt.
type Input struct {
	// Likely is the usual size in tokens of what is shown, and Most its greatest.
	Likely, Most int64
	Hidden       Hidden
}

// Input sizes the prompt for a model.
func (r *Request) Input(model string) Input {
	size := promptSize{bytes: int64(r.size)}
	for _, item := range r.items {
		// Most messages are only a role and a text, and are not read. A name may be spelled with escapes.
		if r.API == Responses || strings.Contains(item, `"type"`) || strings.Contains(item, `\u00`) {
			size.look(gjson.Parse(item), 0)
		}
	}
	in := Input{size.bytes/BytesPerToken + 1 + size.images*imageTokens/4, size.bytes + templateTokens + size.images*imageTokens, size.hidden}
	if strings.Contains(model, "4o-mini") {
		// It counts an image at up to 48,169 tokens, so that it costs what it does on gpt-4o.
		in.Most += 9 * size.images * imageTokens
	}
	if r.JSON("tools") != "" {
		in.Most += toolsTokens + r.Tools.builtIn*builtInTokens
	}
	if r.JSON("previous_response_id") != "" {
		in.Hidden = max(in.Hidden, EarlierResponse)
	}
	if r.JSON("conversation") != "" || r.Tools.remote || r.get("prompt").IsObject() {
		in.Hidden = Changeable
	}
	return in
}

// Compacts reports whether the provider may first summarise the prompt, which is billed as a call of its own.
func (r *Request) Compacts() bool {
	edits := r.get("context_management")
	if edits.IsObject() {
		edits = edits.Get("edits")
	}
	return slices.ContainsFunc(edits.Array(), func(edit gjson.Result) bool { return strings.HasPrefix(edit.Get("type").Str, "compact") })
}

// Speaks reports whether the reply may be sound, which has a price of its own.
func (r *Request) Speaks() bool { return r.JSON("audio") != "" }

// promptSize counts the bytes of a prompt apart from its media, which are not billed by the byte.
type promptSize struct {
	bytes, images int64
	hidden        Hidden
}

func (s *promptSize) look(value gjson.Result, depth int) {
	const deepest = 3 // a message, a tool's result in it, and that result's image
	switch kind := value.Get("type").Str; kind {
	case "image", "image_url", "input_image", "computer_screenshot":
		s.bytes, s.images = s.bytes-int64(len(value.Raw)), s.images+1
	case "document", "file", "input_file", "video_url", "input_video", "audio_url":
		source := value.Get("source")
		switch from := source.Get("type").Str; {
		case from == "text" || from == "content": // It shows its size as a message does.
			s.look(source, depth)
		case from == "url" || value.Get("file_url").Exists():
			s.hidden = Changeable
		default:
			s.bytes, s.hidden = s.bytes-int64(len(value.Raw)), max(s.hidden, Countable)
		}
	case "item_reference", "reasoning", "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call":
		if value.Get("encrypted_content").Str == "" {
			s.hidden = max(s.hidden, Countable)
		}
	default:
		if kind == "" && depth == 0 && !value.Get("role").Exists() && value.Get("id").Exists() { // a reference needs no type
			s.hidden = max(s.hidden, Countable)
		}
		for _, name := range [...]string{"content", "output"} {
			if parts := value.Get(name); depth < deepest && (parts.IsArray() || parts.IsObject()) {
				for _, part := range parts.Array() {
					s.look(part, depth+1)
				}
			}
		}
	}
}

// counters holds the route at which each API's prompts are counted for nothing, and the members that it takes.
var counters = map[API]struct {
	path    string
	members []string
}{
	Messages:  {"/count_tokens", []string{"messages", "system", "tools", "tool_choice", "thinking", "output_config"}},
	Responses: {"/input_tokens", []string{"input", "instructions", "previous_response_id", "tools", "tool_choice", "reasoning", "text", "truncation"}},
}

// Count asks the provider how many tokens the prompt has. It returns 0 if the provider does not say.
func (call *Call) Count(ctx context.Context, callers http.Header) int64 {
	counter, exists := counters[call.API]
	if !exists {
		return 0
	}
	changes := []member{{"model", quote(call.client.Model)}}
	for _, m := range call.members {
		if m.name != "model" && !slices.Contains(counter.members, m.name) {
			changes = append(changes, member{name: m.name})
		}
	}
	route, query, _ := strings.Cut(call.client.endpoints[call.API], "?")
	answer, err := call.client.Send(ctx, strings.TrimSuffix(route+counter.path+"?"+query, "?"), call.header(callers), call.with(changes...)...)
	if err != nil {
		return 0
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(answer.Body, limits.BackendErrorBytes)) // A part of it has no count.
	if !isValid(string(body)) {
		return 0
	}
	return int64(small(gjson.GetBytes(body, "input_tokens")))
}
