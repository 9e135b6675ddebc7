package dialect

import (
	"cmp"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// GenAI's conventions do not say who made an evaluation, so lenscol's exports add these.
const (
	authorKind      = "lenscol.score.author.kind"
	authorName      = "lenscol.score.author.name"
	authorVersion   = "lenscol.score.author.version"
	scoreIDKey      = "lenscol.score.id"
	scoreDetailsKey = "lenscol.score.details"
)

// AuthorKind says what gave a score.
type AuthorKind string

// The kinds of author. One that is known only by the key that it used is AuthorKey.
const (
	AuthorKey       AuthorKind = "key"
	AuthorPerson    AuthorKind = "person"
	AuthorProgram   AuthorKind = "program"
	AuthorEvaluator AuthorKind = "evaluator"
)

// AuthorKinds lists every kind.
var AuthorKinds = []AuthorKind{AuthorKey, AuthorPerson, AuthorProgram, AuthorEvaluator}

// Author is who gave a score.
type Author struct {
	Kind    AuthorKind `json:"kind"`
	Name    string     `json:"name,omitempty"`
	Version string     `json:"version,omitempty"`
}

// Authored is an evaluation that is kept apart from the spans, with its author. It is of a turn, of one of
// the turn's spans, or else of a session.
type Authored struct {
	Evaluation
	Author  Author
	Turn    otlp.TraceID
	Span    otlp.SpanID
	Session string
	// At is Unix nanoseconds. Of several under one name, the latest stands.
	At int64
	// ID is the giver's own name for it, and Details any JSON that came with it. Most have neither.
	ID      string `json:",omitempty"`
	Details string `json:",omitempty"`
}

// AuthoredIn returns the score that a log record is, if it names its author or is of a whole session. Its
// texts are in memory of their own.
func AuthoredIn(r *otlp.Record) (a Authored, ok bool) {
	if r.Signal != otlp.Logs || r.Fault != "" || logEventName(r) != evaluationEvent {
		return a, false
	}
	text := func(value otlp.Value) string { return strings.Clone(FitID(value.Text())) }
	kind := AuthorKind(r.Attrs.Get(authorKind).Str())
	a = Authored{Turn: r.TraceID, Span: r.SpanID, At: r.Start, Author: Author{AuthorProgram, text(r.Attrs.Get(authorName)), text(r.Attrs.Get(authorVersion))}}
	for _, known := range AuthorKinds {
		if kind == known {
			a.Author.Kind = known
		}
	}
	if r.TraceID.IsZero() {
		a.Span, a.Session = otlp.SpanID{}, text(first(r.Attrs, "session.id", "gen_ai.conversation.id"))
	}
	if a.Session == "" && (kind == "" || r.TraceID.IsZero()) {
		return a, false
	}
	all := Evaluations(r)
	if len(all) != 1 {
		return a, false
	}
	a.Evaluation = all[0]
	a.ID, a.Details = text(r.Attrs.Get(scoreIDKey)), strings.Clone(r.Attrs.Get(scoreDetailsKey).Str())
	a.Name, a.Label = strings.Clone(a.Name), strings.Clone(a.Label)
	return a, true
}

// AuthoredRequest returns an OTLP logs request with a record for each score, from which AuthoredIn reads it back.
func AuthoredRequest(scores ...Authored) []byte {
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, a := range scores {
		record := records.AppendEmpty()
		record.SetTraceID(pcommon.TraceID(a.Turn))
		record.SetSpanID(pcommon.SpanID(a.Span))
		record.SetTimestamp(pcommon.Timestamp(a.At))
		record.SetEventName(evaluationEvent)
		attrs := record.Attributes()
		attrs.PutStr(evaluationName, a.Name)
		if a.HasValue {
			attrs.PutDouble(evaluationValue, a.Value)
		}
		for _, attr := range [][2]string{
			{evaluationLabel, a.Label}, {evaluationExplanation, a.Explanation}, {"session.id", a.Session},
			{authorKind, string(cmp.Or(a.Author.Kind, AuthorProgram))}, {authorName, a.Author.Name}, {authorVersion, a.Author.Version},
			{scoreIDKey, a.ID}, {scoreDetailsKey, a.Details},
		} {
			if attr[1] != "" {
				attrs.PutStr(attr[0], attr[1])
			}
		}
	}
	request, _ := new(plog.ProtoMarshaler).MarshalLogs(logs) // cannot fail
	return request
}
