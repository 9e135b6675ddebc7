package dialect

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Many libraries send only some of a call's counts as attributes, but the provider's whole reply as content.
// This file finds the provider's own account in a reply without parsing the rest.

// maxAccounts bounds how many usage objects are read of one reply. A framework may hold the provider's beside its own.
const maxAccounts = 8

// usageEndings finish the name of a usage object, after "usage" or "token_usage".
var usageEndings = []string{`"`, `_metadata"`, `Metadata"`, `_object"`}

// accountsIn returns the usage objects at any depth of some JSON. A quote inside a string is escaped, so
// a reply that only talks of usage does not match.
func accountsIn(reply string) (all []usage) {
	for tried := 0; tried < maxAccounts; {
		before, after, found := strings.Cut(reply, "usage")
		if !found {
			break
		}
		if reply = after; !strings.HasSuffix(before, `"`) && !strings.HasSuffix(before, `"token_`) {
			continue
		}
		for _, ending := range usageEndings {
			if value, isMember := valueAfter(after, ending); isMember && strings.HasPrefix(value, "{") {
				tried++
				if account := accountOf(parseJSON(value)); account.Tokens != (Tokens{}) {
					all = append(all, account)
				}
			}
		}
	}
	return all
}

// valueAfter returns the JSON that follows, if text starts with a member's name up to its closing quote.
func valueAfter(text, quotedName string) (value string, isMember bool) {
	if text, isMember = strings.CutPrefix(text, quotedName); isMember {
		text, isMember = strings.CutPrefix(strings.TrimLeft(text, " "), ":")
	}
	return strings.TrimLeft(text, " \n"), isMember
}

// memberText returns the first text under a quoted name, at any depth of some JSON.
func memberText(text, quotedName string) string {
	for text != "" {
		at := strings.Index(text, quotedName[1:]) // a search for the quote would stop at every string
		if at < 0 {
			return ""
		}
		if value, isMember := valueAfter(text[max(at-1, 0):], quotedName); isMember && strings.HasPrefix(value, `"`) {
			return parseJSON(value).Str
		}
		text = text[at+len(quotedName)-1:]
	}
	return ""
}

// accountOf reads a usage object in the form of OpenAI, Anthropic, Gemini, Bedrock, LangChain, CrewAI or Genkit.
func accountOf(value gjson.Result) (u usage) {
	o := objectOf(value)
	input := objectOf(o.get("prompt_tokens_details", "input_tokens_details", "input_token_details"))
	output := objectOf(o.get("completion_tokens_details", "output_tokens_details", "output_token_details"))
	u.Tokens = Tokens{
		Input:  o.count("prompt_tokens", "input_tokens", "promptTokens", "inputTokens", "prompt_token_count", "promptTokenCount"),
		Output: o.count("completion_tokens", "output_tokens", "completionTokens", "outputTokens", "candidates_token_count", "candidatesTokenCount"),
		CacheRead: cmp.Or(input.count("cached_tokens", "cache_read", "priority_cache_read", "flex_cache_read"),
			o.count("cache_read_input_tokens", "cached_content_token_count", "cachedContentTokenCount", "cachedContentTokens",
				"cacheReadInputTokens", "prompt_cache_hit_tokens", "cached_prompt_tokens")),
		CacheWrite: cmp.Or(input.count("cache_creation", "cache_write_tokens", "cache_creation_tokens"),
			o.count("cache_creation_input_tokens", "cacheWriteInputTokens", "cache_creation_tokens"),
			input.count("ephemeral_5m_input_tokens")+input.count("ephemeral_1h_input_tokens")),
		Reasoning: cmp.Or(output.count("reasoning_tokens", "reasoning", "priority_reasoning", "flex_reasoning", "thinking_tokens"),
			o.count("thoughts_token_count", "thoughtsTokenCount", "thoughtsTokens", "reasoning_tokens")),
	}
	u.Input += o.count("tool_use_prompt_token_count", "toolUsePromptTokenCount")
	u.total = o.count("total_tokens", "totalTokens", "total_token_count", "totalTokenCount")
	// The providers' own forms. One that a library has added up has a total.
	u.cacheApart = u.total == 0 && o.get("input_tokens").Exists() && o.get("cache_read_input_tokens", "cache_creation_input_tokens").Exists()
	u.reasoningApart = o.get("candidates_token_count", "candidatesTokenCount").Exists() && u.total != u.Input+u.Output

	lifetimes := append(objectOf(o.get("cache_creation")), objectOf(input.get("cache_creation_token_details"))...)
	tools := objectOf(o.get("server_tool_use"))
	prompt, candidates := o.get("prompt_tokens_details", "promptTokensDetails"), o.get("candidates_tokens_details", "candidatesTokensDetails")
	u.Extras = Extras{
		CacheWrite1h: small(append(lifetimes, input...).count("ephemeral_1h_input_tokens")),
		InputAudio:   small(input.count("audio_tokens", "audio") + modality(prompt, "AUDIO")),
		InputImage:   small(input.count("image_tokens") + modality(prompt, "IMAGE")),
		CacheReadAudio: small(objectOf(input.get("cached_tokens_details")).count("audio_tokens") +
			modality(o.get("cache_tokens_details", "cacheTokensDetails"), "AUDIO")),
		OutputAudio: small(output.count("audio_tokens", "audio") + modality(candidates, "AUDIO")),
		OutputImage: small(output.count("image_tokens") + modality(candidates, "IMAGE")),
		WebSearches: small(tools.count("web_search_requests")), FileSearches: small(tools.count("file_search_requests")),
	}
	if u.tier = o.get("service_tier", "traffic_type", "trafficType").Str; o.get("speed").Str == tierFast {
		u.tier = tierFast
	}
	for _, tier := range [...]string{"priority", "flex"} {
		if input.get(tier).Exists() { // LangChain names a detail after it
			u.tier = tier
		}
	}
	u.region = o.get("inference_geo").Str
	return u
}

// count returns the first of the named members that is a number of tokens.
func (o object) count(names ...string) int64 {
	for _, name := range names {
		if n := jsonCount(o.get(name)); n != 0 {
			return n
		}
	}
	return 0
}

// modality reads Gemini's list of tokens by their kind.
func modality(list gjson.Result, name string) (tokens int64) {
	if list.IsArray() {
		each(list, func(item gjson.Result) {
			if o := objectOf(item); strings.HasSuffix(o.get("modality").Str, name) {
				tokens += o.count("token_count", "tokenCount")
			}
		})
	}
	return tokens
}

// replyAccounts adds what OpenAI's replies have outside their usage: the tier, and the searches that it ran.
func replyAccounts(reply string) []usage {
	all := accountsIn(reply)
	if len(all) == 0 {
		return nil
	}
	first := &all[0]
	first.tier = cmp.Or(first.tier, memberText(reply, `"service_tier"`))
	if memberText(reply, `"object"`) == "response" {
		first.WebSearches = small(int64(strings.Count(reply, `"web_search_call"`)))
		first.FileSearches = small(int64(strings.Count(reply, `"file_search_call"`)))
	}
	return all
}

func (u *usage) completeFromReply() {
	for _, account := range replyAccounts(u.reply) {
		u.complete(&account)
	}
}

// complete takes what another account of the same call adds. That settles what the counts leave out.
func (u *usage) complete(account *usage) {
	own, other := u.whole(), account.whole()
	if account.Input == 0 { // a stream's first and last events each give one side
		other.Input = own.Input
	}
	if account.Output == 0 {
		other.Output = own.Output
	}
	if own != (Tokens{}) && !own.Agrees(other) && !u.Agrees(other) {
		return
	}
	if account.Input > 0 && (other.CacheRead+other.CacheWrite > 0 || u.Input == 0) {
		u.Input, u.inputWhole = other.Input, true
	}
	if account.Output > 0 && (other.Reasoning > 0 || u.Output == 0) {
		u.Output, u.outputWhole = other.Output, true
	}
	u.CacheRead, u.CacheWrite = max(u.CacheRead, other.CacheRead), max(u.CacheWrite, other.CacheWrite)
	u.Reasoning = max(u.Reasoning, other.Reasoning)
	theirs := account.Counts()
	for i, n := range u.Counts() {
		*n = max(*n, *theirs[i])
	}
	u.tier, u.region = cmp.Or(account.tier, u.tier), cmp.Or(account.region, u.region)
}

// keptAccounts writes a reply's accounts as JSON members that read the same, and hold nothing else of it.
func keptAccounts(reply string) (kept jsonMembers) {
	name := func(text string) string {
		if isIdentifier(text) {
			return text
		}
		return ""
	}
	for _, u := range replyAccounts(reply) {
		t := u.whole()
		if u.Input == 0 {
			t.Input = 0
		}
		if kept == nil { // Haystack names its model nowhere else
			kept = kept.text("model", name(memberText(reply, `"model"`)))
		}
		kept = kept.raw("usage", fmt.Sprintf(`{"input_tokens":%d,"output_tokens":%d,`+
			`"input_token_details":{"cache_read":%d,"cache_creation":%d,"ephemeral_1h_input_tokens":%d,"audio":%d,"image_tokens":%d,"cached_tokens_details":{"audio_tokens":%d}},`+
			`"output_token_details":{"reasoning":%d,"audio":%d,"image_tokens":%d},`+
			`"server_tool_use":{"web_search_requests":%d,"file_search_requests":%d},"service_tier":%q,"inference_geo":%q}`,
			t.Input, t.Output, t.CacheRead, t.CacheWrite, u.CacheWrite1h, u.InputAudio, u.InputImage, u.CacheReadAudio,
			t.Reasoning, u.OutputAudio, u.OutputImage, u.WebSearches, u.FileSearches, name(u.tier), name(u.region)))
	}
	return kept
}

// pythonJSON turns a printed dict of names and numbers into JSON, and leaves JSON as it is.
func pythonJSON(text string) string {
	if strings.HasPrefix(text, "{'") {
		return pythonLiterals.Replace(text)
	}
	return text
}
