package otlp

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// AppendRequest appends the records to an export request of their signal.
func AppendRequest(dst []byte, records ...*Record) []byte {
	for len(records) > 0 {
		origin := records[0].Origin
		count, scopeSize := 0, len(origin.RawScope)
		for ; count < len(records) && origin.Equal(records[count].Origin); count++ {
			scopeSize += fieldSize(len(records[count].Raw))
		}
		resourceSize := len(origin.RawResource) + fieldSize(scopeSize)
		dst = slices.Grow(dst, fieldSize(resourceSize))
		dst = append(openField(dst, 1, resourceSize), origin.RawResource...)
		dst = append(openField(dst, 2, scopeSize), origin.RawScope...)
		for _, r := range records[:count] {
			dst = appendField(dst, 2, r.Raw)
		}
		records = records[count:]
	}
	return dst
}

func fieldSize(dataSize int) int { return 1 + protowire.SizeBytes(dataSize) }

func openField(dst []byte, number protowire.Number, dataSize int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.BytesType), uint64(dataSize))
}

func appendField(dst []byte, number protowire.Number, data []byte) []byte {
	return append(openField(dst, number, len(data)), data...)
}

// Equal reports that two origins were sent the same.
func (o *Origin) Equal(other *Origin) bool {
	return o == other || view(o.RawResource) == view(other.RawResource) && view(o.RawScope) == view(other.RawScope)
}
