package experiment

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// ReportRequest asks how a run went, alone or beside another.
type ReportRequest struct {
	Name string
	// What Bar leaves out is the run's own.
	Bar
	// Offset and Limit choose a page of the items.
	Offset, Limit int
}

const usualItems = 20

// ParseReport reads baseline, min, max, offset and limit.
func ParseReport(name string, values url.Values) (r ReportRequest, err error) {
	r = ReportRequest{Name: name, Limit: usualItems}
	for _, parameter := range slices.Sorted(maps.Keys(values)) {
		for _, text := range values[parameter] {
			switch number, notNumber := strconv.Atoi(text); {
			case text == "":
			case parameter == "baseline":
				r.Baseline = text
			case parameter == "min", parameter == "max":
				threshold, err := ParseThreshold(text, parameter == "max")
				if err != nil {
					return r, err
				}
				r.Thresholds = append(r.Thresholds, threshold)
			case parameter == "offset" && notNumber == nil && number >= 0:
				r.Offset = number
			case parameter == "limit" && notNumber == nil && number >= 0 && number <= limits.PageItems:
				r.Limit = number
			default:
				return r, refusal.Invalid("a report takes baseline, min, max, an offset of 0 or more and a limit from 0 to %d", limits.PageItems)
			}
		}
	}
	return r, nil
}

// Report is how a run went.
type Report struct {
	Experiment *Experiment `json:"experiment"`
	Baseline   *Experiment `json:"baseline,omitzero"`
	Measures   []Measure   `json:"measures"`
	Gate       Gate        `json:"gate"`
	// Items is a page of ItemCount: those that regressed, then those that improved, and each kind worst first.
	Items     []Row `json:"items"`
	ItemCount int   `json:"itemCount"`
	Regressed int   `json:"regressed"`
	Improved  int   `json:"improved"`
	// Unpaired counts the items that the baseline lacks, or had in another form.
	Unpaired int `json:"unpaired"`
}

// Row is one item. Its texts are their first few hundred characters.
type Row struct {
	ID       string  `json:"id"`
	Input    string  `json:"input"`
	Expected string  `json:"expected,omitempty"`
	Verdict  Verdict `json:"verdict,omitempty"`
	Run      *Side   `json:"run"`
	Baseline *Side   `json:"baseline,omitzero"`
}

// Side is an item in one run.
type Side struct {
	// Values has each measure's mean over the repeats.
	Values map[string]float64 `json:"values"`
	// Unscored names the checks that failed to give a verdict.
	Unscored []string `json:"unscored,omitempty"`
	// TurnID is that of its worst repeat, and Output and Error are read from that turn while it is kept.
	TurnID string `json:"turnId"`
	Output string `json:"output,omitempty"`
	Error  string `json:"error,omitempty"`

	digest string
	// total sums its checks.
	total float64
}

// run is an experiment's results by item.
type run struct {
	*Experiment
	items map[string]*Side
	// errors counts, for each check, the tries that have no verdict.
	errors map[string]int
}

// load reads an experiment's results. It adds what their turns have gained since: other scores, and late spans' cost.
func (s *Service) load(ctx context.Context, instance, name string) (*run, error) {
	e, err := s.Get(ctx, instance, name)
	if err != nil {
		return nil, err
	}
	all, err := results.List(ctx, s.Records, records.Range{Instance: instance, Prefix: records.ID(e.ID)})
	if err != nil {
		return nil, err
	}
	if e.Linked != nil {
		err := s.readLinked(ctx, instance, e, all)
		return newRun(e, all), err
	}
	byTurn := make(map[otlp.TraceID]*result, len(all))
	for _, r := range all {
		turn, _ := e.turnOf(r.Item, r.Repeat)
		byTurn[turn] = r
	}
	queries, f := s.Queries.Instance(instance), query.Filter{From: e.Created.Add(-limits.ClockSkew)}
	err = queries.EachMatch(ctx, f.And("experiment", name), func(turn *catalog.Entry) bool {
		if r := byTurn[turn.ID]; r != nil {
			r.catchUp(e, queries.Item(turn))
		}
		return true
	})
	return newRun(e, all), err
}

func (e *Experiment) hasCheck(name string) bool {
	return slices.ContainsFunc(e.Checks, func(c check.Spec) bool { return c.Name == name })
}

// changedCheck reports a name under which the two runs checked different things.
func (e *Experiment) changedCheck(baseline *Experiment, name string) bool {
	return e.hasCheck(name) && baseline.hasCheck(name) &&
		!slices.ContainsFunc(e.Checks, func(c check.Spec) bool { return c.Name == name && slices.Contains(baseline.Checks, c) })
}

func (r *result) catchUp(e *Experiment, turn query.TurnItem) {
	if e.Model == "" {
		r.CostUSD = cmp.Or(knownCost(turn.Cost), r.CostUSD)
	}
	for _, score := range turn.Scores {
		if score.Value != nil && !e.hasCheck(score.Name) && !slices.Contains(ownMeasures, score.Name) {
			if r.Scores == nil {
				r.Scores = map[string]float64{}
			}
			r.Scores[score.Name] = *score.Value
		}
	}
}

// newRun takes results in the order of their items. A try without a verdict counts as a fail, or as the lowest score
// if that is lower: leaving it out would reward a run that breaks on the hard items.
func newRun(e *Experiment, all []*result) *run {
	r, worst := &run{e, map[string]*Side{}, map[string]int{}}, map[string]float64{}
	for _, one := range all {
		for name, value := range one.Scores {
			worst[name] = min(worst[name], value)
		}
	}
	for len(all) > 0 {
		n := 1
		for n < len(all) && all[n].Item == all[0].Item {
			n++
		}
		r.items[all[0].Item], all = r.sideOf(all[:n], worst), all[n:]
	}
	return r
}

func (r *run) sideOf(repeats []*result, worst map[string]float64) *Side {
	side := &Side{Values: map[string]float64{}, digest: repeats[0].Digest}
	counts, lowest := map[string]float64{}, math.Inf(1)
	add := func(name string, value float64) {
		side.Values[name], counts[name] = side.Values[name]+value, counts[name]+1
	}
	for _, try := range repeats {
		total := 0.0
		for name, value := range try.Scores {
			add(name, value)
		}
		for _, c := range r.Checks {
			value, scored := try.Scores[c.Name]
			if !scored {
				value = worst[c.Name]
				add(c.Name, value)
				if r.errors[c.Name]++; !try.Failed && !slices.Contains(side.Unscored, c.Name) {
					side.Unscored = append(side.Unscored, c.Name)
				}
			}
			total += value
		}
		if try.Failed {
			add(Errors, 1)
			total--
		} else if !try.unseen {
			add(Errors, 0)
			add(Latency, try.LatencyMs)
		}
		if try.CostUSD != nil {
			add(Cost, *try.CostUSD)
		}
		if side.total += total / float64(len(repeats)); total < lowest {
			lowest, side.TurnID = total, try.turnIn(r.Experiment).String()
		}
	}
	for name, count := range counts {
		side.Values[name] /= count
	}
	return side
}

// Report says how a run went.
func (s *Service) Report(ctx context.Context, instance string, request ReportRequest) (*Report, error) {
	own, err := s.load(ctx, instance, request.Name)
	if err != nil {
		return nil, err
	}
	baseline, err := s.loadBaseline(ctx, instance, own, request.Baseline)
	if err != nil {
		return nil, err
	}
	report := compare(own, baseline, request.or(own.Bar).Thresholds)
	report.Items = report.Items[min(request.Offset, len(report.Items)):]
	report.Items = report.Items[:min(request.Limit, len(report.Items))]
	return report, s.addTexts(ctx, instance, report)
}

// loadBaseline returns the one that is named, or else the run's own. That is nil if it has none, or none any more.
func (s *Service) loadBaseline(ctx context.Context, instance string, own *run, named string) (*run, error) {
	name := cmp.Or(named, own.Bar.Baseline)
	if name == "" {
		return nil, nil
	}
	baseline, err := s.load(ctx, instance, name)
	if named == "" && (errors.Is(err, refusal.ErrNotFound) || err == nil && baseline.ID != own.BaselineID) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return baseline, baseline.unlessOn(own.DatasetID)
}

const previewLength = 400

func (s *Service) addTexts(ctx context.Context, instance string, report *Report) error {
	ids := make([]string, len(report.Items))
	for i, row := range report.Items {
		ids[i] = row.ID
	}
	items, err := s.Datasets.Find(ctx, instance, report.Experiment.DatasetID, report.Experiment.Version, ids...)
	for i, item := range items {
		row := &report.Items[i]
		if item != nil {
			row.Input, row.Expected = Preview(item), dialect.Clip(dataset.Text(item.Expected), previewLength)
		}
		for _, side := range []*Side{row.Run, row.Baseline} {
			if side != nil && err == nil {
				err = s.addOutput(ctx, instance, side)
			}
		}
	}
	return err
}

// Preview is the start of an item's input, or of the last message in it.
func Preview(item *dataset.Item) string {
	messages := item.Messages()
	return dialect.Clip(dataset.Said(messages[len(messages)-1]), previewLength)
}

func (s *Service) addOutput(ctx context.Context, instance string, side *Side) error {
	queries := s.Queries.Instance(instance)
	outline, err := queries.Outline(ctx, side.TurnID)
	// The outline's preview has no text where any of it was masked.
	turn, _ := otlp.ParseTraceID(side.TurnID)
	subject, errSubject := queries.ReadSubject(ctx, turn, query.ToAnswer, 0)
	if err = cmp.Or(err, errSubject); errors.Is(err, query.ErrNotFound) || errors.Is(err, query.ErrDamaged) {
		return nil
	} else if err != nil {
		return err
	}
	side.Output = dialect.Clip(subject.Answer.Text, previewLength)
	for _, step := range outline.Steps {
		if step.Depth == 0 && side.Values[Errors] > 0 {
			side.Error = cmp.Or(step.Error, side.Error)
		}
	}
	for _, e := range outline.Evaluations {
		if e.Label == check.ErrorLabel && slices.Contains(side.Unscored, e.Name) {
			side.Error = cmp.Or(side.Error, e.Name+": "+e.Comment)
		}
	}
	return nil
}
