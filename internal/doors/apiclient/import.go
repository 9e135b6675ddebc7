package apiclient

import (
	"bytes"
	"context"
	"io"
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
	err = c.Upload(ctx, path, "application/x-protobuf", bytes.NewReader(request), &receipt)
	return receipt, err
}

// Upload posts a file, and decodes the reply into out.
func (c *Client) Upload(ctx context.Context, path, mediaType string, file io.Reader, out any) error {
	reply, err := c.send(ctx, http.MethodPost, path, mediaType, file)
	if err != nil {
		return err
	}
	return c.decode(reply, out)
}
