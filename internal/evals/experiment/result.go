package experiment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/evals/check"
	"github.com/lenscol/lenscol/internal/evals/dataset"
	"github.com/lenscol/lenscol/internal/evals/models"
	"github.com/lenscol/lenscol/internal/evals/refusal"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// result is the figures of one try.
type result struct {
	Item   string
	Repeat int `json:",omitzero"`
	// Digest is the item's. One that has changed is not compared with what it was.
	Digest    string
	Failed    bool `json:",omitzero"`
	LatencyMs float64
	CostUSD   *float64 `json:",omitzero"`
	// Scores lacks each check that gave no verdict.
	Scores map[string]float64 `json:",omitempty"`
	// Link is set in a linked run, whose figures are read from the turn. unseen says that it gave no latency.
	Link   *Link `json:",omitzero"`
	unseen bool
}

// results is under the experiment's id, the item's, and the repeat.
var results = records.Declare(records.Type[result]{Name: "experiment result"})

func (e *Experiment) resultID(item string, repeat int) string {
	return records.ID(e.ID, item) + strconv.Itoa(repeat)
}

// turnOf returns a try's turn and its root. They follow from the try, so one that a kill cut short leaves no stray turn.
func (e *Experiment) turnOf(item string, repeat int) (otlp.TraceID, otlp.SpanID) {
	sum := sha256.Sum256([]byte(e.resultID(item, repeat)))
	return otlp.TraceID(sum[:]), otlp.SpanID(sum[len(otlp.TraceID{}):])
}

// count adds a result to the experiment's totals, or with a sign of -1 takes it out.
func (e *Experiment) count(r *result, sign int) {
	if e.Done += sign; r.Failed {
		e.Errors += sign
	}
	if r.CostUSD != nil {
		e.CostUSD += float64(sign) * *r.CostUSD
	}
	if e.Sums == nil {
		e.Sums = map[string]float64{}
	}
	for name, value := range r.Scores {
		e.Sums[name] += float64(sign) * value
	}
}

// Try is an item to run.
type Try struct {
	Item   *dataset.Item `json:"item"`
	Repeat int           `json:"repeat"`
	// Traceparent makes an agent's spans part of the try's turn.
	Traceparent string `json:"traceparent"`
}

// Pending returns the tries that have no result.
func (s *Service) Pending(ctx context.Context, instance string, e *Experiment) (tries []Try, err error) {
	set, err := s.Datasets.Items(ctx, instance, e.Dataset, dataset.Read{Version: e.Version})
	if err != nil {
		return nil, err
	}
	done, err := results.IDs(ctx, s.Records, records.Range{Instance: instance, Prefix: records.ID(e.ID)})
	if err != nil {
		return nil, err
	}
	for repeat := range e.Repeats {
		for i := range set.Items {
			item := &set.Items[i]
			if _, found := slices.BinarySearch(done, e.resultID(item.ID, repeat)); !found {
				turn, root := e.turnOf(item.ID, repeat)
				tries = append(tries, Try{item, repeat, fmt.Sprintf("00-%s-%s-01", turn, root)})
			}
		}
	}
	return tries, nil
}

// graded is a try that is ready to be stored.
type graded struct {
	result
	scores []dialect.Authored
}

// scoreVersion is that of the author of an experiment's scores.
const scoreVersion = "experiment"

// grade runs the checks on an answer. It fails only where the try should be made again.
func (s *Service) grade(ctx context.Context, instance string, e *Experiment, checks []*check.Check, c *check.Case, r result) (g graded, err error) {
	g.result, g.Digest, g.Scores = r, c.Item.Digest(), map[string]float64{}
	if r.Failed {
		return g, nil
	}
	turn, _ := e.turnOf(r.Item, r.Repeat)
	for _, one := range checks {
		verdict, err := one.Run(ctx, c, s.Router.Judge(instance, one.Name, e.account()))
		if errors.Is(err, models.ErrSpent) || errors.Is(err, models.ErrInterrupted) {
			return g, err
		} else if err == nil {
			g.Scores[one.Name] = verdict.Value
		}
		score := one.Score(scoreVersion, verdict, err)
		score.Turn = turn
		g.scores = append(g.scores, score)
	}
	return g, nil
}

// storedAtOnce bounds the tries of one transaction.
const storedAtOnce = 1000

// store keeps results, but for those that are there already and those of items that have been erased.
func (s *Service) store(ctx context.Context, instance string, of *Experiment, all []graded) (*Experiment, error) {
	var given []dialect.Authored
	ids, refs := make([]string, len(all)), make([]records.Key, len(all))
	for i, g := range all {
		given, ids[i], refs[i] = append(given, g.scores...), g.Item, results.At(instance, of.resultID(g.Item, g.Repeat))
	}
	if err := s.Scores.Evaluate(ctx, instance, given); err != nil {
		return nil, err
	}
	items, err := s.Datasets.Find(ctx, instance, of.DatasetID, of.Version, ids...)
	if err != nil {
		return nil, err
	}
	return s.change(instance, of, func(tx *records.Tx, e *Experiment) error {
		for i := range all {
			ref := results.At(instance, e.resultID(all[i].Item, all[i].Repeat))
			if there, err := ref.Exists(tx); err != nil {
				return err
			} else if !there && items[i] != nil {
				ref.Put(tx, &all[i].result)
				e.count(&all[i].result, 1)
			}
		}
		return nil
	}, refs...)
}

// Forget removes the results and the turns of items that are about to be erased, from every experiment.
func (s *Service) Forget(ctx context.Context, instance string, items []dataset.ItemRef) error {
	all, err := s.List(ctx, instance, "")
	for _, e := range all {
		var ids []string
		for _, item := range items {
			if item.SetID == e.DatasetID {
				ids = append(ids, item.ItemID)
			}
		}
		if failed := s.eraseLinked(ctx, instance, e, ids); failed != nil {
			err = errors.Join(err, failed)
		} else if failed := s.remove(ctx, instance, e, ids); !errors.Is(failed, refusal.ErrNotFound) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

// remove takes items out of an experiment. Their turns are erased even if they have yet to come.
func (s *Service) remove(ctx context.Context, instance string, of *Experiment, items []string) error {
	for some := range slices.Chunk(items, storedAtOnce/of.Repeats) {
		var turns []otlp.TraceID
		var refs []records.Ref[result]
		for _, item := range some {
			for repeat := range of.Repeats {
				turn, _ := of.turnOf(item, repeat)
				turns, refs = append(turns, turn), append(refs, results.At(instance, of.resultID(item, repeat)))
			}
		}
		if err := s.Archive.Instance(instance).Erase(ctx, turns); err != nil {
			return err
		}
		_, err := s.change(instance, of, func(tx *records.Tx, e *Experiment) error {
			for _, ref := range refs {
				if r, err := ref.Get(tx); err == nil {
					e.count(r, -1)
					e.Tries--
				} else if !errors.Is(err, records.ErrNotFound) && !errors.Is(err, records.ErrMalformed) {
					return err
				}
				ref.Delete(tx)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Delete removes an experiment with its results, and its turns unless they are a client's own.
func (s *Service) Delete(ctx context.Context, instance, name string) error {
	e, err := s.Stop(ctx, instance, name)
	if err != nil {
		return err
	}
	set, err := s.Datasets.Items(ctx, instance, e.Dataset, dataset.Read{Version: e.Version})
	if err != nil && !errors.Is(err, refusal.ErrNotFound) {
		return err
	}
	ids := make([]string, len(set.Items))
	for i := range set.Items {
		ids[i] = set.Items[i].ID
	}
	if e.Linked != nil { // its items may be of several versions
		links, err := s.Links(ctx, instance, e)
		if err != nil {
			return err
		}
		ids = ids[:0]
		for _, link := range links {
			ids = append(ids, link.Item)
		}
	}
	if err := s.remove(ctx, instance, e, slices.Compact(ids)); err != nil {
		return err
	}
	return s.Records.Update(func(tx *records.Tx) error {
		experiments.At(instance, name).Delete(tx)
		return nil
	})
}
