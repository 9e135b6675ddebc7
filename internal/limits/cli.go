package limits

import "time"

const (
	// ImportPieceBytes bounds what an import holds of a file at once: the records that were sent under
	// one resource, or one Jaeger trace. It is eight of the largest requests.
	ImportPieceBytes = 512 << 20

	// ImportProblems bounds the problems that an import lists. The rest are counted, since a file of
	// the wrong kind has one on every line.
	ImportProblems = 1000

	// ImportPatience is how long an import goes on resending one request to a busy server.
	ImportPatience = 2 * time.Minute
)
