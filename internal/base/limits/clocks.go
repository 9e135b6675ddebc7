package limits

import "time"

// Senders' clocks.
const (
	// ClockSkew is how far ahead a time may be and still count as recent. It allows for local time sent as UTC.
	ClockSkew = 24 * time.Hour

	// EarliestTime and LatestTime are 1980 and 2080 in Unix nanoseconds. No working clock is outside them.
	EarliestTime int64 = 315_532_800e9
	LatestTime   int64 = 3_471_292_800e9
)
