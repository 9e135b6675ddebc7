package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/doors/terminal"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// Stats prints totals, then a table for each grouping and for the series.
func Stats(s *terminal.Screen, stats query.Stats) {
	fact(s, "Turns", joined(": ", humanize.Comma(stats.Turns), counted(stats.Outcomes)))
	fact(s, "Tokens", usage(stats.Tokens))
	calls := ""
	if stats.ModelCalls > 0 {
		calls = readable.Plural(stats.ModelCalls, "model call")
	}
	if stats.UnpricedCalls > 0 {
		calls += fmt.Sprintf(", %s of them without a price", number(stats.UnpricedCalls))
	}
	fact(s, "Cost", joined(" for ", money(stats.Cost), calls))
	if l := stats.Latency; l != nil {
		fact(s, "Latency", fmt.Sprintf("p50 %s, p90 %s, p95 %s, p99 %s", duration(&l.P50), duration(&l.P90), duration(&l.P95), duration(&l.P99)))
	}
	fact(s, "Findings", counted(stats.Findings))
	fact(s, "Scores", scoresText(stats.Scores, "turn"))
	fact(s, "Sessions", scoresText(stats.SessionScores, "session"))
	fact(s, "Note", stats.Note)

	for _, grouping := range slices.Sorted(maps.Keys(stats.Groups)) {
		figureTable(s, strings.ToUpper(string(grouping)), stats.Groups[grouping])
		printMore(s, stats.MoreGroups[grouping])
		for _, group := range stats.Groups[grouping] {
			seriesTable(s, cmp.Or(group.Name, "(none)")+" FROM", group.Series)
		}
	}
	seriesTable(s, "FROM", stats.Series)
}

func scoresText(scores map[string]query.ScoreFigures, subject string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(scores)) {
		score := scores[name]
		parts = append(parts, fmt.Sprintf("%s %s (%s)", name, cmp.Or(mean(score), counted(score.Labels)), readable.Plural(score.Count, subject)))
	}
	return strings.Join(parts, "; ")
}

func seriesTable(s *terminal.Screen, title string, series []query.Point) {
	steps := make([]query.Group, len(series))
	for i, point := range series {
		steps[i] = query.Group{Name: moment(point.Start), Figures: point.Figures}
	}
	figureTable(s, title, steps)
}

func mean(score query.ScoreFigures) string {
	if score.Mean == nil {
		return ""
	}
	return readable.Short(*score.Mean)
}

// counted lists counts, the largest first.
func counted[K ~string](counts map[K]int64) string {
	var parts []string
	for _, name := range slices.SortedFunc(maps.Keys(counts), func(a, b K) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	}) {
		parts = append(parts, humanize.Comma(counts[name])+" "+readable.Spoken(name))
	}
	return strings.Join(parts, ", ")
}

func figureTable(s *terminal.Screen, title string, groups []query.Group) {
	if len(groups) == 0 {
		return
	}
	var scores []string
	for _, group := range groups {
		scores = slices.AppendSeq(scores, maps.Keys(group.Scores))
	}
	const mostScores = 3
	slices.Sort(scores)
	scores = slices.Compact(scores)
	scores = scores[:min(len(scores), mostScores)]
	columns := []terminal.Column{{Title: title, Shrinks: true}}
	rows := make([]terminal.Row, len(groups))
	for i, group := range groups {
		rows[i].Cells = []terminal.Text{plain(cmp.Or(group.Name, "(none)"))}
		for _, f := range figures(group.Figures, scores) {
			rows[i].Cells = append(rows[i].Cells, plain(f.value))
			if i == 0 {
				columns = append(columns, terminal.Column{Title: f.title, Right: true})
			}
		}
	}
	s.Print()
	s.PrintTable(columns, rows)
}

type figure struct{ title, value string }

// figures are the same titles for every group of one grouping.
func figures(f query.Figures, scores []string) []figure {
	turns := figure{"TURNS", humanize.Comma(f.Turns)}
	if t := f.Tool; t != nil {
		return []figure{turns, {"CALLS", humanize.Comma(t.Calls)}, {"ERRORS", humanize.Comma(t.Errors)}, {"MEAN", duration(&t.MeanMs)}}
	}
	if source := f.Source; source != nil {
		used := ""
		if source.Judged > 0 {
			used = humanize.Comma(source.Used)
		}
		return []figure{turns, {"FETCHED", humanize.Comma(source.Fetched)}, {"USED", used}, {"UNUSED", percent(source.UnusedShare)}}
	}
	tokens := cmp.Or(f.Tokens, &query.Tokens{})
	var p50, p95 *float64
	if f.Latency != nil {
		p50, p95 = &f.Latency.P50, &f.Latency.P95
	}
	all := []figure{
		turns, {"FAILED", humanize.Comma(f.Outcomes[lens.OutcomeFacetFAILED])}, {"INPUT", number(tokens.Input)},
		{"CACHED", percent(f.CacheHitShare)}, {"OUTPUT", number(tokens.Output)}, {"COST", money(f.Cost)},
		{"P50", duration(p50)}, {"P95", duration(p95)}, {"CALL P95", p95Of(f.CallLatency)}, {"1ST TOKEN P95", p95Of(f.FirstToken)},
	}
	for _, name := range scores {
		all = append(all, figure{strings.ToUpper(name), mean(f.Scores[name])})
	}
	return all
}

func p95Of(l *query.Latency) string {
	if l == nil {
		return ""
	}
	return duration(&l.P95)
}
