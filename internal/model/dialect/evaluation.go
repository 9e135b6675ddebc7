package dialect

import (
	"cmp"
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const (
	evaluationEvent       = "gen_ai.evaluation.result"
	evaluationName        = "gen_ai.evaluation.name"
	evaluationValue       = "gen_ai.evaluation.score.value"
	evaluationLabel       = "gen_ai.evaluation.score.label"
	evaluationExplanation = "gen_ai.evaluation.explanation"
)

// FeedbackName names a score that came without a name, as Iris's feedback does.
const FeedbackName = "feedback"

// Score is feedback or an evaluation: a number, a label or both.
type Score struct {
	Name, Label string
	Value       float64
	HasValue    bool
}

// Evaluation is a score with its reason.
type Evaluation struct {
	Score
	Explanation string
}

// evaluations returns those that a record holds, in the order that they were made.
func evaluations(r *otlp.Record, v *view) (all []Evaluation) {
	add := func(name, value, label, explanation otlp.Value) {
		e := Evaluation{Score{Name: cmp.Or(FitID(name.Text()), FeedbackName), Label: FitID(label.Text())}, explanation.Text()}
		if e.Value, e.HasValue = value.Float(); !e.HasValue && e.Label == "" {
			e.Label = FitID(value.Text())
		}
		if e.HasValue || e.Label != "" || e.Explanation != "" {
			all = append(all, e)
		}
	}
	addGenAI := func(attrs otlp.Attrs) {
		add(attrs.Get(evaluationName), attrs.Get(evaluationValue), attrs.Get(evaluationLabel), attrs.Get(evaluationExplanation))
	}
	if v.has(fieldFeedback) {
		add(otlp.Value{}, v.value(fieldFeedback), otlp.Value{}, otlp.Value{})
	}
	if v.hasList(fieldScore) {
		for _, item := range v.list(fieldScore) {
			add(item.last("name"), item.last("score"), item.last("label"), item.last("explanation"))
		}
	}
	if v.at[fieldScore] != 0 || r.Signal == otlp.Logs && logEventName(r) == evaluationEvent {
		addGenAI(r.Attrs)
	}
	for i := range r.Events {
		if r.Events[i].Name == evaluationEvent {
			addGenAI(r.Events[i].Attrs)
		}
	}
	return all
}

// Evaluations returns the feedback and scores in a span or a log record, in memory of their own.
func Evaluations(r *otlp.Record) []Evaluation {
	var v view
	v.scan(r.Attrs)
	all := evaluations(r, &v)
	for i := range all {
		all[i].Explanation = strings.Clone(all[i].Explanation)
	}
	return all
}
