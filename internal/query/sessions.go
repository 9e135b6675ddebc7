package query

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/model/turn"
	"github.com/lenscol/lenscol/internal/views/catalog"
	"github.com/lenscol/lenscol/internal/views/columns"
)

// Agents lists every agent that has a session.
func (in *Instance) Agents(ctx context.Context) (lens.AgentList, error) {
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return lens.AgentList{}, err
	}
	ids, err := cat.Agents(ctx)
	list := lens.AgentList{Items: make([]lens.Agent, len(ids))}
	for i, id := range ids {
		list.Items[i].AgentID = id
	}
	return list, err
}

// HasAgentTurns reports that the instance holds more than plain traces.
func (in *Instance) HasAgentTurns(ctx context.Context) (bool, error) {
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return false, err
	}
	sessions, err := cat.Sessions(ctx, catalog.SessionFilter{NoPlain: true, Since: catalog.Always.From, Limit: 1})
	return len(sessions) > 0, err
}

// SessionSearch asks for a page of sessions.
type SessionSearch struct {
	lens.ListSessionsParams
	// Kinds, if set, holds AgentTurn for the sessions that have one, and PlainTrace for the others.
	Kinds []string
	// Skip leaves out the first matches.
	Skip  int
	Order SessionOrder
}

// ParseSessions reads kind, sort, and the parameters of the Lens API's list of sessions, none of which it requires.
func ParseSessions(values url.Values) (SessionSearch, error) {
	p := readParams(values)
	search := SessionSearch{ListSessionsParams: lens.ListSessionsParams{
		AgentID: p.text("agentId"), Range: string(p.span("range")), SessionIDPrefix: p.text("sessionIdPrefix"),
		UserID: p.text("userId"), Limit: new(p.limit()), Cursor: p.text("cursor"),
	}, Order: p.sessionOrder()}
	for _, outcome := range p.choices("outcome", outcomeNames) {
		search.Outcome = append(search.Outcome, lens.Facet(turn.Outcome(outcome)))
	}
	for _, c := range p.conditions(FieldOf("kind"), "kind") {
		search.Kinds = c.Values
	}
	return search, p.close()
}

// Sessions is FindSessions as the Lens API asks it.
func (in *Instance) Sessions(ctx context.Context, p lens.ListSessionsParams) (lens.SessionList, error) {
	return in.FindSessions(ctx, SessionSearch{ListSessionsParams: p})
}

// FindSessions returns a page of sessions. With no agent it lists those of all agents, and with no range all that are retained.
func (in *Instance) FindSessions(ctx context.Context, p SessionSearch) (list lens.SessionList, err error) {
	filter, err := sessionFilter(p.ListSessionsParams)
	if err != nil {
		return list, err
	}
	if p.Kinds != nil {
		filter.NoPlain, filter.OnlyPlain = !slices.Contains(p.Kinds, PlainTrace), !slices.Contains(p.Kinds, AgentTurn)
	}
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return list, err
	}
	effective, available, err := in.ranges(ctx, cat, Range(p.Range))
	if err != nil {
		return list, err
	}
	var within Range
	if p.Range != "" {
		within = effective
	}
	reach, _ := within.Duration()
	at, resumed, err := in.resume(p.Cursor, filter.Agent, filter.Prefix, filter.User, filter.Outcomes, p.Kinds, int64(reach), p.Order)
	if err != nil {
		return list, err
	}
	if filter.Since = within.before(at.Now); resumed && p.Order == "" {
		filter.After = &catalog.Position{LastSeen: at.Time, ID: at.ID}
	}
	p.Skip += int(min(max(at.Rank, 0), math.MaxInt32))
	limit := filter.Limit
	filter.Limit += p.Skip + 1
	users := []string{""}
	if p.UserID != "" {
		users = in.service.store.Aliases(p.UserID)
	}
	var sessions []*catalog.Session
	var values map[string]*float64
	if p.Order == "" {
		sessions, err = cat.SessionsOfAny(ctx, filter, users)
		sessions = sessions[min(p.Skip, len(sessions)):]
	} else {
		sessions, values, err = (&sessionSorter{in, cat, filter, users, p.Order, p.Skip}).page(ctx, at, resumed)
	}
	if err != nil {
		return list, err
	}
	if len(sessions) > limit {
		sessions = sessions[:limit]
		if at.Time, at.ID = sessions[limit-1].LastSeen, sessions[limit-1].ID; p.Order != "" {
			at.Rank = float64(p.Skip + limit)
		}
		list.NextCursor = at.String()
	}
	list.EffectiveRange = string(effective)
	for _, r := range available {
		list.AvailableRanges = append(list.AvailableRanges, string(r))
	}
	list.HasUserIDs = slices.ContainsFunc(sessions, func(s *catalog.Session) bool { return len(s.Users) > 0 })
	if !list.HasUserIDs {
		if list.HasUserIDs, err = cat.HasUsers(ctx); err != nil {
			return list, err
		}
	}
	if list.Items, err = in.sessionItems(ctx, sessions); err != nil {
		return list, err
	}
	for i := range list.Items {
		item := &list.Items[i]
		item.Value = values[item.SessionID]
		if p.Order.name() == string(columns.Duration) {
			if item.Value, err = timeInTurns(ctx, cat, item.SessionID); err != nil {
				return list, err
			}
		}
	}
	return list, nil
}

// SessionStarts returns the first matching turn of the latest few sessions to begin, and how many there are in all. The
// filter's times bound when a session began. Turns that name no session are left out.
func (in *Instance) SessionStarts(ctx context.Context, f Filter, most int) (latest []catalog.Ref, all int, err error) {
	now := in.now().UnixNano()
	began := f.window(now)
	f.Range, f.From, f.To = "", time.Time{}, time.Time{}
	s, err := in.selectTurns(ctx, f, now)
	if err != nil {
		return nil, 0, err
	}
	err = s.all(ctx, func(turns *columns.Selection) (err error) {
		latest, all, err = turns.SessionStarts(ctx, began, most)
		return err
	})
	return latest, all, err
}

func sessionFilter(p lens.ListSessionsParams) (catalog.SessionFilter, error) {
	f := catalog.SessionFilter{Agent: p.AgentID, Prefix: catalog.Fold(p.SessionIDPrefix), User: catalog.Fold(p.UserID), Limit: UsualPage}
	if p.Limit != nil {
		f.Limit = pageSize(*p.Limit, UsualPage)
	}
	if _, ok := Range(p.Range).Duration(); !ok && p.Range != "" {
		return f, invalid("range", rangeRule)
	}
	for _, facet := range p.Outcome {
		outcome := slices.Index(outcomeNames, string(facet))
		if outcome < 0 {
			return f, invalid("outcome", "must be an outcome or UNSET")
		}
		f.Outcomes = f.Outcomes.With(turn.Outcome(outcome))
	}
	return f, nil
}

func (in *Instance) ranges(ctx context.Context, cat *catalog.Catalog, asked Range) (effective Range, available []Range, err error) {
	retention, err := in.archive.Retention(ctx)
	if err != nil {
		return "", nil, err
	}
	oldest, err := cat.Oldest(ctx)
	if err != nil {
		return "", nil, err
	}
	var age time.Duration
	if oldest != nil {
		age = in.now().Sub(timeOf(oldest.Start))
	}
	effective, available = clamp(asked, retention.Turns, age)
	if asked == "" {
		effective = available[len(available)-1]
	}
	return effective, available, nil
}

// Session returns a session with all of its turns, oldest first.
func (in *Instance) Session(ctx context.Context, id string) (lens.Session, error) {
	turns, err := in.sessionTurns(ctx, id)
	if err != nil {
		return lens.Session{}, err
	}
	summed := catalog.SessionOf(turns[0].Session, turns)
	items, err := in.sessionItems(ctx, []*catalog.Session{summed})
	if err != nil {
		return lens.Session{}, err
	}
	session := lens.Session{Session: items[0], Turns: make([]lens.TurnSummary, len(turns)), Threads: threadsOf(turns)}
	for i := range turns {
		session.Turns[i] = lens.Summarize(&turns[i].Summary)
	}
	for _, outcome := range facetOrder {
		if count := summed.ByOutcome[outcome]; count > 0 {
			session.OutcomeFacets = append(session.OutcomeFacets, lens.OutcomeFacetCount{Outcome: lens.Facet(outcome), Count: count})
		}
	}
	return session, nil
}

func (in *Instance) sessionTurns(ctx context.Context, id string) ([]catalog.Entry, error) {
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	for _, alias := range in.service.store.Aliases(id) {
		if turns, err := cat.SessionTurns(ctx, alias); err != nil || len(turns) > 0 {
			return turns, err
		}
	}
	return nil, fmt.Errorf("the session was %w", ErrNotFound)
}

// SessionTurnIDs returns the ids of a session's turns, oldest first. It takes the session's id as it is stored.
func (in *Instance) SessionTurnIDs(ctx context.Context, id string) ([]string, error) {
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	refs, err := cat.SessionRefs(ctx, id)
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.ID.String()
	}
	return ids, err
}

// threadsOf lists threads in the order that they began.
func threadsOf(turns []catalog.Entry) (threads []string) {
	seen := map[string]bool{}
	for i := range turns {
		if thread := turns[i].Thread; !seen[thread] {
			threads, seen[thread] = append(threads, thread), true
		}
	}
	return threads
}

var facetOrder = []turn.Outcome{
	turn.OutcomeCompleted, turn.OutcomeFailed, turn.OutcomeAbandoned, turn.OutcomeRefused, turn.OutcomeTimeout, turn.OutcomeUnset,
}

func (in *Instance) sessionItems(ctx context.Context, sessions []*catalog.Session) ([]lens.SessionListItem, error) {
	var ids []otlp.TraceID
	for _, s := range sessions {
		for _, ref := range []*catalog.Ref{s.Prompt, s.Response} {
			if ref != nil {
				ids = append(ids, ref.ID)
			}
		}
	}
	previews, err := in.previewsOf(ctx, slices.Compact(ids))
	if err != nil {
		return nil, err
	}
	items := make([]lens.SessionListItem, len(sessions))
	for i, s := range sessions {
		item := &items[i]
		*item = lens.SessionListItem{
			SessionID: s.ID, AgentIDs: memberIDs(s.Agents), UserIDs: memberIDs(s.Users), TurnCount: s.Turns(),
			FirstSeen: timeOf(s.FirstSeen), LastSeen: timeOf(max(s.FirstSeen, s.LastSeen)), FirstPromptPreview: notCaptured, LastResponsePreview: notCaptured,
		}
		for _, outcome := range facetOrder {
			if s.ByOutcome[outcome] > 0 {
				item.Outcomes = append(item.Outcomes, lens.Facet(outcome))
			}
		}
		if s.Prompt != nil {
			item.FirstPromptPreview = previews[s.Prompt.ID].prompt
		}
		if s.Response != nil {
			item.LastResponsePreview = previews[s.Response.ID].response
		}
	}
	return items, nil
}

func memberIDs(members []catalog.Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}
