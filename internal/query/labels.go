package query

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// LabelsRequest asks for the labels of the turns that match, or with Of for the values of one grouping.
type LabelsRequest struct {
	Filter
	Of Grouping
	// Contains is part of each name to list, in any letter case.
	Contains string
	Limit    int
}

// ParseLabels reads what ParseFilter reads, and of, contains and limit.
func ParseLabels(values url.Values) (LabelsRequest, error) {
	p := readParams(values)
	r := LabelsRequest{p.filter(), p.grouping("of"), p.text("contains"), p.limit()}
	return r, p.close()
}

// LabelList is labels or values, the commonest first, but for the built-in labels, which come before all.
type LabelList struct {
	Items []LabelCount `json:"items"`
	// More counts those that were left out.
	More int `json:"more,omitzero"`
}

// LabelCount is a label as groupBy takes it, or one value, with the number of turns that have it.
type LabelCount struct {
	Name  string `json:"name"`
	Turns int64  `json:"turns"`
}

// Labels lists what turns can be filtered and grouped by.
func (in *Instance) Labels(ctx context.Context, r LabelsRequest) (list LabelList, err error) {
	if _, fault := r.Of.checked(); r.Of != "" && (fault != "" || len(r.Of.Parts()) > 1) {
		return list, invalid("of", cmp.Or(fault, "must not be a pair"))
	}
	r.WithExperiments = r.WithExperiments || r.Of != "" && r.Of.column() == dialect.LabelExperiment
	s, err := in.selectTurns(ctx, r.Filter, in.now().UnixNano())
	if err != nil {
		return list, err
	}
	r.Contains, r.Limit = catalog.Fold(r.Contains), pageSize(r.Limit, UsualPage)
	err = s.all(ctx, func(turns *columns.Selection) (err error) {
		if r.Of == "" {
			list, err = r.keys(ctx, turns)
		} else {
			list, err = r.values(ctx, turns)
		}
		return err
	})
	return list, err
}

func (r *LabelsRequest) wants(name string) bool {
	return name != "" && (r.Contains == "" || strings.Contains(catalog.Fold(name), r.Contains))
}

func (r *LabelsRequest) keys(ctx context.Context, turns *columns.Selection) (LabelList, error) {
	counts, err := turns.Labels(ctx)
	items := []LabelCount{}
	for column, count := range counts {
		if name := string(groupingOf(column)); r.wants(name) {
			items = append(items, LabelCount{name, count})
		}
	}
	rank := func(l LabelCount) int { return map[bool]int{true: 1}[strings.HasPrefix(l.Name, AttributePrefix)] }
	slices.SortFunc(items, func(a, b LabelCount) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(b.Turns, a.Turns), cmp.Compare(a.Name, b.Name))
	})
	return LabelList{items[:min(len(items), r.Limit)], max(0, len(items)-r.Limit)}, err
}

func (r *LabelsRequest) values(ctx context.Context, turns *columns.Selection) (LabelList, error) {
	field := r.Of.field()
	groups, more, err := turns.Groups(ctx, columns.Grouping{
		Columns: []string{r.Of.column()}, Sort: columns.TurnCount, Limit: r.Limit,
		Wanted: func(name string) bool { return name != turn.Other && r.wants(field.spell(name)) },
	})
	list := LabelList{make([]LabelCount, len(groups)), more}
	for i := range groups {
		list.Items[i] = LabelCount{field.spell(groups[i].Names[0]), groups[i].Turns}
	}
	return list, err
}

// labelsByName gives each of a turn's labels, as groupBy names it, its values.
func labelsByName(labels []turn.Label) (named map[Grouping][]string) {
	for _, l := range labels {
		if columns.IsLabel(l.Key) && l.Value != dialect.ValueLong && l.Value != dialect.ValueMany {
			g := groupingOf(l.Key)
			put(&named, g, append(named[g], l.Value))
		}
	}
	return named
}
