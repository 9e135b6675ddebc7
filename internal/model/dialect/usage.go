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

// Agrees reports that two counts can be of one call, if either may lack its cache or its reasoning.
func (t Tokens) Agrees(other Tokens) bool {
	uncached := func(t Tokens) int64 { return t.Input - t.CacheRead - t.CacheWrite }
	sameInput := t.Input == other.Input || uncached(t) == uncached(other) || t.Input == uncached(other) || uncached(t) == other.Input
	return sameInput && (t.Output == other.Output || t.Output-t.Reasoning == other.Output || t.Output == other.Output-other.Reasoning)
}

// usage is what a library reported of a call, before it is brought to the meaning of Tokens.
type usage struct {
	Tokens
	Extras
	total int64
	// asProvider says that the library passes on the counts as the provider's API gave them.
	asProvider bool
	// cacheApart says that Input is known to leave out the cache, and reasoningApart that Output leaves out reasoning.
	cacheApart, reasoningApart bool
	// inputWhole and outputWhole say that the provider's own account has settled that.
	inputWhole, outputWhole bool

	// The texts are views of the record.
	model, provider, tier, host, region string
	// reply is JSON that may hold the provider's own account of the call.
	reply   string
	usd     float64
	hasCost bool
}

// withUsage has a bit for each dialect that corrects usage.
var withUsage = dialectsThat(func(d *dialect) bool { return d.usage != nil })

// asProviderScopes are the libraries that pass on a provider's counts as they are, by the start of their scope.
// Any other is taken at the word of OpenTelemetry's conventions, in which input and output are wholes.
var asProviderScopes = []string{
	traceloopJavaScript, "opentelemetry.instrumentation.bedrock", "opentelemetry.instrumentation.llamaindex",
	openInferencePython + "claude_agent_sdk", openInferenceJavaScript + "claude-agent-sdk", openInferencePython + "agno",
	openInferencePython + "pipecat", pipecatScope, "agent_framework", "org.springframework",
}

func (f *Facts) readUsage(v *view) {
	if !v.metered && !v.operation.IsCall() && v.seen&withUsage == 0 {
		return
	}
	u := v.usage()
	if v.seen&withUsage != 0 {
		u = corrected(*v, u)
	}
	if f.Model == "" {
		f.Model = FitID(u.model)
	}
	if f.Provider == "" {
		f.Provider = provider(FitID(u.provider))
	}
	if v.operation == OpEmbedding && u.Input == 0 {
		u.Input = u.total
	}
	if u.CacheRead+u.CacheWrite+u.Reasoning > 0 && !u.asProvider {
		u.asProvider = hasAnyPrefix(v.scope, asProviderScopes)
	}
	if u.reply != "" {
		u.completeFromReply()
	}
	f.setUsage(&u)
	if v.operation.IsCall() || f.Tokens != (Tokens{}) {
		f.readTerms(v, &u)
	}
}

func hasAnyPrefix(text string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// usage reads the keys that all dialects share.
func (v *view) usage() usage {
	u := usage{
		Tokens: Tokens{
			Input: v.count(fieldInputTokens), Output: v.count(fieldOutputTokens),
			CacheRead: v.count(fieldCacheRead), CacheWrite: v.count(fieldCacheWrite), Reasoning: v.count(fieldReasoning),
		},
		Extras: Extras{
			CacheWrite1h: small(v.count(fieldCacheWrite1h)), CacheReadAudio: small(v.count(fieldCacheReadAudio)),
			InputAudio: small(v.count(fieldInputAudio)), InputImage: small(v.count(fieldInputImage)),
			OutputAudio: small(v.count(fieldOutputAudio)), OutputImage: small(v.count(fieldOutputImage)),
			WebSearches: small(v.count(fieldWebSearches)),
		},
		total: v.count(fieldTotalTokens),
		model: cmp.Or(v.plain(fieldModel), v.plain(fieldRequestedModel)), provider: v.plain(fieldProvider),
		tier: v.plain(fieldTier), host: v.plain(fieldHost), region: v.plain(fieldRegion),
	}
	if u.hasCost = v.has(fieldCost) || v.has(fieldInputCost) || v.has(fieldOutputCost); u.hasCost {
		total, _ := v.value(fieldCost).Float()
		input, _ := v.value(fieldInputCost).Float()
		output, _ := v.value(fieldOutputCost).Float()
		u.usd = cmp.Or(total, input+output)
	}
	if v.operation.IsCall() {
		if u.reply = flatText(v.value(fieldOutput)); u.model == "" { // a call that failed has no reply to name it
			u.model = memberText(v.value(fieldSettings).Str(), `"model"`)
		}
	}
	return u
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

// whole adds back what was left out. The numbers can show that: a part exceeds its whole, or the total
// needs it. Where they show nothing, a library that passes on the provider's counts leaves out what the
// provider's API does.
func (u *usage) whole() Tokens {
	t, cached := u.Tokens, u.CacheRead+u.CacheWrite
	if cached+t.Reasoning == 0 && u.total <= t.Input+t.Output {
		return t
	}
	missing := u.total - t.Input - t.Output
	both := missing == cached+t.Reasoning
	addCache := cached > t.Input || !u.inputWhole && (u.cacheApart || missing == cached || both || u.asProvider && u.apiCountsCacheApart())
	if addCache {
		t.Input += cached
	}
	switch {
	case u.outputWhole && t.Reasoning <= t.Output:
	case u.reasoningApart, t.Reasoning > t.Output, both && missing > 0, missing == t.Reasoning && !addCache,
		u.asProvider && missing != 0 && u.apiCountsReasoningApart():
		t.Output += t.Reasoning
	case t.Reasoning == 0 && t.Output > 0 && u.total > t.Input+t.Output && u.apiCountsReasoningApart():
		t.Reasoning = u.total - t.Input - t.Output // only the total tells of it
		t.Output += t.Reasoning
	}
	return t
}

// apiCountsCacheApart holds for Anthropic's API, on any cloud, and for Bedrock's. A gateway that speaks
// OpenAI's API counts as OpenAI does, whatever the model.
func (u *usage) apiCountsCacheApart() bool {
	name, model := strings.ToLower(u.provider), strings.ToLower(u.model)
	if strings.Contains(name, "anthropic") || strings.Contains(name, "bedrock") || name == "aws" {
		return true
	}
	return !speaksOpenAI(name) && (strings.HasPrefix(model, "claude") || strings.Contains(model, "anthropic.claude") && !strings.Contains(model, "bedrock/"))
}

func speaksOpenAI(provider string) bool {
	return strings.Contains(provider, "openai") || provider == "openrouter" || provider == "litellm"
}

// apiCountsReasoningApart holds for Gemini's API.
func (u *usage) apiCountsReasoningApart() bool { return strings.Contains(u.model, "gemini") }

func (f *Facts) setUsage(u *usage) {
	f.Tokens = u.whole()
	f.Extras = u.within(f.Tokens)
	if u.hasCost && u.usd >= 0 && u.usd <= limits.CallUSD {
		f.NanoUSD, f.HasCost = int64(math.Round(u.usd*1e9)), true
	}
}

// within cuts each part down to the whole that it is a part of.
func (x Extras) within(t Tokens) Extras {
	if x == (Extras{}) {
		return x
	}
	x.CacheWrite1h = min(x.CacheWrite1h, small(t.CacheWrite))
	x.InputAudio = min(x.InputAudio, small(t.Input))
	x.InputImage = min(x.InputImage, small(t.Input)-x.InputAudio)
	x.CacheReadAudio = min(x.CacheReadAudio, small(t.CacheRead), x.InputAudio)
	x.OutputAudio = min(x.OutputAudio, small(t.Output))
	x.OutputImage = min(x.OutputImage, small(t.Output)-x.OutputAudio)
	return x
}

func small(n int64) int32 { return int32(min(n, math.MaxInt32)) }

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

func (v *view) count(f field) int64 {
	if v.at[f] == 0 {
		return 0
	}
	return count(v.value(f))
}

func jsonCount(value gjson.Result) int64 {
	if !value.Exists() {
		return 0
	}
	return count(otlp.StringValue(value.String()))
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
