package lensreceiver

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/ingest/diagnostics"
	"github.com/lenscol/lenscol/internal/ingest/intake"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// retryAfter is the pause that a retryable refusal asks for. HTTP counts it in whole seconds.
const retryAfter = time.Second

// cause is a kind of refusal, as each transport and the diagnostics name it.
type cause struct {
	problem   diagnostics.Code
	http      int
	grpc      codes.Code
	retryable bool
}

var (
	malformed    = cause{diagnostics.Malformed, http.StatusBadRequest, codes.InvalidArgument, false}
	unknownKey   = cause{diagnostics.BadKey, http.StatusUnauthorized, codes.Unauthenticated, false}
	wrongScope   = cause{diagnostics.BadKey, http.StatusForbidden, codes.PermissionDenied, false}
	wrongPath    = cause{diagnostics.WrongPath, http.StatusNotFound, codes.Unimplemented, false}
	wrongPort    = cause{diagnostics.WrongPort, http.StatusBadRequest, codes.Unimplemented, false}
	wrongMethod  = cause{diagnostics.WrongPath, http.StatusMethodNotAllowed, codes.Unimplemented, false}
	tooSlow      = cause{diagnostics.TooSlow, http.StatusServiceUnavailable, codes.DeadlineExceeded, true} // OTLP forbids retrying a 408
	tooLarge     = cause{diagnostics.TooLarge, http.StatusRequestEntityTooLarge, codes.ResourceExhausted, false}
	unsupported  = cause{diagnostics.Malformed, http.StatusUnsupportedMediaType, codes.Unimplemented, false}
	busy         = cause{diagnostics.Overloaded, http.StatusTooManyRequests, codes.ResourceExhausted, true}
	unavailable  = cause{diagnostics.Unavailable, http.StatusServiceUnavailable, codes.Unavailable, true}
	pipelineFail = cause{diagnostics.Unavailable, http.StatusInternalServerError, codes.Internal, false}
)

// refusal is why a whole request was not taken.
type refusal struct {
	cause
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(c cause, format string, args ...any) *refusal {
	return &refusal{c, strings.ToValidUTF8(fmt.Sprintf(format, args...), "\ufffd")}
}

var (
	errBusy       = refuse(busy, "too many bytes are in flight: send this again in a moment")
	errPastBudget = refuse(tooLarge, "the request needs more memory than max_in_flight_mib allows: send smaller batches")
	errTooSlow    = refuse(tooSlow, "the request took too long to arrive")
)

func errTooLarge(limit int) *refusal {
	return refuse(tooLarge, "the request is larger than %d bytes after decompression: send smaller batches", limit)
}

// refusalOf classifies an error. One that is not known to be the sender's fault is retryable,
// so that no failure here makes an SDK drop its batch.
func refusalOf(err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	c := unavailable
	switch {
	case errors.Is(err, auth.ErrNoKey), errors.Is(err, auth.ErrWrongKey):
		c = unknownKey
	case errors.Is(err, otlp.ErrTooMany):
		c = tooLarge
	case errors.Is(err, intake.ErrMalformed), status.Code(err) == codes.InvalidArgument:
		c = malformed
	case consumererror.IsPermanent(err):
		c = pipelineFail
	}
	return refuse(c, "%v", err)
}

// status is the refusal as gRPC sends it, and as the body of an HTTP reply.
func (r *refusal) status() *status.Status {
	plain := status.New(r.grpc, r.message)
	if !r.retryable {
		return plain
	}
	// Clients retry ResourceExhausted only when it carries this. It fails only on the code OK.
	detailed, _ := plain.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)})
	return detailed
}
