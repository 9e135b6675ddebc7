package lensreceiver

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const (
	// streamWindow is how much a request can send before it is admitted. gRPC would let it grow to 16 MiB.
	streamWindow = 128 << 10
	// readAhead is how much an admitted request can send ahead of being copied into its buffer.
	readAhead = 4 << 20
)

var services = map[string]payload{
	"opentelemetry.proto.collector.trace.v1.TraceService":     {signal: otlp.Traces, route: otlpRecords},
	"opentelemetry.proto.collector.logs.v1.LogsService":       {signal: otlp.Logs, route: otlpRecords},
	"opentelemetry.proto.collector.metrics.v1.MetricsService": {route: otlpMetrics},
}

func (r *lensReceiver) startGRPC(ctx context.Context, host component.Host, config configgrpc.ServerConfig) error {
	d, err := r.newDoor("grpc", config.MaxRecvMsgSizeMiB<<20)
	if err != nil {
		return err
	}
	server, err := config.ToServer(ctx, host.GetExtensions(), r.settings.TelemetrySettings,
		configgrpc.WithGrpcServerOption(grpc.StaticStreamWindowSize(streamWindow)),
		configgrpc.WithGrpcServerOption(grpc.StaticConnWindowSize(2*readAhead)),
		configgrpc.WithGrpcServerOption(grpc.ConnectionTimeout(r.config.RequestTimeout)),
		configgrpc.WithGrpcServerOption(grpc.InTapHandle(r.limitTime)),
	)
	if err != nil {
		return err
	}
	for name, takes := range services {
		// Declared as a stream of one message, so that the handler runs before the message is read.
		server.RegisterService(&grpc.ServiceDesc{ServiceName: name, Streams: []grpc.StreamDesc{{
			StreamName: "Export",
			Handler:    func(_ any, stream grpc.ServerStream) error { return d.serveGRPC(takes, stream) },
		}}}, nil)
	}
	listener, err := config.NetAddr.Listen(ctx)
	if err != nil {
		return err
	}
	d.loopback = IsLoopback(listener.Addr().String())
	r.stops = append(r.stops, func(ctx context.Context) {
		defer context.AfterFunc(ctx, server.Stop)()
		server.GracefulStop()
	})
	r.serve(host, d, grpcListener{listener, d, config.TLS.HasValue()}, server.Serve, grpc.ErrServerStopped)
	return nil
}

// limitTime sets the only deadline that interrupts the reading of a message.
func (r *lensReceiver) limitTime(stream context.Context, _ *tap.Info) (context.Context, error) {
	ctx, cancel := context.WithTimeout(stream, r.config.RequestTimeout)
	_ = cancel // the end of the stream cancels it
	return ctx, nil
}

func (d *door) serveGRPC(takes payload, stream grpc.ServerStream) error {
	ctx := stream.Context()
	c := call{header: http.Header{}, open: func() (payload, error) { return openGRPC(ctx, takes) }}
	pairs, _ := metadata.FromIncomingContext(ctx)
	for name, values := range pairs {
		c.header[http.CanonicalHeaderKey(name)] = values
	}
	c.host = c.header.Get(":authority")
	if from, ok := peer.FromContext(ctx); ok {
		c.address = from.Addr.String()
	}

	reply, refused := d.export(ctx, c)
	if refused != nil {
		return refused.status().Err()
	}
	return stream.SendMsg(reply)
}

// wireStream is grpc-go's stream below its codec. RecvMsg would buffer and inflate a whole message
// before telling its size, and so outside any budget.
type wireStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
}

func openGRPC(ctx context.Context, p payload) (payload, error) {
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(wireStream)
	if !ok {
		return payload{}, errors.New("this collector was built with a version of grpc-go that the lens receiver does not support")
	}
	var header [5]byte // a flag for compression, and the length
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		if ctx.Err() != nil {
			return payload{}, errTooSlow
		}
		return payload{}, refuse(malformed, "the call holds no message: %v", err)
	}
	message := body{Reader: wireReader{stream}, size: int64(binary.BigEndian.Uint32(header[1:]))}
	if header[0] != 0 {
		message.encoding = stream.RecvCompress()
	}
	p.body = message
	return p, nil
}

// wireReader waits for as many bytes as it is asked for, so it must not be read past the message.
type wireReader struct{ stream wireStream }

func (r wireReader) Read(into []byte) (int, error) {
	frames, err := r.stream.Read(min(len(into), readAhead))
	defer frames.Free()
	return frames.CopyTo(into), err
}
