package query

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// cursor is where a page ended. It is sent as JSON in base64.
type cursor struct {
	// Now is the time of the first page, from which every page counts its range.
	Now int64 `json:"snapshotUpperBound"`
	// Time, ID and Rank are the last item's place in the order.
	Time int64   `json:"lastSeen"`
	ID   string  `json:"-"`
	Rank float64 `json:"rank,omitzero"`
	// Filters is a digest of the request that the cursor continues.
	Filters string `json:"filters"`
}

// The id follows the JSON and a line break as it is. Escaping could take it past the 2,048
// characters that the Lens API allows a cursor.
func (c cursor) String() string {
	head, _ := json.Marshal(c) // numbers and hex cannot fail
	return base64.RawURLEncoding.EncodeToString(append(append(head, '\n'), c.ID...))
}

// resume reads the cursor of a request whose filters are as given. With no text, it starts one.
func (in *Instance) resume(text string, filters ...any) (c cursor, resumed bool, err error) {
	spelled, err := json.Marshal(append(filters, in.id), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return c, false, err
	}
	sum := sha256.Sum256(spelled)
	digest := hex.EncodeToString(sum[:8])
	if text == "" {
		return cursor{Now: in.now().UnixNano(), Filters: digest}, false, nil
	}
	payload, err := base64.RawURLEncoding.DecodeString(text)
	head, id, _ := bytes.Cut(payload, []byte("\n"))
	if err != nil || json.Unmarshal(head, &c) != nil || c.Filters != digest {
		return c, false, ErrInvalidCursor
	}
	c.ID = string(id)
	return c, true, nil
}
