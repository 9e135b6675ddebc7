package lensapi

import (
	"context"
	"net/http"
	"time"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
)

// answer serves a function's result as JSON with the status 200.
func answer[T any](get func(r *http.Request) (T, error)) httpkit.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if timeout := r.Context().Value(http.ServerContextKey).(*http.Server).WriteTimeout; timeout > 0 && r.Method == http.MethodGet {
			// A read gives up while there is still time to say so.
			ctx, cancel := context.WithTimeout(r.Context(), timeout-timeout/10)
			defer cancel()
			r = r.WithContext(ctx)
		} else {
			// A change, such as a large erasure, takes as long as it needs. Its reply is too small to block.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		}
		value, err := get(r)
		if err != nil {
			return err
		}
		return httpkit.WriteJSON(w, http.StatusOK, &value)
	}
}

// items is the reply that holds a whole list.
type items[T any] struct {
	Items []T `json:"items"`
}

// streamed serves what write writes, under the server's write timeout for each part.
func (s *server) streamed(w http.ResponseWriter, r *http.Request, mediaType string, write func(*httpkit.Stream) error) error {
	return s.door.Stream(w, r, mediaType, s.config.Server.WriteTimeout, write)
}
