package lensreceiver

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/doors/langfuseapi"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const langfuseOTLP = langfuseapi.Prefix + "otel"

// withLangfuse serves the rest of Langfuse's API beside OTLP, as its SDKs have one host for both.
func (d *door) withLangfuse() http.Handler {
	api := langfuseapi.New(langfuseapi.Options{App: d.store.App, Logger: d.settings.Logger, Version: d.settings.BuildInfo.Version, Ingest: d.ingestMade})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch called := path.Clean(r.URL.Path); {
		case langfuseapi.Serves(r) && !strings.HasPrefix(called, langfuseOTLP):
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * d.config.RequestTimeout))
			api.ServeHTTP(w, r)
		case r.Method == http.MethodGet && d.store.PublicURL != "" && (strings.HasPrefix(called, "/project/") || strings.HasPrefix(called, "/trace/")):
			http.Redirect(w, r, d.store.PublicURL+r.URL.RequestURI(), http.StatusFound) // the SDKs build their links on that host too
		default:
			d.ServeHTTP(w, r)
		}
	})
}

// ingestMade sends a request that was made here the way of any other, so that a pipeline's processors see it.
func (d *door) ingestMade(ctx context.Context, instance string, signal otlp.Signal, request []byte) (intake.Receipt, error) {
	if signal == otlp.Logs && d.logs == nil || signal == otlp.Traces && d.traces == nil {
		return intake.Receipt{}, httpkit.Refuse(http.StatusBadRequest, "this receiver must be in a pipeline of traces for spans, and of logs for scores and media")
	}
	l := claim{budget: d.budget, instance: instance}
	defer l.close()
	receipt, err := d.deliver(ctx, &l, signal, request)
	if err != nil && !errors.Is(err, context.Canceled) {
		refused := refusalOf(err)
		err = httpkit.Refuse(refused.http, "%s", refused.message)
	}
	return receipt, err
}
