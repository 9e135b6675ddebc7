package llm

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Reply is what a model answered, in any API. Of several choices it is the first.
type Reply struct {
	ID, Model string
	Parts     []Part
	// Finish is why it ended, in the provider's word.
	Finish string
	// Refused is set when the text is the model's refusal.
	Refused bool
	// Usage is nil where the provider gave none that can be true.
	Usage *Usage
}

// Part is a piece of a reply.
type Part struct {
	dialect.Part
	// Signature is Anthropic's proof of a piece of reasoning, which it wants back with the tools' results.
	Signature string
}

// Usage is what a call is billed by.
type Usage struct {
	dialect.Tokens
	Extras       dialect.Extras
	Tier, Region string
}

// Message returns the reply as the next message of its conversation.
func (r *Reply) Message() dialect.Message {
	message := dialect.Message{Role: dialect.RoleAssistant, Finish: r.Finish, Parts: make([]dialect.Part, len(r.Parts))}
	for i := range r.Parts {
		message.Parts[i] = r.Parts[i].Part
	}
	return message
}

// Text returns what the reply says, without its reasoning and tool calls.
func (r *Reply) Text() string { return r.join(dialect.PartText) }

func (r *Reply) join(kind dialect.PartType) (text string) {
	for i := range r.Parts {
		if r.Parts[i].Type == kind {
			text += r.Parts[i].Text
		}
	}
	return text
}

func (r *Reply) callsTools() bool {
	return slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Type == dialect.PartToolCall })
}

// Ending is why a reply ended, whatever its provider calls that.
type Ending int

// The endings.
const (
	Finished Ending = iota
	CallsTools
	// AtBound reached the bound on output, and Cut was stopped by the context's size or by the provider.
	AtBound
	Cut
	Filtered
)

// Ending takes a reason that it does not know for a cut: providers add words for new ways to fail.
func (r *Reply) Ending() Ending {
	switch strings.ToLower(r.Finish) {
	case "", "stop", "end_turn", "stop_sequence", "completed", "eos", "eos_token", "end", "complete", "tool_calls", "tool_call", "tool_use", "function_call":
		if r.callsTools() {
			return CallsTools
		} else if r.Refused {
			return Filtered
		}
		return Finished
	case "length", "max_tokens", "max_output_tokens":
		return AtBound
	case "content_filter", "refusal", "safety":
		return Filtered
	}
	return Cut
}

// draft is a reply that is being read, whole or from a stream.
type draft struct {
	Reply
	// texts holds each part's text so far.
	texts []*strings.Builder
	// indexed finds a part by the index that the stream gives it.
	indexed map[int64]int
	usage   Usage
	// outputCounted is set once the provider has said how much it wrote in all.
	outputCounted bool
	// written counts the bytes of all choices.
	written int
	// toolUses counts those of the provider's own tools that a stream has announced.
	toolUses int
	// compaction is what summaries of the prompt took, which Anthropic bills beside the usage.
	compaction dialect.Tokens
}

func (d *draft) open(part dialect.Part) int {
	text := part.Text
	part.Text = ""
	d.Parts, d.texts = append(d.Parts, Part{Part: part}), append(d.texts, new(strings.Builder))
	d.extend(len(d.Parts)-1, text)
	return len(d.Parts) - 1
}

func (d *draft) openAt(index int64, part dialect.Part) int {
	if d.indexed == nil {
		d.indexed = map[int64]int{}
	}
	d.indexed[index] = d.open(part)
	return d.indexed[index]
}

func (d *draft) extend(at int, text string) {
	d.texts[at].WriteString(text)
	d.Parts[at].Text, d.written = d.texts[at].String(), d.written+len(text)
}

// add extends the last part, if that is of the same type.
func (d *draft) add(kind dialect.PartType, text string) {
	if last := len(d.Parts) - 1; last >= 0 && d.Parts[last].Type == kind {
		d.extend(last, text)
	} else if text != "" {
		d.open(dialect.Part{Type: kind, Text: text})
	}
}

// finish sets the usage, unless it is absent or cannot be true. No output is true only of a silent reply.
func (d *draft) finish(api API) {
	u, c := d.usage, d.compaction
	u.Input, u.Output, u.CacheRead, u.CacheWrite = u.Input+c.Input, u.Output+c.Output, u.CacheRead+c.CacheRead, u.CacheWrite+c.CacheWrite
	silent := !api.Writes() || d.outputCounted && d.written == 0
	if u.Input > 0 && (u.Output > 0 && d.outputCounted || u.Output == 0 && silent) && min(u.CacheRead, u.CacheWrite, u.Reasoning) >= 0 &&
		max(u.Input, u.Output) <= limits.CallTokens && u.CacheRead <= u.Input && u.CacheWrite <= u.Input-u.CacheRead {
		d.Usage = &u
	}
}

func small(count gjson.Result) int32 { return int32(min(max(count.Int(), 0), math.MaxInt32)) }

// tierOf names a tier as prices do.
func tierOf(speed, tier string) string {
	if speed == "fast" {
		return speed
	}
	if tier = strings.ToLower(tier); slices.Contains([]string{"auto", "default", "standard", "standard_only", "on_demand"}, tier) {
		return ""
	}
	return tier
}

// readOpenAIUsage reads the usage of Chat Completions or embeddings, or that of Responses.
func (d *draft) readOpenAIUsage(usage gjson.Result, input, output string) {
	if !usage.IsObject() {
		return
	}
	var in, out gjson.Result
	var total, cacheHits int64
	u := &d.usage
	usage.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case input:
			u.Input = value.Int()
		case output:
			u.Output, d.outputCounted = value.Int(), given(value)
		case "prompt_tokens_details", "input_tokens_details":
			in = value
		case "completion_tokens_details", "output_tokens_details":
			out = value
		case "total_tokens":
			total = value.Int()
		case "prompt_cache_hit_tokens": // DeepSeek's
			cacheHits = value.Int()
		}
		return true
	})
	// Some servers count reasoning only in the total.
	if total-u.Input > u.Output && u.Input > 0 {
		u.Output, d.outputCounted = total-u.Input, true
	}
	u.CacheRead, u.CacheWrite, u.Reasoning = cmp.Or(in.Get("cached_tokens").Int(), cacheHits), in.Get("cache_write_tokens").Int(), out.Get("reasoning_tokens").Int()
	u.Extras.InputAudio, u.Extras.OutputAudio = small(in.Get("audio_tokens")), small(out.Get("audio_tokens"))
}
