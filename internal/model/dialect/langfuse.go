package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	langfuseInputKey  = "langfuse.observation.input"
	langfuseOutputKey = "langfuse.observation.output"
	langfuseUsageKey  = "langfuse.observation.usage_details"
	langfuseCostKey   = "langfuse.observation.cost_details"
)

// The attributes that spans get when they are made of Langfuse's events. They are no labels.
const (
	// LangfuseObservationIDKey is an id that was not 16 hex digits.
	LangfuseObservationIDKey = "langfuse.observation.id"
	// LangfuseRanksKey says which event set each field.
	LangfuseRanksKey = "lenscol.langfuse.ranks"
)

var langfuse = dialect{
	name:     "Langfuse",
	detached: true,
	marks:    []string{langfuseUsageKey, langfuseCostKey},
	operations: map[string]map[string]Operation{"langfuse.observation.type": {
		"generation": OpModel, "embedding": OpEmbedding, "tool": OpTool, "agent": OpAgent, "retriever": OpRetrieval,
	}},
	keys: keys{
		fieldSession:        {"langfuse.session.id", "langfuse.observation.metadata.thread_id"},
		fieldUser:           {"langfuse.user.id", "langfuse.observation.metadata.user_id"},
		fieldAgent:          {"langfuse.observation.metadata.lc_agent_name"},
		fieldProvider:       {"langfuse.observation.metadata.ls_provider"},
		fieldEntry:          {"langfuse.internal.is_app_root"}, // its processor drops the spans above, such as a web server's
		fieldStatus:         {"langfuse.observation.level"},
		fieldModel:          {"langfuse.observation.model.name"},
		fieldRequestedModel: {"langfuse.observation.metadata.ls_model_name"},
		fieldFirstTokenTime: {"langfuse.observation.completion_start_time"},
		fieldInput:          {langfuseInputKey, "langfuse.trace.input"},
		fieldOutput:         {langfuseOutputKey, "langfuse.trace.output"},
	},
	usage: func(v *view, u *usage) {
		if details := parseJSON(v.attrs.Get(langfuseUsageKey).Text()); details.IsObject() && u.Tokens == (Tokens{}) {
			langfuseTokens(details, u)
		}
		u.tier = cmp.Or(u.tier, memberText(v.attrs.Get("langfuse.observation.model.parameters").Str(), `"service_tier"`))
		costs := objectOf(parseJSON(v.attrs.Get(langfuseCostKey).Text()))
		if total := costs.get("total", "total_cost", "totalCost"); total.Exists() {
			u.readCost(total)
		} else if !u.hasCost {
			for _, cost := range costs {
				u.usd, u.hasCost = u.usd+cost.value.Num, u.hasCost || cost.value.Type == gjson.Number
			}
		}
	},
}

// langfuseTokens reads Langfuse's own form, in which each token is in just one member, or else a provider's.
func langfuseTokens(details gjson.Result, u *usage) {
	members := objectOf(details)
	if !members.get("input", "output").Exists() {
		u.complete(new(accountOf(details)))
		return
	}
	for _, m := range members {
		name, n := strings.ToLower(m.name), jsonCount(m.value)
		if tier, _, _ := strings.Cut(strings.TrimPrefix(name, "input_"), "_"); tier == "priority" || tier == "flex" {
			u.tier = tier // LangChain names the details after it
		}
		switch {
		case strings.Contains(name, "ephemeral"): // LangChain's lifetimes of a cache write, which it may also give whole
			if u.Input += n; members.count("input_cache_creation") == 0 {
				u.CacheWrite += n
			}
			if strings.Contains(name, "_1h") {
				u.CacheWrite1h = small(n)
			}
		case strings.Contains(name, "audio") && strings.HasPrefix(name, "input"):
			u.Input, u.InputAudio = u.Input+n, small(n)
		case strings.Contains(name, "audio"):
			u.Output, u.OutputAudio = u.Output+n, small(n)
		case strings.Contains(name, "cache") && (strings.Contains(name, "creation") || strings.Contains(name, "write")):
			u.Input, u.CacheWrite = u.Input+n, u.CacheWrite+n
		case strings.Contains(name, "cache"):
			u.Input, u.CacheRead = u.Input+n, u.CacheRead+n
		case strings.Contains(name, "reasoning"), strings.Contains(name, "thought"):
			u.Output, u.Reasoning = u.Output+n, u.Reasoning+n
		case strings.Contains(name, "input"):
			u.Input += n
		case strings.Contains(name, "output"):
			u.Output += n
		}
	}
	// Some integrations list the details without taking them out, which their total shows.
	input, output := jsonCount(members.get("input")), jsonCount(members.get("output"))
	if u.total = jsonCount(members.get("total")); u.total == input+output {
		u.Input, u.Output = input, output
	}
}
