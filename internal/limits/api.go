package limits

const (
	// APIBodyBytes bounds the JSON body of a request to /api/v1. The largest is feedback with its comment.
	APIBodyBytes = 1 << 20

	// ImportsAtOnce bounds the memory of imports, each of which may hold RequestBytes. More are told to retry.
	ImportsAtOnce = 4

	// SpanTreeDepth bounds the nesting of a Lens turn's spans; deeper ones are listed at this level.
	// A level is two of JSON, and Python's parser, among others, gives up near 1,000 of those.
	SpanTreeDepth = 200
)
