package tracefile

import (
	"strconv"
	"strings"
	"time"
)

// moment is a time in JSON: ISO 8601, which is UTC unless it has a zone, or nanoseconds since 1970. Null is the zero value.
type moment struct{ time.Time }

var momentLayouts = [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05"}

func (m *moment) UnmarshalJSON(text []byte) error {
	spelled := strings.TrimSpace(strings.Trim(string(text), `"`))
	if spelled == "null" || spelled == "" {
		return nil
	}
	// A smaller number is in another unit, or before 1973.
	const earliest = 1e17
	if nanos, err := strconv.ParseInt(spelled, 10, 64); err == nil && nanos >= earliest {
		m.Time = time.Unix(0, nanos)
		return nil
	} else if nanos, err := strconv.ParseFloat(spelled, 64); err == nil && nanos >= earliest && nanos < 1<<63 {
		m.Time = time.Unix(0, int64(nanos))
		return nil
	}
	spelled = strings.Replace(strings.TrimSuffix(strings.ToUpper(spelled), " UTC"), " ", "T", 1)
	for _, layout := range momentLayouts {
		if parsed, err := time.Parse(layout, spelled); err == nil && parsed.Year() >= 1970 && parsed.Year() < 2262 {
			m.Time = parsed
			return nil
		}
	}
	return strconv.ErrSyntax
}

func (m moment) nanos() uint64 {
	if m.IsZero() {
		return 0
	}
	return uint64(m.UnixNano())
}
