package diagnostics

import (
	"maps"
	"slices"
	"time"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
)

// history is all that the board knows of one sender.
type history struct {
	Report
	Client
	instance string
	// workingKey is the hash of the key of its latest request that was taken.
	workingKey uint64
	// joined is when the first was.
	joined   time.Time
	troubles map[Code]*trouble
	supplies [len(traits)]supply
	// standsAlone says that some of its log records were steps, scores or additions, which need no span of their sender.
	standsAlone bool
}

// trouble is a problem, with what it takes to call it mended.
type trouble struct {
	Problem
	signal otlp.Signal
	mended bool
	// passes counts the requests without it since the latest with it, of which it needs proof.
	passes, proof int
}

// anySignal is that of a request that was not read.
const anySignal = otlp.Logs + 1

// One good request mends a problem. One that comes back is intermittent, or a neighbour's, and takes
// more each time, or some time.
const (
	relapseFactor = 8
	mostProof     = 512
	quietEnough   = 10 * time.Minute
)

func (h *history) note(code Code, signal otlp.Signal, count int64, detail string) {
	if count == 0 {
		return
	}
	t := h.troubles[code]
	if t == nil {
		t = &trouble{Problem: Problem{Code: code, Fix: fixes[code]}, proof: 1}
		h.troubles[code] = t
	} else if t.mended {
		t.proof = min(t.proof*relapseFactor, mostProof)
	}
	t.Count, t.Detail, t.LastSeen = t.Count+count, dialect.Clip(detail, detailChars), time.Now()
	t.signal, t.mended, t.passes = signal, false, 0
}

// passed counts a request that was taken against the problems that were last seen before it began.
func (h *history) passed(began time.Time, signal otlp.Signal) {
	for code, t := range h.troubles {
		if !isLack(code) && t.LastSeen.Before(began) && (t.signal == signal || t.signal == anySignal) {
			t.pass(began)
		}
	}
}

func (t *trouble) pass(began time.Time) {
	t.passes++
	t.mended = t.mended || t.passes >= t.proof || began.Sub(t.LastSeen) > quietEnough
}

// passedUnnamed is passed for refusals that name no service, given a request from the same host. A sender
// that got through before them may be a healthy neighbour, and one that changed its protocol has another name.
func (h *history) passedUnnamed(r request, joined time.Time) {
	for code, t := range h.troubles {
		sameClient, isNew := h.UserAgent == r.UserAgent, joined.After(t.LastSeen)
		switch {
		case t.signal != anySignal || !t.LastSeen.Before(r.began) || code == UnsupportedAPI:
		case isNew && (sameClient || code == WrongPort && (h.UserAgent == "" || h.Transport != r.Transport)),
			sameClient && (t.proof == 1 || r.began.Sub(t.LastSeen) > quietEnough):
			t.pass(r.began)
		}
	}
}

func (h *history) hasProblems() bool {
	for _, t := range h.troubles {
		if !t.mended {
			return true
		}
	}
	return false
}

func (h *history) add(found *evidence, wantsContent bool) {
	if found.signal == otlp.Logs {
		h.Logs += found.records
	} else {
		h.Spans += found.records
	}
	h.Rejected += found.rejected.count
	h.standsAlone = h.standsAlone || found.standsAlone
	h.Dialects = slices.Compact(slices.Sorted(slices.Values(append(h.Dialects, found.dialects...))))
	h.note(RejectedRecords, found.signal, found.rejected.count, found.rejected.detail)
	h.note(WrongTime, found.signal, found.mistimed.count, found.mistimed.detail)
	h.note(DroppedAttributes, found.signal, found.droppedAttributes, "the SDK dropped attributes before sending")
	h.note(DroppedEvents, found.signal, found.droppedEvents, "the SDK dropped events before sending")
	for i, trait := range traits {
		if trait.code == NoContent && !wantsContent {
			continue
		}
		if lacking := h.supplies[i].add(found.traits[i], trait.lasts); lacking > 0 {
			h.note(trait.code, found.signal, lacking, trait.lack)
		} else if t := h.troubles[trait.code]; t != nil && found.traits[i].seen != nowhere {
			// What comes on a log record or another span was only on its way.
			if t.mended = true; found.traits[i].seen == elsewhere {
				delete(h.troubles, trait.code)
			}
		}
	}
}

func (h *history) report(sendsSpans bool) Report {
	report := h.Report
	report.Dialects, report.Problems, report.Mended = append([]string{}, h.Dialects...), []Problem{}, []Problem{}
	if h.Logs > 0 && !sendsSpans && !h.standsAlone {
		report.Problems = append(report.Problems, Problem{NoSpans, h.Logs, "this service has sent log records and no span", fixes[NoSpans], h.LastSeen})
	}
	for _, code := range slices.Sorted(maps.Keys(h.troubles)) {
		t := h.troubles[code]
		problem := t.Problem
		if problem.LastSeen = problem.LastSeen.UTC(); t.mended {
			report.Mended = append(report.Mended, problem)
		} else {
			report.Problems = append(report.Problems, problem)
		}
	}
	return report
}
