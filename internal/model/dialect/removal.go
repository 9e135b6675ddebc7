package dialect

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Removal takes the content out of records, and fails safe: frameworks and applications put prompts under
// keys of their own, so any text goes unless it is known to be something else.
type Removal struct {
	// Keep are the keys whose values stay, in lower case. A * matches any part.
	Keep []string `json:"keep,omitempty"`
}

// statusDescriptionKey is OpenTelemetry's name for a span's status message, by which Keep can name it.
const statusDescriptionKey = "otel.status_description"

// The bounds of what is taken for a name, and not for prose.
const (
	identifierBytes = 96
	keyBytes        = 256
	stepNameBytes   = 128
	stepNameWords   = 6
	listedItems     = 32
)

// Record returns a record, its resource and its scope without content, or the record itself if it has none.
func (rm Removal) Record(r *otlp.Record, marker string) *otlp.Record {
	edit := rm.Edit(marker)
	left := otlp.Rewrite(r, edit)
	if origin := otlp.RewriteOrigin(r.Origin, edit); origin != r.Origin {
		left = new(*left)
		left.Origin = origin
	}
	return left
}

// Edit returns the edit that puts a marker in the place of content.
func (rm Removal) Edit(marker string) otlp.Edit {
	return func(key string, value otlp.Value) (otlp.Value, bool) {
		switch {
		case key == otlp.AttributeKey:
			return otlp.StringValue(marker), !isKey(value.Str()) && !rm.keeps(value.Str())
		case key == otlp.TraceStateKey:
			return otlp.StringValue(""), !isTraceState(value.Str())
		case rm.keeps(key):
			// An edit that reports a change is not shown the members, which have keys of their own.
			return value, value.Type == otlp.TypeMap || value.Type == otlp.TypeArray
		case key == otlp.BodyKey || IsContent(key):
			return WithoutContent(key, value, marker)
		}
		return withoutProse(key, value, marker)
	}
}

func (rm Removal) keeps(key string) bool {
	if key == otlp.StatusMessageKey {
		key = statusDescriptionKey
	}
	return MatchesKey(rm.Keep, key)
}

// MatchesKey reports that a key, in any letter case, matches one of some patterns in lower case.
func MatchesKey(patterns []string, key string) bool {
	if len(patterns) == 0 {
		return false
	}
	key = strings.ToLower(key)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, key) // a malformed pattern matches nothing
		return matched
	})
}

// withoutProse is WithoutContent for a key that no dialect knows to hold content.
func withoutProse(key string, value otlp.Value, marker string) (otlp.Value, bool) {
	switch value.Type {
	case otlp.TypeArray:
		items := 0
		for range value.Items() {
			items++
		}
		// A long list may be a text's tokens, or its embedding.
		return otlp.StringValue(marker), items > listedItems && !holdsName(key)
	case otlp.TypeMap:
		return otlp.StringValue(marker), suggestsContent(key) ||
			slices.ContainsFunc(value.Map(), func(member otlp.Attr) bool { return !isIdentifier(member.Key) })
	case otlp.TypeString, otlp.TypeBytes:
	default:
		return value, false
	}

	text := value.Encoded()
	switch {
	case text == "", Absence(text) != Available, strings.HasPrefix(text, MarkerMasked) && isIdentifier(text[len(MarkerMasked):]):
		return value, false
	case BuiltinOf(key) == LabelTag && !strings.Contains(key, "metadata"):
		kept := withoutProseTags(key, text, marker)
		return otlp.StringValue(kept), kept != text
	case key == otlp.NameKey, BuiltinOf(key) != "" && holdsName(key):
		return otlp.StringValue(marker), !IsStepName(text)
	case holdsName(key), isIdentifier(strings.Trim(text, `"`)) && !suggestsContent(key):
		return value, false
	}
	text = pythonJSON(text)
	a := accounts{metadata: true}
	kept := a.members(parseJSON(text), isAccount(key))
	if kept != nil && !a.dropped && gjson.Valid(text) {
		return value, false
	}
	return kept.remains(marker), true
}

// IsStepName tells a name from prose and from a marker. Only a name outlasts content.
func IsStepName(text string) bool {
	return len(text) <= stepNameBytes && len(strings.Fields(text)) <= stepNameWords && Absence(text) == Available
}

// pythonLiterals turns a printed dict of numbers into JSON.
var pythonLiterals = strings.NewReplacer("'", `"`, "None", "null")

// isIdentifier reports a short text with neither spaces nor the letters of scripts that need none.
func isIdentifier(text string) bool {
	return len(text) <= identifierBytes && !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:/@+|", r)
	})
}

// isKey tells an attribute's key from prose, which a program that flattens a map can put in its place.
func isKey(key string) bool {
	for part := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		if !isIdentifier(strings.TrimLeft(part, "$#")) {
			return false
		}
	}
	return len(key) <= keyBytes
}

// isTraceState reports a list such as "ot=th:8;rv:1a,dd=s:1".
func isTraceState(text string) bool {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || r == '=' }) {
		if !isIdentifier(strings.TrimSpace(part)) {
			return false
		}
	}
	return text == "" || strings.Contains(text, "=")
}

// withoutProseTags keeps the identifiers of a text that is one tag, or a list of them.
func withoutProseTags(key, text, marker string) string {
	isProse := func(tag string) bool { return !isIdentifier(tag) }
	var tags []string
	switch {
	case key == langSmithTags:
		tags = strings.Split(text, ",")
		if kept := slices.DeleteFunc(tags, func(tag string) bool { return isProse(strings.TrimSpace(tag)) }); len(kept) > 0 {
			return strings.Join(kept, ",")
		}
	case json.Unmarshal([]byte(text), &tags) == nil:
		if !slices.ContainsFunc(tags, isProse) {
			return text
		}
		kept, _ := json.Marshal(slices.DeleteFunc(tags, isProse)) // they are ASCII
		return string(kept)
	case !isProse(text):
		return text
	}
	return marker
}

// holdsName reports a key by whose value turns are filed or counted, and which may have spaces in it.
func holdsName(key string) bool {
	switch rules.keys[key].field {
	case fieldSession, fieldThread, fieldAgent, fieldUser, fieldModel, fieldRequestedModel, fieldProvider, fieldFinish, fieldTool, fieldToolCallID,
		fieldResponseID, fieldSource, fieldUsedHashes, fieldScore, fieldFeedback:
		return true
	default:
	}
	last := key[strings.LastIndexByte(key, '.')+1:]
	if rules.lists[listPrefix(key)].field == fieldScore {
		return last == "name" || last == "label"
	}
	return last == "user-agent" || BuiltinOf(key) != "" && !strings.Contains(key, "metadata") || slices.Contains(nameKeys, key)
}

var nameKeys = []string{"service.name", "tool_name", "genkit:name", evaluationLabel}

// suggestsContent reports a key under which even one word is likely to be what somebody said.
func suggestsContent(key string) bool {
	switch strings.ToLower(key[strings.LastIndexAny(key, "._-:")+1:]) {
	case "prompt", "prompts", "completion", "input", "inputs", "output", "outputs", "content", "text", "message", "messages", "query",
		"question", "answer", "reply", "response", "transcript", "args", "arguments", "result", "results", "chunk", "delta":
		return !isAccount(key)
	case "token": // a piece of a streamed reply
		return key == "token"
	}
	return false
}

func isAccount(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "token") || strings.Contains(name, "usage") || strings.Contains(name, "cost")
}

// accounts picks out of JSON what is counted: the numbers of tokens, usage and cost, in their places.
type accounts struct {
	// metadata is no content, so its costs are a call's, and its ids a turn's. A tool's result may have its own.
	metadata bool
	// dropped says that something was left out.
	dropped bool
	depth   int
}

var metadataNames = []string{
	"user_id", "session_id", "thread_id", "conversation_id", "lc_agent_name", "langgraph_node", "ls_model_name", "ls_provider", "service_tier",
}

func (a *accounts) members(o gjson.Result, counted bool) (kept jsonMembers) {
	for _, m := range objectOf(o) {
		counted := counted || strings.Contains(strings.ToLower(m.name), "token") || a.metadata && isAccount(m.name)
		switch {
		case a.metadata && slices.Contains(metadataNames, m.name) && m.value.Type != gjson.JSON,
			m.name == "service_tier" && m.value.Type == gjson.String && isIdentifier(m.value.Str):
			kept = kept.raw(m.name, m.value.Raw)
		case !isIdentifier(m.name):
			a.dropped = true
		case m.value.Type == gjson.Number && counted:
			kept = kept.raw(m.name, m.value.Raw)
		case m.value.IsObject() && a.depth < limits.ValueDepth:
			a.depth++
			inner := a.members(m.value, counted)
			if a.depth--; inner != nil {
				kept = kept.raw(m.name, inner.object())
			}
		default:
			a.dropped = true
		}
	}
	return kept
}
