package router

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/router/atl"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/gateway"
	"github.com/lenscol/lenscol/router/httpapi"
	"github.com/lenscol/lenscol/router/tracing"
)

// replyGrace is how long replies get to be sent once the engine has closed.
const replyGrace = 2 * time.Second

// server is the receiver: it joins the engine to the store, the pipeline and a listener.
type server struct {
	config   *Config
	settings receiver.Settings
	next     consumer.Traces

	store      *lensstore.Store
	engine     *engine.Engine
	http       *http.Server
	endStreams context.CancelFunc
}

func (s *server) Start(ctx context.Context, host component.Host) (err error) {
	if s.store, err = lensstore.From(host, s.config.Store); err != nil {
		return err
	}
	config, err := s.config.engineConfig(s.store.Prices)
	if err != nil {
		return s.config.inFile(err)
	}
	config.Records, config.Mask, config.Logger = s.store.Records, s.store.Masker.Content, s.settings.Logger
	config.Queries, config.Keyring = s.store.Queries, s.store.Keyring
	config.Tracer = tracing.New(s.next, s.config.PrivatePipeline, s.settings.Logger)
	// The port comes first: a process that cannot serve must not take up tasks.
	listener, err := s.config.Server.ToListener(ctx)
	if err != nil {
		return fmt.Errorf("serve the router: %w", err)
	}
	if config.Address = (url.URL{Scheme: "http", Host: listener.Addr().String()}); s.config.Server.TLS.HasValue() {
		config.Address.Scheme = "https"
	}
	if err := s.open(ctx, host, config); err != nil {
		return errors.Join(err, listener.Close())
	}
	go func(server *http.Server) {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	}(s.http)
	return nil
}

func (s *server) open(ctx context.Context, host component.Host, config engine.Config) (err error) {
	if s.engine, err = engine.Open(ctx, config); err != nil {
		return err
	}
	tools, err := atl.Handler(s.engine, s.settings.BuildInfo.Version)
	if err != nil {
		return err
	}
	var streams context.Context
	streams, s.endStreams = context.WithCancel(context.WithoutCancel(ctx))
	handler := gateway.New(s.engine.Calls, s.store.Keyring, httpapi.New(streams, s.engine, s.store.Keyring, tools))
	s.store.Router.Store(s.engine)
	s.http, err = s.config.Server.ToServer(ctx, host.GetExtensions(), s.settings.TelemetrySettings, s.withoutOTLP(handler))
	return err
}

// withoutOTLP tells an exporter that it has the wrong port.
func (s *server) withoutOTLP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if advice := s.store.Misdirected(r, "the router"); advice != "" {
			http.Error(w, advice, http.StatusNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) Shutdown(ctx context.Context) error {
	if s.engine == nil {
		return nil
	}
	err := s.engine.Close(ctx)
	if s.http == nil {
		return err
	}
	s.endStreams()
	replies, cancel := context.WithTimeout(ctx, replyGrace)
	defer cancel()
	if s.http.Shutdown(replies) != nil {
		err = errors.Join(err, s.http.Close())
	}
	return err
}
