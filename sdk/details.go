package sdk

import "time"

// Details is more that is known of a call to a component: a CallDetails, MemoryDetails, MemorySummary,
// PlaybookDetails, ResourceRead or GatewayDetails.
type Details interface{ details() }

// Describe adds details to an open call. Members that are not set are left out.
func (s Span) Describe(details Details) {
	var added attributes
	added.members(details, s.captures)
	s.span.SetAttributes(added...)
}

// CallDetails applies to any component.
type CallDetails struct {
	CaptureState string `attr:"iris.lens.capture.state"`
	HTTPStatus   int    `attr:"http.response.status_code"`
}

// MemoryDetails describes a search of Agent Memory, or another operation on it.
type MemoryDetails struct {
	Limit            int      `attr:"iris.memory.request.limit"`
	FilterFields     []string `attr:"iris.memory.request.filter_fields"`
	FilterOp         string   `attr:"iris.memory.filter_op"`
	HasNextPage      *bool    `attr:"iris.memory.has_next_page"`
	SessionID        string   `attr:"iris.memory.session_id"`
	EventID          string   `attr:"iris.memory.event_id"`
	RequestMemoryIDs []string `attr:"iris.memory.request_memory_ids"`
	RequestCount     *int     `attr:"iris.memory.request_count"`
	ResultIDs        []string `attr:"iris.memory.result_ids"`
	ResultCount      *int     `attr:"iris.memory.result_count"`
	ErrorIDs         []string `attr:"iris.memory.error_ids"`
	ErrorCount       *int     `attr:"iris.memory.error_count"`
	WrittenHashes    []string `attr:"iris.memory.written_hashes"`
}

// MemorySummary is the summary that came with a session's memories.
type MemorySummary struct {
	Text      string    `content:"iris.memory.summary.content"`
	CreatedAt time.Time `attr:"iris.memory.summary.created_at"`
	Used      *bool     `attr:"iris.memory.summary.used"`
}

// PlaybookDetails describes a retrieval from a Playbook, a read of one of its resources or, with an
// Action, work on a proposal.
type PlaybookDetails struct {
	Truncated           *bool  `attr:"iris.playbook.truncated"`
	BudgetTruncated     *bool  `attr:"iris.playbook.budget_truncated"`
	RequestedEntryID    string `attr:"iris.playbook.requested_entry_id"`
	RequestedVersion    string `attr:"iris.playbook.requested_version"`
	Action              string `attr:"iris.playbook.action"`
	RequestedProposalID string `attr:"iris.playbook.requested_proposal_id"`
	RequestedEvidenceID string `attr:"iris.playbook.requested_evidence_id"`
	ExpectedRevision    string `attr:"iris.playbook.expected_revision"`
	ProposalID          string `attr:"iris.playbook.proposal_id"`
	ProposalStatus      string `attr:"iris.playbook.proposal_status"`
	ProposalRevision    string `attr:"iris.playbook.proposal_revision"`
	EvidenceID          string `attr:"iris.playbook.evidence_id"`
	EvidenceDisposition string `attr:"iris.playbook.evidence_disposition"`
	EvidenceCount       *int   `attr:"iris.playbook.evidence_count"`
	ResultEntryID       string `attr:"iris.playbook.result_entry_id"`
	ResultVersion       string `attr:"iris.playbook.result_version"`
	PublishedVersion    string `attr:"iris.playbook.published_version"`
}

// ResourceRead describes the read of a resource, named by its URI or its ID.
type ResourceRead struct {
	URI           string `attr:"mcp.resource.uri"`
	ID            string `attr:"iris.resource.id"`
	ContentType   string `attr:"iris.resource.content_type"`
	ContentDigest string `attr:"iris.resource.content_digest"`
	ContentLength *int   `attr:"iris.resource.content_length"`
}

// GatewayDetails is what a Context Gateway said of a tool call.
type GatewayDetails struct {
	UpstreamID            string `attr:"iris.gateway.upstream_id"`
	OriginalToolName      string `attr:"iris.gateway.original_tool_name"`
	CatalogRevision       string `attr:"iris.gateway.catalog_revision"`
	UpstreamServerName    string `attr:"iris.gateway.upstream_server_name"`
	UpstreamServerVersion string `attr:"iris.gateway.upstream_server_version"`
	UpstreamComponent     string `attr:"iris.gateway.upstream_component"`
	UpstreamDurationMs    *int   `attr:"iris.gateway.upstream_duration_ms"`
	CacheStatus           string `attr:"iris.gateway.cache_status"`
	CacheAgeMs            *int   `attr:"iris.gateway.cache_age_ms"`
	FailureReason         string `attr:"iris.gateway.failure_reason"`
	FailureStage          string `attr:"iris.gateway.failure_stage"`
	FailureCompletion     string `attr:"iris.gateway.failure_completion"`
	FailureUpstreamCode   *int   `attr:"iris.gateway.failure_upstream_code"`
	HandleRef             string `attr:"iris.gateway.handle_ref"`
	HandleShape           string `attr:"iris.gateway.handle_shape"`
	HandleCompleteness    string `attr:"iris.gateway.handle_completeness"`
	HandleBytes           *int   `attr:"iris.gateway.handle_bytes"`
	HandleItems           *int   `attr:"iris.gateway.handle_items"`
	SearchResultCount     *int   `attr:"iris.gateway.search_result_count"`
}

func (CallDetails) details()     {}
func (MemoryDetails) details()   {}
func (MemorySummary) details()   {}
func (PlaybookDetails) details() {}
func (ResourceRead) details()    {}
func (GatewayDetails) details()  {}
