package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/units"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/records"
	"github.com/lenscol/lenscol/internal/storage/store"
)

const (
	historyFor  = 90 * units.Day
	backtestFor = 14 * units.Day
)

// Episode is one time that an alert fired, for one group.
type Episode struct {
	ID    string `json:"id"`
	Alert string `json:"alert"`
	// Group is absent if the alert has no grouping, or the group's turns are gone.
	Group     string    `json:"group,omitzero"`
	FiredAt   time.Time `json:"firedAt"`
	ClearedAt time.Time `json:"clearedAt,omitzero"`
	// Value is the metric's when it fired, and Summary says that in words.
	Value   float64  `json:"value"`
	Usual   *float64 `json:"usual,omitzero"`
	Summary string   `json:"summary"`
	// Turns is the path of the page that lists the turns behind it.
	Turns string `json:"turns,omitzero"`
	// Told has the last state that each destination acknowledged.
	Told map[string]string `json:"told,omitempty"`
}

// episode is an Episode as it is stored, without its group's name. That is looked up among the turns when it is
// needed, so it goes when they are erased or expire.
type episode struct {
	Episode
	Rule   Rule   `json:"rule"`
	Digest string `json:"digest,omitzero"`
	// Until is the end of the window that fired.
	Until time.Time `json:"until"`
}

var episodes = records.Declare(records.Type[episode]{Name: "alert episode"})

func episodeID(at time.Time, rest string) string { return fmt.Sprintf("%016x%s", at.UnixNano(), rest) }

func newEpisode(w *watch, b breach, now time.Time) *episode {
	e := &episode{Rule: w.Rule, Digest: b.digest, Until: cmp.Or(b.lateUntil, now).UTC(), Episode: Episode{
		ID: episodeID(now, digestOf(w.Name+"\x00"+b.digest)), Alert: w.Name, FiredAt: now.UTC(), Value: b.value, Usual: b.usual, Summary: w.Describe(),
	}}
	if !w.NoData {
		e.Summary += ": " + w.Format(b.value)
	}
	if b.usual != nil {
		e.Summary += ", usually " + w.Format(*b.usual)
	}
	if !b.lateUntil.IsZero() {
		e.Summary += ", in turns that ended or arrived late"
	}
	if w.Metric == BudgetShare {
		e.Group = b.group.Name
	}
	return e
}

// behind returns the filter of the turns behind an episode. The group may be nil.
func (w *watch) behind(g *query.Group, end time.Time) url.Values {
	values, _ := url.ParseQuery(w.Filter) // compile wrote it
	if g != nil && w.GroupBy != "" {
		for i, part := range w.GroupBy.Parts() {
			param, value := part.Parameter(namesOf(g)[i])
			if values.Has(param) && param == query.FieldOf(param).Param {
				param = query.FieldOf(param).AlsoParam()
			}
			values.Add(param, value)
		}
	}
	if maps.Copy(values, w.metric.Counts); w.Metric == "failureRate" {
		values.Set("outcome", "FAILED")
	}
	start := w.start(end)
	if w.NoData {
		start = start.Add(-w.lookBack())
	}
	values.Set("from", start.UTC().Format(time.RFC3339))
	values.Set("to", end.Add(time.Second).UTC().Format(time.RFC3339))
	return values
}

func (w *watch) shown(stored *episode, g *query.Group) Episode {
	e := stored.Episode
	if e.Turns = "/turns?" + w.behind(g, stored.Until).Encode(); g != nil {
		e.Group = g.Name
	}
	return e
}

// namer finds episodes' groups among the turns. One reading of them names most of a rule's episodes.
type namer struct {
	turns *query.Instance
	// judges are by filter and grouping.
	judges map[[2]string]*judge
}

func (in *Instance) newNamer() *namer {
	return &namer{in.Queries.Instance(in.id), map[[2]string]*judge{}}
}

// groupOf returns nil if the group's turns are gone, or cannot be read now.
func (n *namer) groupOf(ctx context.Context, w *watch, e *episode) *query.Group {
	if w.GroupBy == "" {
		return nil
	}
	key := [2]string{w.Filter, string(w.GroupBy)}
	if n.judges[key] == nil {
		n.judges[key] = newJudge(w, n.turns)
	}
	j := n.judges[key]
	for _, found := range j.read {
		if g := found[e.Digest]; g != nil {
			return g
		}
	}
	j.makeRoom()
	found, _ := j.between(ctx, w.start(e.Until).Add(-w.lookBack()), e.Until)
	return found[e.Digest]
}

func (n *namer) named(ctx context.Context, e *episode) Episode {
	w, err := e.Rule.compile()
	if err != nil || w.Metric == BudgetShare {
		return e.Episode
	}
	return w.shown(e, n.groupOf(ctx, w, e))
}

// Episode returns one by its id.
func (in *Instance) Episode(ctx context.Context, id string) (Episode, error) {
	e, err := episodes.At(in.id, id).Read(ctx, in.Records)
	if err != nil {
		return Episode{}, missing(err, "episode", id)
	}
	return in.newNamer().named(ctx, e), nil
}

// History returns the latest episodes of one alert, or of all if the name is empty, the newest first.
func (in *Instance) History(ctx context.Context, name string) ([]Episode, error) {
	var found []*episode
	err := episodes.Scan(ctx, in.Records, records.Range{Instance: in.id, Reverse: true}, func(_ string, e *episode) error {
		if name == "" || e.Alert == name {
			found = append(found, e)
		}
		return store.StopIf(len(found) == limits.PageItems)
	})
	list, names := make([]Episode, len(found)), in.newNamer()
	for i, e := range found {
		list[i] = names.named(ctx, e)
	}
	return list, err
}

func (k *Keeper) trim(ctx context.Context) error {
	instances, err := k.Keyring.Instances(ctx)
	before := k.Now().Add(-historyFor)
	for _, instance := range instances {
		old, unread := episodes.List(ctx, k.Records, records.Range{Instance: instance.ID, To: episodeID(before, "")})
		old = slices.DeleteFunc(old, func(e *episode) bool { return e.ClearedAt.IsZero() || e.ClearedAt.After(before) })
		err = errors.Join(err, unread, records.Each(old, func(e *episode) error {
			return k.Records.Update(func(tx *records.Tx) error {
				episodes.At(instance.ID, e.ID).Delete(tx)
				return nil
			})
		}))
	}
	return err
}

// Backtest is when a rule would have fired.
type Backtest struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Fired counts the episodes, and Items are the latest of them, the newest first.
	Fired int       `json:"fired"`
	Items []Episode `json:"items"`
}

// Backtest checks a rule over the last two weeks, once a window and at least once an hour. It stores nothing.
func (in *Instance) Backtest(ctx context.Context, rule Rule) (Backtest, error) {
	w, err := rule.compile()
	if err != nil {
		return Backtest{}, err
	}
	if w.Metric == BudgetShare {
		return Backtest{}, invalid("metric", "budgetShare has no past to test")
	}
	step, now := min(w.length, time.Hour), in.Now().UTC()
	test := Backtest{From: now.Add(-min(backtestFor.Truncate(step), limits.BacktestChecks*step)), To: now, Items: []Episode{}}
	j, open, indexOf := newJudge(w, in.Queries.Instance(in.id)), map[string]firing{}, map[string]int{}
	// Checks fall on whole steps, so that the last of a day sees all of it.
	for at := test.From.Truncate(step); at.Before(now); {
		if at = at.Add(step); at.After(now) {
			at = now
		}
		found, err := j.breaches(ctx, at)
		if err != nil {
			return Backtest{}, err
		}
		started, _ := w.advance(open, found, at)
		// No check lies between two steps, so what is calm now is taken to stay so.
		waiting, ended := w.advance(open, found, at.Add(w.clearAfter()))
		for _, id := range ended {
			test.Items[indexOf[id]].ClearedAt = at
		}
		for _, b := range append(started, waiting...) {
			e := newEpisode(w, b, at)
			open[b.digest], indexOf[e.ID] = firing{Episode: e.ID}, len(test.Items)
			test.Items = append(test.Items, w.shown(e, b.group))
		}
	}
	slices.Reverse(test.Items)
	test.Fired, test.Items = len(test.Items), test.Items[:min(len(test.Items), limits.PageItems)]
	return test, nil
}
