package query

import (
	"context"
	"time"
)

// Usage is how much an instance holds.
type Usage struct {
	Turns int64 `json:"turns"`
	// Records counts spans and log records. They came as WireBytes, and are kept in StoredBytes.
	Records     int64     `json:"records"`
	WireBytes   int64     `json:"wireBytes"`
	StoredBytes int64     `json:"storedBytes"`
	OldestTurn  time.Time `json:"oldestTurn,omitzero"`
}

// Usage measures the instance.
func (in *Instance) Usage(ctx context.Context) (Usage, error) {
	held, err := in.archive.Usage(ctx)
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{Turns: held.Turns, Records: held.Records, WireBytes: held.WireBytes, StoredBytes: held.StoredBytes}
	cat, err := in.archive.Catalog(ctx)
	if err != nil {
		return Usage{}, err
	}
	oldest, err := cat.Oldest(ctx)
	if oldest != nil {
		usage.OldestTurn = timeOf(oldest.Start)
	}
	return usage, err
}

// Version changes whenever a turn does: by a span, a score, erasure or expiry, in any process.
func (in *Instance) Version(ctx context.Context) (uint64, error) {
	position, err := in.archive.LogPosition(ctx)
	return uint64(position), err
}
