package lensreceiver

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const (
	mediaProtobuf = "application/x-protobuf"
	mediaJSON     = "application/json"

	// drainBytes is how much of a refused body is read and thrown away. Many clients read no
	// reply until they have sent everything, and would see only a broken connection.
	drainBytes = 4 * limits.RequestBytes
)

// paths says what each ingest path takes: OTLP's own, and those of the Iris, Langfuse and LangSmith SDKs.
var paths = func() map[string]payload {
	all := map[string]payload{}
	for _, prefix := range []string{"", "/iris/data/v1beta1/lens", langfuseOTLP, "/otel"} {
		all[prefix+"/v1/traces"], all[prefix+"/v1/logs"] = payload{signal: otlp.Traces, route: otlpRecords}, payload{signal: otlp.Logs, route: otlpRecords}
		all[prefix+"/v1/metrics"] = payload{route: otlpMetrics}
	}
	return all
}()

func (r *lensReceiver) startHTTP(ctx context.Context, host component.Host, config confighttp.ServerConfig) error {
	d, err := r.newDoor("http", int(config.MaxRequestBodySize))
	if err != nil {
		return err
	}
	// The door inflates and limits bodies itself, within its budget.
	config.CompressionAlgorithms, config.MaxRequestBodySize = []string{}, drainBytes
	config.ReadTimeout = cmp.Or(config.ReadTimeout, r.config.RequestTimeout)
	server, err := config.ToServer(ctx, host.GetExtensions(), r.settings.TelemetrySettings, d.withLangfuse())
	if err != nil {
		return err
	}
	listener, err := config.ToListener(ctx)
	if err != nil {
		return err
	}
	d.loopback = IsLoopback(listener.Addr().String())
	r.stops = append(r.stops, func(ctx context.Context) {
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	})
	r.serve(host, d, listener, server.Serve, http.ErrServerClosed)
	return nil
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	c := call{host: r.Host, address: r.RemoteAddr, header: r.Header, open: func() (payload, error) { return openHTTP(r, media) }}
	if diagnostics.IsGRPC(r) {
		d.noteMisdirected(r.Context(), "grpc", c, errGRPCAtHTTP)
		http.Error(w, errGRPCAtHTTP.message, errGRPCAtHTTP.http)
		return
	}
	reply, refused := d.export(r.Context(), c)

	code := http.StatusOK
	if refused != nil {
		code, reply = refused.http, refused.status().Proto()
		_, _ = io.Copy(io.Discard, r.Body) // the refusal stands however this ends
		switch {
		case refused.retryable:
			w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
		case refused.cause == unknownKey:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case refused.cause == wrongMethod:
			w.Header().Set("Allow", http.MethodPost)
		}
	}
	marshal := proto.Marshal
	if !isProtobuf(media) {
		media, marshal = mediaJSON, protojson.Marshal
	}
	encoded, _ := marshal(reply) // it fails only on invalid UTF-8, of which replies hold none
	// The server's own write timeout would count the time spent storing too, and then hang up on a stored request.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(d.config.RequestTimeout))
	w.Header().Set("Content-Type", media)
	w.WriteHeader(code)
	_, _ = w.Write(encoded) // a sender that is gone will send again
}

func isProtobuf(media string) bool { return media == mediaProtobuf || media == "application/protobuf" }

func openHTTP(r *http.Request, media string) (payload, error) {
	// An endpoint typed with a final slash gives a path with two.
	called := path.Clean(r.URL.Path)
	p, ok := paths[called]
	switch {
	case !ok:
		return payload{}, refuse(wrongPath, "nothing is received at %.100q: send traces to /v1/traces and logs to /v1/logs", r.URL.Path)
	case r.Method != http.MethodPost:
		return payload{}, refuse(wrongMethod, "OTLP is sent with POST")
	case media != mediaJSON && !isProtobuf(media):
		return payload{}, refuse(unsupported, "the media type %.100q is not supported: use %s or %s", media, mediaProtobuf, mediaJSON)
	}
	p.body, p.json = body{r.Body, r.ContentLength, r.Header.Get("Content-Encoding")}, media == mediaJSON
	return p, nil
}
