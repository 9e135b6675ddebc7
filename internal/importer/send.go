package importer

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/lenscol/lenscol/internal/apiclient"
	"github.com/lenscol/lenscol/internal/limits"
	"github.com/lenscol/lenscol/internal/otlp"
	"github.com/lenscol/lenscol/internal/tracefile"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 8 * time.Second
)

// outcome is what became of a batch.
type outcome struct {
	signal   otlp.Signal
	from, to tracefile.Place
	// stored counts the rejected records too. reason is the first one's.
	stored, rejected int
	reason           string
	err              error
}

// send halves a request that is too large for a proxy, or for the server's settings.
func (o *outcome) send(ctx context.Context, client *apiclient.Client, records []*otlp.Record) error {
	size := 0
	for _, record := range records {
		size += sizeAlone(record)
	}
	receipt, err := post(ctx, client, o.signal, otlp.AppendRequest(make([]byte, 0, size), records...))
	if refusal, ok := errors.AsType[*apiclient.Error](err); ok {
		switch half := len(records) / 2; {
		case refusal.Status == http.StatusRequestEntityTooLarge && half > 0:
			if err := o.send(ctx, client, records[:half]); err != nil {
				return err
			}
			return o.send(ctx, client, records[half:])
		case refusal.Status == http.StatusRequestEntityTooLarge || refusal.Status == http.StatusBadRequest:
			receipt, err = apiclient.Receipt{Rejected: len(records), Reason: refusal.Error()}, nil
		}
	}
	o.rejected, o.reason = o.rejected+receipt.Rejected, cmp.Or(o.reason, receipt.Reason)
	return err
}

// post sends a request again while the server is busy, which is safe since sending twice changes nothing.
func post(ctx context.Context, client *apiclient.Client, signal otlp.Signal, request []byte) (apiclient.Receipt, error) {
	deadline := time.Now().Add(limits.ImportPatience)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		receipt, err := client.Import(ctx, signal, request)
		refusal, ok := errors.AsType[*apiclient.Error](err)
		if !ok || !isBusy(refusal.Status) || time.Until(deadline) < max(pause, refusal.RetryAfter) {
			return receipt, err
		}
		select {
		case <-time.After(max(pause, refusal.RetryAfter)):
		case <-ctx.Done():
			return receipt, ctx.Err()
		}
	}
}

// isBusy knows the statuses that OTLP says to retry.
func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}
