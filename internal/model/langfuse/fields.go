package langfuse

// field is something that an event can set. A span notes when each was set, by its number, so new ones go last.
type field int

const (
	fieldStart field = iota
	fieldEnd
	fieldName
	fieldParent
	// fieldOutcome is a root's status, which is that of the last top-level observation to end.
	fieldOutcome
	fieldMetadata
	fieldInput
	fieldOutput
	fieldVersion
	fieldEnvironment
	fieldType
	fieldLevel
	fieldStatusMessage
	fieldModel
	fieldParameters
	fieldUsage
	fieldCost
	fieldFirstToken
	fieldPromptName
	fieldPromptVersion
	fieldUser
	fieldSession
	fieldRelease
	fieldPublic
	fieldCount
)

const (
	traceIDKey       = "langfuse.trace.id"
	traceNameKey     = "langfuse.trace.name"
	traceInputKey    = "langfuse.trace.input"
	traceOutputKey   = "langfuse.trace.output"
	traceMetadataKey = "langfuse.trace.metadata"
	tagsKey          = "langfuse.trace.tags"
	publicKey        = "langfuse.trace.public"
	userKey          = "user.id"
	sessionKey       = "session.id"
	releaseKey       = "langfuse.release"
	versionKey       = "langfuse.version"
	environmentKey   = "langfuse.environment"

	typeKey          = "langfuse.observation.type"
	inputKey         = "langfuse.observation.input"
	outputKey        = "langfuse.observation.output"
	metadataKey      = "langfuse.observation.metadata"
	levelKey         = "langfuse.observation.level"
	statusMessageKey = "langfuse.observation.status_message"
	modelKey         = "langfuse.observation.model.name"
	parametersKey    = "langfuse.observation.model.parameters"
	usageKey         = "langfuse.observation.usage_details"
	costKey          = "langfuse.observation.cost_details"
	firstTokenKey    = "langfuse.observation.completion_start_time"
	promptNameKey    = "langfuse.observation.prompt.name"
	promptVersionKey = "langfuse.observation.prompt.version"
	// otherUsageKey holds a Usage that is not of tokens.
	otherUsageKey = "langfuse.observation.usage"
)

// DefaultEnvironment is Langfuse's name for none.
const DefaultEnvironment = "default"
