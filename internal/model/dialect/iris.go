package dialect

const (
	irisTurnSpan = "iris.lens.turn"
	irisToolSpan = "iris.lens.tool"
)

var iris = dialect{
	name:      "Iris",
	spanNames: map[string]Operation{irisTurnSpan: OpAgent, irisToolSpan: OpTool, "iris.lens.retrieval": OpRetrieval},
	keys: keys{
		fieldSession:      {"iris.session.id"},
		fieldThread:       {"iris.thread.id"},
		fieldAgent:        {"iris.agent.id"},
		fieldUser:         {"iris.user.id"},
		fieldOutcome:      {"iris.turn.outcome"},
		fieldFeedback:     {"iris.turn.feedback"},
		fieldIrisSDK:      {"iris.lens.sdk.version"},
		fieldComponent:    {"iris.component.name"},
		fieldUsedHashes:   {"iris.prompt_assembly.used_hashes"},
		fieldFetched:      {"iris.retrieval.document.count"},
		fieldDocuments:    {"iris.retrieval.documents"},
		fieldQuery:        {"iris.component.input"},
		fieldOtherContent: {memorySummaryKey},
	},
}

const memorySummaryKey = "iris.memory.summary.content"

var irisOutcomes = map[string]Outcome{
	"completed": OutcomeCompleted, "failed": OutcomeFailed, "abandoned": OutcomeAbandoned,
	"refused": OutcomeRefused, "timeout": OutcomeTimeout,
}
