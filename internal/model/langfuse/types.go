package langfuse

import "github.com/go-json-experiment/json/jsontext"

// Trace is a trace as events give it and as reads return it. In an event, what is null stays as it was.
type Trace struct {
	ID          Text           `json:"id"`
	Timestamp   Time           `json:"timestamp"`
	Name        Text           `json:"name"`
	UserID      Text           `json:"userId"`
	SessionID   Text           `json:"sessionId"`
	Release     Text           `json:"release"`
	Version     Text           `json:"version"`
	Environment Text           `json:"environment"`
	Tags        []string       `json:"tags"`
	Public      *bool          `json:"public"`
	Input       jsontext.Value `json:"input"`
	Output      jsontext.Value `json:"output"`
	Metadata    jsontext.Value `json:"metadata"`
}

// Observation is a step of a trace, under the same rule.
type Observation struct {
	ID       Text `json:"id"`
	TraceID  Text `json:"traceId"`
	ParentID Text `json:"parentObservationId"`
	// Type is SPAN, GENERATION, EVENT, AGENT, TOOL or another of ObservationTypes.
	Type                Text           `json:"type"`
	Name                Text           `json:"name"`
	StartTime           Time           `json:"startTime"`
	EndTime             Time           `json:"endTime"`
	CompletionStartTime Time           `json:"completionStartTime"`
	Level               Text           `json:"level"`
	StatusMessage       Text           `json:"statusMessage"`
	Version             Text           `json:"version"`
	Environment         Text           `json:"environment"`
	Input               jsontext.Value `json:"input"`
	Output              jsontext.Value `json:"output"`
	Metadata            jsontext.Value `json:"metadata"`
	Model               Text           `json:"model"`
	ModelParameters     jsontext.Value `json:"modelParameters"`
	// Usage is the older form of UsageDetails and CostDetails, which count first.
	Usage         Usage          `json:"usage"`
	UsageDetails  jsontext.Value `json:"usageDetails"`
	CostDetails   jsontext.Value `json:"costDetails"`
	PromptName    Text           `json:"promptName"`
	PromptVersion *int           `json:"promptVersion"`
}

// ObservationTypes lists every type, in lower case.
var ObservationTypes = []string{"span", "generation", "event", "agent", "tool", "chain", "retriever", "evaluator", "embedding", "guardrail"}

// Usage counts tokens, unless Unit names something else.
type Usage struct {
	Input      float64  `json:"input"`
	Output     float64  `json:"output"`
	Total      float64  `json:"total"`
	Unit       Text     `json:"unit"`
	InputCost  *float64 `json:"inputCost,omitzero"`
	OutputCost *float64 `json:"outputCost,omitzero"`
	TotalCost  *float64 `json:"totalCost,omitzero"`
	// These are OpenAI's names for the first three.
	PromptTokens     float64 `json:"promptTokens,omitzero"`
	CompletionTokens float64 `json:"completionTokens,omitzero"`
	TotalTokens      float64 `json:"totalTokens,omitzero"`
}

// Score is of a trace, one of its observations, a session or a data set's run.
type Score struct {
	ID            Text `json:"id"`
	TraceID       Text `json:"traceId"`
	ObservationID Text `json:"observationId"`
	SessionID     Text `json:"sessionId"`
	DatasetRunID  Text `json:"datasetRunId"`
	Name          Text `json:"name"`
	// Value is a number, a string or a boolean. Reads give a category or a text as StringValue.
	Value       any    `json:"value"`
	StringValue string `json:"stringValue,omitempty"`
	// DataType is NUMERIC, BOOLEAN, CATEGORICAL, TEXT or CORRECTION, and Source is API, EVAL or ANNOTATION.
	DataType     Text           `json:"dataType"`
	Source       Text           `json:"source"`
	AuthorUserID Text           `json:"authorUserId"`
	Comment      Text           `json:"comment"`
	Metadata     jsontext.Value `json:"metadata"`
	Environment  Text           `json:"environment"`
	ConfigID     Text           `json:"configId"`
	QueueID      Text           `json:"queueId"`
	Timestamp    Time           `json:"timestamp"`
}

// Event is one of a batch at /api/public/ingestion. Its Body is a Trace for "trace-create", a Score for
// "score-create", and an Observation for "observation-create", "span-update" and the like.
type Event struct {
	ID        Text           `json:"id"`
	Type      string         `json:"type"`
	Timestamp Time           `json:"timestamp"`
	Body      jsontext.Value `json:"body"`
}
