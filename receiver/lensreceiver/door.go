package lensreceiver

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"go.opentelemetry.io/collector/receiver/receiverhelper"
	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	coltrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
	"github.com/lenscol/lenscol/internal/ingest/otlpjson"
)

// door is one listener. It does all that HTTP and gRPC have in common.
type door struct {
	*lensReceiver
	transport string
	loopback  bool
	limit     int
	report    *receiverhelper.ObsReport
}

func (r *lensReceiver) newDoor(transport string, limit int) (*door, error) {
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{
		ReceiverID: r.settings.ID, Transport: transport, ReceiverCreateSettings: r.settings,
	})
	return &door{lensReceiver: r, transport: transport, limit: limit, report: report}, err
}

// call is one export request, of which only the headers have been read.
type call struct {
	// host is the name that was called, and address is where from.
	host, address string
	header        http.Header
	// open is called once the sender is known.
	open func() (payload, error)
}

type payload struct {
	body
	signal otlp.Signal
	json   bool
	route  route
}

// route says what a request holds.
type route int

const (
	otlpRecords route = iota
	// otlpMetrics are acknowledged and not kept. Many SDKs send them unasked, and would log every refusal.
	otlpMetrics
)

// export returns the response to a call, or else its refusal.
func (d *door) export(ctx context.Context, c call) (proto.Message, *refusal) {
	ctx = c.describe(ctx, d.transport)
	instance, err := d.authorize(ctx, c)
	var response proto.Message
	if err == nil {
		response, err = d.receive(ctx, instance, c)
	}
	if err == nil {
		return response, nil
	}
	refused := refusalOf(err)
	d.noteRefusal(ctx, instance, refused)
	return nil, refused
}

func (d *door) noteRefusal(ctx context.Context, instance string, refused *refusal) {
	d.store.Diagnostics.Refused(ctx, instance, refused.problem, refused.message)
	d.metrics.refused(ctx, refused.problem)
}

func (d *door) authorize(ctx context.Context, c call) (instance string, err error) {
	secret := auth.SecretFrom(c.header)
	if secret == "" && d.loopback && isLocal(c.host, c.header) {
		return auth.DefaultInstance, nil
	}
	principal, err := d.store.Keyring.Authenticate(ctx, secret)
	if err != nil {
		return diagnostics.NoInstance, err
	}
	if !principal.Can(auth.Ingest) {
		err = refuse(wrongScope, "this key's scope is %s: sending needs ingest or full", principal.Scope)
	}
	return principal.Instance, err
}

// isLocal reports that neither a browser page nor a proxy sent a request to a loopback listener.
// A page sends Origin with every POST, and its own name as Host if it rebinds that to this machine.
func isLocal(host string, header http.Header) bool {
	for name := range header {
		switch name {
		case "Origin", "Forwarded", "Via", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip":
			return false
		}
		if strings.HasPrefix(name, "X-Forwarded-") {
			return false
		}
	}
	return IsLoopback(host)
}

// IsLoopback reports that a host, with or without a port, is this machine alone.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func (d *door) receive(ctx context.Context, instance string, c call) (proto.Message, error) {
	p, err := c.open()
	if err != nil {
		return nil, err
	}
	if p.route == otlpMetrics {
		// An export response with nothing to report is empty, whatever its signal.
		if p.size < 0 {
			p.size = drainBytes
		}
		_, _ = io.CopyN(io.Discard, p.Reader, min(p.size, drainBytes))
		d.store.Diagnostics.Metrics(ctx, instance)
		return &emptypb.Empty{}, nil
	}
	if p.signal == otlp.Logs && d.logs == nil || p.signal == otlp.Traces && d.traces == nil {
		return nil, refuse(wrongPath, "this receiver is in no pipeline of that signal")
	}

	l := claim{budget: d.budget, instance: instance}
	defer l.close()
	request, err := p.read(ctx, &l, d.limit)
	if err != nil {
		return nil, err
	}
	d.metrics.received(ctx, len(request))
	ctx = auth.WithInstance(ctx, instance)
	var dropped otlpjson.Dropped
	if p.json {
		if request, dropped, err = fromJSON(ctx, &l, p.signal, request); err != nil {
			return nil, err
		}
	}
	for _, from := range dropped.Resources {
		d.store.Diagnostics.Rejected(ctx, instance, from.Service, p.signal, from.Count, from.Reason)
	}

	receipt, err := d.deliver(ctx, &l, p.signal, request)
	if err != nil {
		return nil, err
	}
	receipt.Count, receipt.Reason = receipt.Count+dropped.Count, cmp.Or(dropped.Reason, receipt.Reason)
	d.metrics.rejected(ctx, receipt.Count)
	return response(p.signal, receipt), nil
}

func fromJSON(ctx context.Context, l *claim, signal otlp.Signal, text []byte) ([]byte, otlpjson.Dropped, error) {
	buffer, err := l.take(ctx, len(text))
	if err != nil {
		return nil, otlpjson.Dropped{}, err
	}
	defer l.drop(text)
	request, dropped, err := otlpjson.ToProto(buffer[:0], signal, text)
	if err != nil {
		return nil, dropped, refuse(malformed, "%v", err)
	}
	return request, dropped, nil
}

func response(signal otlp.Signal, receipt intake.Receipt) proto.Message {
	count, reason := int64(receipt.Count), strings.ToValidUTF8(receipt.Reason, "\ufffd")
	if signal == otlp.Logs {
		logs := &collogs.ExportLogsServiceResponse{}
		if count > 0 {
			logs.PartialSuccess = &collogs.ExportLogsPartialSuccess{RejectedLogRecords: count, ErrorMessage: reason}
		}
		return logs
	}
	traces := &coltrace.ExportTraceServiceResponse{}
	if count > 0 {
		traces.PartialSuccess = &coltrace.ExportTracePartialSuccess{RejectedSpans: count, ErrorMessage: reason}
	}
	return traces
}
