package dialect

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// liveKit has each key of content in two spellings. Newer versions mark it as personal data.
var liveKit = dialect{
	name:   "LiveKit Agents",
	scopes: []string{"livekit-agents"},
	keys: keys{
		fieldAgent:      {"lk.agent_name", "lk.agent_label"},
		fieldTool:       {"lk.function_tool.name"},
		fieldToolCallID: {"lk.function_tool.id"},
		fieldIsError:    {"lk.function_tool.is_error"},

		fieldCacheRead:         {"gen_ai.usage.input_cached_tokens"},
		fieldInputAudio:        {"gen_ai.usage.input_audio_tokens"},
		fieldOutputAudio:       {"gen_ai.usage.output_audio_tokens"},
		fieldFirstTokenSeconds: {"lk.response.ttft"},

		fieldPrompt:     liveKitKeys("user_input", "user_transcript"),
		fieldCompletion: liveKitKeys("response.text"),
		fieldArguments:  liveKitKeys("function_tool.arguments"),
		fieldResult:     liveKitKeys("function_tool.output"),
		fieldOtherContent: liveKitKeys("chat_ctx", "instructions", "response.function_calls", "input_text", "amd.transcript",
			"participant_identity", "room_name"),
	},
	refine: func(v *view, r *otlp.Record) {
		switch r.Name {
		case "agent_session":
			v.setOperation(OpAgent)
		case "user_turn", "tts_node", "tts_request", "eou_detection": // they name the models that hear and speak
			v.setOperation(OpOther)
		}
	},
	usage: func(v *view, u *usage) {
		if strings.Count(u.provider, ".") > 1 { // the server that its plugin called
			u.host, u.provider = u.provider, ""
		}
		u.CacheWrite = cmp.Or(u.CacheWrite, jsonCount(parseJSON(v.attrs.Get("lk.llm_metrics").Str()).Get("cache_creation_tokens")))
		if realtime := parseJSON(v.attrs.Get("lk.realtime_model_metrics").Str()); realtime.IsObject() {
			u.Extras = accountOf(realtime).Extras
		}
	},
}

func liveKitKeys(names ...string) (all []string) {
	for _, name := range names {
		all = append(all, "lk.pii."+name, "lk."+name)
	}
	return all
}
