package llm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// usualUses limits the provider's own tools for a caller who sets no limit.
	usualUses = 20
	// messagesRounds is how often Anthropic runs the model in one call before it pauses the turn.
	messagesRounds = 10
	// chatSearches stands for the searches of a model that searches before it answers, which no member limits.
	chatSearches = 10
)

// OwnTools is the tools of a request that the provider runs itself. After each round of them the model reads
// its whole context again, and that is billed too.
type OwnTools struct {
	api API
	// limits holds the caller's limit on uses: of each tool that takes one in Messages, and of all in Responses.
	limits []int64
	// fixedRounds is what the tools that take no limit may run.
	fixedRounds int64
	// builtIn counts the tools that the request names and does not describe. remote says that a server describes some.
	builtIn int64
	remote  bool
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func takesMaxUses(kind string) bool { return hasPrefix(kind, "web_search", "web_fetch") }

// isCallers knows the tools that the caller runs. One of a type that it does not know is taken to be the provider's.
func isCallers(tool gjson.Result, kind string) bool {
	return hasPrefix(kind, "bash", "text_editor", "computer", "browser", "memory", "local_shell", "apply_patch") || tool.Get("execution").Str == "client" ||
		kind == "shell" && !strings.HasPrefix(tool.Get("environment.type").Str, "container")
}

func (r *Request) readTools() error {
	t := &r.Tools
	t.api = r.API
	limit := func(given gjson.Result) int64 { return cmp.Or(int64(small(given)), usualUses) }
	for i, tool := range r.get("tools").Array() {
		kind := tool.Get("type").Str
		if kind == "" || kind == "function" || kind == "custom" || kind == "namespace" {
			continue
		}
		t.builtIn++
		switch t.remote = t.remote || strings.HasPrefix(kind, "mcp"); {
		case hasPrefix(kind, "image_generation", "advisor"):
			return &Invalid{"tools[" + strconv.Itoa(i) + "]", "runs another model, whose cost could not be held to the budget"}
		case isCallers(tool, kind):
		case r.API == Responses:
			t.limits = []int64{limit(r.get("max_tool_calls"))}
		case r.API == Messages && takesMaxUses(kind):
			t.limits = append(t.limits, limit(tool.Get("max_uses")))
		default:
			t.fixedRounds = messagesRounds
		}
	}
	switch {
	case !isEmpty(r.get("mcp_servers")):
		t.fixedRounds, t.remote = messagesRounds, true
	case r.API == Chat && (r.JSON("web_search_options") != "" || r.JSON("plugins") != ""):
		t.fixedRounds = max(t.fixedRounds, 1)
	}
	return nil
}

// MostUses is the highest limit on uses that changes anything, or 0 if no tool takes one.
func (t *OwnTools) MostUses() int64 {
	if len(t.limits) == 0 {
		return 0
	}
	return slices.Max(t.limits)
}

// Within returns the most rounds and searches that there can be if each limit is lowered to uses.
func (t *OwnTools) Within(uses int64) (rounds, searches int64) {
	for _, limit := range t.limits {
		searches += min(limit, uses)
	}
	switch rounds = max(searches, t.fixedRounds); {
	case t.api == Messages:
		rounds = min(rounds, messagesRounds)
	case t.api == Chat && rounds > 0:
		searches = chatSearches
	}
	return rounds, searches
}

// Unannounced is how many rounds a stream may run without saying so.
func (t *OwnTools) Unannounced() int64 {
	if t.api == Chat {
		return t.fixedRounds
	}
	return 0
}

// limitUses returns the member that holds the provider's own tools to that many uses.
func (r *Request) limitUses(uses int64) member {
	if r.API == Responses {
		return member{"max_tool_calls", strconv.FormatInt(uses, 10)}
	}
	var tools []any
	for _, tool := range r.get("tools").Array() {
		own := int64(small(tool.Get("max_uses")))
		if !takesMaxUses(tool.Get("type").Str) || own > 0 && own <= uses {
			tools = append(tools, raw(tool))
		} else {
			tools = append(tools, withMember(tool, "max_uses", uses))
		}
	}
	return member{"tools", string(encode(tools))}
}
