package query

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/lenscol/lenscol/internal/base/words"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/views/catalog"
)

// Order is how turns are sorted. The last three put the greatest first, and the unknown last.
type Order string

// The orders.
const (
	Newest     Order = "newest"
	Oldest     Order = "oldest"
	ByDuration Order = "duration"
	ByTokens   Order = "tokens"
	ByCost     Order = "cost"
)

// standing is where a turn is in an order.
type standing struct {
	rank float64
	catalog.Ref
}

func (o Order) compare(a, b standing) int {
	if o == Oldest {
		return a.Compare(b.Ref)
	}
	return cmp.Or(cmp.Compare(b.rank, a.rank), b.Compare(a.Ref))
}

// selection finds the turns that match a filter. It serves one request, on one goroutine.
type selection struct {
	in      *Instance
	catalog *catalog.Catalog
	filter  Filter
	words   words.Query
	window  catalog.Window
	// horizon is where the turns begin that are last in the order Newest, for being dated in the future.
	horizon int64
	text    *textSearch
}

func (in *Instance) selectTurns(ctx context.Context, f Filter, now int64) (*selection, error) {
	terms, faults := f.compile()
	if faults != nil {
		return nil, faults
	}
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	s := &selection{in: in, catalog: cat, filter: in.withAliases(f), words: terms, window: f.window(now), horizon: horizon(now)}
	if terms != nil {
		candidates, err := in.archive.Candidates(ctx, f.Text)
		if err != nil {
			return nil, err
		}
		s.text = in.newTextSearch(cat, terms, candidates)
	}
	return s, nil
}

// found is a turn that matches.
type found struct {
	*catalog.Entry
	hit *Hit
}

// each visits the turns that match, in order, from the one after a standing, until visit returns false.
func (s *selection) each(ctx context.Context, order Order, after *standing, visit func(found) bool) error {
	for entries, err := range s.pages(ctx, order, after) {
		if err != nil {
			return err
		}
		for _, e := range entries {
			if e == nil || !s.summaryMatches(e) {
				continue
			}
			hit, ok, err := s.recordsMatch(ctx, e)
			if err != nil {
				return err
			}
			if ok && !visit(found{e, hit}) {
				return nil
			}
		}
	}
	return nil
}

// A pass reads the catalog in pages that grow, so that it holds no snapshot open while turns are
// loaded, and reads little past a first page.
const (
	firstPage = 64
	lastPage  = 4096
)

// pages yields, in order, at least the turns that match.
func (s *selection) pages(ctx context.Context, order Order, after *standing) iter.Seq2[[]*catalog.Entry, error] {
	return func(yield func([]*catalog.Entry, error) bool) {
		refs, narrowed, err := s.narrow(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		var standings []standing
		switch byTime := order == Newest || order == Oldest; {
		case byTime && !narrowed:
			s.byTime(ctx, order, after)(yield)
			return
		case byTime:
			for _, ref := range refs {
				standings = append(standings, s.standingByTime(ref))
			}
		default:
			if standings, err = s.ranked(ctx, order, refs, narrowed); err != nil {
				yield(nil, err)
				return
			}
		}
		standings = slices.DeleteFunc(standings, func(p standing) bool {
			return !s.window.Holds(p.Start) || after != nil && order.compare(p, *after) <= 0
		})
		slices.SortFunc(standings, order.compare)
		refs = refs[:0]
		for _, p := range standings {
			refs = append(refs, p.Ref)
		}
		s.lookUp(ctx, refs)(yield)
	}
}

func (s *selection) ranked(ctx context.Context, order Order, refs []catalog.Ref, narrowed bool) (standings []standing, err error) {
	pages := s.timeline(ctx, s.window, Oldest, nil)
	if narrowed {
		pages = s.lookUp(ctx, refs)
	}
	for entries, err := range pages {
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e != nil && s.summaryMatches(e) {
				standings = append(standings, s.standing(order, e))
			}
		}
	}
	return standings, nil
}

func (s *selection) byTime(ctx context.Context, order Order, after *standing) iter.Seq2[[]*catalog.Entry, error] {
	if order == Oldest || s.window.To <= s.horizon || s.window.From >= s.horizon {
		return s.timeline(ctx, s.window, order, after)
	}
	past, future := catalog.Window{From: s.window.From, To: s.horizon}, catalog.Window{From: s.horizon, To: s.window.To}
	if after != nil && future.Holds(after.Start) {
		return s.timeline(ctx, future, order, after)
	}
	return func(yield func([]*catalog.Entry, error) bool) {
		for entries, err := range s.timeline(ctx, past, order, after) {
			if !yield(entries, err) {
				return
			}
		}
		s.timeline(ctx, future, order, nil)(yield)
	}
}

func (s *selection) timeline(ctx context.Context, window catalog.Window, order Order, after *standing) iter.Seq2[[]*catalog.Entry, error] {
	return func(yield func([]*catalog.Entry, error) bool) {
		walk := catalog.Walk{Window: window, NewestFirst: order == Newest}
		if after != nil {
			walk.After = &after.Ref
		}
		for walk.Expect = firstPage; ; walk.Expect = min(4*walk.Expect, lastPage) {
			var entries []*catalog.Entry
			err := s.catalog.Scan(ctx, walk, func(e *catalog.Entry) bool {
				entries = append(entries, e)
				return len(entries) < walk.Expect
			})
			if !yield(entries, cmp.Or(err, ctx.Err())) || len(entries) < walk.Expect {
				return
			}
			walk.After = new(entries[len(entries)-1].Ref())
		}
	}
}

func (s *selection) lookUp(ctx context.Context, refs []catalog.Ref) iter.Seq2[[]*catalog.Entry, error] {
	return func(yield func([]*catalog.Entry, error) bool) {
		for size := firstPage; len(refs) > 0; size = min(4*size, lastPage) {
			page := refs[:min(size, len(refs))]
			refs = refs[len(page):]
			entries, err := s.catalog.Entries(ctx, page...)
			if !yield(entries, cmp.Or(err, ctx.Err())) {
				return
			}
		}
	}
}

// fewSessions is how many sessions of one user are still quicker to read than the timeline.
const fewSessions = 500

// narrow returns a short list that holds every match, if an index gives one.
func (s *selection) narrow(ctx context.Context) (refs []catalog.Ref, narrowed bool, err error) {
	if s.text != nil {
		if refs, few := s.text.candidates.Refs(); few {
			return slices.Clone(refs), true, nil
		}
	}
	sessions := slices.Clone(s.filter.required("sessionId"))
	if sessions == nil {
		users := s.filter.required("userId")
		if users == nil {
			return nil, false, nil
		}
		// A session does not know when its turns from the future were.
		since := s.window.From
		if s.window.To > s.horizon {
			since = catalog.Always.From
		}
		for _, user := range users {
			theirs, err := s.catalog.Sessions(ctx, catalog.SessionFilter{User: user, Since: since, Limit: fewSessions + 1})
			if err != nil || len(sessions)+len(theirs) > fewSessions {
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

func (s *selection) standingByTime(ref catalog.Ref) standing {
	if ref.Start >= s.horizon {
		return standing{-1, ref}
	}
	return standing{0, ref}
}

func (s *selection) standing(order Order, e *catalog.Entry) standing {
	p := s.standingByTime(e.Ref())
	if order != Newest && order != Oldest {
		var known bool
		if p.rank, known = s.in.measure(Measure(order), e); !known {
			p.rank = -1
		}
	}
	return p
}

func (s *selection) summaryMatches(e *catalog.Entry) bool {
	for i := range s.filter.Conditions {
		if !s.in.holds(&s.filter.Conditions[i], e) {
			return false
		}
	}
	return s.window.Holds(e.Start)
}

// recordsMatch applies the filters that need a turn's spans. A turn that has gone, or is damaged, matches none.
func (s *selection) recordsMatch(ctx context.Context, e *catalog.Entry) (hit *Hit, ok bool, err error) {
	ok = true
	if s.text != nil {
		hit, err = s.text.find(ctx, e)
		ok = hit != nil
	}
	if ok && slices.ContainsFunc(s.filter.Conditions, isOfAttributes) {
		ok, err = s.hasAttributes(ctx, e.ID)
	}
	if unreadable(err) {
		return nil, false, nil
	}
	return hit, ok, cmp.Or(err, ctx.Err())
}

func isOfAttributes(c Condition) bool { return c.Field.Kind == AttributeTest }

func (s *selection) hasAttributes(ctx context.Context, id otlp.TraceID) (bool, error) {
	t, err := s.in.archive.Turn(ctx, id)
	if err != nil {
		return false, err
	}
	unmet := slices.DeleteFunc(slices.Clone(s.filter.Conditions), func(c Condition) bool { return !isOfAttributes(c) })
	excluded := false
	strike := func(attrs otlp.Attrs) {
		unmet = slices.DeleteFunc(unmet, func(c Condition) bool {
			passes := slices.ContainsFunc(attrs, c.passesAttribute)
			excluded = excluded || passes && c.Not
			return passes
		})
	}
	for _, stored := range t.Records {
		r, err := stored.Load()
		if err != nil {
			return false, err
		}
		strike(r.Attrs)
		strike(r.Origin.Resource)
		strike(r.Origin.ScopeAsAttrs())
		for _, event := range r.Events {
			strike(event.Attrs)
		}
		if excluded || len(unmet) == 0 {
			return !excluded, nil
		}
	}
	return !slices.ContainsFunc(unmet, func(c Condition) bool { return !c.Not }), nil
}
