package langfuserow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/langfuse"
)

// Event is one for Langfuse's ingestion API. Its time is the row's own, so sending it again changes nothing.
type Event struct {
	// Counts is what a person would say was imported. It is Unknown for what an observation says of its trace.
	Counts Kind
	Type   string
	At     langfuse.Time
	Body   any
}

// Encode returns the event under an id, by which a reply names it.
func (e *Event) Encode(id string) ([]byte, error) {
	return json.Marshal(map[string]any{"id": id, "type": e.Type, "timestamp": e.At, "body": e.Body}, langfuse.Lenient)
}

// Events returns the row's own event, and those of the scores that an export has put in its columns.
// The observations and scores that a trace lists are rows of their own.
func (r *Row) Events() (events []Event, err error) {
	switch r.Kind {
	case Trace:
		events = r.trace()
	case Observation:
		events = r.observation()
	case Score:
		score := r.Score()
		events = []Event{ScoreEvent(&score)}
	default:
		return nil, errors.New("it is no trace, observation or score")
	}
	if r.token("id") == "" {
		return nil, errors.New("it has no id")
	}
	return events, r.err
}

func (r *Row) required(field string) langfuse.Time {
	at := r.time(field)
	if at.IsZero() {
		r.err = cmp.Or(r.err, fmt.Errorf("it has no %s", field))
	}
	return at
}

// latest is when a row last changed, as far as it says.
func (r *Row) latest(start langfuse.Time) langfuse.Time {
	return cmp.Or(r.time("updatedAt"), r.time("endTime"), start)
}

func (r *Row) trace() []Event {
	t := &langfuse.Trace{
		ID: r.token("id"), Timestamp: r.required("timestamp"), Name: r.text("name"), UserID: r.text("userId"), SessionID: r.text("sessionId"),
		Release: r.text("release"), Version: r.text("version"), Environment: r.token("environment"), Tags: r.tags("tags"),
		Input: r.content("input"), Output: r.content("output"), Metadata: r.content("metadata"),
	}
	if strings.EqualFold(string(r.token("public")), "true") {
		t.Public = new(true)
	}
	own := Event{Trace, "trace-create", r.latest(t.Timestamp), t}
	return append([]Event{own}, r.columnScores(langfuse.Score{TraceID: t.ID, Timestamp: t.Timestamp, Environment: t.Environment})...)
}

func (r *Row) observation() []Event {
	o := &langfuse.Observation{
		ID: r.token("id"), TraceID: r.token("traceId"), ParentID: r.token("parentObservationId"), Type: r.token("type"), Name: r.text("name"),
		StartTime: r.required("startTime"), EndTime: r.time("endTime"), CompletionStartTime: r.time("completionStartTime"),
		Level: r.token("level"), StatusMessage: r.text("statusMessage"), Version: r.text("version"), Environment: r.token("environment"),
		Input: r.content("input"), Output: r.content("output"), Metadata: r.content("metadata"),
		Model: r.text("model", "providedModelName"), ModelParameters: r.content("modelParameters"),
		Usage: r.usage(), UsageDetails: r.object("usageDetails"), CostDetails: r.object("costDetails"), PromptName: r.text("promptName"),
	}
	if version := r.number("promptVersion"); version != nil && *version > 0 {
		o.PromptVersion = new(int(*version))
	}
	// Langfuse did not always know a tool's span, but kept its attributes.
	if tool := dialect.ToolNamedIn(decoded(decoded(r.get("metadata")).Get("attributes"))); tool != "" && (o.Type == "SPAN" || o.Type == "TOOL") {
		o.Type, o.Name = "TOOL", langfuse.Text(tool)
	}
	events := []Event{{Observation, "observation-create", r.latest(o.StartTime), o}}

	// Since Langfuse 4 a trace is only what its observations say of it.
	t := &langfuse.Trace{
		ID: cmp.Or(o.TraceID, o.ID), Timestamp: o.StartTime, Name: r.text("traceName"), UserID: r.text("userId"), SessionID: r.text("sessionId"),
		Release: r.text("release"), Environment: o.Environment, Tags: r.tags("tags", "traceTags"),
	}
	if t.Name+t.UserID+t.SessionID+t.Release != "" || len(t.Tags) > 0 {
		events = append(events, Event{Unknown, "trace-create", o.StartTime, t})
	}
	return append(events, r.columnScores(langfuse.Score{TraceID: t.ID, ObservationID: o.ID, Timestamp: o.StartTime, Environment: o.Environment})...)
}

// usage reads the sums that older versions have in the place of usageDetails and costDetails. There a cost of 0 is none.
func (r *Row) usage() (u langfuse.Usage) {
	nested := gjson.ParseBytes(r.object("usage"))
	count := func(member string, fields ...string) float64 {
		return cmp.Or(nested.Get(member).Float(), *cmp.Or(r.number(fields...), new(0.0)))
	}
	cost := func(fields ...string) *float64 {
		if cost := r.number(fields...); cost != nil && *cost > 0 {
			return cost
		}
		return nil
	}
	return langfuse.Usage{
		Input: count("input", "inputUsage", "promptTokens"), Output: count("output", "outputUsage", "completionTokens"), Total: count("total", "totalUsage", "totalTokens"),
		Unit:      cmp.Or(langfuse.Text(nested.Get("unit").Str), r.token("unit")),
		InputCost: cost("calculatedInputCost", "inputCost"), OutputCost: cost("calculatedOutputCost", "outputCost"), TotalCost: cost("calculatedTotalCost", "totalCost"),
	}
}

// Score reads a row of that kind.
func (r *Row) Score() langfuse.Score {
	s := langfuse.Score{
		ID: r.token("id"), TraceID: r.token("traceId"), ObservationID: r.token("observationId"), SessionID: r.text("sessionId"), DatasetRunID: r.token("datasetRunId"),
		Name: r.text("name"), DataType: langfuse.Text(strings.ToUpper(string(r.token("dataType")))), Source: langfuse.Text(strings.ToUpper(string(r.token("source")))),
		AuthorUserID: r.text("authorUserName", "authorUserId"), Comment: r.text("comment"), Metadata: r.content("metadata"),
		Environment: r.token("environment"), ConfigID: r.token("configId"), QueueID: r.token("queueId"), Timestamp: r.required("timestamp"),
	}
	subject := gjson.ParseBytes(r.object("subject"))
	switch id := langfuse.Text(subject.Get("id").Str); subject.Get("kind").Str {
	case "trace":
		s.TraceID = id
	case "observation":
		s.TraceID, s.ObservationID = langfuse.Text(subject.Get("traceId").Str), id
	case "session":
		s.SessionID = id
	case "experiment":
		s.DatasetRunID = id
	}
	switch value := decoded(r.get("value")); {
	case s.DataType != langfuse.Numeric && s.DataType != langfuse.Boolean:
		s.Value = string(r.text("longStringValue", "stringValue", "value"))
	case value.IsBool():
		s.Value = value.Bool()
	default:
		if number := r.number("value"); number != nil {
			s.Value = *number
		}
	}
	return s
}

// ScoreEvent returns the event that makes a score.
func ScoreEvent(s *langfuse.Score) Event { return Event{Score, "score-create", s.Timestamp, s} }

// listFields hold lists, as the columns of scores do.
var listFields = []string{
	"tags", "tracetags", "toolcalls", "toolcallnames", "observations", "scores", "corrections", "comments", "input", "output", "metadata",
	"name", "tracename", "statusmessage", "userid", "sessionid", "release", "version",
}

// columnScores reads the columns that a batch export adds, one for each name of score, with a list of its values.
// An export does not say who gave them, or when.
func (r *Row) columnScores(subject langfuse.Score) (events []Event) {
	for i, name := range r.names {
		if slices.Contains(listFields, fold(name)) || !decoded(r.values[i]).IsArray() {
			continue
		}
		for nth, value := range decoded(r.values[i]).Array() {
			s := subject
			s.Name, s.Value = langfuse.Text(name), value.Value()
			s.ID = langfuse.Text(langfuse.SpanID(fmt.Sprintf("%q %q %q %d", s.TraceID, s.ObservationID, name, nth)).String())
			if value.Type == gjson.Number || value.Type == gjson.String {
				events = append(events, ScoreEvent(&s))
			}
		}
	}
	return events
}
