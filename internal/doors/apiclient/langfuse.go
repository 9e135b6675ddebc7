package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// CheckOwnInstance refuses what the server's Langfuse API would write elsewhere, as it goes by the key alone.
func (c *Client) CheckOwnInstance() error {
	if c.Instance != c.KeyInstance {
		return fmt.Errorf("what comes from Langfuse goes to the key's own instance, which is %s: give --key a key of %s", c.KeyInstance, c.Instance)
	}
	return nil
}

// Post sends a value that may hold JSON as it was read, and returns the reply's JSON.
func (c *Client) Post(ctx context.Context, path string, value any) (reply json.RawMessage, err error) {
	body, err := jsonv2.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, err
	}
	err = c.Upload(ctx, path, "application/json", bytes.NewReader(body), &reply)
	return reply, err
}

// Ingest sends events to the server's Langfuse API, and returns why some were refused, by their ids.
func (c *Client) Ingest(ctx context.Context, events []jsontext.Value) (refused map[string]string, err error) {
	if err := c.CheckOwnInstance(); err != nil {
		return nil, err
	}
	text, err := c.Post(ctx, "/api/public/ingestion", map[string]any{"batch": events})
	if err != nil {
		return nil, err
	}
	var reply struct {
		Errors []struct {
			ID, Message string
			Status      int
		}
	}
	if err := json.Unmarshal(text, &reply); err != nil {
		return nil, err
	}
	refused = map[string]string{}
	for _, failure := range reply.Errors {
		if failure.Status == http.StatusTooManyRequests || failure.Status >= http.StatusInternalServerError {
			return nil, &Error{Status: failure.Status, Detail: failure.Message}
		}
		refused[failure.ID] = cmp.Or(failure.Message, http.StatusText(failure.Status))
	}
	return refused, nil
}

// Put uploads a file to an address that the server gave. It goes by the client's URL, whatever host the address names.
func (c *Client) Put(ctx context.Context, address, mediaType string, content []byte) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	_, route, _ := strings.Cut(parsed.RequestURI(), "/api/public/")
	reply, err := c.send(ctx, http.MethodPut, "/api/public/"+route, mediaType, bytes.NewReader(content))
	if err != nil {
		return err
	}
	return reply.Body.Close()
}
