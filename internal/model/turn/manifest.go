package turn

import (
	"cmp"
	"strconv"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// State says what became of a retrieval, by its name in the Lens API.
type State string

// The states.
const (
	EnteredPrompt   State = "ENTERED_PROMPT"
	FetchedNotUsed  State = "FETCHED_NOT_USED"
	InvokedEmpty    State = "INVOKED_EMPTY"
	NotInstrumented State = "NOT_INSTRUMENTED"
)

// Band places a score, by its name in the Lens API.
type Band string

// The bands.
const (
	BandHigh         Band = "HIGH"
	BandMedium       Band = "MEDIUM"
	BandLow          Band = "LOW"
	BandUnscored     Band = "UNSCORED"
	BandNotAvailable Band = "NOT_AVAILABLE"
)

// The lowest scores of the upper bands, on the scale of cosine similarity.
const (
	highScore   = 0.75
	mediumScore = 0.5
)

// Retrieval is one entry of the context manifest. Its query is its span's Ref of KindComponentInput,
// and its other members are in its span's Members.
type Retrieval struct {
	Span   *Span
	Source string
	State  State
	// Fetched is the true total, and Used how many reached a prompt. Either is -1 if it is not known.
	Fetched, Used int
	// Candidates are in the source's order.
	Candidates []Candidate
	// Summary is a memory's summary of the conversation, or nil. It is in neither count.
	Summary *Candidate

	use SourceUse
}

// Candidate is one result of a retrieval.
type Candidate struct {
	// ID is the source's, or else its rank from 1.
	ID       string
	Score    float64
	HasScore bool
	Band     Band
	Use      dialect.Use
	// Snapshot and EntryKey are zero where it has none.
	Content, Snapshot, EntryKey Ref
	Members                     dialect.Members
}

// bodiesPerDocument is how many appendDocumentBodies gives each.
const bodiesPerDocument = 3

func appendDocumentBodies(bodies []dialect.Body, r *dialect.Retrieval) []dialect.Body {
	if r != nil {
		for _, d := range documentsOf(r) {
			bodies = append(bodies, d.Text, d.Snapshot, d.EntryKey)
		}
	}
	return bodies
}

func newRetrieval(s *Span, found *dialect.Retrieval, refs []Ref) *Retrieval {
	r := &Retrieval{Span: s, Source: s.Facts.Name, Fetched: found.Fetched, Used: found.Used}
	// A component is asked for scores. Any other caller gives them or not, as it likes.
	asked := found.Memory || s.Members.Text(dialect.GroupComponent, "component") != ""
	for i, d := range documentsOf(found) {
		own := refs[i*bodiesPerDocument:]
		c := Candidate{
			ID: cmp.Or(d.ID, strconv.Itoa(i+1)), Score: d.Score, HasScore: d.HasScore, Band: bandOf(d, asked),
			Content: own[0], Snapshot: own[1], EntryKey: own[2], Members: d.Members,
		}
		if i < len(found.Documents) {
			r.Candidates = append(r.Candidates, c)
		} else {
			r.Summary = &c
		}
	}
	return r
}

func bandOf(d dialect.Document, asked bool) Band {
	switch {
	case !d.HasScore && asked:
		return BandNotAvailable
	case !d.HasScore:
		return BandUnscored
	case d.Score >= highScore:
		return BandHigh
	case d.Score >= mediumScore:
		return BandMedium
	}
	return BandLow
}

// judge takes over what the tally found.
func (r *Retrieval) judge(c *context, f *fetch) {
	r.use = c.sourceUse(f)
	used := r.use.Used
	for i, text := range f.texts {
		if use := c.use(f, text); i < len(r.Candidates) {
			r.Candidates[i].Use = use
		} else if i == len(r.Candidates) && r.Summary != nil {
			r.Summary.Use = use
			used -= one(use == dialect.Used)
		}
	}
	switch {
	case r.use.Used > 0 || r.Used > 0:
		r.State = EnteredPrompt
	case f.total <= 0 && r.Span.Facts.Failed: // it did not find that there is nothing
		r.State, r.Fetched = NotInstrumented, -1
	case f.total == 0:
		r.State = InvokedEmpty
	case r.use.wasted():
		r.State = FetchedNotUsed
	default:
		r.State = NotInstrumented
	}
	if r.Used < 0 && r.State != NotInstrumented {
		r.Used = used
	}
}
