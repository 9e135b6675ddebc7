package scores

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Stored members are named after the fields of other packages' types, so renaming one needs a new version.
// internal/app tests the behaviour of scores, with all that it depends on.
func TestTheStoredForm(t *testing.T) {
	score := Score{KeyID: "k", Arrived: time.Unix(2, 0).UTC(), Authored: dialect.Authored{
		Evaluation: dialect.Evaluation{Score: dialect.Score{Name: "n", Label: "l", Value: 1, HasValue: true}, Explanation: "e"},
		Author:     dialect.Author{Kind: dialect.AuthorEvaluator, Name: "a", Version: "v"}, Turn: otlp.TraceID{1}, Span: otlp.SpanID{2}, Session: "s", At: 3,
	}}
	var s sheet
	require.True(t, s.add(&score))
	stored, err := json.Marshal([]any{score, s})
	require.NoError(t, err)
	require.JSONEq(t, `[
		{"Name": "n", "Label": "l", "Value": 1, "HasValue": true, "Explanation": "e", "Author": {"kind": "evaluator", "name": "a", "version": "v"},
		 "Turn": "AQAAAAAAAAAAAAAAAAAAAA==", "Span": "AgAAAAAAAAA=", "Session": "s", "At": 3, "KeyID": "k", "Arrived": "1970-01-01T00:00:02Z"},
		{"Standing": [{"Name": "n", "Label": "l", "Value": 1, "HasValue": true, "At": 3}], "Count": 1, "Session": "s"}
	]`, string(stored))
}
