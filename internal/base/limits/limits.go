// Package limits holds every bound on input, each with its reason. docs/limits.md lists them for users.
package limits

import "time"

// Ingest.
const (
	// RequestBytes bounds one OTLP request after decompression, over HTTP and gRPC alike.
	// SDKs batch 512 spans with no cap on a value's length.
	RequestBytes = 64 << 20

	// RequestRecords and RequestMembers bound the spans or log records of one request, and their attributes,
	// events and links. Each takes far more memory parsed than its two bytes at the least on the wire.
	RequestRecords = 200_000
	RequestMembers = 2_000_000

	// ValueDepth bounds arrays and maps nested in an attribute or log body. A map costs three
	// protobuf messages a level, and the collector's decoder stops at 100.
	ValueDepth = 30

	// InstanceIDChars bounds an instance's id, which people type into paths and flags.
	InstanceIDChars = 64

	// KeyNameChars bounds the label of a key, which lists show on one line.
	KeyNameChars = 200

	// BytesInFlight is the default bound on the buffers of all OTLP requests being read or stored.
	// It holds the largest request three times: as sent, inflated and converted.
	BytesInFlight = 4 * RequestBytes

	// AdmissionWait is how long a request waits for its share of BytesInFlight before it gets 429.
	// SDKs give up after 10 seconds, and need time to retry.
	AdmissionWait = 2 * time.Second

	// WaitingRequests bounds one instance's requests that wait so. Each holds a connection's buffers.
	WaitingRequests = 512

	// RequestTime is the default bound on receiving one OTLP request, so that a stalled sender
	// gives its memory back.
	RequestTime = 30 * time.Second

	// Senders bounds how many of an instance's senders the ingest diagnostics remember.
	Senders = 100
)

// Turns.
const (
	// ToolTime bounds what one call adds to a tool's time, so that a wrong clock cannot overflow the totals.
	ToolTime = 24 * time.Hour

	// IDLength bounds a session, thread, agent or user id, in characters, as the Lens schema does.
	// A longer one is cut, and ends in a digest of the whole.
	IDLength = 256

	// TextLength bounds a span's name and a preview, in characters, as the Lens schema does.
	TextLength = 512

	// Candidates bounds the documents listed for one retrieval, as in Iris. The true count is kept.
	Candidates = 100

	// JudgedCandidates bounds the documents of one retrieval that are looked for in prompts, which ingest
	// pays for. The use of the rest is not known.
	JudgedCandidates = 2000

	// NamesPerTurn bounds the models, tools, sources and scores that a turn's summary tells apart,
	// since each costs index keys in one atomic write. The rest of the first three are summed as "(other)".
	NamesPerTurn = 200

	// MessageDepth bounds the wrappers that are searched for messages in a JSON body. Each level is
	// a pass over the body; a body nested deeper is shown as text.
	MessageDepth = 8

	// CallTokens and CallUSD bound what one span can report. More is taken for a fault and left out,
	// which also keeps sums from overflowing.
	CallTokens = 1 << 40
	CallUSD    = 100_000
)

// The API and the UI.
const (
	// APIBodyBytes bounds the JSON body of a request to /api/v1. The largest is feedback with its comment.
	APIBodyBytes = 1 << 20

	// ImportsAtOnce bounds the memory of imports, each of which may hold RequestBytes. More are told to retry.
	ImportsAtOnce = 4

	// SpanTreeDepth bounds the nesting of a Lens turn's spans; deeper ones are listed at this level.
	// A level is two of JSON, and Python's parser, among others, gives up near 1,000 of those.
	SpanTreeDepth = 200

	// PageItems bounds one page of sessions, turns or groups, as the Lens API does.
	PageItems = 200

	// QueryBytes bounds the text of a search. Each word costs a look-up in the index.
	QueryBytes = 1024

	// SeriesPoints bounds the steps of one series of stats: more than a screen has columns.
	SeriesPoints = 2000

	// SavedViews and Dashboards bound those of an instance, which are one record. SavedViewBytes bounds a view's query.
	SavedViews     = 500
	Dashboards     = 100
	SavedViewBytes = 4 << 10

	// DashboardViews bounds the views of one dashboard, each of which is a query whenever it is shown.
	DashboardViews = 40

	// FeedbackCommentBytes bounds the comment of posted feedback: many pages of text.
	FeedbackCommentBytes = 64 << 10
	// ScoresPerSubject bounds the history of a turn or a session, which one transaction must be able to erase.
	ScoresPerSubject = 5000

	// FormBytes bounds a form posted to the UI. The largest is a task for the router, percent-encoded.
	FormBytes = 1 << 20
)

// Import.
const (
	// ImportPieceBytes bounds what an import holds of a file at once: the records that were sent under
	// one resource, or one Jaeger trace. It is eight of the largest requests.
	ImportPieceBytes = 512 << 20

	// ImportProblems bounds the problems that an import lists. The rest are counted, since a file of
	// the wrong kind has one on every line.
	ImportProblems = 1000

	// ImportPatience is how long an import goes on resending one request to a busy server.
	ImportPatience = 2 * time.Minute

	// LangfuseReplyTime bounds one request of a copy from Langfuse, and LangfusePatience how long it waits for
	// a rate limit to end. Langfuse's limits are by the minute.
	LangfuseReplyTime = 3 * time.Minute
	LangfusePatience  = 30 * time.Minute
)

// The router.
const (
	// SmallestSizeCap is the least that an instance can be held to. Less is a size whose unit was forgotten.
	SmallestSizeCap = 10_000

	// TaskCharacters bounds a task's text, as platform.task@1 does.
	TaskCharacters = 100_000

	// RouterRequestBytes bounds a request to the router. The longest task, with every character
	// escaped as a surrogate pair, takes 1.2 MB.
	RouterRequestBytes = 2 << 20

	// TaskWebhooks bounds the webhooks of one task, as platform.task@1 does.
	TaskWebhooks = 8

	// IdempotencyKeyBytes bounds the key that a task is created under. A UUID takes 36.
	IdempotencyKeyBytes = 512

	// WebhookURLBytes bounds a webhook's address, which is stored with each delivery.
	WebhookURLBytes = 4096

	// OpenTasks bounds the unfinished tasks of one instance in one process. Each holds its text in memory.
	OpenTasks = 4096

	// TaskAttempts bounds the backend calls of one task, retries and checks included.
	TaskAttempts = 8

	// TaskPage bounds a page of the list of tasks.
	TaskPage = 200

	// BackendReplyBytes bounds a backend's reply and a fetched page.
	BackendReplyBytes = 8 << 20

	// BackendErrorBytes bounds what is read of a backend's error.
	BackendErrorBytes = 64 << 10

	// GatewayRequestBytes bounds a request to the gateway, as Anthropic bounds its own.
	GatewayRequestBytes = 32 << 20

	// GatewayBytesInFlight bounds the requests that the gateway holds at once, with 64 KiB for each call.
	GatewayBytesInFlight = 512 << 20

	// ModelReplyBytes bounds a model's reply. The embeddings of 2,048 texts take over 100 MB as JSON.
	ModelReplyBytes = 256 << 20

	// CallLabels bounds the labels of a gateway call, and those that a key has budgets for.
	CallLabels = 16

	// TaskResultBytes bounds one answer, which is stored in its task's record.
	TaskResultBytes = 1 << 20

	// SearchFileBytes bounds a file that the folder search reads. Larger ones are left out.
	SearchFileBytes = 8 << 20

	// SearchFolderBytes bounds the text of the searched folder, whose index is held in memory.
	SearchFolderBytes = 256 << 20

	// RouterTrials is how many of an instance's latest labelled comparisons the planner fits itself to.
	RouterTrials = 10_000
)
