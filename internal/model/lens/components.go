package lens

import (
	"cmp"
	"regexp"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/internal/model/turn"
)

// call is a span, read as a call to an Iris component. That of any other span has no component.
type call struct {
	*turn.Span
	component Component
}

func callOf(span *turn.Span) call {
	return call{span, oneOf[Component](span.Members.Text(dialect.GroupComponent, "component"))}
}

func (c call) text(group dialect.Group, member string) string { return c.Members.Text(group, member) }

func (c call) value(group dialect.Group, member string) otlp.Value {
	return c.Members.Value(group, member)
}

func (c call) captureState() string { return c.text(dialect.GroupComponent, "captureState") }

func (c call) errorType() string { return c.text(dialect.GroupComponent, "errorType") }

func (c call) httpStatus() *int { return count(c.value(dialect.GroupComponent, "httpStatus")) }

func (c call) input() *ContentReference {
	return optionalReference(refOf(c.Span, dialect.KindComponentInput))
}

// operation and toolName stand in for each other, and the span's name for both.
func (c call) operation() string {
	return cmp.Or(c.text(dialect.GroupComponent, "operation"), c.text(dialect.GroupTool, "name"), c.Name)
}

func (c call) toolName() string { return cmp.Or(c.text(dialect.GroupTool, "name"), c.operation()) }

// outcome is the producer's word, or else what the span's status says.
func (c call) outcome() CallOutcome {
	said := cmp.Or(oneOf[CallOutcome](c.text(dialect.GroupComponent, "outcome")), oneOf[CallOutcome](c.text(dialect.GroupTool, "outcome")))
	switch {
	case said != "":
		return said
	case c.Facts.Failed:
		return CallOutcomeFAILED
	case c.End == 0 && c.Status != otlp.StatusOK:
		return CallOutcomeUNKNOWN
	}
	return CallOutcomeOK
}

func (c call) componentOperation() ComponentOperation {
	operation := ComponentOperation{
		SpanID: c.ID.String(), Component: c.component, Operation: c.operation(), Outcome: c.outcome(),
		CaptureState: c.captureState(), ErrorType: c.errorType(), HTTPStatus: c.httpStatus(), Input: c.input(),
	}
	operation.StartedAt, operation.EndedAt, operation.DurationMs = period(c.Start, c.End)
	if c.component == ComponentAGENTMEMORY {
		operation.AgentMemory = c.memoryOperation()
	}
	return operation
}

func (c call) memoryOperation() *MemoryOperation {
	const group = dialect.GroupMemory
	// capped gives the start of a list, and its true length unless the producer gave one.
	capped := func(list, total string) ([]string, *int) {
		all, n := c.Members.Strings(group, list), count(c.value(group, total))
		if n == nil && all != nil {
			n = new(len(all))
		}
		return all[:min(len(all), limits.Candidates)], n
	}
	m := MemoryOperation{
		StoreID: c.text(group, "storeId"), SessionID: c.text(group, "sessionId"), EventID: c.text(group, "eventId"),
		HasNextPage: flag(c.value(group, "hasNextPage")),
	}
	m.RequestMemoryIDs, m.RequestCount = capped("requestMemoryIds", "requestCount")
	m.ResultIDs, m.ResultCount = capped("resultIds", "resultCount")
	m.ErrorIDs, m.ErrorCount = capped("errorIds", "errorCount")
	m.WrittenHashes, _ = capped("writtenHashes", "requestCount")
	return unlessEmpty(m)
}

func (c call) resourceRead() ResourceRead {
	const group = dialect.GroupResource
	read := ResourceRead{
		SpanID: c.ID.String(), Component: c.component, Operation: c.operation(), Outcome: c.outcome(), ErrorType: c.errorType(),
		ResourceURI: c.text(group, "resourceUri"), ResourceID: c.text(group, "resourceId"),
		ContentType: c.text(group, "contentType"), ContentDigest: c.text(group, "contentDigest"), ContentLength: c.text(group, "contentLength"),
		Playbook: unlessEmpty(PlaybookResourceRequest{
			RequestedEntryID: c.text(dialect.GroupPlaybook, "requestedEntryId"), RequestedVersion: c.text(dialect.GroupPlaybook, "requestedVersion"),
		}),
	}
	read.StartedAt, read.EndedAt, read.DurationMs = period(c.Start, c.End)
	return read
}

func (c call) playbookOperation() PlaybookOperation {
	text := func(member string) string { return c.text(dialect.GroupPlaybook, member) }
	operation := PlaybookOperation{
		SpanID: c.ID.String(), Action: text("action"), Outcome: c.outcome(), ErrorType: c.errorType(),
		RequestedProposalID: text("requestedProposalId"), RequestedEvidenceID: text("requestedEvidenceId"),
		RequestedEntryID: text("requestedEntryId"), RequestedVersion: text("requestedVersion"), ExpectedRevision: text("expectedRevision"),
		ProposalID: text("proposalId"), ProposalStatus: text("proposalStatus"), ProposalRevision: text("proposalRevision"),
		EvidenceID: text("evidenceId"), EvidenceDisposition: text("evidenceDisposition"), EvidenceCount: text("evidenceCount"),
		ResultEntryID: text("resultEntryId"), ResultVersion: text("resultVersion"), PublishedVersion: text("publishedVersion"),
	}
	operation.StartedAt, operation.EndedAt, operation.DurationMs = period(c.Start, c.End)
	return operation
}

func (c call) tool() *ToolSpan {
	if c.component == "" || c.Facts.Op != dialect.OpTool && c.text(dialect.GroupTool, "name") == "" {
		return nil
	}
	return &ToolSpan{
		Name: c.toolName(), Title: c.text(dialect.GroupTool, "title"), Component: c.component,
		Outcome: oneOf[ToolOutcome](string(c.outcome())), Gateway: c.gateway(),
	}
}

// gatewayTextBytes is the Lens API's bound, past which a gateway's text is left out.
const gatewayTextBytes = 512

var handleRef = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (c call) gateway() *Gateway {
	text := func(member string) string {
		if text := c.text(dialect.GroupGateway, member); len(text) <= gatewayTextBytes {
			return text
		}
		return ""
	}
	size := func(member string) *int64 { return integer(c.value(dialect.GroupGateway, member), 0, maxExact) }
	g := Gateway{
		UpstreamID: text("upstreamId"), OriginalToolName: text("originalToolName"), CatalogRevision: text("catalogRevision"),
		UpstreamServerName: text("upstreamServerName"), UpstreamServerVersion: text("upstreamServerVersion"),
		UpstreamComponent: text("upstreamComponent"), UpstreamDurationMs: size("upstreamDurationMs"), CacheStatus: text("cacheStatus"),
		FailureReason: text("failureReason"), FailureStage: text("failureStage"), FailureCompletion: text("failureCompletion"),
		FailureUpstreamCode: integer(c.value(dialect.GroupGateway, "failureUpstreamCode"), -maxExact, maxExact),
		HandleRef:           handleRef.FindString(text("handleRef")), HandleShape: text("handleShape"), HandleCompleteness: text("handleCompleteness"),
		HandleBytes: size("handleBytes"), HandleItems: size("handleItems"), SearchResultCount: size("searchResultCount"),
	}
	if g.CacheStatus == "hit" {
		g.CacheAgeMs = size("cacheAgeMs")
	}
	return unlessEmpty(g)
}
