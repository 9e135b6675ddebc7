package web

import (
	"cmp"
	"slices"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/query"
)

// ranking is a table of one grouping's groups. Each row leads to its turns.
type ranking struct {
	name     string
	grouping query.Grouping
	param    string
	// none says why it has no rows.
	none    string
	columns []string
	cells   func(*query.Group) []string
}

var (
	modelRanking  = spendingRanking("Models", query.GroupModel, "model")
	agentRanking  = spendingRanking("Agents", query.GroupAgent, "agentId")
	userRanking   = spendingRanking("Users", query.GroupUser, "userId")
	toolRanking   = ranking{"Tools", query.GroupTool, "tool", "No turn called a tool.", []string{"Calls", "Errors", "Mean"}, toolCells}
	sourceRanking = ranking{"Sources", query.GroupSource, "source", "No turn retrieved anything.", []string{"Fetched", "Unused"}, sourceCells}
	rankings      = []ranking{modelRanking, toolRanking, agentRanking, userRanking, sourceRanking}
)

func spendingRanking(name string, grouping query.Grouping, param string) ranking {
	return ranking{name, grouping, param, "No turn names a " + string(grouping) + ".", []string{"Tokens", "Cost"}, func(g *query.Group) []string {
		return []string{tokenCount(totalTokens(g.Tokens)), cost(g.Cost)}
	}}
}

func toolCells(g *query.Group) []string {
	return []string{readable.Count(g.Tool.Calls), readable.Count(g.Tool.Errors), readable.Millis(g.Tool.MeanMs)}
}

func sourceCells(g *query.Group) []string {
	unused := unknown
	if g.Source.UnusedShare != nil {
		unused = readable.Percent(*g.Source.UnusedShare)
	}
	return []string{readable.Count(g.Source.Fetched), unused}
}

const (
	topGroups     = 6
	groupsPerPage = 200
)

// named leaves out the group of the turns that are in none.
func named(groups []query.Group) []query.Group {
	return slices.DeleteFunc(slices.Clone(groups), func(g query.Group) bool { return g.Name == "" })
}

// topOf returns the first groups, and among them the one with the most tokens, which may have no price.
func topOf(groups []query.Group) []query.Group {
	if len(groups) <= topGroups {
		return groups
	}
	top := slices.Clone(groups[:topGroups])
	most := slices.MaxFunc(groups, func(a, b query.Group) int { return cmp.Compare(totalTokens(a.Tokens), totalTokens(b.Tokens)) })
	if !slices.ContainsFunc(top, func(g query.Group) bool { return g.Name == most.Name }) {
		top[topGroups-1] = most
	}
	return top
}

// wholeRanking shows every row of one of the overview's tables.
func wholeRanking(v *visit) error {
	i := slices.IndexFunc(rankings, func(r ranking) bool { return string(r.grouping) == v.PathValue("grouping") })
	if i < 0 {
		return errNoPage
	}
	r := rankings[i]
	return v.show(r.name, overviewView(r.name, results(func(v *visit) (templ.Component, error) {
		f, plain, err := v.turnFilter()
		if err != nil {
			return nil, err
		}
		stats, err := v.queries.Stats(v.Context(), query.StatsRequest{Filter: f, GroupBy: []query.Grouping{r.grouping}})
		groups := named(stats.Groups[r.grouping])
		groups = groups[min(len(groups), (v.page()-1)*groupsPerPage):]
		return rankingPage(r, groups[:min(len(groups), groupsPerPage)], len(groups) > groupsPerPage, plain), err
	})))
}
