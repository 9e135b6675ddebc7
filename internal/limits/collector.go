package limits

import "time"

const (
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
