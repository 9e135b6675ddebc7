package diagnostics

import (
	"context"
	"hash/maphash"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/model/dialect"
)

// Sender is what a receiver knows of a client.
type Sender struct {
	Transport string `json:"transport"`
	UserAgent string `json:"userAgent"`
}

// Client tells apart senders whose requests cannot be read. No report shows it.
type Client struct {
	host string
	key  uint64
}

var (
	keySeed = maphash.MakeSeed()
	noKey   = maphash.String(keySeed, "")
)

// ClientAt describes the client at an address that sent a key, or none. It keeps only a hash of the key.
func ClientAt(address, key string) Client {
	host, _, _ := net.SplitHostPort(address)
	return Client{host, maphash.String(keySeed, key)}
}

// request is what a context tells of the request that it serves.
type request struct {
	Sender
	Client
	began time.Time
}

type requestKey struct{}

// WithSender names the sender behind the calls made with a context.
func WithSender(ctx context.Context, sender Sender) context.Context {
	return WithClient(ctx, sender, Client{key: noKey})
}

// WithClient is WithSender for a request that may be refused unread.
func WithClient(ctx context.Context, sender Sender, client Client) context.Context {
	sender.UserAgent = dialect.Clip(sender.UserAgent, nameChars)
	return context.WithValue(ctx, requestKey{}, request{sender, client, time.Now()})
}

func requestOf(ctx context.Context) request {
	if r, ok := ctx.Value(requestKey{}).(request); ok {
		return r
	}
	return request{Client: Client{key: noKey}, began: time.Now()}
}

// IsGRPC reports a gRPC client at an HTTP server. Without TLS all that arrives is the first line of HTTP/2.
func IsGRPC(r *http.Request) bool {
	return r.Method == "PRI" || strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

// Misdirected notes an exporter at a port that takes no OTLP, and returns what to tell it, or "" for any
// other request. instanceOf names the instance of the request's key.
func (b *Board) Misdirected(r *http.Request, port string, instanceOf func(*http.Request) string) (advice string) {
	sender := Sender{"http", r.UserAgent()}
	switch folder, signal := path.Split(path.Clean(r.URL.Path)); {
	case IsGRPC(r):
		sender.Transport, advice = "grpc", "this is the port of "+port+": send OTLP/gRPC to its own port, which is 4317 unless it was changed"
	case r.Method == http.MethodPost && strings.HasSuffix(folder, "/v1/") && (signal == "traces" || signal == "logs" || signal == "metrics"):
		advice = "this is the port of " + port + ": send OTLP to the OTLP/HTTP port, which is 4318 unless it was changed"
	default:
		return ""
	}
	b.Refused(WithClient(r.Context(), sender, ClientAt(r.RemoteAddr, "")), instanceOf(r), WrongPort, advice)
	return advice
}
