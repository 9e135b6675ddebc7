package content

import (
	"strings"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// lostTag starts a protobuf field that OTLP does not have, which parses wherever a body can stand.
const lostTag = "\xfa\x07"

// MarkLost fills a body whose text cannot be read.
func MarkLost(body []byte) {
	clear(body)
	const lengthBytes = 4
	size := len(body) - len(lostTag) - lengthBytes
	if size >= 0 {
		PutLength(body[len(lostTag):][:lengthBytes], size)
	}
	copy(body, lostTag)
}

// IsLost reports that a value of a record that did not load whole is one of those lost.
func IsLost(value otlp.Value) bool { return strings.HasPrefix(value.Encoded(), lostTag) }
