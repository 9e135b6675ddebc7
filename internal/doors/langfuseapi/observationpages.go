package langfuseapi

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/langfuse"
	"github.com/lenscol/lenscol/internal/query"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// observationFilter is what a list asks of observations, besides their trace's user and session.
type observationFilter struct {
	traces, names, kinds, levels, parents, versions, environments, roots []string
	from, to                                                             time.Time
}

func readObservationFilter(p *params) *observationFilter {
	return &observationFilter{
		p.all("traceId"), p.all("name"), p.all("type"), p.all("level"), p.all("parentObservationId"), p.all("version"), p.list("environment"),
		p.all("isRootObservation"), p.time("fromStartTime"), p.time("toStartTime"),
	}
}

func (f *observationFilter) takesAll() bool {
	return len(slices.Concat(f.traces, f.names, f.kinds, f.levels, f.parents, f.versions, f.environments, f.roots)) == 0 && f.from.IsZero() && f.to.IsZero()
}

func (f *observationFilter) takes(o *observationView) bool {
	return allows(f.names, o.Name) && allows(f.kinds, o.Type) && allows(f.levels, o.Level) && allows(f.parents, o.ParentID) && allows(f.versions, o.Version) &&
		allows(f.environments, o.Environment) && allows(f.roots, strconv.FormatBool(o.ParentID == "")) && within(o.StartTime.Time, f.from, f.to)
}

// pageOfObservations reads a list's filters, closes the parameters, and visits a page of what matches: the newest trace first.
// It returns how many it counted.
func (c *call) pageOfObservations(p *params, page page, visit func(*traceView, *observationView)) (total int, err error) {
	turns, f := turnFilter(p), readObservationFilter(p)
	if err := p.close(); err != nil {
		return 0, err
	}
	var ids []otlp.TraceID
	seen := 0
	if f.takesAll() {
		if total, err = c.countObservations(turns); err == nil {
			ids, seen, err = c.turnsOnPage(turns, page)
		}
	} else {
		ids, err = c.turnsToOpen(turns, f)
	}
	if err != nil {
		return 0, err
	}
	err = c.eachTrace(ids, func(t *traceView) bool {
		for _, o := range slices.Backward(t.steps) {
			if !f.takes(&o) {
				continue
			} else if seen++; seen > page.start() && seen <= page.end() {
				visit(t, &o)
			}
		}
		return page.countsPast(seen)
	})
	return max(total, seen), err
}

// longestTrace is how long before an observation its trace may have begun, for a list by time to find it.
const longestTrace = 24 * time.Hour

func (c *call) turnsToOpen(turns query.Filter, f *observationFilter) ([]otlp.TraceID, error) {
	ids := viewsOf(f.traces, langfuse.TurnID)
	if len(ids) > 0 && turns.Conditions == nil {
		return ids, nil
	}
	if turns.To = f.to; !f.from.IsZero() {
		turns.From = f.from.Add(-longestTrace)
	}
	matching, err := c.turnsOf(turns, limits.TurnsOpened+1)
	switch {
	case len(ids) == 0:
		return matching, err
	case !slices.Contains(matching, ids[0]):
		return nil, err
	}
	return ids, err
}

// madeOfEvents narrows a filter to the turns in which one span stands for the trace, and is no observation.
func madeOfEvents(f query.Filter) query.Filter {
	f.Conditions = append(slices.Clip(f.Conditions), query.Condition{Field: query.FieldOf("attr"), Key: "otel.scope.name", Op: query.Is, Values: []string{langfuse.ScopeName}})
	return f
}

func (c *call) countObservations(turns query.Filter) (int, error) {
	stats, errSpans := c.queries.Stats(c.ctx, query.StatsRequest{Filter: turns, Figures: columns.Spans})
	roots, _, err := c.queries.Count(c.ctx, madeOfEvents(turns))
	return int(stats.Spans - roots), cmp.Or(errSpans, err)
}

// turnsOnPage returns the turns that have a page's observations, and how many observations come before theirs. It opens none.
func (c *call) turnsOnPage(turns query.Filter, page page) (ids []otlp.TraceID, before int, err error) {
	var waiting []*catalog.Entry
	counted := 0
	count := func() bool {
		var hasRoot []bool
		hasRoot, err = c.queries.Matches(c.ctx, madeOfEvents(query.Filter{WithExperiments: true}), waiting)
		for i := 0; i < len(hasRoot) && counted < page.end(); i++ {
			own := waiting[i].Spans
			if hasRoot[i] {
				own--
			}
			if counted += own; counted <= page.start() {
				before = counted
			} else if own > 0 {
				ids = append(ids, waiting[i].ID)
			}
		}
		waiting = nil
		return err == nil && counted < page.end()
	}
	errEach := c.queries.EachMatch(c.ctx, turns, func(e *catalog.Entry) bool {
		waiting = append(waiting, e)
		return len(waiting) < min(page.end(), limits.LangfusePage) || count()
	})
	if waiting != nil {
		count()
	}
	return ids, before, cmp.Or(err, errEach)
}
