package apiclient

import (
	"bytes"
	"context"
	"net/http"

	"github.com/lenscol/lenscol/internal/ingest/otlp"
)

// Receipt says how many records of a request were rejected, and why the first was.
type Receipt struct {
	Rejected int    `json:"rejected"`
	Reason   string `json:"reason"`
}

// Import stores an OTLP export request in protobuf.
func (c *Client) Import(ctx context.Context, signal otlp.Signal, request []byte) (receipt Receipt, err error) {
	path := c.InstancePath("/import?signal=traces")
	if signal == otlp.Logs {
		path = c.InstancePath("/import?signal=logs")
	}
	reply, err := c.send(ctx, http.MethodPost, path, "application/x-protobuf", bytes.NewReader(request))
	if err != nil {
		return receipt, err
	}
	err = c.decode(reply, &receipt)
	return receipt, err
}
