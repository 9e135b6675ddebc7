package lens

import (
	"cmp"
	"math"

	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

func manifestEntry(r *turn.Retrieval) ManifestEntry {
	c := callOf(r.Span)
	entry := ManifestEntry{
		Source: r.Source, State: UsageState(r.State), FetchedCount: knownCount(r.Fetched), UsedCount: knownCount(r.Used),
		Threshold: number(c.value(dialect.GroupRetrieval, "threshold")), Stage: c.text(dialect.GroupRetrieval, "stage"),
		ComponentSpanID: r.Span.ID.String(), Component: c.component, Operation: c.text(dialect.GroupComponent, "operation"),
		CaptureState: c.captureState(), ErrorType: c.errorType(), HTTPStatus: c.httpStatus(), Input: c.input(),
		Candidates: each(r.Candidates, c.candidate),
	}
	// Both read their id from the same attribute.
	switch c.component {
	case ComponentPLAYBOOK:
		entry.Playbook = c.playbookRetrieval()
	case ComponentAGENTMEMORY, "":
		entry.AgentMemory = c.memoryRetrieval(r.Summary)
	}
	return entry
}

func knownCount(n int) *int {
	if n < 0 {
		return nil
	}
	return new(min(n, math.MaxInt32))
}

func used(use dialect.Use) *bool {
	if use == dialect.UseUnknown {
		return nil
	}
	return new(use == dialect.Used)
}

func (c call) candidate(found turn.Candidate) Candidate {
	members := found.Members
	candidate := Candidate{
		ID: found.ID, ScoreBand: ScoreBand(found.Band), Used: used(found.Use), Content: reference(found.Content),
		Type:      dialect.FitID(members.Text(dialect.GroupCandidate, "type")),
		CreatedAt: instant(members.Value(dialect.GroupCandidate, "createdAt")),
	}
	if found.HasScore {
		candidate.Score = new(found.Score)
	}
	playbook := PlaybookCandidate{
		Version: members.Text(dialect.GroupPlaybook, "version"), Selection: members.Text(dialect.GroupPlaybook, "selection"),
		ContentDigest: members.Text(dialect.GroupPlaybook, "contentDigest"), Capture: members.Text(dialect.GroupPlaybook, "capture"),
		EntryKey: optionalReference(found.EntryKey),
	}
	memory := MemoryCandidate{SessionID: members.Text(dialect.GroupMemory, "sessionId"), Capture: members.Text(dialect.GroupMemory, "capture")}
	if found.Snapshot.Kind == dialect.KindPlaybookSnapshot {
		playbook.Snapshot = optionalReference(found.Snapshot)
	} else {
		memory.Snapshot = optionalReference(found.Snapshot)
	}
	if c.component == ComponentAGENTMEMORY && found.Content.Availability == dialect.NotCaptured {
		memory.Capture = cmp.Or(memory.Capture, c.captureState())
	}
	candidate.Playbook, candidate.AgentMemory = unlessEmpty(playbook), unlessEmpty(memory)
	return candidate
}

func (c call) playbookRetrieval() *PlaybookRetrieval {
	const group = dialect.GroupPlaybook
	return unlessEmpty(PlaybookRetrieval{
		PlaybookID: c.text(group, "playbookId"), Truncated: flag(c.value(group, "truncated")), BudgetTruncated: flag(c.value(group, "budgetTruncated")),
		RequestedEntryID: c.text(group, "requestedEntryId"), RequestedVersion: c.text(group, "requestedVersion"),
	})
}

func (c call) memoryRetrieval(summary *turn.Candidate) *MemoryRetrieval {
	const group = dialect.GroupMemory
	retrieval := MemoryRetrieval{
		StoreID: c.text(group, "storeId"), Limit: count(c.value(group, "limit")), HasNextPage: flag(c.value(group, "hasNextPage")),
		FilterOp: c.text(group, "filterOp"), FilterFields: c.Members.Strings(group, "filterFields"),
	}
	if summary != nil {
		retrieval.Summary = &MemorySummary{
			Content: reference(summary.Content), Used: used(summary.Use), CreatedAt: instant(c.value(dialect.GroupSummary, "createdAt")),
		}
	}
	return unlessEmpty(retrieval)
}
