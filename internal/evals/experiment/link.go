package experiment

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// Linked describes a run that a client makes by itself, and links its own turns to. It has no checks and no end:
// its figures are those of the turns that are linked so far.
type Linked struct {
	// Name is the client's, which need only be unique within the data set.
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Metadata    jsontext.Value `json:"metadata,omitzero"`
	// Scores are of the run as a whole, the latest of each name.
	Scores []RunScore `json:"scores,omitempty"`
}

// RunScore is a score of a whole run.
type RunScore struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Value   *float64  `json:"value,omitzero"`
	Label   string    `json:"label,omitempty"`
	Comment string    `json:"comment,omitempty"`
	Details string    `json:"details,omitempty"`
	Given   time.Time `json:"givenAt"`
}

// Authored returns it as a score of no turn.
func (s *RunScore) Authored() dialect.Authored {
	a := dialect.Authored{ID: s.ID, At: s.Given.UnixNano(), Details: s.Details}
	if a.Name, a.Label, a.Explanation, a.HasValue = s.Name, s.Label, s.Comment, s.Value != nil; a.HasValue {
		a.Value = *s.Value
	}
	return a
}

// Link says that a turn is a try of an item. TraceID and SpanID are the client's own words for where it is.
type Link struct {
	Item            string
	Turn            string
	TraceID, SpanID string
	At              time.Time
}

// linkedAgent stands where another experiment names its model or agent.
const linkedAgent = "your code"

// namesFor returns the client's name for a run if that can be an experiment's, and one for when it is taken.
func namesFor(set, run string) []string {
	sum := sha256.Sum256([]byte(records.ID(set, run)))
	other := strings.TrimSpace(fmt.Sprintf("%.90s %x", refusal.AsName(run), sum[:4]))
	if refusal.UnlessName("a run", run) != nil {
		return []string{other}
	}
	return []string{run, other}
}

// AddLink links a turn, which need not have arrived, to a run that it creates if need be. Another turn of the
// same item is a repeat. The turn becomes the experiment's, and so no part of live traffic.
func (s *Service) AddLink(ctx context.Context, instance string, set dataset.Dataset, item *dataset.Item, run Linked, link Link) (e *Experiment, err error) {
	if strings.TrimSpace(run.Name) == "" || len(run.Name)+len(run.Description)+len(run.Metadata) > limits.CheckBytes {
		return nil, refusal.Invalid("a run needs a name, and with its description and metadata has at most %d bytes", limits.CheckBytes)
	}
	err = s.Records.Admit(func(tx *records.Tx) (err error) {
		if e, err = linkedRun(tx, instance, set, run.Name); err != nil {
			return err
		}
		if e.Linked.Description = cmp.Or(run.Description, e.Linked.Description); len(run.Metadata) > 0 && run.Metadata.Kind() != 'n' {
			e.Linked.Metadata = run.Metadata
		}
		for repeat := range limits.ExperimentRepeats {
			ref := results.At(instance, e.resultID(item.ID, repeat))
			r, err := ref.GetOrZero(tx)
			switch {
			case err != nil:
				return err
			case r.Link == nil && e.Tries >= limits.ExperimentTries:
				return refusal.Invalid("a run has at most %d tries", limits.ExperimentTries)
			case r.Link == nil:
				e.Tries, e.Done, e.Repeats, e.Version = e.Tries+1, e.Done+1, max(e.Repeats, repeat+1), set.Version
			case r.Link.Turn != link.Turn:
				continue
			}
			ref.Put(tx, &result{Item: item.ID, Repeat: repeat, Digest: item.Digest(), Link: &link})
			experiments.At(instance, e.Name).Put(tx, e)
			return nil
		}
		return refusal.Invalid("a run tries an item at most %d times", limits.ExperimentRepeats)
	})
	if err != nil {
		return nil, err
	}
	turn, _ := otlp.ParseTraceID(link.Turn)
	_, err = s.Intake.Ingest(ctx, instance, otlp.Logs, dialect.LinkRequest(turn, e.Name, e.Created))
	return e, err
}

func linkedRun(tx *records.Tx, instance string, set dataset.Dataset, run string) (*Experiment, error) {
	free := ""
	for _, name := range namesFor(set.Name, run) {
		e, err := experiments.At(instance, name).GetOrZero(tx)
		if err != nil || e.Linked != nil && e.Linked.Name == run && e.DatasetID == set.ID {
			return e, err
		} else if e.ID == "" {
			free = cmp.Or(free, name)
		}
	}
	if free == "" {
		return nil, refusal.Conflict("another experiment is named %q", run)
	}
	return &Experiment{
		Spec: Spec{Name: free, Dataset: set.Name, Agent: linkedAgent, Concurrency: usualConcurrency, BudgetUSD: new(usualBudgetUSD)},
		ID:   rand.Text(), DatasetID: set.ID, State: Finished, Created: time.Now().UTC(), Linked: &Linked{Name: run},
	}, nil
}

// Links returns where each try of any experiment is.
func (s *Service) Links(ctx context.Context, instance string, e *Experiment) (links []Link, err error) {
	err = results.Scan(ctx, s.Records, records.Range{Instance: instance, Prefix: records.ID(e.ID)}, func(_ string, r *result) error {
		turn := r.turnIn(e).String()
		links = append(links, *cmp.Or(r.Link, &Link{Item: r.Item, Turn: turn, TraceID: turn, At: e.Created}))
		return nil
	})
	return links, err
}

func (r *result) turnIn(e *Experiment) (turn otlp.TraceID) {
	if r.Link != nil {
		turn, _ = otlp.ParseTraceID(r.Link.Turn)
	} else {
		turn, _ = e.turnOf(r.Item, r.Repeat)
	}
	return turn
}

// ScoreRun gives a score to the linked run with an id, unless that has a later one. Its comment is masked as content is.
func (s *Service) ScoreRun(ctx context.Context, instance, runID string, a dialect.Authored) error {
	all, err := s.List(ctx, instance, "")
	i := slices.IndexFunc(all, func(e *Experiment) bool { return e.ID == runID && e.Linked != nil })
	if err != nil || i < 0 {
		return cmp.Or(err, refusal.NotFound("there is no data set run with the id %.60q", runID))
	}
	score := RunScore{a.ID, a.Name, nil, a.Label, s.Intake.Masker.Content(a.Explanation), s.Intake.Masker.Content(a.Details), time.Unix(0, a.At).UTC()}
	if a.HasValue {
		score.Value = &a.Value
	}
	_, err = s.change(instance, all[i], func(_ *records.Tx, e *Experiment) error {
		replaced := func(other RunScore) bool { return other.Name == a.Name || other.ID == a.ID }
		if slices.ContainsFunc(e.Linked.Scores, func(other RunScore) bool { return replaced(other) && other.Given.After(score.Given) }) {
			return nil
		}
		e.Linked.Scores = slices.DeleteFunc(e.Linked.Scores, replaced)
		if e.Linked.Scores = append(e.Linked.Scores, score); len(e.Linked.Scores) > limits.Evaluators {
			return refusal.Invalid("a run has scores of at most %d names", limits.Evaluators)
		}
		return nil
	})
	return err
}

// readLinked gives each result the figures of its turn, if that has arrived and is still kept, and the run their totals.
func (s *Service) readLinked(ctx context.Context, instance string, e *Experiment, all []*result) error {
	queries := s.Queries.Instance(instance)
	e.Done, e.Scored = 0, map[string]int{}
	for some := range slices.Chunk(all, storedAtOnce) {
		turns := make([]otlp.TraceID, len(some))
		for i, r := range some {
			turns[i] = r.turnIn(e)
		}
		filed, err := s.Archive.Instance(instance).Entries(ctx, turns...)
		if err != nil {
			return err
		}
		for i, r := range some {
			if r.unseen = filed[i] == nil || filed[i].End == 0; filed[i] != nil {
				turn := queries.Item(filed[i])
				r.Failed, r.LatencyMs = turn.Outcome == lens.TurnOutcomeFAILED, milliseconds(time.Duration(filed[i].End-filed[i].Start))
				r.catchUp(e, turn)
			}
			e.count(r, 1)
			for name := range r.Scores {
				e.Scored[name]++
			}
		}
	}
	return nil
}

// ListWithTotals is List for a reader. It adds up the newest linked runs, until it has read limits.ListedTries.
func (s *Service) ListWithTotals(ctx context.Context, instance, set string) ([]*Experiment, error) {
	all, err := s.List(ctx, instance, set)
	read := 0
	for _, e := range all {
		if err == nil && e.Linked != nil && read < limits.ListedTries {
			var tries []*result
			if tries, err = results.List(ctx, s.Records, records.Range{Instance: instance, Prefix: records.ID(e.ID)}); err == nil {
				read, err = read+len(tries), s.readLinked(ctx, instance, e, tries)
			}
		}
	}
	return all, err
}

// eraseLinked erases the client's turns that tried some items, as they hold the items' text.
func (s *Service) eraseLinked(ctx context.Context, instance string, e *Experiment, items []string) error {
	if e.Linked == nil || items == nil {
		return nil
	}
	var turns []otlp.TraceID
	for _, item := range items {
		tries, err := results.List(ctx, s.Records, records.Range{Instance: instance, Prefix: records.ID(e.ID, item)})
		if err != nil {
			return err
		}
		for _, r := range tries {
			turns = append(turns, r.turnIn(e))
		}
	}
	return s.Archive.Instance(instance).Erase(ctx, turns)
}
