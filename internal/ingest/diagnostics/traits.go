package diagnostics

import "slices"

// What a sender's records should have, as indexes into traits.
const (
	hasDialect = iota
	hasSession
	hasContent
	hasUsage
)

var traits = [...]struct {
	code Code
	lack string
	// lasts says that once is enough, since an agent's service sends plain spans too.
	lasts bool
}{
	hasDialect: {UnknownDialect, "no sampled span had the attributes of a known library", true},
	hasSession: {NoSession, "the latest sampled turns named no session", false},
	hasContent: {NoContent, "the latest sampled model calls had no prompt or completion", false},
	hasUsage:   {NoUsage, "the latest sampled model calls had no token counts", false},
}

func isLack(code Code) bool {
	return slices.Contains([]Code{UnknownDialect, NoSession, NoContent, NoUsage}, code)
}

// whereSeen says which record had a trait.
type whereSeen uint8

const (
	nowhere whereSeen = iota
	// elsewhere is a log record or another span of the turn, which may come in another request.
	elsewhere
	// inPlace is the root or the model call itself.
	inPlace
)

// traitEvidence is what one request shows of a trait.
type traitEvidence struct {
	seen whereSeen
	// lacking estimates the records that should have had it, of which those of a known library count once it has been seen.
	lacking, lackingKnown int64
}

// A sender that has had a trait loses it after so many records in a row without it, or, if it comes
// on other records, so many requests.
const (
	lackingRecords  = 3
	lackingRequests = 20
)

// supply follows one trait over a sender's requests.
type supply struct {
	seen              whereSeen
	records, requests int64
}

// add returns how many more records are now known to lack the trait.
func (s *supply) add(found traitEvidence, lasts bool) (lacking int64) {
	switch {
	case found.seen != nowhere:
		*s = supply{seen: found.seen}
		return 0
	case s.seen == nowhere:
		return found.lacking
	case lasts || found.lackingKnown == 0:
		return 0
	}
	s.records, s.requests = s.records+found.lackingKnown, s.requests+1
	if s.seen == inPlace && s.records >= lackingRecords || s.requests >= lackingRequests {
		lacking, *s = s.records, supply{}
	}
	return lacking
}
