package httpkit

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/storage/store"
)

func TestDecodeJSONNamesTheFault(t *testing.T) {
	for text, want := range map[string]*BadJSON{
		"\ufeff {\r\n\"count\": 1}\r\n": nil,
		`{"count": 1.5}`:                {Pointer: "/count", Detail: "must be a whole number"},
		`{"items": [{"name": 1}]}`:      {Pointer: "/items/0/name", Detail: "must be a string"},
		`{"items": [7]}`:                {Pointer: "/items/0", Detail: "must be an object"},
		`{"Count": 1}`:                  {Pointer: "/Count", Detail: "is not a known member", Unknown: true},
		`null`:                          {Detail: "must be a JSON object"},
		`{"count":1,"count":2}`:         {Pointer: "/count", Detail: "is not valid JSON: duplicate object member name, at byte 11", Malformed: true},
	} {
		var into struct {
			Count int `json:"count"`
			Items []struct {
				Name string `json:"name"`
			} `json:"items"`
		}
		assert.Equal(t, want, DecodeJSON([]byte(text), &into), text)
	}
}

var door = &Door{
	Logger: zap.NewNop(), Route: func(*http.Request) string { return "" }, Own: func(error) *Problem { return nil },
	Body: func(p *Problem) (string, any) { return "application/json", p.Detail },
}

func get(t *testing.T, handle Handler) (reply string, err error) {
	server := httptest.NewServer(door.Serve(handle))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Retry-After"), body), err
}

func TestAFaultIsAnsweredWithoutItsCause(t *testing.T) {
	const unexpected = "500  \"the server's log has the cause\"\n"
	for _, c := range []struct {
		handle Handler
		want   string
	}{
		{func(http.ResponseWriter, *http.Request) error { panic("secret") }, unexpected},
		{func(http.ResponseWriter, *http.Request) error { return errors.New("secret") }, unexpected},
		{func(http.ResponseWriter, *http.Request) error { return store.ErrLowDisk }, "503 1 \"the store cannot answer now: try again\"\n"},
	} {
		reply, err := get(t, c.handle)
		require.NoError(t, err)
		assert.Equal(t, c.want, reply)
	}
}

func TestAStreamThatFailsDoesNotLookWhole(t *testing.T) {
	reply, err := get(t, func(w http.ResponseWriter, r *http.Request) error {
		return door.Stream(w, r, EventStream, 0, func(out *Stream) error {
			return errors.Join(out.Event("1", "said", "a\n\nb"), store.ErrUnavailable)
		})
	})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, "200  id: 1\nevent: said\ndata: \"a\\n\\nb\"\n\n", reply)
}
