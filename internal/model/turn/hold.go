package turn

import "github.com/lenscol/lenscol/internal/ingest/otlp"

// heldBytes is how much of a turn one reading may keep loaded.
const heldBytes = 4 << 20

// Hold wraps a turn's records for one goroutine that will load them more than once. It keeps those
// that it loads first, up to a few megabytes.
func Hold(records []Stored) []Stored {
	room := heldBytes
	all, wrapped := make([]held, len(records)), make([]Stored, len(records))
	for i, stored := range records {
		all[i] = held{stored: stored, room: &room}
		wrapped[i] = &all[i]
	}
	return wrapped
}

type held struct {
	stored Stored
	record *otlp.Record
	room   *int
}

func (h *held) Load() (*otlp.Record, error) {
	if h.record != nil {
		return h.record, nil
	}
	record, err := h.stored.Load()
	if err == nil && len(record.Raw) <= *h.room {
		h.record = record
		*h.room -= len(record.Raw)
	}
	return record, err
}
