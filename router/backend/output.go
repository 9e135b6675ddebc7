package backend

import (
	"cmp"
	"regexp"
	"sort"
	"strings"
	"time"

	"github.com/lenscol/lenscol/router/intent"
	"github.com/lenscol/lenscol/router/llm"
	"github.com/lenscol/lenscol/router/task"
)

const (
	// LeastOutput is the lowest bound that is worth paying for.
	LeastOutput = 64
	// answerTokens is the room for a task's answer, and reasoningTokens what OpenAI advises to leave for reasoning.
	answerTokens    = 1024
	reasoningTokens = 25_000
	// grokReasoning is reserved beyond the bound for xAI's models, whose reasoning no request can bound.
	grokReasoning = 65_536
)

// reasoners matches the models that reason unless told otherwise. Any other shows it by its first reply.
var reasoners = regexp.MustCompile(`(?i)(^|/)(gpt-[5-9]|o[1-9]|gpt-oss|gemini-(2\.5|[3-9])|grok-(3-mini|[4-9]|code)|magistral|qwq|qwen3)|reasoner|thinking|deepseek-(r|v[4-9])`)

func defaultUnbounded(model string) int64 {
	if model = strings.ToLower(model); strings.Contains(model, "grok") && reasoners.MatchString(model) && !strings.Contains(model, "non-reasoning") {
		return grokReasoning
	}
	return 0
}

// TaskOutput returns the fewest output tokens in which a model can do a task, and the bound to give it.
// cutAt is a bound that has proved too low, or 0. Both are 0 for a backend that is not a model.
func (b *Backend) TaskOutput(spec *intent.Spec, cutAt int64) (least, bound int64) {
	if b.Model == "" {
		return 0, 0
	}
	least, bound = min(LeastOutput, cmp.Or(b.MaxOutputTokens, LeastOutput)), answerTokens
	// A translation is as long as its text, and in another script may take a token for each byte of that.
	switch size := int64(len(spec.Material)); {
	case spec.IsReading:
		least, bound = min(bound/4, cmp.Or(b.MaxOutputTokens, bound)), bound/2
	case spec.Capability == intent.Translate:
		least, bound = max(least, size/(llm.BytesPerToken+1)), bound+size
	case spec.Capability == intent.Extract:
		bound += size / llm.BytesPerToken
	case spec.Capability == intent.General && spec.Choices == "":
		bound *= 4
	}
	if b.MaxOutputTokens > 0 {
		return least, b.MaxOutputTokens
	}
	if b.reasons.Load() {
		least, bound = least+answerTokens, bound+reasoningTokens
	}
	if cutAt > 0 {
		least, bound = 2*cutAt, max(bound, 2*cutAt+reasoningTokens)
	}
	if b.Client != nil && b.Client.Longest() > 0 {
		bound = min(bound, b.Client.Longest())
	}
	return least, bound
}

// Worst is the most that a call can cost, with any reasoning that its bound does not cover.
func (b *Backend) Worst(size Size, now time.Time) task.Money {
	if size.Output > 0 {
		size.Output += b.unbounded.Load()
	}
	return b.Price.Worst(size, now)
}

// Affordable returns the highest bound, up to size.Output, at which a call of that many choices costs at
// most room. It is 0 if there is none.
func (b *Backend) Affordable(size Size, choices int64, room task.Money, now time.Time) int64 {
	tooDear := func(bound int64) bool {
		each := size
		each.Output = bound * choices
		return b.Worst(each, now) > room
	}
	if !tooDear(size.Output) {
		return size.Output
	}
	return int64(sort.Search(int(size.Output), func(below int) bool { return tooDear(int64(below) + 1) }))
}

// Observe learns from a reply's usage that the model reasons, or that it writes past the bound that it was given.
func (b *Backend) Observe(usage *llm.Usage, bound int64) {
	if usage == nil {
		return
	}
	if usage.Reasoning > 0 {
		b.reasons.Store(true)
	}
	if past := usage.Output - bound; bound > 0 && past > LeastOutput && past > b.unbounded.Load() {
		b.unbounded.Store(2 * past)
	}
}
