// Package apiclient is how commands reach a running server.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/base/wait"
)

// DefaultEndpoint is where the API is served unless the server is told otherwise.
const DefaultEndpoint = "127.0.0.1:4319"

// The environment variables behind the flags. The key's is auth.OwnerKeyEnv.
const (
	URLEnv      = "LENS_URL"
	InstanceEnv = "LENS_INSTANCE"
)

// Flags are the flags that every client command has.
type Flags struct {
	url, key, instance, data string
}

// AddFlags adds --url, --key, --instance and --data to a command and those below it.
func AddFlags(cmd *cobra.Command) *Flags {
	f, flags := &Flags{}, cmd.PersistentFlags()
	flags.StringVar(&f.url, "url", cmp.Or(os.Getenv(URLEnv), "http://"+DefaultEndpoint), "the server's API, or $"+URLEnv)
	flags.StringVar(&f.key, "key", "", "the key (default $"+auth.OwnerKeyEnv+", or else the owner's key in the data folder)")
	flags.StringVar(&f.instance, "instance", cmp.Or(os.Getenv(InstanceEnv), auth.DefaultInstance), "the instance, or $"+InstanceEnv)
	flags.StringVar(&f.data, "data", lensstore.DefaultDirectory, "the server's data `folder`, in which to look for the owner's key")
	return f
}

// OwnerKey returns the key in the environment, or else that in a data folder.
func OwnerKey(directory string) (string, error) {
	if key := strings.TrimSpace(os.Getenv(auth.OwnerKeyEnv)); key != "" {
		return key, nil
	}
	key, err := auth.ReadOwnerKey(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no key in %s: give --key, set %s, or name the server's data folder with --data",
			auth.OwnerKeyFile(directory), auth.OwnerKeyEnv)
	}
	return key, err
}

// Client returns the client that the flags describe.
func (f *Flags) Client() (client *Client, err error) {
	client = &Client{URL: strings.TrimRight(strings.TrimSpace(f.url), "/"), Key: strings.TrimSpace(f.key), Instance: f.instance}
	if !strings.Contains(client.URL, "://") {
		client.URL = "http://" + client.URL
	}
	if client.Key == "" {
		client.Key, err = OwnerKey(f.data)
	}
	return client, err
}

// Client calls one server with one key.
type Client struct {
	URL, Key, Instance string
	// KeyInstance is the key's own instance, once that is known.
	KeyInstance string
}

// InstancePath returns the path of a route under the client's instance in /api/v1.
func (c *Client) InstancePath(route string) string {
	return "/api/v1/instances/" + url.PathEscape(c.Instance) + route
}

// Error is a reply that is not a success.
type Error struct {
	Status int
	Detail string
	// RetryAfter is how long the server asked to be left alone, if it did.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (HTTP %d)", cmp.Or(e.Detail, http.StatusText(e.Status)), e.Status)
}

// Do sends a request, with a JSON body or none. The caller closes the reply's body.
// A reply that is not a success is an *Error.
func (c *Client) Do(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	return c.send(ctx, method, path, "application/json", body)
}

func (c *Client) send(ctx context.Context, method, path, mediaType string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	if body != nil {
		request.Header.Set("Content-Type", mediaType)
	}
	reply, err := http.DefaultClient.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("the certificate of %s is not trusted; if it is your own, name its file in SSL_CERT_FILE: %w", c.URL, errors.Unwrap(err))
	} else if err != nil {
		return nil, fmt.Errorf("no answer from %s; start `lenscol serve`, or name the server with --url: %w", c.URL, errors.Unwrap(err))
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer reply.Body.Close()
	var problem struct{ Title, Detail string }
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<20))
	_ = json.Unmarshal(text, &problem) // a proxy's page leaves only the status
	if bytes.Contains(text, []byte("HTTP request to an HTTPS server")) {
		problem.Detail = "the server speaks TLS: give --url an address that starts with https://"
	}
	return nil, &Error{Status: reply.StatusCode, Detail: cmp.Or(problem.Detail, problem.Title), RetryAfter: wait.RetryAfter(reply.Header)}
}

// JSON sends in and decodes the reply into out. Either may be nil.
func (c *Client) JSON(ctx context.Context, method, path string, in, out any) error {
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(encoded)
	}
	reply, err := c.Do(ctx, method, path, body)
	if err != nil {
		return err
	}
	return c.decode(reply, out)
}

func (c *Client) decode(reply *http.Response, out any) error {
	defer reply.Body.Close()
	if out == nil {
		return nil
	}
	if err := json.NewDecoder(reply.Body).Decode(out); err != nil {
		return fmt.Errorf("the reply of %s is not lenscol's: %w", c.URL, err)
	}
	return nil
}
