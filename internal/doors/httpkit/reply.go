package httpkit

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ReplyOptions turns invalid UTF-8 into U+FFFD, and passes on recorded JSON that repeats a name.
var ReplyOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

// pooledBytes keeps one huge reply from holding its memory for good.
const pooledBytes = 8 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// WriteJSON replies with a value. It writes nothing if the value cannot be encoded.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	return writeAs(w, status, "application/json", value)
}

func writeAs(w http.ResponseWriter, status int, mediaType string, value any) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Reset(); buffer.Cap() <= pooledBytes {
			buffers.Put(buffer)
		}
	}()
	if err := json.MarshalWrite(buffer, value, ReplyOptions); err != nil {
		return err
	}
	buffer.WriteByte('\n')
	WriteBody(w, status, mediaType, buffer.Bytes())
	return nil
}

// WriteBody replies with bytes, which no browser may cache or take for another type.
func WriteBody(w http.ResponseWriter, status int, mediaType string, body []byte) {
	setHeaders(w, mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // only a caller that has gone fails this
}

func setHeaders(w http.ResponseWriter, mediaType string) {
	header := w.Header()
	header.Set("Content-Type", mediaType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}
