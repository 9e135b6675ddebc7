package dialect

import (
	"cmp"
	"strings"
)

// vercel is the AI SDK up to version 6. Version 7 sends GenAI, and only the context keys below.
var vercel = dialect{
	name: "Vercel AI SDK",
	operations: map[string]map[string]Operation{"ai.operationId": {
		"ai.generatetext": OpAgent, "ai.streamtext": OpAgent, "ai.generateobject": OpAgent, "ai.streamobject": OpAgent,
		"ai.generatetext.dogenerate": OpModel, "ai.streamtext.dostream": OpModel,
		"ai.generateobject.dogenerate": OpModel, "ai.streamobject.dostream": OpModel,
		"ai.embed.doembed": OpEmbedding, "ai.embedmany.doembed": OpEmbedding, "ai.toolcall": OpTool,
	}},
	keys: keys{
		fieldSession: {"ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.session_id", "ai.settings.context.sessionId",
			"ai.settings.context.session_id", "ai.telemetry.metadata.conversationId", "ai.settings.context.conversationId",
			"ai.telemetry.metadata.threadId", "ai.settings.context.threadId"},
		fieldUser: {"ai.telemetry.metadata.userId", "ai.telemetry.metadata.user_id", "ai.settings.context.userId",
			"ai.settings.context.user_id"},
		fieldAgent:      {"ai.telemetry.functionId"},
		fieldModel:      {"ai.response.model", "ai.model.id"},
		fieldProvider:   {"ai.model.provider"},
		fieldFinish:     {"ai.response.finishReason", "ai.finishReason"},
		fieldTool:       {"ai.toolCall.name"},
		fieldToolCallID: {"ai.toolCall.id"},

		fieldInputTokens:  {"ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"},
		fieldOutputTokens: {"ai.usage.outputTokens", "ai.usage.completionTokens"},
		fieldTotalTokens:  {"ai.usage.totalTokens"},
		fieldCacheRead:    {"ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"},
		fieldCacheWrite:   {"ai.usage.inputTokenDetails.cacheWriteTokens"},
		fieldReasoning:    {"ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"},

		fieldPrompt:          {"ai.prompt.messages", "ai.prompt"},
		fieldCompletion:      {"ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object"},
		fieldToolCalls:       {"ai.response.toolCalls", "ai.result.toolCalls"},
		fieldToolDefinitions: {"ai.prompt.tools"},
		fieldArguments:       {"ai.toolCall.args", "ai.toolCall.input"},
		fieldResult:          {"ai.toolCall.result", "ai.toolCall.output"},
		fieldOtherContent: {"ai.response.reasoning", "ai.value", "ai.values", "ai.embedding", "ai.embeddings", "ai.documents",
			"ai.response.files", "ai.response.sources"},
	},
	usage: vercelUsage,
}

// vercelUsage handles version 5, which passes on each provider's counts as they are and has most of
// their parts only in the provider's metadata. Version 6 adds them up itself.
func vercelUsage(v *view, u *usage) {
	if u.Input == 0 || !v.attrs.Get("ai.usage.inputTokenDetails.noCacheTokens").IsEmpty() {
		return
	}
	metadata := parseJSON(v.attrs.Get("ai.response.providerMetadata").Str())
	sent := func(path string) int64 { return jsonCount(metadata.Get(path)) }
	if google := metadata.Get("google.usageMetadata"); google.Exists() {
		u.CacheRead = cmp.Or(u.CacheRead, jsonCount(google.Get("cachedContentTokenCount")))
		u.Reasoning = cmp.Or(u.Reasoning, jsonCount(google.Get("thoughtsTokenCount")))
		u.reasoningApart = u.Output == jsonCount(google.Get("candidatesTokenCount"))
	}
	if !countsCacheApart(v.attrs.Get("ai.model.provider").Str()) {
		return
	}
	u.CacheRead = cmp.Or(u.CacheRead, sent("anthropic.usage.cache_read_input_tokens"), sent("anthropic.cacheReadInputTokens"),
		sent("bedrock.usage.cacheReadInputTokens"))
	u.CacheWrite = cmp.Or(u.CacheWrite, sent("anthropic.cacheCreationInputTokens"), sent("anthropic.usage.cache_creation_input_tokens"),
		sent("bedrock.usage.cacheWriteInputTokens"))
	if uncached := sent("anthropic.usage.input_tokens"); uncached != 0 {
		u.cacheApart = uncached == u.Input
	} else {
		u.cacheApart = !strings.Contains(v.attrs.Get("ai.request.headers.user-agent").Str(), "ai/6.")
	}
}
