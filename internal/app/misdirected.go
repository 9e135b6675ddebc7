package app

import (
	"net/http"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
)

// Misdirected returns advice for an OTLP exporter that called the port of something else, and "" for any other request.
func (a *App) Misdirected(r *http.Request, portOf string) string {
	return a.Diagnostics.Misdirected(r, portOf, func(r *http.Request) string {
		holder, err := a.Keyring.Authenticate(r.Context(), auth.SecretFrom(r.Header))
		if err != nil {
			return diagnostics.NoInstance
		}
		return holder.Instance
	})
}
