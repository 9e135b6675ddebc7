// Package provider reaches a provider's HTTP API, and sorts its failures by what to do about them.
package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/model/dialect"
	"github.com/lenscol/lenscol/router/task"
)

// Service is a provider's HTTP API. It follows no redirect, which could carry a key or a private prompt elsewhere.
type Service struct {
	Base *url.URL
	// Header goes with every request.
	Header    http.Header
	Transport *http.Transport
	secrets   []string
}

// New returns the service at base. A private one is never reached through a proxy.
func New(base *url.URL, private bool) *Service {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 256
	if private {
		transport.Proxy = nil
	}
	// SearXNG's limiter takes Go's default agent for a bot.
	header := http.Header{"User-Agent": {"lenscol-router"}, "Accept": {"application/json"}, "Content-Type": {"application/json"}}
	s := &Service{Base: base, Header: header, Transport: transport}
	if password, ok := base.User.Password(); ok {
		(&http.Request{Header: header}).SetBasicAuth(base.User.Username(), password)
		s.Hide(password)
	}
	s.Hide(base.RawQuery)
	return s
}

// SetKey sends a key, unless it is empty, in a header.
func (s *Service) SetKey(header, prefix, key string) {
	if key != "" {
		s.Header.Set(header, prefix+key)
	}
}

// Hide has Redact strike a secret.
func (s *Service) Hide(secret string) {
	// Local servers take a dummy key such as "ollama", which is also a word that an answer may need.
	const shortest = 8
	if len(secret) >= shortest {
		s.secrets = append(s.secrets, secret)
	}
}

// Redact strikes the service's secrets from what it sent.
func (s *Service) Redact(text string) string {
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, dialect.MarkerMasked)
	}
	return text
}

// Endpoint appends to the base URL the part of path that it does not already end with.
func (s *Service) Endpoint(path string) string {
	target := *s.Base
	target.User, target.Path = nil, strings.TrimRight(target.Path, "/")
	for cut := len(path); cut > 0; cut = strings.LastIndexByte(path[:cut], '/') {
		if strings.HasSuffix(target.Path, path[:cut]) {
			path = path[cut:]
			break
		}
	}
	target.Path += path
	return target.String()
}

// Close ends the idle connections.
func (s *Service) Close() error {
	s.Transport.CloseIdleConnections()
	return nil
}

// Send POSTs the pieces of a body, or GETs if there are none, and returns a 2xx response. Its error is a *Failure.
func (s *Service) Send(ctx context.Context, endpoint string, header http.Header, body ...string) (*http.Response, error) {
	ctx, sent := WatchSending(ctx)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint, nil)
	if err != nil {
		return nil, Unreachable(err, false)
	}
	if request.Header = header; len(body) > 0 {
		post(request, body)
	}
	response, err := s.Transport.RoundTrip(request)
	if err != nil {
		return nil, Unreachable(err, sent.Load())
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, limits.BackendErrorBytes)) // The status says enough.
	return nil, Refusal(response.StatusCode, response.Header, s.Redact(string(data)))
}

// post joins a small body, which then goes in one write with the headers. A large one is not copied, since it
// would stay in memory for as long as its reply streams.
func post(request *http.Request, pieces []string) {
	for _, piece := range pieces {
		request.ContentLength += int64(len(piece))
	}
	const small = 16 << 10
	request.Method, request.GetBody = http.MethodPost, func() (io.ReadCloser, error) {
		if request.ContentLength <= small {
			return io.NopCloser(strings.NewReader(strings.Join(pieces, ""))), nil
		}
		readers := make([]io.Reader, len(pieces))
		for i, piece := range pieces {
			readers[i] = strings.NewReader(piece)
		}
		// The reader's WriteTo is hidden, since it allocates a buffer even at the end.
		return io.NopCloser(struct{ io.Reader }{io.MultiReader(readers...)}), nil
	}
	request.Body, _ = request.GetBody()
}

// Exchange POSTs body as JSON, or GETs if it is nil, and decodes the reply.
func (s *Service) Exchange(ctx context.Context, endpoint string, body, reply any) error {
	var payload []string
	if body != nil {
		payload = append(payload, string(task.Encode(body)))
	}
	response, err := s.Send(ctx, endpoint, s.Header, payload...)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, limits.BackendReplyBytes))
	if err != nil {
		return fmt.Errorf("reading the reply: %w", err)
	}
	if err := task.Decode(data, reply); err != nil {
		return ErrNotJSON
	}
	return nil
}

// ErrNotJSON is a 2xx reply that cannot be read.
var ErrNotJSON = errors.New("the reply is not the JSON that this type of backend sends")

// WatchSending notes when a request made with the context is written. It goes by the headers, since the
// end of the body can be reported after the provider has it.
func WatchSending(ctx context.Context) (context.Context, *atomic.Bool) {
	sent := new(atomic.Bool)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}), sent
}
