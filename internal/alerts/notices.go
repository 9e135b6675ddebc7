package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/storage/jobs"
	"github.com/lenscol/lenscol/internal/storage/records"
)

// The states of a notice, besides Firing.
const (
	Cleared = "cleared"
	Test    = "test"
)

// remindEvery is how often Alertmanager is told again of what is firing, since it forgets when it restarts.
const remindEvery = time.Minute

// backoff goes on for about a day.
var backoff = append([]time.Duration{2 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute},
	slices.Repeat([]time.Duration{5 * time.Minute}, 288)...)

// delivery is a notice that a destination has yet to acknowledge.
type delivery struct {
	Instance    string `json:"instance"`
	Episode     string `json:"episode"`
	Destination string `json:"destination"`
	State       string `json:"state"`
}

var deliveries = jobs.DeclareQueue(records.Type[jobs.Job[delivery]]{Name: "alert notice"})

func (k *Keeper) owe(tx *records.Tx, d delivery, after time.Duration) {
	deliveries.Add(tx, records.ID(d.Instance, d.Episode, d.Destination, d.State), time.Now().Add(after), d)
	if worker := k.worker.Load(); worker != nil {
		tx.AfterCommit(worker.Wake)
	}
}

func (k *Keeper) deliver(ctx context.Context, job *jobs.Job[delivery]) error {
	work, in := job.Work, k.In(job.Work.Instance)
	ref := episodes.At(in.id, work.Episode)
	e, unread := ref.Read(ctx, k.Records)
	d, err := destinations.At(in.id, work.Destination).Read(ctx, k.Records)
	if err = cmp.Or(unread, err); errors.Is(err, records.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	reminds := d.Kind == Alertmanager && work.State == Firing
	if told := e.Told[d.Name]; (told == work.State || told == Cleared) && (!reminds || !e.ClearedAt.IsZero()) {
		return nil
	}
	// A notice that was held up may come after that of a later episode, and must not seem to end that.
	s, err := alerts.At(in.id, e.Alert).Read(ctx, k.Records)
	firesAgain := err == nil && !e.ClearedAt.IsZero() && s.Firing[e.Digest].Announced
	if firesAgain && d.Kind == Alertmanager {
		return nil
	}
	n := in.noticeOf(ctx, e, work.State)
	n.FiresAgain = firesAgain
	failure := in.send(ctx, d, n)
	if errors.Is(ctx.Err(), context.Canceled) && failure != nil {
		return failure // the server is stopping, which is not the destination's fault
	}
	shown := failure
	if errors.Is(failure, errSomeRefused) {
		failure = nil // another try would repeat it to the others
	}
	return errors.Join(failure, k.Records.Update(func(tx *records.Tx) error {
		if _, err := in.noteTry(tx, d.Name, shown); err != nil || failure != nil {
			return err
		}
		e, err := ref.Get(tx)
		if err != nil {
			return err
		}
		if e.Told == nil {
			e.Told = map[string]string{}
		}
		e.Told[d.Name] = work.State
		ref.Put(tx, e)
		if work.State == Firing && !e.ClearedAt.IsZero() {
			k.owe(tx, delivery{in.id, e.ID, d.Name, Cleared}, 0)
		} else if reminds {
			k.owe(tx, work, remindEvery)
		}
		return nil
	}))
}

// notice is what a destination is told, and the body of a webhook.
type notice struct {
	// ID is the same on every try.
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	State     string    `json:"state"`
	Instance  string    `json:"instance"`
	Alert     string    `json:"alert"`
	Group     string    `json:"group,omitzero"`
	Summary   string    `json:"summary"`
	Value     float64   `json:"value"`
	FiredAt   time.Time `json:"firedAt"`
	ClearedAt time.Time `json:"clearedAt,omitzero"`
	Link      string    `json:"link"`
	// SetApart is what the turns have more often than others.
	SetApart []string `json:"setApart,omitempty"`
	// FiresAgain says that this episode is over, and that a later one of the same group is not.
	FiresAgain bool `json:"firesAgain,omitzero"`

	digest string
}

func (in *Instance) noticeOf(ctx context.Context, e *episode, state string) *notice {
	n := &notice{
		ID: e.ID + "_" + state, Type: "alert." + state, State: state, Instance: in.id, Alert: e.Alert, Group: e.Group, Summary: e.Summary,
		Value: e.Value, FiredAt: e.FiredAt, Link: in.PublicURL + "/alerts?" + url.Values{"instance": {in.id}}.Encode(), digest: e.Digest,
	}
	if state == Cleared {
		n.ClearedAt = e.ClearedAt
	}
	w, err := e.Rule.compile()
	if err != nil || w.Metric == BudgetShare {
		return n
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout/2)
	defer cancel()
	g := in.newNamer().groupOf(ctx, w, e)
	behind := w.behind(g, e.Until)
	if state == Firing && !w.NoData {
		n.SetApart = in.setApart(ctx, behind)
	}
	// An error's message can quote a prompt, so a problem is named only behind the link.
	if slices.Contains(w.GroupBy.Parts(), query.GroupProblem) || behind.Has(string(query.GroupProblem)) {
		n.Link = in.PublicURL + EpisodePath + "?" + url.Values{"instance": {in.id}, "id": {e.ID}}.Encode()
	} else {
		behind.Set("instance", in.id)
		n.Link = in.PublicURL + "/turns?" + behind.Encode()
	}
	if slices.Contains(w.GroupBy.Parts(), query.GroupProblem) {
		n.Group = "problem " + e.Digest[:6]
	} else if g != nil {
		n.Group = g.Name
	}
	return n
}

// EpisodePath is the page that leads to the turns behind an episode.
const EpisodePath = "/alerts/episode"

// identifier matches the values that cannot be prose.
var identifier = regexp.MustCompile(`^[\w.:/+-]{1,64}$`)

// setApart compares some turns with those of the day before them. A notice goes without it rather than not at all.
func (in *Instance) setApart(ctx context.Context, behind url.Values) (lines []string) {
	filter, err := query.ParseFilter(behind)
	if err != nil {
		return nil
	}
	explained, _ := in.Queries.Instance(in.id).Explain(ctx, query.ExplainRequest{Filter: filter, Among: &query.Filter{From: filter.From.Add(-missedFor), To: filter.To}})
	for _, d := range explained.Items {
		var terms []string
		for _, t := range d.Where {
			if t.Of != query.GroupProblem && t.Of != query.GroupUser && t.Of != query.GroupSession && identifier.MatchString(t.Name) {
				terms = append(terms, string(t.Of)+"="+t.Name)
			}
		}
		if len(terms) == len(d.Where) && len(lines) < 3 {
			lines = append(lines, fmt.Sprintf("%s: %s of these turns, %s of others", strings.Join(terms, " and "),
				readable.Percent(float64(d.Turns)/float64(explained.Turns)), readable.Percent(float64(d.Others)/float64(max(explained.Others, 1)))))
		}
	}
	return lines
}

func (n *notice) title() string {
	title := "[" + strings.ToUpper(n.State) + "] " + n.Alert
	if n.Group != "" {
		title += ": " + n.Group
	}
	return strings.Join(strings.Fields(title), " ")
}

func (n *notice) text() string {
	lines := append([]string{n.Summary}, n.SetApart...)
	if n.State == Cleared {
		lines[0] = "It cleared after " + n.ClearedAt.Sub(n.FiredAt).Round(time.Second).String() + ". It had fired for this: " + n.Summary
	}
	if n.FiresAgain {
		lines = append(lines, "This notice was held up. The alert has fired again since, and has not cleared.")
	}
	return strings.Join(lines, "\n")
}
