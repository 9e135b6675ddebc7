package web

import (
	"fmt"
	"io"
)

// dataVersion changes whenever the instance's data, or what is known of its senders, does. A page
// carries the one from before its queries, and polls for another. That holds no connection open, and
// misses nothing that another process stored.
func (v *visit) dataVersion() (string, error) {
	turns, err := v.queries.Version(v.Context())
	var latest int64
	for _, sender := range v.senders() {
		latest = max(latest, sender.LastSeen.UnixNano())
	}
	return keyOf(fmt.Sprint(turns, latest)), err
}

func changes(v *visit) error {
	version, err := v.dataVersion()
	if err == nil {
		v.w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(v.w, version)
	}
	return err
}
