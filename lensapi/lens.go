package lensapi

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// in returns the queries of the instance whose key was admitted.
func (s *server) in(r *http.Request) *query.Instance {
	return s.app.Queries.Instance(httpkit.Holder(r).Instance)
}

func (s *server) listAgents(r *http.Request) (lens.AgentList, error) {
	return s.in(r).Agents(r.Context())
}

func (s *server) listSessions(r *http.Request) (lens.SessionList, error) {
	return ask(r, parseListSessions, s.in(r).Sessions)
}

func (s *server) getSession(r *http.Request) (lens.Session, error) {
	return s.in(r).Session(r.Context(), pathParam(r, "sessionId"))
}

func (s *server) getTurn(r *http.Request) (lens.Turn, error) {
	return s.in(r).Turn(r.Context(), pathParam(r, "turnId"))
}

func (s *server) getContent(r *http.Request) (lens.Content, error) {
	return s.in(r).Content(r.Context(), pathParam(r, "turnId"), pathParam(r, "hash"))
}

func (s *server) getRetrieverResult(r *http.Request) (lens.RetrieverResult, error) {
	return s.in(r).RetrieverResult(r.Context(), pathParam(r, "turnId"), pathParam(r, "spanId"))
}

// The Lens API's bounds on a list of sessions.
const (
	cursorChars    = 2048
	outcomeFilters = 6
)

var cursorPattern = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)

// parseListSessions holds a request to the letter of the Lens API, which /api/v1/…/sessions does not.
// Like that API, it passes over parameters that it does not know.
func parseListSessions(values url.Values) (lens.ListSessionsParams, error) {
	var found faults
	one := func(name string, required bool) (value string, given bool) {
		all := values[name]
		found.check(len(all) > 0 || !required, name, "is required")
		found.check(len(all) < 2, name, "must be given once")
		return values.Get(name), len(all) == 1
	}
	text := func(name string, required bool, least, most int) string {
		value, given := one(name, required)
		if given {
			found.length(name, value, least, most)
		}
		return value
	}
	p := lens.ListSessionsParams{
		AgentID: text("agentId", true, 1, limits.IDLength), SessionIDPrefix: text("sessionIdPrefix", false, 2, limits.IDLength),
		UserID: text("userId", false, 1, limits.IDLength), Cursor: text("cursor", false, 1, cursorChars),
	}
	found.check(cursorPattern.MatchString(p.Cursor), "cursor", "must be a page's nextCursor")
	if value, given := one("range", true); given {
		_, ok := query.Range(value).Duration()
		found.check(ok, "range", "must be a whole number and one of m, h, d or w, such as 24h")
		p.Range = value
	}
	if value, given := one("limit", false); given {
		limit, err := strconv.Atoi(value)
		found.check(err == nil && limit >= 1 && limit <= limits.PageItems, "limit", fmt.Sprintf("must be a whole number from 1 to %d", limits.PageItems))
		p.Limit = &limit
	}
	for _, outcome := range values["outcome"] {
		p.Outcome = append(p.Outcome, lens.OutcomeFacet(outcome))
	}
	found.check(!slices.ContainsFunc(p.Outcome, func(o lens.OutcomeFacet) bool { return !o.Valid() }),
		"outcome", "must be COMPLETED, FAILED, ABANDONED, REFUSED, TIMEOUT or UNSET")
	found.check(len(p.Outcome) <= outcomeFilters, "outcome", fmt.Sprintf("must be given at most %d times", outcomeFilters))
	return p, found.err()
}
