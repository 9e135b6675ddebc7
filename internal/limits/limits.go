// Package limits holds every bound on input, each with its reason. docs/limits.md lists them for users.
package limits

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
)
