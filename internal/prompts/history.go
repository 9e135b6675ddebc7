package prompts

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/query"
)

// TurnLabels are the values of the `prompt` label that the version's turns have.
func (v *Version) TurnLabels() []string {
	if v.SeenAs == "" {
		return []string{v.Ref().String()}
	}
	return []string{v.Ref().String(), v.SeenAs}
}

// Attributes make a span's turn one of the version's.
func (r Ref) Attributes() map[string]string {
	return map[string]string{"gen_ai.prompt.name": r.Name, "gen_ai.prompt.version": strconv.Itoa(r.Version)}
}

// HistoryRequest asks for a page of a prompt's versions, with the figures of their turns that match.
type HistoryRequest struct {
	query.ListRequest
	// Below is 0 for the first page.
	Below int
}

// ParseHistory reads what query.ParseList reads, and cursor.
func ParseHistory(values url.Values) (r HistoryRequest, err error) {
	if r.Below, err = strconv.Atoi(cmp.Or(values.Get("cursor"), "0")); err != nil {
		return r, query.ErrInvalidCursor
	}
	values = maps.Clone(values)
	values.Del("cursor")
	r.ListRequest, err = query.ParseList(values)
	return r, err
}

// History is a prompt with some of its versions, newest first.
type History struct {
	Prompt     *Prompt `json:"prompt"`
	Items      []Use   `json:"items"`
	NextCursor string  `json:"nextCursor,omitempty"`
}

// Use is a version with the figures of its turns. Both are absent if its name is too long for a turn's label.
type Use struct {
	*Version
	Live *query.Figures `json:"live,omitzero"`
	// Tried is of the turns of experiments and the playground.
	Tried *query.Figures `json:"tried,omitzero"`
}

// History says how each version did.
func (k *Keeper) History(ctx context.Context, instance, name string, r HistoryRequest) (h History, err error) {
	const usualVersions = 20
	limit := cmp.Or(r.Limit, usualVersions)
	if h.Prompt, err = k.Prompt(ctx, instance, name); err != nil {
		return h, err
	}
	found, err := k.Versions(ctx, instance, name, r.Below, limit+1)
	if err != nil {
		return h, err
	} else if len(found) > limit {
		found, h.NextCursor = found[:limit], strconv.Itoa(found[limit-1].Version)
	}
	live, errLive := figuresOf(ctx, k.Queries.Instance(instance), r.Filter, found)
	tried, err := figuresOf(ctx, k.Queries.Instance(instance), r.And("experiment", "*"), found)
	h.Items = make([]Use, len(found))
	for i, v := range found {
		h.Items[i] = Use{v, live[v], tried[v]}
	}
	return h, cmp.Or(errLive, err)
}

func figuresOf(ctx context.Context, queries *query.Instance, f query.Filter, versions []*Version) (map[*Version]*query.Figures, error) {
	const byPrompt query.Grouping = "prompt"
	figures, byLabel := map[*Version]*query.Figures{}, map[string]*Version{}
	for _, v := range versions {
		if labels := v.TurnLabels(); len(labels) > 1 { // two groups' percentiles do not add up
			stats, err := queries.Stats(ctx, query.StatsRequest{Filter: f.And(string(byPrompt), labels...)})
			if err != nil {
				return nil, err
			}
			figures[v] = &stats.Figures
		} else if len(labels[0]) <= limits.LabelBytes {
			figures[v], byLabel[labels[0]] = &query.Figures{}, v
		}
	}
	if len(byLabel) == 0 {
		return figures, nil
	}
	stats, err := queries.Stats(ctx, query.StatsRequest{Filter: f.And(string(byPrompt), slices.Collect(maps.Keys(byLabel))...), GroupBy: []query.Grouping{byPrompt}})
	for _, group := range stats.Groups[byPrompt] {
		if v := byLabel[group.Name]; v != nil {
			figures[v] = &group.Figures
		}
	}
	return figures, err
}

// Diff is what changed from one version to another, word by word. From is 0 if none came before.
type Diff struct {
	Name     string          `json:"name"`
	From     int             `json:"from,omitzero"`
	To       int             `json:"to"`
	Template []query.Stretch `json:"template"`
	// Config is absent if it is the same.
	Config []query.Stretch `json:"config,omitempty"`
}

// Diff compares two versions, each a number or a label. to is the latest, and from the one before it, unless they are given.
func (k *Keeper) Diff(ctx context.Context, instance, name, from, to string) (Diff, error) {
	after, err := k.Get(ctx, instance, At(name, cmp.Or(to, Latest)))
	if err != nil {
		return Diff{}, err
	}
	before := &Version{}
	if from != "" {
		before, err = k.Get(ctx, instance, At(name, from))
	} else if earlier, failed := k.Versions(ctx, instance, name, after.Version, 1); len(earlier) > 0 {
		before = earlier[0]
	} else {
		err = failed
	}
	if err != nil {
		return Diff{}, err
	}
	d := Diff{Name: name, From: before.Version, To: after.Version, Template: query.DiffWords(before.String(), after.String())}
	if was, is := before.ConfigText(), after.ConfigText(); was != is {
		d.Config = query.DiffWords(was, is)
	}
	return d, nil
}

// ConfigText is the config in lines, or "" if it has nothing.
func (t Template) ConfigText() string {
	config := t.Config.Clone()
	if config.Indent(jsontext.WithIndent("  ")) != nil || string(config) == "{}" || string(config) == "null" {
		return ""
	}
	return string(config)
}
