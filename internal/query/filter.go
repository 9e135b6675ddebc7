package query

import (
	"fmt"
	"math/bits"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/words"
)

// Filter chooses turns. A turn must match every member that is set.
type Filter struct {
	// Text is words and "quoted phrases", each of which must be in text that is new in the turn.
	Text string
	// Range, From and To bound when the turn started. To is the first time left out.
	Range    Range
	From, To time.Time
	// Agent and Session match exactly, and User, Model and Tool in any letter case.
	Agent, Session, User, Model, Tool string
	// Outcomes and Findings match a turn that has any of them.
	Outcomes catalog.OutcomeSet
	Findings turn.Findings
	// Feedback is "any", "none", a score's name or label, or a comparison such as "helpful<0.5".
	Feedback string
	// Attributes are each "key" or "key=value", on any span, event, log record or resource.
	Attributes                  []string
	DurationMs, Tokens, CostUSD Bounds
}

// Bounds are the least and the most that a number may be. An unknown number is within none.
type Bounds struct {
	Min, Max *float64
}

func (b Bounds) isSet() bool { return b.Min != nil || b.Max != nil }

func (b Bounds) hold(value float64, known bool) bool {
	return !b.isSet() || known && (b.Min == nil || value >= *b.Min) && (b.Max == nil || value <= *b.Max)
}

// FindingNames are the findings as the API spells them, in the order of the bits of turn.Findings.
var FindingNames = []string{"REPEATED_TOOL", "CUT_OFF", "UNRECOVERED_ERROR", "UNUSED_CONTEXT", "LOST_CACHE"}

func findingNames(findings turn.Findings) (names []string) {
	for rest := uint8(findings); rest != 0; rest &= rest - 1 {
		names = append(names, FindingNames[bits.TrailingZeros8(rest)])
	}
	return names
}

// outcomeNames is indexed by turn.Outcome.
var outcomeNames = func() (names []string) {
	for outcome := range turn.Outcome(catalog.Outcomes) {
		names = append(names, string(lens.Facet(outcome)))
	}
	return names
}()

// ParseFilter reads q, range, from, to, agentId, sessionId, userId, model, tool, outcome, finding,
// feedback, attr, and min or max followed by DurationMs, Tokens or CostUsd. It refuses any other.
func ParseFilter(values url.Values) (Filter, error) {
	p := readParams(values)
	f := p.filter()
	return f, p.close()
}

func (p *params) filter() Filter {
	f := Filter{
		Text: strings.TrimSpace(p.text("q")), Range: p.span("range"), From: p.time("from"), To: p.time("to"),
		Agent: p.text("agentId"), Session: p.text("sessionId"), User: p.text("userId"), Model: p.text("model"), Tool: p.text("tool"),
		Feedback: strings.TrimSpace(p.text("feedback")), Attributes: p.all("attr"),
		DurationMs: p.bounds("DurationMs"), Tokens: p.bounds("Tokens"), CostUSD: p.bounds("CostUsd"),
	}
	for _, outcome := range p.choices("outcome", outcomeNames) {
		f.Outcomes = f.Outcomes.With(turn.Outcome(outcome))
	}
	for _, finding := range p.choices("finding", FindingNames) {
		f.Findings |= 1 << finding
	}
	_, faults := f.compile()
	p.faults = append(p.faults, faults...)
	return f
}

// compiled is what a filter spells as text.
type compiled struct {
	words    words.Query
	feedback func([]turn.Score) bool
}

func (f *Filter) compile() (c compiled, faults Invalid) {
	var err error
	if len(f.Text) > limits.QueryBytes {
		faults = invalid("q", fmt.Sprintf("must be at most %d bytes", limits.QueryBytes))
	} else if f.Text != "" {
		if c.words, err = words.Parse(f.Text); err != nil {
			faults = invalid("q", "must hold a word or a number")
		}
	}
	if c.feedback = feedbackTest(f.Feedback); c.feedback == nil {
		faults = append(faults, invalid("feedback", "must compare a name with a number, as in helpful<0.5")...)
	}
	if !f.From.IsZero() && !f.To.IsZero() && !f.To.After(f.From) {
		faults = append(faults, invalid("to", "must be later than from")...)
	}
	return c, faults
}

var comparison = regexp.MustCompile(`^(.+?)\s*(<=|>=|<|>|=)\s*(.*)$`)

// feedbackTest returns nil for a comparison with what is no number.
func feedbackTest(text string) func([]turn.Score) bool {
	var test func(turn.Score) bool
	switch parts := comparison.FindStringSubmatch(text); {
	case text == "":
		return func([]turn.Score) bool { return true }
	case strings.EqualFold(text, "none"):
		return func(scores []turn.Score) bool { return len(scores) == 0 }
	case strings.EqualFold(text, "any"):
		test = func(turn.Score) bool { return true }
	case parts == nil:
		test = func(s turn.Score) bool { return strings.EqualFold(s.Name, text) || strings.EqualFold(s.Label, text) }
	default:
		name, sign, operand := parts[1], parts[2], parts[3]
		number, err := strconv.ParseFloat(operand, 64)
		if err != nil && sign != "=" {
			return nil
		}
		test = func(s turn.Score) bool {
			byValue := err == nil && s.HasValue && (s.Value < number && sign[0] == '<' || s.Value > number && sign[0] == '>' ||
				s.Value == number && strings.HasSuffix(sign, "="))
			return strings.EqualFold(s.Name, name) && (byValue || sign == "=" && strings.EqualFold(s.Label, operand))
		}
	}
	return func(scores []turn.Score) bool { return slices.ContainsFunc(scores, test) }
}

func (f *Filter) window(now int64) catalog.Window {
	w := catalog.Window{From: f.Range.before(now), To: catalog.Always.To}
	if !f.From.IsZero() {
		w.From = max(w.From, nanos(f.From))
	}
	if !f.To.IsZero() {
		w.To = nanos(f.To)
	}
	return w
}

// totalsSuffice reports whether the filter is one that the catalog's totals are kept by.
func (f *Filter) totalsSuffice() bool {
	return f.Text+f.Session+f.User+f.Model+f.Tool+f.Feedback == "" && f.Outcomes == 0 && f.Findings == 0 &&
		len(f.Attributes) == 0 && !f.DurationMs.isSet() && !f.Tokens.isSet() && !f.CostUSD.isSet()
}
