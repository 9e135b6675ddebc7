package lensreceiver

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
)

var (
	errGRPCAtHTTP = refuse(wrongPort, "a gRPC client called the OTLP/HTTP port: send gRPC to its own port, which is 4317 unless it was changed, "+
		"or set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
	errHTTPAtGRPC = refuse(wrongPort, "an HTTP client called the OTLP/gRPC port: send HTTP to its own port, which is 4318 unless it was changed, "+
		"or set OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
	errTLSAtGRPC = refuse(wrongPort, "a client began TLS at the OTLP/gRPC port, which has none: write its endpoint with http://, "+
		"or set OTEL_EXPORTER_OTLP_INSECURE=true")
)

// grpcListener notices clients that speak something else. gRPC would hang up on them without a word.
type grpcListener struct {
	net.Listener
	door *door
	tls  bool
}

func (l grpcListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &grpcConn{Conn: conn}
	c.check = sync.OnceValue(func() error { return l.check(c) })
	return c, nil
}

// grpcConn checks its first bytes before anything is read or written, under the server's deadline for a handshake.
type grpcConn struct {
	net.Conn
	check func() error
	first []byte
}

func (c *grpcConn) Read(into []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	if len(c.first) > 0 {
		n := copy(into, c.first)
		c.first = c.first[n:]
		return n, nil
	}
	return c.Conn.Read(into)
}

func (c *grpcConn) Write(p []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (l grpcListener) check(c *grpcConn) error {
	const tlsHandshake = 0x16
	c.first = make([]byte, len(http.MethodPost))
	if _, err := io.ReadFull(c.Conn, c.first); err != nil {
		return err
	}
	switch {
	case string(c.first) == http.MethodPost:
		l.door.answerHTTP(c)
		return errHTTPAtGRPC
	case c.first[0] == tlsHandshake && !l.tls:
		l.door.noteMisdirected(context.Background(), "grpc", call{address: c.RemoteAddr().String()}, errTLSAtGRPC)
		return errTLSAtGRPC
	}
	return nil
}

func (d *door) answerHTTP(c *grpcConn) {
	rest := &io.LimitedReader{R: c.Conn, N: http.DefaultMaxHeaderBytes}
	r, err := http.ReadRequest(bufio.NewReader(io.MultiReader(bytes.NewReader(c.first), rest)))
	if err != nil {
		return
	}
	d.noteMisdirected(r.Context(), "http", call{host: r.Host, address: c.RemoteAddr().String(), header: r.Header}, errHTTPAtGRPC)
	rest.N = drainBytes
	_, _ = io.Copy(io.Discard, r.Body) // the refusal stands however this ends
	reply := http.Response{
		StatusCode: errHTTPAtGRPC.http, ProtoMajor: 1, ProtoMinor: 1, Close: true, Header: http.Header{"Content-Type": {"text/plain"}},
		Body: io.NopCloser(strings.NewReader(errHTTPAtGRPC.message)), ContentLength: int64(len(errHTTPAtGRPC.message)),
	}
	_ = reply.Write(c.Conn) // a sender that is gone is in the diagnostics all the same
}

// noteMisdirected files a client of the wrong protocol. Its key may not have been sent yet, so it is not blamed for that.
func (d *door) noteMisdirected(ctx context.Context, transport string, c call, refused *refusal) {
	ctx = c.describe(ctx, transport)
	instance, _ := d.authorize(ctx, c)
	d.noteRefusal(ctx, instance, refused)
}

func (c call) describe(ctx context.Context, transport string) context.Context {
	sender := diagnostics.Sender{Transport: transport, UserAgent: c.header.Get("User-Agent")}
	return diagnostics.WithClient(ctx, sender, diagnostics.ClientAt(c.address, auth.SecretFrom(c.header)))
}
