package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// Order is how turns are sorted: by time, or by a measure with the greatest first and the unknown last. A minus sign
// before a measure puts the least first.
type Order string

// The usual orders.
const (
	Newest     Order = "newest"
	Oldest     Order = "oldest"
	ByDuration Order = "duration"
	ByTokens   Order = "tokens"
	ByCost     Order = "cost"
)

// turnMeasures are what turns are sorted by, besides a score.
var turnMeasures = []columns.Measure{columns.Duration, columns.TokenCount, columns.CostUSD, columns.SpanCount, columns.CallCount, columns.FirstToken}

func (p *params) order() Order {
	text := strings.TrimSpace(p.text("sort"))
	if o := Order(strings.ToLower(text)); o == "" || o == Newest || o == Oldest {
		return o
	}
	name, allowed := strings.TrimPrefix(text, "-"), "newest, oldest, "
	for _, m := range turnMeasures {
		if allowed += string(m) + ", "; strings.EqualFold(name, string(m)) {
			return Order(text[:len(text)-len(name)]) + Order(m)
		}
	}
	if score, isScore := strings.CutPrefix(name, columns.ScoreMeasure); !isScore || score == "" {
		p.fail("sort", "must be one of "+allowed+"score.NAME")
	}
	return Order(text)
}

func (o Order) inColumns() columns.Order {
	if o == Newest || o == Oldest {
		return columns.Order{Rising: o == Oldest}
	}
	measure, rising := strings.CutPrefix(string(o), "-")
	return columns.Order{Measure: columns.Measure(measure), Rising: rising}
}

// selection finds the turns that match a filter. It serves one request, on one goroutine.
type selection struct {
	in      *Instance
	catalog *catalog.Catalog
	columns *columns.Columns
	filter  Filter
	where   columns.Where
	words   words.Query
	// horizon is where the turns begin that are last in the order Newest, for being dated in the future.
	horizon int64
	text    *textSearch
	// settled remembers what a turn's spans said, for when the columns are read again.
	settled map[otlp.TraceID]bool
	// ofSessions is read when it is first needed.
	ofSessions sessionScores
}

func (in *Instance) selectTurns(ctx context.Context, f Filter, now int64) (s *selection, err error) {
	terms, faults := f.compile()
	if faults != nil {
		return nil, faults
	}
	s = &selection{in: in, filter: in.withAliases(f), words: terms, horizon: horizon(now), settled: map[otlp.TraceID]bool{}}
	s.where = s.filter.where(now)
	for _, c := range f.Conditions {
		if c.Field.ofSession {
			all, err := s.sessionScores(ctx)
			if err != nil {
				return nil, err
			}
			s.where.Tests = append(s.where.Tests, all.test(&c))
		}
	}
	if s.columns, s.catalog, err = in.archive.Columns(ctx); err != nil {
		return nil, err
	}
	if terms != nil {
		candidates, err := in.archive.Candidates(ctx, f.Text)
		if err != nil {
			return nil, err
		}
		s.text = in.newTextSearch(s.catalog, terms, candidates)
	}
	refs, narrowed, err := s.narrow(ctx)
	if narrowed {
		s.where.Among = append([]catalog.Ref{}, refs...)
		slices.SortFunc(s.where.Among, catalog.Ref.Compare)
	}
	return s, err
}

func (s *selection) read(ctx context.Context, read func(*columns.Snapshot) error) error {
	return s.columns.Read(ctx, s.in.service.store.Prices.List(), read)
}

// all hands the turns that match to use, which may be called again if they change meanwhile.
func (s *selection) all(ctx context.Context, use func(*columns.Selection) error) error {
	return s.read(ctx, func(snapshot *columns.Snapshot) error {
		turns, err := s.among(ctx, snapshot)
		if err != nil {
			return err
		}
		return use(turns)
	})
}

// among returns the turns of a snapshot that match.
func (s *selection) among(ctx context.Context, snapshot *columns.Snapshot) (*columns.Selection, error) {
	return snapshot.Select(ctx, s.where, func(ref catalog.Ref) (ok bool, err error) {
		if ok, known := s.settled[ref.ID]; known {
			return ok, nil
		}
		entries, err := s.catalog.Entries(ctx, ref)
		if err == nil && entries[0] != nil {
			_, ok, err = s.recordsMatch(ctx, entries[0])
		}
		s.settled[ref.ID] = ok
		return ok, err
	})
}

// found is a turn that matches.
type found struct {
	*catalog.Entry
	hit  *Hit
	rank float64
}

// A pass reads in pages that grow, so that it reads little past a first page.
const (
	firstPage = 64
	lastPage  = 4096
)

// each visits the turns that match, in order, from the one after a turn, until visit returns false.
func (s *selection) each(ctx context.Context, order Order, after *columns.Ranked, visit func(found) bool) error {
	windows := []catalog.Window{s.where.Window}
	if w := windows[0]; order == Newest && w.From < s.horizon && w.To > s.horizon {
		windows = []catalog.Window{{From: w.From, To: s.horizon}, {From: s.horizon, To: w.To}}
		if after != nil && after.Start >= s.horizon {
			windows = windows[1:]
		}
	}
	where := s.where
	for _, where.Window = range windows {
		for size := firstPage; ; size = min(4*size, lastPage) {
			var page []columns.Ranked
			err := s.read(ctx, func(snapshot *columns.Snapshot) (err error) {
				page, err = snapshot.First(ctx, where, order.inColumns(), after, size)
				return err
			})
			if err != nil {
				return err
			}
			if more, err := s.visitPage(ctx, page, visit); !more || err != nil {
				return err
			}
			if after = nil; len(page) < size {
				break
			}
			after = &page[size-1]
		}
	}
	return nil
}

func (s *selection) visitPage(ctx context.Context, page []columns.Ranked, visit func(found) bool) (more bool, err error) {
	refs := make([]catalog.Ref, len(page))
	for i := range page {
		refs[i] = page[i].Ref
	}
	entries, err := s.catalog.Entries(ctx, refs...)
	for i, e := range entries {
		t, ok := found{Entry: e, rank: page[i].Rank}, e != nil
		if ok && page[i].Unsure {
			if t.hit, ok, err = s.recordsMatch(ctx, e); err != nil {
				return false, err
			}
		}
		if ok && !visit(t) {
			return false, nil
		}
	}
	return true, cmp.Or(err, ctx.Err())
}

// fewSessions is how many sessions of one user are still quicker to read than the columns.
const fewSessions = 500

// narrow returns a short list that holds every match, if an index gives one.
func (s *selection) narrow(ctx context.Context) (refs []catalog.Ref, narrowed bool, err error) {
	if s.text != nil {
		if refs, few := s.text.candidates.Refs(); few {
			return refs, true, nil
		}
	}
	sessions := slices.Clone(s.filter.required("sessionId"))
	if sessions == nil {
		users := s.filter.required("userId")
		if users == nil {
			return nil, false, nil
		}
		for _, user := range users {
			theirs, few, err := s.sessionsOf(ctx, user, fewSessions-len(sessions))
			if err != nil || !few {
				return nil, false, err
			}
			for _, session := range theirs {
				sessions = append(sessions, session.ID)
			}
		}
	}
	slices.Sort(sessions)
	for _, session := range slices.Compact(sessions) {
		more, err := s.catalog.SessionRefs(ctx, session)
		if err != nil {
			return nil, false, err
		}
		refs = append(refs, more...)
	}
	return refs, true, nil
}

// sessionsOf returns the sessions of a user in which a turn may match, if there are at most that many.
func (s *selection) sessionsOf(ctx context.Context, user string, most int) (sessions []*catalog.Session, few bool, err error) {
	if s.filter.showsExperiments() { // whose sessions are in no list by time
		return s.catalog.FewUserSessions(ctx, user, most)
	}
	// A session does not know when its turns from the future were.
	since := s.where.Window.From
	if s.where.Window.To > s.horizon {
		since = catalog.Always.From
	}
	sessions, err = s.catalog.Sessions(ctx, catalog.SessionFilter{User: user, Since: since, Limit: most + 1})
	return sessions, len(sessions) <= most, err
}

// recordsMatch applies the filters that need a turn's spans. A turn that has gone, or is damaged, matches none.
func (s *selection) recordsMatch(ctx context.Context, e *catalog.Entry) (hit *Hit, ok bool, err error) {
	ok = true
	if s.text != nil {
		hit, err = s.text.find(ctx, e)
		ok = hit != nil
	}
	if ok && slices.ContainsFunc(s.filter.Conditions, mayNeedSpans) {
		ok, err = s.hasAttributes(ctx, e.ID)
	}
	if unreadable(err) {
		return nil, false, nil
	}
	return hit, ok, cmp.Or(err, ctx.Err())
}

// mayNeedSpans reports a condition on something of which a turn can have more than the columns keep.
func mayNeedSpans(c Condition) bool {
	return c.Field.Kind == AttributeTest || c.Field.column == dialect.LabelTag
}

func (s *selection) hasAttributes(ctx context.Context, id otlp.TraceID) (bool, error) {
	t, err := s.in.archive.Turn(ctx, id)
	if err != nil {
		return false, err
	}
	unmet := slices.DeleteFunc(slices.Clone(s.filter.Conditions), func(c Condition) bool { return !mayNeedSpans(c) })
	excluded := false
	for _, stored := range t.Records {
		r, err := stored.Load()
		if err != nil {
			return false, err
		}
		unmet = slices.DeleteFunc(unmet, func(c Condition) bool {
			passes := c.passesRecord(r)
			excluded = excluded || passes && c.Not
			return passes
		})
		if excluded || len(unmet) == 0 {
			return !excluded, nil
		}
	}
	return !slices.ContainsFunc(unmet, func(c Condition) bool { return !c.Not }), nil
}
