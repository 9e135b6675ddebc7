package dialect

import (
	"cmp"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Tokens counts usage. Input includes both cache counts, and Output includes Reasoning.
type Tokens struct {
	Input, Output, CacheRead, CacheWrite, Reasoning int64
}

// Plus returns the sum of two counts.
func (t Tokens) Plus(other Tokens) Tokens {
	return Tokens{t.Input + other.Input, t.Output + other.Output, t.CacheRead + other.CacheRead,
		t.CacheWrite + other.CacheWrite, t.Reasoning + other.Reasoning}
}

// Times returns the count multiplied by n.
func (t Tokens) Times(n int64) Tokens {
	return Tokens{t.Input * n, t.Output * n, t.CacheRead * n, t.CacheWrite * n, t.Reasoning * n}
}

// usage is what a library reported, before it is brought to the meaning of Tokens.
type usage struct {
	Tokens
	total int64
	// cacheApart says that the library is known to leave cached tokens out of Input, and
	// reasoningApart that it leaves reasoning out of Output.
	cacheApart, reasoningApart bool
	// noProvider says that what it gave as the provider is not one.
	noProvider bool
	// model and provider are for a library that has no key for them.
	model, provider string
	usd             float64
	hasCost         bool
}

// withUsage has a bit for each dialect that corrects usage.
var withUsage = dialectsThat(func(d *dialect) bool { return d.usage != nil })

func (f *Facts) readUsage(v *view) {
	u := usage{
		Tokens: Tokens{
			Input: count(v.value(fieldInputTokens)), Output: count(v.value(fieldOutputTokens)),
			CacheRead: count(v.value(fieldCacheRead)), CacheWrite: count(v.value(fieldCacheWrite)),
			Reasoning: count(v.value(fieldReasoning)),
		},
		total: count(v.value(fieldTotalTokens)),
	}
	if u.hasCost = v.has(fieldCost) || v.has(fieldInputCost) || v.has(fieldOutputCost); u.hasCost {
		total, _ := v.value(fieldCost).Float()
		input, _ := v.value(fieldInputCost).Float()
		output, _ := v.value(fieldOutputCost).Float()
		u.usd = cmp.Or(total, input+output)
	}
	if v.seen&withUsage != 0 {
		u = corrected(*v, u)
	}
	if v.operation == OpEmbedding && u.Input == 0 {
		u.Input = u.total
	}
	if f.Model == "" {
		f.Model = cmp.Or(v.name(fieldModel), FitID(u.model))
	}
	// Gemini counts its thoughts apart from its output, and LangChain passes them on only in the total.
	if missing := u.total - u.Input - u.Output; missing > 0 && u.Output > 0 && u.Reasoning == 0 && !u.reasoningApart &&
		strings.Contains(f.Model, "gemini") {
		u.Output, u.Reasoning = u.Output+missing, missing
	}
	f.setUsage(u)
	if f.Provider == "" && !u.noProvider {
		f.Provider = provider(cmp.Or(v.name(fieldProvider), FitID(u.provider)))
	}
}

// corrected takes copies, which keeps the originals of all other dialects off the heap.
func corrected(v view, u usage) usage {
	for place, d := range dialects {
		if d.usage != nil && v.seen&(1<<place) != 0 {
			d.usage(&v, &u)
		}
	}
	return u
}

// setUsage adds back what the library left out. A part that exceeds its whole was left out, and so
// was one that the reported total needs.
func (f *Facts) setUsage(u usage) {
	cached := u.CacheRead + u.CacheWrite
	missing := u.total - u.Input - u.Output
	both := missing == cached+u.Reasoning
	addCache := u.cacheApart || cached > u.Input || missing == cached || both
	if addCache {
		u.Input += cached
	}
	if u.reasoningApart || u.Reasoning > u.Output || both || missing == u.Reasoning && !addCache {
		u.Output += u.Reasoning
	}
	f.Tokens = u.Tokens
	if u.hasCost && u.usd >= 0 && u.usd <= limits.CallUSD {
		f.NanoUSD, f.HasCost = int64(math.Round(u.usd*1e9)), true
	}
}

// count reads a number of tokens. One that cannot be true is absent.
func count(value otlp.Value) int64 {
	if value.IsEmpty() {
		return 0
	}
	if n, ok := value.Int(); ok && n > 0 && n <= limits.CallTokens {
		return n
	}
	return 0
}

func jsonCount(value gjson.Result) int64 {
	if !value.Exists() {
		return 0
	}
	return count(otlp.StringValue(value.String()))
}

// readJSON reads a usage object in the form of OpenAI, Anthropic, Gemini, LangChain or Genkit.
func (u *usage) readJSON(object gjson.Result) {
	first := func(paths ...string) int64 {
		for _, path := range paths {
			if n := jsonCount(object.Get(path)); n != 0 {
				return n
			}
		}
		return 0
	}
	u.Tokens = Tokens{
		Input:  first("input_tokens", "prompt_tokens", "promptTokens", "inputTokens", "prompt_token_count", "promptTokenCount"),
		Output: first("output_tokens", "completion_tokens", "completionTokens", "outputTokens", "candidates_token_count", "candidatesTokenCount"),
		CacheRead: first("cache_read_input_tokens", "prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens",
			"input_token_details.cache_read", "cached_content_token_count", "cachedContentTokenCount", "cachedContentTokens"),
		CacheWrite: first("cache_creation_input_tokens", "input_token_details.cache_creation"),
		Reasoning: first("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens",
			"output_token_details.reasoning", "thoughts_token_count", "thoughtsTokenCount", "thoughtsTokens"),
	}
	u.total = first("total_tokens", "totalTokens", "total_token_count", "totalTokenCount")
}

// usageIn returns the member of a reply that holds its usage.
func usageIn(reply string) (found member) {
	parseJSON(reply).ForEach(func(name, value gjson.Result) bool {
		if name.Str == "usage_metadata" || name.Str == "usageMetadata" || name.Str == "usage" {
			found = member{name.Str, value}
		}
		return !found.value.IsObject()
	})
	return found
}

func (u *usage) readCost(value gjson.Result) {
	if value.Type == gjson.Number {
		u.usd, u.hasCost = value.Num, true
	}
}

// provider drops the API that some libraries append, as in "openai.chat".
func provider(name string) string {
	for _, api := range [...]string{".chat", ".responses", ".messages", ".completion", ".embedding", ".generative-ai"} {
		name = strings.TrimSuffix(name, api)
	}
	return strings.ToLower(name)
}

// countsCacheApart reports that the provider's own API leaves cached tokens out of its input count,
// as Anthropic's and Bedrock's do.
func countsCacheApart(providerName string) bool {
	providerName = strings.ToLower(providerName)
	return strings.Contains(providerName, "anthropic") || strings.Contains(providerName, "bedrock")
}
