package query

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// ListRequest asks for the first few of something among the turns that match.
type ListRequest struct {
	Filter
	Limit int
}

// ParseList reads what ParseFilter reads, and limit.
func ParseList(values url.Values) (ListRequest, error) {
	p := readParams(values)
	r := ListRequest{p.filter(), p.limit()}
	return r, p.close()
}

// Recurrence is one value of a label, with when and where it was seen.
type Recurrence struct {
	Group
	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
	// Agents and Releases are the commonest.
	Agents   []LabelCount `json:"agents"`
	Releases []LabelCount `json:"releases"`
	// Examples are the latest turns' ids.
	Examples []string `json:"examples"`
}

// ProblemList is recurring errors, those of the most turns first.
type ProblemList struct {
	Items []Recurrence `json:"items"`
	More  int          `json:"more,omitzero"`
}

// Problems groups failed steps by their error, without the ids, numbers and quoted values in it. A turn that recovered counts too.
func (in *Instance) Problems(ctx context.Context, r ListRequest) (ProblemList, error) {
	items, more, err := in.recurrences(ctx, r, GroupProblem)
	return ProblemList{items, more}, err
}

const (
	usualRecurrences = 20
	fewNames         = 5
	fewExamples      = 3
)

func (in *Instance) recurrences(ctx context.Context, r ListRequest, label Grouping) (all []Recurrence, more int, err error) {
	r.Filter = r.And(string(label), AnyValue)
	stats, err := in.Stats(ctx, StatsRequest{Filter: r.Filter, GroupBy: []Grouping{label}, Sort: columns.TurnCount, Limit: pageSize(r.Limit, usualRecurrences)})
	all = []Recurrence{}
	for _, group := range stats.Groups[label] {
		if group.Name == turn.Other {
			continue
		}
		found := Recurrence{Group: group}
		if err := in.trace(ctx, r.And(string(label), group.Name), &found); err != nil {
			return nil, 0, err
		}
		all = append(all, found)
	}
	// One with no example was erased meanwhile.
	return slices.DeleteFunc(all, func(r Recurrence) bool { return r.Examples == nil }), stats.MoreGroups[label], err
}

// trace finds when and where the turns of a filter were.
func (in *Instance) trace(ctx context.Context, f Filter, r *Recurrence) error {
	s, err := in.selectTurns(ctx, f, in.now().UnixNano())
	if err != nil {
		return err
	}
	err = s.all(ctx, func(turns *columns.Selection) error {
		for of, names := range map[Grouping]*[]LabelCount{GroupAgent: &r.Agents, "release": &r.Releases} {
			list, err := (&LabelsRequest{Of: of, Limit: fewNames}).values(ctx, turns)
			if *names = list.Items; err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = s.each(ctx, Oldest, nil, func(t found) bool {
			r.FirstSeen = timeOf(t.Start)
			return false
		})
	}
	if err != nil {
		return err
	}
	return s.each(ctx, Newest, nil, func(t found) bool {
		if r.Examples = append(r.Examples, t.ID.String()); len(r.Examples) == 1 {
			r.LastSeen = timeOf(t.Start)
		}
		return len(r.Examples) < fewExamples
	})
}
