// Package dialect reads what instrumentation libraries put in OTLP. Nothing above it knows an
// attribute's name.
//
// A dialect is mostly a table from its keys to the fields that all dialects share. One span may mix
// dialects, so each field is decided by itself, from the best key that is present.
package dialect

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// dialects is in order of precedence: where a span has two keys for one field, the earlier wins.
var dialects = []*dialect{
	&iris, &genAI, &common, &openInference, &vercel, &openLLMetry, &langfuse, &strands, &mastra,
	&openLIT, &pydanticAI, &googleADK, &langSmith, &mlflow, &genkit, &claudeCodeSpans,
	&geminiCLISpans, &liteLLM, &liveKit, &pipecat, &springAI, &logfireAgents, &haystack, &anyAgent, &semanticKernel,
	&anthropicClient, &langChainJS, &llamaIndex, &agentGraphs, &crewAI,
}

type dialect struct {
	name string
	// Any of a dialect's keys shows that a span uses it. So do its marks, and the prefixes of its scopes.
	marks  []string
	scopes []string

	keys keys
	// lists are the prefixes of flattened arrays, whose keys go on with ".0.", ".1." and so on.
	lists map[string]field
	// operations gives, for each key that names the kind of step, the kinds by lower-case value.
	operations map[string]map[string]Operation
	// spanNames gives the kind of step by a span's name.
	spanNames map[string]Operation

	// detached says that the library makes no span active while a model is called.
	detached bool

	// refine settles the kind of step where no key does, and reads the keys that are too plain to look
	// for in other libraries' spans.
	refine func(v *view, r *otlp.Record)
	// usage corrects what the keys gave, where the library counts in its own way.
	usage func(v *view, u *usage)
}

// keys lists a dialect's keys for each field, best first.
type keys map[field][]string

// field is something that an attribute can say.
type field uint8

const (
	fieldNone field = iota
	fieldSession
	fieldThread
	fieldAgent
	fieldUser
	fieldOutcome
	fieldFeedback
	fieldIrisSDK
	fieldComponent
	fieldGuest
	fieldEntry
	fieldStandIn
	fieldModel
	fieldRequestedModel
	fieldProvider
	fieldResponseID
	fieldTier
	fieldRequestedTier
	fieldHost
	fieldRegion
	fieldFirstTokenTime
	fieldFinish
	fieldTool
	fieldToolCallID
	fieldToolDescription
	fieldStatus
	fieldIsError
	fieldErrorType
	fieldSource
	fieldUsedHashes
	fieldScore

	// Numbers.
	fieldInputTokens
	fieldOutputTokens
	fieldTotalTokens
	fieldCacheRead
	fieldCacheWrite
	fieldReasoning
	fieldCacheWrite1h
	fieldCacheReadAudio
	fieldInputAudio
	fieldInputImage
	fieldOutputAudio
	fieldOutputImage
	fieldWebSearches
	fieldFirstTokenSeconds
	fieldFirstTokenMillis
	fieldCost
	fieldInputCost
	fieldOutputCost
	fieldFetched

	// Content.
	fieldPrompt
	fieldSystem
	fieldCompletion
	fieldToolCalls
	fieldToolDefinitions
	fieldArguments
	fieldResult
	fieldQuery
	fieldDocuments
	fieldInput    // a prompt, arguments or a query, by the kind of step
	fieldOutput   // a completion, a result or documents, likewise
	fieldEvents   // message events, as one JSON array
	fieldSettings // a request's parameters, which may hold its instructions and tools
	fieldOtherContent

	fieldCount
)

func (f field) isNumber() bool  { return f >= fieldInputTokens && f < fieldPrompt }
func (f field) isMetered() bool { return f.isNumber() || f >= fieldModel && f <= fieldProvider }
func (f field) isContent() bool { return f >= fieldPrompt }

// rule says what one key means.
type rule struct {
	field      field
	rank       uint8 // lower is better
	dialect    uint8 // its place in dialects
	operations map[string]Operation
}

type ruleBook struct {
	keys, lists, spanNames map[string]rule
	scopes                 [256][]scopeRule // by their first byte
}

type scopeRule struct {
	prefix  string
	dialect uint8
}

var rules = compile()

func compile() ruleBook {
	book := ruleBook{keys: map[string]rule{}, lists: map[string]rule{}, spanNames: map[string]rule{}}
	var ranks [fieldCount]uint8
	for place, d := range dialects {
		for _, prefix := range d.scopes {
			book.scopes[prefix[0]] = append(book.scopes[prefix[0]], scopeRule{prefix, uint8(place)})
		}
		for _, key := range d.marks {
			book.keys[key] = rule{dialect: uint8(place)}
		}
		for f, names := range d.keys {
			for _, key := range names {
				ranks[f]++
				book.keys[key] = rule{field: f, rank: ranks[f], dialect: uint8(place)}
			}
		}
		for key, operations := range d.operations {
			book.keys[key] = rule{dialect: uint8(place), operations: operations}
		}
		for prefix, f := range d.lists {
			book.lists[prefix] = rule{field: f, dialect: uint8(place)}
		}
		for name := range d.spanNames {
			book.spanNames[name] = rule{dialect: uint8(place), operations: d.spanNames}
		}
	}
	return book
}

// listPrefix returns what comes before the first index in a flattened key, or "".
func listPrefix(key string) string {
	for i := 1; i < len(key); i++ {
		if key[i]-'0' <= 9 && key[i-1] == '.' {
			return key[:i-1]
		}
	}
	return ""
}

// inList reports that key is prefix, a dot and then an index.
func inList(key, prefix string) bool {
	n := len(prefix)
	return n > 0 && len(key) > n+1 && key[n] == '.' && key[n+1]-'0' <= 9 && key[:n] == prefix
}

// IsContent reports that an attribute of a span, an event or a log record holds prompts,
// completions, tool data or documents.
func IsContent(key string) bool {
	if r, known := rules.keys[key]; known {
		return r.field.isContent()
	}
	if r, known := rules.lists[listPrefix(key)]; known {
		switch key[strings.LastIndexByte(key, '.')+1:] {
		case "role", "id", "tool_call_id", "type", "name", "score", "label", "finish_reason":
			return false
		}
		return r.field.isContent() || strings.HasSuffix(key, ".explanation")
	}
	if slices.ContainsFunc(contentPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
		return true
	}
	// Mastra has such a pair for each of its many kinds of span.
	return (strings.HasSuffix(key, ".input") || strings.HasSuffix(key, ".output")) &&
		!strings.Contains(key, "token") && !strings.Contains(key, "cost")
}

// contentPrefixes go on with a name of the application's choice.
var contentPrefixes = []string{
	"traceloop.prompt.template_variables.", "llm.prompt_template.variables.", "gen_ai.prompt.variable.", "mcp.request.argument.",
}

// IsSettings reports that a key holds a request's parameters. They are content, but may hold a client's credentials too.
func IsSettings(key string) bool { return rules.keys[key].field == fieldSettings }
