package importer

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 8 * time.Second
)

// delivery is a batch on its way. Once it is done, it says how many records were rejected, and why the first was.
type delivery struct {
	batch
	done     chan error
	rejected int
	reason   string
}

func deliver(ctx context.Context, client *apiclient.Client, b batch) *delivery {
	d := &delivery{batch: b, done: make(chan error, 1)}
	go func() { d.done <- d.send(ctx, client, b.records) }()
	return d
}

// send halves a request that is too large for a proxy, or for the server's settings.
func (d *delivery) send(ctx context.Context, client *apiclient.Client, records []*otlp.Record) error {
	size := 0
	for _, record := range records {
		size += sizeAlone(record)
	}
	request := otlp.AppendRequest(make([]byte, 0, size), records...)
	receipt, err := Patiently(ctx, func() (apiclient.Receipt, error) { return client.Import(ctx, d.signal(), request) })
	if refusal, ok := errors.AsType[*apiclient.Error](err); ok {
		switch half := len(records) / 2; {
		case refusal.Status == http.StatusRequestEntityTooLarge && half > 0:
			if err := d.send(ctx, client, records[:half]); err != nil {
				return err
			}
			return d.send(ctx, client, records[half:])
		case refusal.Status == http.StatusRequestEntityTooLarge || refusal.Status == http.StatusBadRequest:
			receipt, err = apiclient.Receipt{Rejected: len(records), Reason: refusal.Error()}, nil
		}
	}
	d.rejected, d.reason = d.rejected+receipt.Rejected, cmp.Or(d.reason, receipt.Reason)
	return err
}

// Patiently sends a request again while the server is busy, which is safe since sending twice changes nothing.
func Patiently[T any](ctx context.Context, send func() (T, error)) (T, error) {
	deadline := time.Now().Add(limits.ImportPatience)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		receipt, err := send()
		refusal, ok := errors.AsType[*apiclient.Error](err)
		if !ok || !isBusy(refusal.Status) || time.Until(deadline) < max(pause, refusal.RetryAfter) {
			return receipt, err
		}
		if err := wait.For(ctx, max(pause, refusal.RetryAfter)); err != nil {
			return receipt, err
		}
	}
}

// isBusy knows the statuses that OTLP says to retry.
func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}
