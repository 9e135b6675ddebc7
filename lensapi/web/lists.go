package web

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/base/readable"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// results shows a wrong filter where the results would be, so that the form stays in view.
func results(load func(*visit) (templ.Component, error)) templ.Component {
	return loaded(func(v *visit) (templ.Component, error) {
		content, err := load(v)
		if err == nil {
			return content, nil
		}
		refused := v.explain(err)
		if refused.status == http.StatusBadRequest {
			return fault(refused.detail), nil
		}
		return nil, refused
	})
}

func turns(v *visit) error {
	if id, ok := otlp.ParseTraceID(v.params.Get("q")); ok {
		if _, err := v.queries.Turn(v.Context(), id.String()); err == nil {
			return v.redirect(turnLink(id.String()))
		}
	}
	return v.show("Turns", turnsView(results(loadTurns)))
}

// pageParam numbers a list's pages. Without a cursor it finds one by skipping those before it.
const (
	pageParam = "page"
	lastPage  = 100_000
)

func (v *visit) page() int {
	page, _ := strconv.Atoi(v.params.Get(pageParam))
	return min(max(page, 1), lastPage)
}

func (v *visit) skipped(limit int) int {
	if v.params.Has("cursor") {
		return 0
	}
	return (v.page() - 1) * cmp.Or(limit, query.UsualPage)
}

func pageLink(ctx context.Context, page int, cursor string) string {
	if page == 1 {
		return here(ctx, pageParam, "", "cursor", "")
	}
	return here(ctx, pageParam, strconv.Itoa(page), "cursor", cursor)
}

type turnsPage struct {
	query.TurnList
	order        query.Order
	count, plain int64
	// countedSome says that more than count match.
	countedSome bool
}

// column keeps on a narrow screen only the figure that the list is sorted by, or else the duration.
func (p *turnsPage) column(figure query.Order) string {
	if figure == p.order || figure == query.ByDuration && p.order != query.ByTokens && p.order != query.ByCost {
		return ""
	}
	return "roomy-only"
}

func loadTurns(v *visit) (templ.Component, error) {
	params, _, err := v.listParams()
	if err != nil {
		return nil, err
	}
	search, err := query.ParseSearch(params)
	if err != nil {
		return nil, err
	}
	search.Skip = v.skipped(search.Limit)
	p := &turnsPage{order: search.Order}
	if p.TurnList, err = v.queries.Search(v.Context(), search); err != nil {
		return nil, err
	}
	if _, p.plain, err = v.turnFilter(); err != nil {
		return nil, err
	}
	if p.count = int64(len(p.Items)); p.NextCursor != "" || search.Cursor != "" || search.Skip > 0 {
		p.count, p.countedSome, err = v.queries.Count(v.Context(), search.Filter)
	}
	return turnTable(p), err
}

// sessionRow is a session with what its turns add up to.
type sessionRow struct {
	lens.SessionListItem
	Sum query.Figures
}

func sessions(v *visit) error {
	orders := loaded(func(v *visit) (templ.Component, error) {
		orders, _ := v.sessionOrders() // the list tells of a failure, and the usual orders remain
		return choice("sort", "Order", orders, v.params.Get("sort")), nil
	})
	return v.show("Sessions", sessionsView(orders, results(loadSessions)))
}

func loadSessions(v *visit) (templ.Component, error) {
	params, _, err := v.listParams()
	if err != nil {
		return nil, err
	}
	search, err := query.ParseSessions(params)
	if err != nil {
		return nil, err
	}
	search.Skip = v.skipped(*search.Limit)
	list, err := v.queries.FindSessions(v.Context(), search)
	if err != nil {
		return nil, err
	}
	rows, err := v.sessionRows(list.Items)
	if err != nil {
		return nil, err
	}
	_, plain, err := v.turnFilter()
	return sessionTable(rows, search.Order, list.NextCursor, plain), err
}

func (v *visit) sessionRows(items []lens.SessionListItem) ([]sessionRow, error) {
	if len(items) == 0 {
		return nil, nil
	}
	ids := make([]string, len(items))
	for i := range items {
		ids[i] = items[i].SessionID
	}
	stats, err := v.queries.Stats(v.Context(), query.StatsRequest{
		Filter: query.Where("sessionId", ids...), GroupBy: []query.Grouping{query.GroupSession}, Figures: columns.Tokens | columns.Cost,
	})
	sums := map[string]query.Figures{}
	for _, group := range stats.Groups[query.GroupSession] {
		sums[group.Name] = group.Figures
	}
	rows := make([]sessionRow, len(items))
	for i, item := range items {
		rows[i] = sessionRow{item, sums[item.SessionID]}
	}
	return rows, err
}

// sessionOrders offers the usual measures, and the lowest of each score.
func (v *visit) sessionOrders() ([]option, error) {
	orders := []option{
		{"", "Last active first"}, {"turns", "Most turns"}, {"failed", "Most failed turns"}, {"duration", "Most time in turns"},
		{"latencyMs.p95", "Slowest turns"}, {"tokens", "Most tokens"}, {"cost", "Highest cost"},
	}
	stats, err := v.queries.Stats(v.Context(), query.StatsRequest{Figures: columns.Scores, SessionScores: true})
	add := func(scores map[string]query.ScoreFigures, prefix, title string) {
		for _, name := range slices.Sorted(maps.Keys(scores)) {
			if scores[name].Mean != nil {
				orders = append(orders, option{"-" + prefix + name, title + name})
			}
		}
	}
	add(stats.SessionScores, query.SessionScorePrefix, "Lowest ")
	add(stats.Scores, columns.ScoreMeasure, "Lowest mean ")
	return orders, err
}

// sessionColumn keeps on a narrow screen only the figure that the list is sorted by, or else the turns.
func sessionColumn(order query.SessionOrder, measure string) string {
	if order == "" && measure == "turns" || order.Measure().Name == measure {
		return ""
	}
	return "roomy-only"
}

// needsColumn reports an order whose values no usual column shows.
func needsColumn(order query.SessionOrder) bool {
	return order != "" && !slices.Contains([]string{"turns", "tokens", "costUsd"}, order.Measure().Name)
}

// worstOutcome is the one that a session's row is marked with.
func worstOutcome(outcomes []lens.OutcomeFacet) lens.OutcomeFacet {
	worst := lens.OutcomeFacetUNSET
	for _, outcome := range outcomes {
		if outcome == lens.OutcomeFacetFAILED {
			return outcome
		} else if outcome != lens.OutcomeFacetUNSET {
			worst = outcome
		}
	}
	return worst
}

// stretch is a piece of a snippet, which a search may have hit.
type stretch struct {
	text string
	hit  bool
}

func stretchesOf(hit query.Hit) (all []stretch) {
	done := 0
	for _, match := range hit.Highlights {
		all = append(all, stretch{hit.Snippet[done:match.Start], false}, stretch{hit.Snippet[match.Start:match.End], true})
		done = match.End
	}
	return append(all, stretch{hit.Snippet[done:], false})
}

func titleOf(preview lens.Preview, otherwise string) string {
	if line := oneLine(preview.Text); line != "" {
		return line
	}
	return otherwise
}

var withoutMarkdown = strings.NewReplacer("**", "", "`", "")

func replyLine(preview lens.Preview) string {
	if preview.Availability == lens.AvailabilityNOTCAPTURED {
		return "No reply was captured"
	}
	return withoutMarkdown.Replace(titleOf(preview, label(preview.Availability)))
}

func names(all []string) string {
	if len(all) > 2 {
		return strings.Join(all[:2], ", ") + " +" + readable.Count(len(all)-2)
	}
	return strings.Join(all, ", ")
}

func export(v *visit) error {
	params, _, err := v.listParams("sort", "cursor", "limit")
	if err != nil {
		return err
	}
	e, err := query.ParseExport(params)
	if err != nil {
		return err
	}
	name := "turns." + string(e.Format)
	if e.Format != query.FormatCSV && e.Format != query.FormatParquet {
		name += ".jsonl"
	}
	return v.download(name, e.Format.MediaType(), func(w io.Writer) error { return v.queries.Export(v.Context(), e, w) })
}

func (v *visit) download(name, mediaType string, write func(io.Writer) error) error {
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	defer v.w.Header().Del("Content-Disposition") // An error is shown as a page.
	return v.site.Stream(v.w, v.Request, mediaType, write)
}
