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
		fieldAgent:          {"ai.telemetry.functionId"},
		fieldModel:          {"ai.response.model"},
		fieldRequestedModel: {"ai.model.id"},
		fieldResponseID:     {"ai.response.id"},
		fieldProvider:       {"ai.model.provider"},
		fieldFinish:         {"ai.response.finishReason", "ai.finishReason"},
		fieldTool:           {"ai.toolCall.name"},
		fieldToolCallID:     {"ai.toolCall.id"},

		fieldInputTokens:      {"ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"},
		fieldOutputTokens:     {"ai.usage.outputTokens", "ai.usage.completionTokens"},
		fieldTotalTokens:      {"ai.usage.totalTokens"},
		fieldCacheRead:        {"ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"},
		fieldCacheWrite:       {"ai.usage.inputTokenDetails.cacheWriteTokens"},
		fieldReasoning:        {"ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"},
		fieldFirstTokenMillis: {"ai.response.msToFirstChunk", "ai.stream.msToFirstChunk"},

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

// vercelUsage reads the provider's metadata, where version 5 has most parts of the counts. That version passes
// the counts on as they are, and version 6 adds them up itself.
func vercelUsage(v *view, u *usage) {
	if u.Input == 0 {
		return
	}
	u.reply = v.attrs.Get("ai.response.providerMetadata").Str()
	metadata := parseJSON(u.reply)
	sent := func(path string) int64 { return jsonCount(metadata.Get(path)) }
	u.CacheRead = cmp.Or(u.CacheRead, sent("anthropic.cacheReadInputTokens"), sent("bedrock.usage.cacheReadInputTokens"), sent("openai.cachedPromptTokens"))
	u.CacheWrite = cmp.Or(u.CacheWrite, sent("anthropic.cacheCreationInputTokens"), sent("bedrock.usage.cacheWriteInputTokens"))
	u.tier = cmp.Or(u.tier, metadata.Get("openai.serviceTier").Str)
	u.asProvider = !v.attrs.Get("ai.operationId").IsEmpty() && v.attrs.Get("ai.usage.inputTokenDetails.noCacheTokens").IsEmpty() &&
		!strings.Contains(v.attrs.Get("ai.request.headers.user-agent").Str(), "ai/6.")
}
