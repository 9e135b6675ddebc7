package langfuse

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// The types of score.
const (
	Numeric     = "NUMERIC"
	Boolean     = "BOOLEAN"
	Categorical = "CATEGORICAL"
	FreeText    = "TEXT"
	Correction  = "CORRECTION"
)

// scoreDetails is what a score has that ours have no place for.
type scoreDetails struct {
	Metadata    jsontext.Value `json:"metadata,omitempty"`
	Environment Text           `json:"environment,omitempty"`
	ConfigID    Text           `json:"configId,omitempty"`
	QueueID     Text           `json:"queueId,omitempty"`
	// TraceID and ObservationID are set where they are not the turn's and the span's.
	TraceID       Text `json:"traceId,omitempty"`
	ObservationID Text `json:"observationId,omitempty"`
	// DataType and Comment are set where the value is a text, which takes the comment's place.
	DataType Text `json:"dataType,omitempty"`
	Comment  Text `json:"comment,omitempty"`
}

var authorKinds = map[Text]dialect.AuthorKind{"ANNOTATION": dialect.AuthorPerson, "EVAL": dialect.AuthorEvaluator}

// Authored returns the score as one of ours, for dialect.AuthoredRequest. It was given at its Timestamp, or else at
// the time passed. One of a data set's run has neither a turn nor a session.
func (s *Score) Authored(at Time) (a dialect.Authored, err error) {
	a = dialect.Authored{ID: string(s.ID), At: cmp.Or(s.Timestamp.Nanos(), at.Nanos())}
	a.Name, a.Explanation = strings.TrimSpace(string(s.Name)), string(s.Comment)
	a.Author = dialect.Author{Kind: cmp.Or(authorKinds[s.Source], dialect.AuthorProgram), Name: cmp.Or(string(s.AuthorUserID), ServiceName)}
	switch {
	case a.Name == "":
		return a, errors.New("a score needs a name")
	case dialect.FitID(a.Name) != a.Name || dialect.FitID(a.ID) != a.ID:
		return a, fmt.Errorf("a score's name and id have at most %d characters", limits.IDLength)
	case s.TraceID != "":
		a.Turn, a.Span = TurnID(string(s.TraceID)), SpanID(string(s.ObservationID))
	case s.SessionID != "":
		a.Session = string(s.SessionID)
	case s.DatasetRunID == "":
		return a, errors.New("a score needs a traceId, a sessionId or a datasetRunId")
	}
	details := scoreDetails{Metadata: s.Metadata, ConfigID: s.ConfigID, QueueID: s.QueueID}
	if !a.Turn.IsZero() && string(s.TraceID) != a.Turn.String() {
		details.TraceID = s.TraceID
	}
	if !a.Span.IsZero() && string(s.ObservationID) != a.Span.String() {
		details.ObservationID = s.ObservationID
	}
	if s.Environment != DefaultEnvironment {
		details.Environment = s.Environment
	}
	if err := s.setValue(&a, &details); err != nil {
		return a, err
	}
	if a.Details = detailsOf(encode(details)); len(a.Explanation)+len(a.Details) > limits.FeedbackCommentBytes {
		return a, fmt.Errorf("a score's comment, text and metadata have at most %d bytes", limits.FeedbackCommentBytes)
	}
	return a, nil
}

func (s *Score) setValue(a *dialect.Authored, details *scoreDetails) error {
	kind := strings.ToUpper(string(s.DataType))
	number, isNumber := s.Value.(float64)
	text, _ := s.Value.(string)
	if truth, ok := s.Value.(bool); ok {
		if kind, isNumber = cmp.Or(kind, Boolean), true; truth {
			number = 1
		}
	}
	switch text = cmp.Or(text, s.StringValue); {
	case isNumber && (kind == Numeric || kind == ""):
		a.Value, a.HasValue = number, true
	case isNumber && kind == Boolean && (number == 0 || number == 1):
		a.Value, a.HasValue, a.Label = number, true, strconv.FormatBool(number == 1)
	case text != "" && (kind == Categorical || kind == "") && dialect.FitID(text) == text:
		a.Label = text
	case text != "" && (kind == Categorical || kind == "" || kind == FreeText || kind == Correction):
		details.DataType, details.Comment, a.Explanation = Text(cmp.Or(kind, Categorical)), s.Comment, text
	default:
		return fmt.Errorf("the score %q has no value that fits its type: %s takes a number, %s 0 or 1, and %s, %s and %s a string",
			a.Name, Numeric, Boolean, Categorical, FreeText, Correction)
	}
	return nil
}

// ScoreOf is the reverse of Authored.
func ScoreOf(a *dialect.Authored) Score {
	var details scoreDetails
	_ = json.Unmarshal([]byte(a.Details), &details, Lenient) // there are none, or masking or retention has taken them
	s := Score{
		ID: Text(a.ID), SessionID: Text(a.Session), Name: Text(a.Name), Value: a.Value, Source: "API", Comment: Text(a.Explanation), Timestamp: At(a.At),
		Metadata: details.Metadata, Environment: cmp.Or(details.Environment, DefaultEnvironment), ConfigID: details.ConfigID, QueueID: details.QueueID,
	}
	if !a.Turn.IsZero() {
		s.TraceID = Text(a.Turn.String())
	}
	if TurnID(string(details.TraceID)) == a.Turn { // masking may have changed it
		s.TraceID = details.TraceID
	}
	if !a.Span.IsZero() {
		s.ObservationID = Text(a.Span.String())
	}
	if SpanID(string(details.ObservationID)) == a.Span {
		s.ObservationID = details.ObservationID
	}
	for source, kind := range authorKinds {
		if kind == a.Author.Kind {
			s.Source = source
		}
	}
	if a.Author.Kind == dialect.AuthorPerson {
		s.AuthorUserID = Text(a.Author.Name)
	}
	switch {
	case a.HasValue && a.Label == "true":
		s.DataType, s.StringValue = Boolean, "True"
	case a.HasValue && a.Label == "false":
		s.DataType, s.StringValue = Boolean, "False"
	case a.Label != "":
		s.DataType, s.StringValue = Categorical, a.Label
	case a.HasValue:
		s.DataType = Numeric
	default:
		s.DataType, s.StringValue, s.Comment = cmp.Or(details.DataType, FreeText), a.Explanation, details.Comment
	}
	return s
}
