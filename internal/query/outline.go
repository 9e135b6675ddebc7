package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Outline explains a turn: what each span was and cost, and what went wrong.
type Outline struct {
	Turn     TurnItem     `json:"turn"`
	Usage    *Tokens      `json:"usage"`
	Prompt   lens.Preview `json:"promptPreview"`
	Response lens.Preview `json:"responsePreview"`
	// Labels are by their names in groupBy.
	Labels map[Grouping][]string `json:"labels,omitempty"`
	// Steps are the spans in tree order: each is followed by those below it.
	Steps       []Step       `json:"steps"`
	Findings    []Finding    `json:"findings"`
	Evaluations []Evaluation `json:"evaluations"`
}

// Step is a span in an outline.
type Step struct {
	SpanID string `json:"spanId"`
	// ParentSpanID is empty at the top level, where Depth is 0.
	ParentSpanID string `json:"parentSpanId,omitempty"`
	Depth        int    `json:"depth"`
	Name         string `json:"name"`
	// Operation is agent, model, embedding, tool, retrieval or other.
	Operation  string    `json:"operation"`
	StartedAt  time.Time `json:"startedAt"`
	DurationMs *float64  `json:"durationMs,omitzero"`
	Failed     bool      `json:"failed,omitzero"`
	// Error is the start of what the producer said of the failure.
	Error    string `json:"error,omitempty"`
	Model    string `json:"model,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Subject is the tool that was called, or the source that was searched.
	Subject string `json:"subject,omitempty"`
	CutOff  bool   `json:"cutOff,omitzero"`
	// Tokens and Cost are the span's share of the turn's: none if another span reports the same call.
	Tokens *Tokens `json:"tokens,omitzero"`
	Cost
}

// Finding is one thing that went wrong, with the spans that show it.
type Finding struct {
	Name    string   `json:"name"`
	Detail  string   `json:"detail"`
	SpanIDs []string `json:"spanIds"`
	// Error is the start of the reason for an unrecovered error.
	Error string `json:"error,omitempty"`
}

// Outline explains one turn.
func (in *Instance) Outline(ctx context.Context, turnID string) (Outline, error) {
	a, err := in.assemble(ctx, turnID)
	if err != nil {
		return Outline{}, err
	}
	previews, err := in.previewsOf(ctx, []otlp.TraceID{a.ID})
	if err != nil {
		return Outline{}, err
	}
	summary, err := in.scored(ctx, a.Turn)
	if err != nil {
		return Outline{}, err
	}
	o := Outline{
		Turn: in.item(&catalog.Entry{Summary: summary}), Usage: tokensOf(a.Tokens), Labels: labelsByName(a.Labels),
		Prompt: previews[a.ID].prompt, Response: previews[a.ID].response, Steps: make([]Step, 0, len(a.Spans)),
	}
	o.Turn.Snippet = o.Prompt.Text
	reasons := map[*turn.Span]string{}
	for s, depth := range inTreeOrder(a.Turn) {
		step := in.step(s)
		if step.Depth = depth; step.Failed {
			content, err := s.Open()
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return Outline{}, publicError(err)
			}
			step.Error = dialect.Clip(content.ErrorMessage(), limits.TextLength)
			reasons[s] = step.Error
		}
		o.Steps = append(o.Steps, step)
	}
	for _, evidence := range a.Evidence {
		finding := Finding{Name: findingNames(evidence.Finding)[0], Detail: evidence.Detail}
		for _, s := range evidence.Spans {
			finding.SpanIDs = append(finding.SpanIDs, s.ID.String())
			if evidence.Finding == turn.FindingUnrecoveredError {
				finding.Error = cmp.Or(finding.Error, reasons[s])
			}
		}
		o.Findings = append(o.Findings, finding)
	}
	o.Evaluations, err = in.evaluations(ctx, a.Turn)
	return o, err
}

// inTreeOrder yields each span with its depth. It keeps its own stack, since a tree can be a long chain.
func inTreeOrder(t *turn.Turn) func(yield func(*turn.Span, int) bool) {
	return func(yield func(*turn.Span, int) bool) {
		for levels := [][]*turn.Span{t.Top}; len(levels) > 0; {
			depth := len(levels) - 1
			if len(levels[depth]) == 0 {
				levels = levels[:depth]
				continue
			}
			s := levels[depth][0]
			if levels[depth] = levels[depth][1:]; !yield(s, depth) {
				return
			}
			levels = append(levels, s.Children)
		}
	}
}

func (in *Instance) step(s *turn.Span) Step {
	f := s.Facts
	step := Step{
		SpanID: s.ID.String(), Name: s.Name, Operation: f.Op.String(), StartedAt: timeOf(s.Start),
		Failed: f.Failed || s.Status == otlp.StatusError, Model: f.Model, Provider: f.Provider, Subject: f.Name, CutOff: s.CutOff,
	}
	if s.Parent != nil {
		step.ParentSpanID = s.Parent.ID.String()
	}
	if s.End != 0 {
		step.DurationMs = new(millis(time.Duration(s.End - s.Start)))
	}
	if s.Counted {
		step.Tokens, step.Cost = tokensOf(s.Tokens), costOf(in.bill(s.Charges))
	}
	return step
}

func spanIDOf(id otlp.SpanID) string {
	if id.IsZero() {
		return ""
	}
	return id.String()
}

// spanNamed returns the place in t.Spans of the span that a parameter names.
func spanNamed(t *turn.Turn, parameter, spanID string) (int, error) {
	id, err := parseSpanID(parameter, spanID)
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(t.Spans, func(s *turn.Span) bool { return s.ID == id })
	if i < 0 {
		return 0, errNoSpan
	}
	return i, nil
}
