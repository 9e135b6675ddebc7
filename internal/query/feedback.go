package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// Feedback is someone's judgement of a turn. It replaces an earlier one of the same name.
type Feedback struct {
	Name string `json:"name"`
	// Value is a number, a label such as "helpful", or a boolean, which counts as 1 or 0.
	Value   any    `json:"value,omitzero"`
	Comment string `json:"comment,omitempty"`
}

// AddFeedback stores feedback as a log record of the turn, which need not have arrived yet.
func (in *Instance) AddFeedback(ctx context.Context, turnID string, f Feedback) error {
	id, err := parseTurnID("turnId", turnID)
	if err != nil {
		return err
	}
	if id.IsZero() {
		return invalid("turnId", "must not be all zeros")
	}
	evaluation, faults := f.evaluation()
	if faults != nil {
		return faults
	}
	ctx = diagnostics.WithSender(ctx, diagnostics.Sender{Transport: diagnostics.Feedback})
	rejected, err := in.service.store.Ingest(ctx, in.id, otlp.Logs, dialect.EvaluationRecord(id, evaluation, in.now()))
	if err == nil && rejected.Count > 0 {
		err = errors.New("the feedback was not kept: " + rejected.Reason)
	}
	return err
}

func (f Feedback) evaluation() (e dialect.Evaluation, faults Invalid) {
	check := func(ok bool, pointer, detail string) {
		if !ok {
			faults = append(faults, lens.FieldError{Pointer: pointer, Detail: detail})
		}
	}
	e.Name, e.Explanation = cmp.Or(strings.TrimSpace(f.Name), dialect.FeedbackName), f.Comment
	known := true
	switch value := f.Value.(type) {
	case float64:
		e.Value, e.HasValue = value, !math.IsNaN(value) && !math.IsInf(value, 0)
	case bool:
		if e.HasValue, e.Label = true, strconv.FormatBool(value); value {
			e.Value = 1
		}
	case string:
		if e.Value, e.HasValue = otlp.StringValue(value).Float(); !e.HasValue {
			e.Label = strings.TrimSpace(value)
		}
	default:
		known = value == nil
	}
	tooLong := fmt.Sprintf("must be at most %d characters", limits.IDLength)
	check(utf8.RuneCountInString(e.Name) <= limits.IDLength, "/name", tooLong)
	check(utf8.RuneCountInString(e.Label) <= limits.IDLength, "/value", tooLong)
	check(known && (e.HasValue || e.Label != "" || f.Comment != ""), "/value", "must be a number, a label or a boolean")
	check(len(f.Comment) <= limits.FeedbackCommentBytes, "/comment", fmt.Sprintf("must be at most %d bytes", limits.FeedbackCommentBytes))
	return e, faults
}
