package dialect

import (
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// cutOff reports that a model's reply ended at the token limit.
func (v *view) cutOff() bool {
	if v.has(fieldFinish) {
		return isCutOff(v.value(fieldFinish))
	}
	if v.hasList(fieldCompletion) {
		return isCutOff(v.attrs.Get("gen_ai.completion.0.finish_reason"))
	}
	completion := v.value(fieldCompletion)
	for message := range completion.Items() {
		if isCutOff(message.Map().Get("finish_reason")) {
			return true
		}
	}
	return endsCutOff(flatText(completion)) || v.operation == OpModel && endsCutOff(flatText(v.value(fieldOutput)))
}

// isCutOff reads a finish reason, an array of them, or such an array as JSON.
func isCutOff(reason otlp.Value) bool {
	for item := range reason.Items() {
		if isCutOff(item) {
			return true
		}
	}
	for name := range strings.SplitSeq(reason.Str(), ",") {
		if isLimitReason(strings.Trim(name, `[]"' `)) {
			return true
		}
	}
	return false
}

func isLimitReason(name string) bool {
	name = name[strings.LastIndexByte(name, '.')+1:] // Python prints FinishReason.MAX_TOKENS
	for _, reason := range [...]string{"length", "max_tokens", "maxTokens", "max_output_tokens", "model_context_window_exceeded"} {
		if len(name) == len(reason) && strings.EqualFold(name, reason) {
			return true
		}
	}
	return false
}

// endsCutOff finds the finish reason in a reply's JSON without parsing it. A quote inside a string
// is escaped, so a reply that only talks of finish reasons does not match.
func endsCutOff(reply string) bool {
	for {
		before, after, found := strings.Cut(reply, `eason":`)
		if !found {
			return false
		}
		name, _, _ := strings.Cut(strings.TrimLeft(after, ` "`), `"`)
		isFinish := strings.HasSuffix(before, `"finish_r`) || strings.HasSuffix(before, `"stop_r`) || strings.HasSuffix(before, `"finishR`)
		if isFinish && isLimitReason(name) {
			return true
		}
		reply = after
	}
}

// flatText returns a string or bytes, and "" for a value that would have to be rendered.
func flatText(value otlp.Value) string {
	if value.Type == otlp.TypeBytes {
		return value.Encoded()
	}
	return value.Str()
}
