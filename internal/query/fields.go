package query

import (
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// Fields are the filters on turns. The API's parameters, its OpenAPI file, the search box, the
// filter menu, the command line's flags and the MCP tools' arguments are all made from these rows.
var Fields = []*Field{
	{Param: "q", Title: "Search", Kind: Words, About: `words and "quoted phrases" in prompts, replies, tool calls or documents`},
	{Param: "range", Word: "range", Title: "Time range", Kind: Period, Sessions: true, About: "how far back to look, such as 30m, 24h or 7d"},
	{Param: "outcome", Word: "outcome", Title: "Outcome", Kind: Choice, Choices: outcomeNames, Sessions: true, About: "how the turn ended",
		column: columns.Outcome},
	{Param: "finding", Word: "finding", Title: "Finding", Kind: Choice, Choices: FindingNames, About: "what went wrong in the turn",
		column: columns.Finding},
	{Param: "agentId", Word: "agent", Title: "Agent", Kind: Name, Grouping: GroupAgent, Sessions: true, About: "the agent's id",
		column: columns.Agent},
	{Param: "userId", Word: "user", Title: "User", Kind: Name, AnyCase: true, masked: true, Grouping: GroupUser, Sessions: true, About: "the user's id, or * for any",
		column: columns.User},
	{Param: "model", Word: "model", Title: "Model", Kind: Name, AnyCase: true, Grouping: GroupModel, About: "a model that the turn called",
		column: columns.Model},
	{Param: "tool", Word: "tool", Title: "Tool", Kind: Name, AnyCase: true, Grouping: GroupTool, About: "a tool that the turn called",
		column: columns.Tool},
	{Param: "source", Word: "source", Title: "Source", Kind: Name, Grouping: GroupSource, About: "a source that the turn retrieved from",
		column: columns.Source},
	{Param: "environment", Word: "environment", Title: "Environment", Kind: Name, Grouping: "environment", column: dialect.LabelEnvironment,
		About: "where the turn ran, such as production, or * for any"},
	{Param: "release", Word: "release", Title: "Release", Kind: Name, Grouping: "release", column: dialect.LabelRelease,
		About: "the version of the program that ran it, or * for any"},
	{Param: "tag", Word: "tag", Title: "Tag", Kind: Name, Grouping: "tag", column: dialect.LabelTag,
		About: "one of its tags, or * for any"},
	{Param: "prompt", Word: "prompt", Title: "Prompt version", Kind: Name, Grouping: "prompt", column: dialect.LabelPrompt,
		About: "the version of a prompt that it used, or * for any"},
	{Param: "experiment", Word: "experiment", Title: "Experiment", Kind: Name, Grouping: "experiment", column: dialect.LabelExperiment,
		About: "the experiment that made it, or * for any. Other queries leave such turns out"},
	{Param: "problem", Word: "problem", Title: "Problem", Kind: Name, Grouping: "problem", column: dialect.LabelProblem,
		About: "the error of a failed step, as the list of problems words it, or * for any"},
	{Param: "sessionId", Word: "session", Title: "Session", Kind: Name, masked: true, About: "the session's id",
		column: columns.Session},
	{Param: "sessionIdPrefix", Word: "prefix", Title: "Session starts with", Kind: Prefix, AnyCase: true, Sessions: true, About: "the start of the session's id",
		column: columns.Session},
	{Param: "kind", Word: "kind", Title: "Kind", Kind: Choice, Choices: []string{AgentTurn, PlainTrace}, Sessions: true,
		About: "an agent's turn, or a plain trace with no model, tool or agent", column: columns.Kind},
	{Param: "feedback", Word: "feedback", Title: "Feedback", Kind: ScoreTest, Example: "any, none or helpful<0.5",
		About: "any, none, a score's name or label, or a test such as helpful<0.5 or tone=rude"},
	{Param: "sessionFeedback", Word: "session-feedback", Title: "Session's feedback", Kind: ScoreTest, ofSession: true, Example: "any, none or solved=false",
		About: "like feedback, but of the scores that were given to the turn's session as a whole"},
	{Param: "attr", Word: "attr", Title: "Attribute", Kind: AttributeTest, masked: true, Example: "key, key=value or key!=value",
		About: "an attribute of a span, event, log record or resource, as key, key=value, key=one|other, key!=value or key>3"},
	{Param: "from", Word: "from", Title: "From", Kind: Time, About: "the earliest start, such as 2026-03-01 or 2026-03-01T09:30:00Z"},
	{Param: "to", Word: "to", Title: "Before", Kind: Time, About: "the first start to leave out, written like from"},
	{Param: "minDurationMs", Word: "min-duration", Title: "Min. duration (ms)", Kind: Least, Measure: Duration, About: "the least duration"},
	{Param: "maxDurationMs", Word: "max-duration", Title: "Max. duration (ms)", Kind: Most, Measure: Duration, About: "the greatest duration"},
	{Param: "minTokens", Word: "min-tokens", Title: "Min. tokens", Kind: Least, Measure: TokenCount, About: "the fewest tokens"},
	{Param: "maxTokens", Word: "max-tokens", Title: "Max. tokens", Kind: Most, Measure: TokenCount, About: "the most tokens"},
	{Param: "minCostUsd", Word: "min-cost", Title: "Min. cost ($)", Kind: Least, Measure: CostUSD, About: "the least cost, in dollars"},
	{Param: "maxCostUsd", Word: "max-cost", Title: "Max. cost ($)", Kind: Most, Measure: CostUSD, About: "the greatest cost, in dollars"},
}

// Field is one filter.
type Field struct {
	// Param names it in URLs and MCP, Word in flags and the search box, and Title on pages.
	Param, Word, Title string
	About, Example     string
	Kind               FieldKind
	Choices            []string
	AnyCase            bool
	Measure            Measure
	// Grouping, if set, is the one whose groups are the field's values.
	Grouping Grouping
	// Sessions says that one value of it also filters the list of sessions.
	Sessions bool
	// masked says that masking may have stored a pseudonym in place of a value.
	masked bool
	// ofSession says that a ScoreTest is of the scores of the turn's session.
	ofSession bool
	// column holds the names, choices or ids that it tests.
	column string
}

// FieldKind says how a field's values are written, and what several of them mean.
type FieldKind int

// The kinds of field.
const (
	// Words, Period, Time, Least and Most take one value.
	Words FieldKind = iota
	Period
	Time
	Least
	Most
	// Name, Prefix and Choice match a turn that has any of their values.
	Name
	Prefix
	Choice
	// ScoreTest and AttributeTest match a turn that passes all of their tests.
	ScoreTest
	AttributeTest
)

// Measure is a number that turns have.
type Measure string

// The measures.
const (
	Duration   Measure = "duration"
	TokenCount Measure = "tokens"
	CostUSD    Measure = "cost"
)

// The choices of the field kind.
const (
	AgentTurn  = "AGENT"
	PlainTrace = "PLAIN"
)

// FieldOf returns the field that a parameter belongs to, or nil.
func FieldOf(param string) *Field {
	return fieldWhere(func(f *Field) bool {
		return param == f.Param || f.Repeats() && (param == f.NotParam() || param == f.AlsoParam())
	})
}

func fieldWhere(test func(*Field) bool) *Field {
	if i := slices.IndexFunc(Fields, test); i >= 0 {
		return Fields[i]
	}
	return nil
}

// Repeats reports that the field takes several values, and has a NotParam.
func (f *Field) Repeats() bool { return f.Kind >= Name }

// NotParam names the parameter that leaves turns out, so that a URL reads model!=gpt-5.
func (f *Field) NotParam() string { return f.Param + "!" }

// AlsoParam names the parameter each of whose values a turn must match, as in tool=a&tool.also=b.
func (f *Field) AlsoParam() string { return f.Param + ".also" }

// Help describes the field's values in a phrase.
func (f *Field) Help() string {
	switch {
	case f.Choices != nil:
		return f.About + ": " + strings.Join(f.Choices, ", ")
	case f.AnyCase:
		return f.About + ", in any letter case"
	}
	return f.About
}

// MarshalText lets a filter be digested for a cursor.
func (f *Field) MarshalText() ([]byte, error) { return []byte(f.Param), nil }

// Parameter is a URL parameter or a tool's argument, described in JSON Schema.
type Parameter struct {
	Name, Description string
	Schema            map[string]any
}

// FilterParameters describes what ParseFilter reads.
func FilterParameters() (all []Parameter) {
	for _, f := range Fields {
		p := Parameter{f.Param, f.Help(), map[string]any{"type": "string"}}
		if f.Measure == Duration {
			p.Description += ", in milliseconds"
		}
		if f.Measure != "" {
			p.Schema["type"] = "number"
		}
		if !f.Repeats() {
			all = append(all, p)
			continue
		}
		if f.Choices != nil {
			p.Schema["enum"] = f.Choices
		}
		if p.Schema = map[string]any{"type": "array", "items": p.Schema}; f.Kind >= ScoreTest {
			p.Description += ". All must match"
		} else {
			p.Description += ". Any may match"
		}
		all = append(all, p, Parameter{f.NotParam(), "leaves out the turns that any of these would match as " + f.Param, p.Schema})
		if f.Kind < ScoreTest {
			all = append(all, Parameter{f.AlsoParam(), "like " + f.Param + ", but each must match", p.Schema})
		}
	}
	return all
}
