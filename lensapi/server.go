package lensapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/app"
	"github.com/lenscol/lenscol/internal/doors/httpkit"
)

// shutdownGrace is how long replies under way may take to finish.
const shutdownGrace = 2 * time.Second

// server is the extension: it owns the listener, and knows whether the collector is ready.
type server struct {
	config   *Config
	settings extension.Settings

	app     *app.App
	door    *httpkit.Door
	ready   atomic.Bool
	imports chan struct{} // holds one for each under way

	http *http.Server
	// endRequests cancels what is still running after shutdownGrace. A live tail never ends by itself,
	// and so watches stopping, which is closed at once.
	endRequests context.CancelFunc
	stopping    chan struct{}
	served      chan struct{}
}

var (
	_ extensioncapabilities.Dependent       = (*server)(nil)
	_ extensioncapabilities.PipelineWatcher = (*server)(nil)
)

func (s *server) Dependencies() []component.ID { return []component.ID{s.config.Store} }

func (s *server) Ready() error {
	s.ready.Store(true)
	return nil
}

func (s *server) NotReady() error {
	s.ready.Store(false)
	return nil
}

func (s *server) Start(ctx context.Context, host component.Host) error {
	store, err := lensstore.From(host, s.config.Store)
	if err != nil {
		return err
	}
	s.app, s.door = store.App, newDoor(store.Keyring, s.settings.Logger)

	listener, err := s.config.Server.ToListener(ctx)
	if err != nil {
		return fmt.Errorf("serve the API: %w", err)
	}
	handler := s.routes(listener.Addr())
	if s.http, err = s.config.Server.ToServer(ctx, host.GetExtensions(), s.settings.TelemetrySettings, handler); err != nil {
		return errors.Join(err, listener.Close())
	}
	requests, endRequests := context.WithCancel(context.WithoutCancel(ctx))
	s.http.BaseContext = func(net.Listener) context.Context { return requests }
	s.endRequests, s.stopping, s.served = endRequests, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(s.served)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	}()
	return nil
}

func (s *server) Shutdown(ctx context.Context) error {
	if s.http == nil {
		return nil
	}
	close(s.stopping)
	defer time.AfterFunc(shutdownGrace, s.endRequests).Stop()
	defer s.endRequests()
	// Cancelled handlers get as long again to return, so that none outlives the store.
	ctx, cancel := context.WithTimeout(ctx, 2*shutdownGrace)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if err != nil {
		err = s.http.Close()
	}
	<-s.served
	s.http = nil
	return err
}
