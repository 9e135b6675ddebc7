// Package check decides whether an answer is good: by a rule, or by a model that is given a rubric. A higher
// score is always a better one.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
)

// Spec is a check as a user writes it.
type Spec struct {
	// Name is that of its scores. It is the kind's unless it is given.
	Name string `json:"name,omitempty"`
	Kind string `json:"kind"`
	// Value is the text, pattern, schema, tool calls, expression or rubric.
	Value string `json:"value,omitempty"`
	// Model is the backend that judges, by its id or its model. No other is sent anything.
	Model string `json:"model,omitempty"`
}

// Kind is one way to check.
type Kind struct {
	Name, About string
	// Judges says that it needs a model.
	Judges bool
	// rubric is that of a ready-made judge, and score the name of its scores where that is not the kind's.
	rubric, score string
	// fromItem says that without a value it takes what the item expects.
	fromItem bool
	depth    query.Depth
	compile  func(value string) (rule, error)
}

// rule scores without a model.
type rule func(*Case) (Verdict, error)

// Kinds are all the ways to check.
var Kinds = []*Kind{
	{Name: "equals", About: "the answer is the text, or the same JSON", fromItem: true, depth: query.ToAnswer, compile: equals},
	{Name: "contains", About: "the answer holds the text", fromItem: true, depth: query.ToAnswer, compile: contains},
	{Name: "pattern", About: "a regular expression matches the answer", fromItem: true, depth: query.ToAnswer, compile: pattern},
	{Name: "schema", About: "the answer is JSON that fits a JSON Schema", fromItem: true, depth: query.ToAnswer, compile: schema},
	{Name: "tools", About: "these tools were called, in this order", fromItem: true, depth: query.ToMessages, compile: tools},
	{Name: "expression", About: "an expression over the turn is true, or gives a number"},
	{Name: "rubric", About: "a model finds that your rubric is met", Judges: true},
	{Name: "groundedness", About: "a model finds the answer supported by what was retrieved", Judges: true, rubric: groundedness},
	{Name: "completion", About: "a model finds that the task was done", Judges: true, rubric: completion},
	{Name: "frustration", About: "a model finds that the user is not frustrated", Judges: true, rubric: frustration, score: "no-frustration"},
}

// KindNamed returns a kind, or nil.
func KindNamed(name string) *Kind {
	if i := slices.IndexFunc(Kinds, func(k *Kind) bool { return strings.EqualFold(k.Name, strings.TrimSpace(name)) }); i >= 0 {
		return Kinds[i]
	}
	return nil
}

// ParseSpec reads [NAME=]KIND[:VALUE].
func ParseSpec(text string) (spec Spec) {
	spec.Kind, spec.Value, _ = strings.Cut(text, ":")
	if name, kind, named := strings.Cut(spec.Kind, "="); named {
		spec.Name, spec.Kind = strings.TrimSpace(name), kind
	}
	return spec
}

// Case is what is checked. Item is nil outside an experiment.
type Case struct {
	*query.Subject
	Item *dataset.Item
}

// Verdict is a check's result.
type Verdict struct {
	Value  float64
	Reason string
}

// verdict passes with 1, or else fails with 0 for a reason.
func verdict(passes bool, format string, args ...any) Verdict {
	if passes {
		return Verdict{Value: 1}
	}
	return Verdict{Reason: fmt.Sprintf(format, args...)}
}

// Check is a spec that is ready to run. It is safe for concurrent use.
type Check struct {
	// Spec has its name, and its kind as that is spelled.
	Spec
	// Depth is how much of a turn it reads.
	Depth query.Depth
	kind  *Kind
	rule  rule
}

// Compile checks a spec. withItems says that its cases will have items.
func Compile(spec Spec, withItems bool) (c *Check, err error) {
	kind := KindNamed(spec.Kind)
	if kind == nil {
		var names []string
		for _, k := range Kinds {
			names = append(names, k.Name)
		}
		return nil, refusal.Invalid("there is no kind of check named %q: the kinds are %s", spec.Kind, strings.Join(names, ", "))
	}
	spec.Kind, spec.Name, spec.Model = kind.Name, cmp.Or(spec.Name, kind.score, kind.Name), strings.TrimSpace(spec.Model)
	c = &Check{Spec: spec, Depth: kind.depth, kind: kind}
	switch blank := strings.TrimSpace(spec.Value) == ""; {
	case len(spec.Value) > limits.CheckBytes:
		err = fmt.Errorf("has a value of more than %d bytes", limits.CheckBytes)
	case kind.Judges && spec.Model == "":
		err = errors.New("needs a model to judge with")
	case !kind.Judges && spec.Model != "":
		err = errors.New("uses no model")
	case blank && kind.rubric == "" && (!kind.fromItem || !withItems):
		err = errors.New("needs a value")
	case kind.Judges:
		c.Depth = query.ToDocuments
	case kind.compile == nil:
		c.rule, c.Depth, err = expression(spec.Value)
	case blank:
		c.rule = expecting(kind)
	default:
		c.rule, err = kind.compile(spec.Value)
	}
	if err != nil {
		return nil, refusal.Invalid("the check %q %s", spec.Name, err)
	}
	return c, refusal.UnlessName("a check", spec.Name)
}

// Judges reports that the check needs a model.
func (c *Check) Judges() bool { return c.kind.Judges }

// Run checks a case. Only a judge asks. An error says that there is no verdict, in words fit for the user.
func (c *Check) Run(ctx context.Context, subject *Case, ask Ask) (Verdict, error) {
	if c.Judges() {
		return c.judge(ctx, subject, ask)
	}
	return c.rule(subject)
}

// ErrorLabel is the label of a score that a check could not give. Such a score has no value.
const ErrorLabel = "error"

// reasonLength bounds what is kept of a reason.
const reasonLength = 4000

// Score returns what Run gave as a score, by a version of the check.
func (c *Check) Score(version string, v Verdict, err error) (a dialect.Authored) {
	a.Name, a.Author = c.Name, c.Author(version)
	if err != nil {
		a.Label, v.Reason = ErrorLabel, err.Error()
	} else {
		a.Value, a.HasValue = v.Value, true
	}
	a.Explanation = dialect.Clip(v.Reason, reasonLength)
	return a
}

// Author is that of the scores of a version of the check.
func (s Spec) Author(version string) dialect.Author {
	return dialect.Author{Kind: dialect.AuthorEvaluator, Name: s.Name, Version: version}
}
