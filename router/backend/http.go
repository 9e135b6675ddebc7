package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/router/task"
)

// service is a provider's HTTP API. It follows no redirect, which could carry a key or a private task elsewhere.
type service struct {
	base      *url.URL
	header    http.Header
	transport *http.Transport
}

func newService(base *url.URL, private bool) *service {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 256
	if private {
		transport.Proxy = nil
	}
	// SearXNG's limiter takes Go's default agent for a bot.
	header := http.Header{"User-Agent": {"lenscol-router"}, "Accept": {"application/json"}, "Content-Type": {"application/json"}}
	if password, ok := base.User.Password(); ok {
		(&http.Request{Header: header}).SetBasicAuth(base.User.Username(), password)
	}
	return &service{base: base, header: header, transport: transport}
}

// endpoint appends to the base URL the part of path that it does not already end with.
func (s *service) endpoint(path string) string {
	target := *s.base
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

func withQuery(endpoint string, query url.Values) string {
	if strings.Contains(endpoint, "?") {
		return endpoint + "&" + query.Encode()
	}
	return endpoint + "?" + query.Encode()
}

func (s *service) setKey(header, prefix, key string) {
	if key != "" {
		s.header.Set(header, prefix+key)
	}
}

func (s *service) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

// exchange POSTs body as JSON, or GETs if it is nil, and decodes a 2xx reply.
func (s *service) exchange(ctx context.Context, endpoint string, body, reply any) error {
	method, payload := http.MethodGet, io.Reader(nil)
	if body != nil {
		method, payload = http.MethodPost, bytes.NewReader(task.Encode(body))
	}
	ctx, sent := watchSending(ctx)
	request, err := http.NewRequestWithContext(ctx, method, endpoint, payload)
	if err != nil {
		return err
	}
	request.Header = s.header
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return unreachable(err, sent.Load())
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, limits.BackendReplyBytes))
	if response.StatusCode/100 != 2 {
		return refusal(response, data)
	}
	if err != nil {
		return fmt.Errorf("reading the reply: %w", err)
	}
	if err := task.Decode(data, reply); err != nil {
		return errors.New("the reply is not the JSON that this type of backend sends")
	}
	return nil
}

// watchSending notes when a request made with the context is written. It goes by the headers, since the
// end of the body can be reported after the provider has it.
func watchSending(ctx context.Context) (context.Context, *atomic.Bool) {
	sent := new(atomic.Bool)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}), sent
}

// unreachable is a failed round trip. Only a request that was never sent is surely unbilled.
func unreachable(err error, sent bool) *Failure {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		// The URL may hold a key.
		err = urlErr.Err
	}
	return &Failure{Status: task.Unavailable, Detail: err.Error(), Billed: sent}
}

// refusal sorts an HTTP error into those worth a retry and the rest.
func refusal(response *http.Response, body []byte) *Failure {
	code := response.StatusCode
	failure := &Failure{Status: task.Refused, HTTPStatus: code, Detail: "HTTP " + strconv.Itoa(code), RetryAfter: retryAfter(response.Header)}
	message := errorMessage(body)
	const cloudflareTimeout = 524
	switch {
	case code == http.StatusUnauthorized:
		// Providers quote parts of a wrong key.
		message = "the backend's key is missing or wrong"
	case code == http.StatusTooManyRequests && (bytes.Contains(body, []byte("insufficient_quota")) || bytes.Contains(body, []byte("credit_balance"))):
	case code == http.StatusGatewayTimeout, code == cloudflareTimeout:
		// The model behind the gateway may have run to the end.
		failure.Status, failure.Billed = task.Unavailable, true
	case code == http.StatusRequestTimeout, code == http.StatusConflict, code == http.StatusTooManyRequests, code >= 500:
		failure.Status = task.Unavailable
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		failure.TaskFault = true
	}
	if response.Header.Get("X-Should-Retry") == "false" {
		failure.Status = task.Refused
	}
	if message != "" {
		failure.Detail += ": " + message
	}
	return failure
}

// errorMessage finds the text of an error, wherever the provider puts it.
func errorMessage(body []byte) string {
	for _, result := range gjson.GetManyBytes(body, "error.message", "error.detail", "detail.error", "error", "message", "detail") {
		if result.Type == gjson.String {
			return result.Str
		}
	}
	return ""
}

func retryAfter(header http.Header) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return wait
	}
	if wait, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil {
		return wait
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return 0
}
