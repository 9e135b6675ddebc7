package dialect

import (
	"cmp"
	"fmt"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// langSmith's langsmith.trace.session_id is a project, and langsmith.trace.name is any run's name.
// Neither says whose turn it is.
var langSmith = dialect{
	name:     "LangSmith",
	detached: true,
	operations: map[string]map[string]Operation{"langsmith.span.kind": {
		"llm": OpModel, "embedding": OpEmbedding, "tool": OpTool, "retriever": OpRetrieval,
		"prompt": opMislabelled, // a template, which it also calls a chat
	}},
	keys: keys{
		fieldSession:        {"langsmith.metadata.thread_id", "langsmith.metadata.session_id", "langsmith.metadata.conversation_id"},
		fieldUser:           {"langsmith.metadata.user_id"},
		fieldAgent:          {"langsmith.metadata.lc_agent_name"},
		fieldRequestedModel: {"langsmith.metadata.ls_model_name"},
	},
	refine: func(v *view, r *otlp.Record) {
		if r.Status == otlp.StatusError && flatText(v.value(fieldOutput)) == "{}" { // it gave nothing
			v.at[fieldOutput] = 0
		}
	},
	usage: func(v *view, u *usage) {
		input, output := v.attrs.Get("gen_ai.usage.input_token_details").Text(), v.attrs.Get("gen_ai.usage.output_token_details").Text()
		if input+output != "" {
			u.complete(new(accountOf(parseJSON(fmt.Sprintf(`{"input_tokens":%d,"output_tokens":%d,"input_token_details":%s,"output_token_details":%s}`,
				u.Input, u.Output, cmp.Or(pythonJSON(input), "{}"), cmp.Or(pythonJSON(output), "{}"))))))
		}
		if account := v.attrs.Get("langsmith.metadata.usage_metadata").Str(); account != "" && v.operation.IsCall() {
			u.complete(new(accountOf(parseJSON(account))))
		}
	},
}

func fromLangSmith(r *otlp.Record) bool { return r.Origin != nil && r.Origin.ScopeName == "langsmith" }

// isLangSmithRoot knows the parent that LangSmith's exporter makes up for a run that has none, and never
// sends: the first half of the run's id. The id of the top run is the trace's.
func isLangSmithRoot(r *otlp.Record) bool {
	return fromLangSmith(r) && r.ParentID == otlp.SpanID(r.TraceID[:len(r.ParentID)])
}

// mayBeLangSmithRoot adds the chains that do not say that they are nested, for a trace that got its id elsewhere.
func mayBeLangSmithRoot(r *otlp.Record) bool {
	return isLangSmithRoot(r) || fromLangSmith(r) && r.Attrs.Get("langsmith.span.kind").Str() == "chain" &&
		r.Attrs.Get("langsmith.metadata.langgraph_node").IsEmpty() && count(r.Attrs.Get("langsmith.metadata.ls_run_depth")) == 0
}
