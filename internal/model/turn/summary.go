// Package turn assembles a turn from its spans and log records. Its functions are pure.
package turn

import (
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/price"
)

// Stored is one of a turn's spans or log records. Loading it rebuilds its bodies, which a large turn
// cannot afford to hold all at once. Each load returns memory of its own.
type Stored interface {
	Load() (*otlp.Record, error)
}

// Outcome is how a turn ended.
type Outcome = dialect.Outcome

// The outcomes of the Lens API.
const (
	OutcomeUnset     = dialect.OutcomeUnset
	OutcomeCompleted = dialect.OutcomeCompleted
	OutcomeFailed    = dialect.OutcomeFailed
	OutcomeAbandoned = dialect.OutcomeAbandoned
	OutcomeRefused   = dialect.OutcomeRefused
	OutcomeTimeout   = dialect.OutcomeTimeout
)

// Findings is a set of things that went wrong in a turn.
type Findings uint8

// The findings, none of which needs a model.
const (
	FindingRepeatedTool Findings = 1 << iota
	FindingCutOff
	FindingUnrecoveredError
	FindingUnusedContext
	FindingLostCache
)

// Tokens counts usage. Input includes both cache counts, and Output includes Reasoning.
type Tokens = dialect.Tokens

// Summary is what lists, filters and totals know of a turn. It holds no content. Its ids fit the Lens
// schema, and its slices are sorted by name.
type Summary struct {
	ID otlp.TraceID
	// Session, Thread and Agent are never empty.
	Session, Thread, Agent, User string
	// Start and End are Unix nanoseconds. End is 0 if no span has ended.
	Start, End int64
	Outcome    Outcome
	Spans      int
	// Charges are its model calls, in the order that they began. They are priced when they are read, so
	// that a new price corrects old turns. Tokens and Models are their sums.
	Charges  []price.Charge
	Tokens   Tokens
	Models   []ModelUse
	Tools    []ToolUse
	Sources  []SourceUse
	Findings Findings
	// Feedback is the Lens API's one-line form of Scores.
	Feedback string
	Scores   []Score
	// HasPrompt and HasResponse say whether the turn can give a session its previews.
	HasPrompt, HasResponse bool
	// Plain marks a trace with no model, tool or agent in it, such as that of a health check.
	Plain bool
	// Experimental marks the turn of an experiment or a judge, which is no part of live traffic.
	Experimental bool
	Detail
}

// Detail is the part of a summary that the columns keep, and the catalog does not.
type Detail struct {
	// Timings has one for each of the summary's Charges.
	Timings   []Timing
	ToolCalls []ToolCall
	// ScoredAt has the time of each of the summary's Scores.
	ScoredAt []int64
	// Labels are sorted, each once.
	Labels []Label
}

// ModelUse sums a turn's calls to one model.
type ModelUse struct {
	Model, Provider string
	Calls           int
	Tokens          Tokens
}

// ToolUse sums a turn's calls to one tool.
type ToolUse struct {
	Name          string
	Calls, Errors int
	Nanos         int64
}

// SourceUse sums a turn's retrievals from one source. Of the Fetched candidates, the use of Judged
// is known, and Used of those reached a prompt.
type SourceUse struct {
	Name                  string
	Fetched, Judged, Used int
}

// Score is the latest feedback or evaluation under one name.
type Score = dialect.Score

// SummaryVersion must be raised when a change to a dialect or to a rule gives stored spans another summary.
// Every view is then rebuilt.
const SummaryVersion = 1
