package llm

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// BytesPerToken is usual for English. No tokenizer makes more than a token of a byte.
	BytesPerToken = 4
	// templateTokens is what a provider may put around the messages, and toolsTokens what around tools.
	templateTokens = 64
	toolsTokens    = 600
	// imageTokens is the most that an image counts for, as providers scale a larger one down.
	imageTokens = 5000
	// unseenTokens stands for input whose size the request does not show: a PDF, a stored conversation,
	// or what the provider's own tools find.
	unseenTokens = 200_000
)

// InputTokens returns the likely size of the prompt for a model, and the size to reserve for.
func (r *Request) InputTokens(model string) (likely, most int64) {
	size := promptSize{bytes: int64(r.size)}
	for _, item := range r.items {
		if strings.Contains(item, `"type"`) {
			size.look(gjson.Parse(item), 0)
		}
	}
	likely, most = size.bytes/BytesPerToken+1+size.images*imageTokens/4, size.bytes+templateTokens+size.images*imageTokens
	if strings.Contains(model, "4o-mini") {
		// It counts an image at up to 48,169 tokens, so that it costs what it does on gpt-4o.
		most += 9 * size.images * imageTokens
	}
	r.get("tools").ForEach(func(i, tool gjson.Result) bool {
		if i.Num == 0 {
			most += toolsTokens
		}
		kind := tool.Get("type").Str
		size.unseen = size.unseen || strings.Contains(kind, "search") || strings.Contains(kind, "fetch") || strings.HasPrefix(kind, "code_") || strings.HasPrefix(kind, "mcp")
		return true
	})
	for _, name := range [...]string{"previous_response_id", "conversation", "mcp_servers", "web_search_options"} {
		size.unseen = size.unseen || r.JSON(name) != ""
	}
	if size.unseen || r.get("prompt").IsObject() {
		most += unseenTokens
	}
	return likely, most
}

// Searches is how many searches to reserve for, which a provider's own tool runs for a fee.
func (r *Request) Searches() (most int32) {
	const unlessLimited = 10
	if r.JSON("web_search_options") != "" {
		most = unlessLimited
	}
	for _, tool := range r.get("tools").Array() {
		if kind := tool.Get("type").Str; strings.HasPrefix(kind, "web_search") || kind == "file_search" {
			most += min(cmp.Or(small(tool.Get("max_uses")), small(r.get("max_tool_calls")), unlessLimited), 1000)
		}
	}
	return most
}

// promptSize counts the bytes of a prompt apart from its media, which are not billed by the byte.
type promptSize struct {
	bytes, images int64
	unseen        bool
}

func (s *promptSize) look(value gjson.Result, depth int) {
	const deepest = 3 // a message, a tool's result in it, and that result's image
	switch value.Get("type").Str {
	case "image", "image_url", "input_image":
		s.bytes, s.images = s.bytes-int64(len(value.Raw)), s.images+1
	case "document", "file", "input_file", "item_reference":
		// A document of text, or of blocks, shows its size as a message does.
		if source := value.Get("source"); source.Get("type").Str == "text" || source.Get("type").Str == "content" {
			s.look(source, depth)
		} else {
			s.bytes, s.unseen = s.bytes-int64(len(value.Raw)), true
		}
	default:
		for _, name := range [...]string{"content", "output"} {
			if parts := value.Get(name); parts.IsArray() && depth < deepest {
				for _, part := range parts.Array() {
					s.look(part, depth+1)
				}
			}
		}
	}
}
