package langfusecopy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/base/limits"
	"github.com/lenscol/lenscol/internal/base/wait"
)

// The variables that hold a project's keys, as Langfuse's SDKs name them.
const (
	PublicKeyEnv = "LANGFUSE_PUBLIC_KEY"
	SecretKeyEnv = "LANGFUSE_SECRET_KEY"
)

const (
	firstPause = 250 * time.Millisecond
	// attempts is how often a request is sent to a server that fails. One that only asks to wait is waited for.
	attempts = 5
)

// Source is a project of a Langfuse server.
type Source struct {
	// URL has no path but that under which the server is served.
	URL                  string
	publicKey, secretKey string
	client               *http.Client
	// Waiting, if set, is told of each pause for a rate limit.
	Waiting func(time.Duration)
}

// NewSource takes any address on the server, and the keys from the environment.
func NewSource(address string) (*Source, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	s := &Source{
		publicKey: strings.TrimSpace(os.Getenv(PublicKeyEnv)), secretKey: strings.TrimSpace(os.Getenv(SecretKeyEnv)),
		client: &http.Client{Timeout: limits.LangfuseReplyTime, CheckRedirect: stayOnHost},
	}
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, errors.New("--from-langfuse takes an address such as https://cloud.langfuse.com")
	case parsed.User != nil || s.publicKey == "" || s.secretKey == "":
		return nil, fmt.Errorf("put the project's keys in %s and %s, and only there", PublicKeyEnv, SecretKeyEnv)
	}
	base, _, _ := strings.Cut(parsed.EscapedPath(), "/api/public")
	base, _, _ = strings.Cut(base, "/project/")
	s.URL = parsed.Scheme + "://" + parsed.Host + strings.TrimRight(base, "/")
	return s, nil
}

var errRedirect = errors.New("the redirect is not followed")

func stayOnHost(next *http.Request, before []*http.Request) error {
	if first := before[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(before) > 5 {
		return fmt.Errorf("it points to %s://%s, and %w", next.URL.Scheme, next.URL.Host, errRedirect)
	}
	return nil
}

// statusError is a reply that is not a success.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%.300s (HTTP %d)", cmp.Or(e.message, http.StatusText(e.status)), e.status)
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}

// isAbsent reports a thing that was deleted, or a route that this version of Langfuse does not have.
func isAbsent(err error) bool {
	return statusOf(err) == http.StatusNotFound || statusOf(err) == http.StatusGone
}

var (
	errTooLarge = fmt.Errorf("the reply is larger than %d MiB", limits.ImportPieceBytes>>20)
	errNotJSON  = errors.New("the reply is not JSON")
)

// get returns the JSON of a route under /api/public.
func (s *Source) get(ctx context.Context, route string, params url.Values) (gjson.Result, error) {
	address := s.URL + "/api/public" + route
	body, err := s.fetch(ctx, strings.TrimSuffix(address+"?"+params.Encode(), "?"), true)
	if err == nil && !gjson.ValidBytes(body) {
		err = errNotJSON
	}
	if err != nil {
		return gjson.Result{}, fmt.Errorf("%s: %w", address, err)
	}
	return gjson.ParseBytes(body), nil
}

// fetch waits out rate limits, and tries again after what may be a passing failure.
func (s *Source) fetch(ctx context.Context, address string, withKeys bool) ([]byte, error) {
	giveUp := time.Now().Add(limits.LangfusePatience)
	for failures, pause := 0, firstPause; ; pause = min(2*pause, time.Minute) {
		body, retryAfter, err := s.fetchOnce(ctx, address, withKeys)
		delay := max(pause, retryAfter)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case statusOf(err) == http.StatusTooManyRequests:
			if time.Until(giveUp) < delay {
				return nil, fmt.Errorf("the rate limit lasts for more than %.0f minutes: %w", limits.LangfusePatience.Minutes(), err)
			}
			if s.Waiting != nil {
				s.Waiting(delay)
			}
		default:
			if failures++; !mayPass(err) || failures == attempts || time.Until(giveUp) < delay {
				return body, err
			}
		}
		if err := wait.For(ctx, delay); err != nil {
			return nil, err
		}
	}
}

func mayPass(err error) bool {
	if status := statusOf(err); status != 0 {
		return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !untrusted && !errors.Is(err, errRedirect) && !errors.Is(err, errTooLarge) && !errors.Is(err, http.ErrSchemeMismatch)
}

func (s *Source) fetchOnce(ctx context.Context, address string, withKeys bool) (body []byte, retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, 0, errors.New("the address is not valid")
	}
	if withKeys {
		request.SetBasicAuth(s.publicKey, s.secretKey)
	}
	reply, err := s.client.Do(request)
	if err != nil {
		return nil, 0, errors.Unwrap(err) // without the address, which for media is a secret
	}
	defer reply.Body.Close()
	switch body, err = io.ReadAll(io.LimitReader(reply.Body, limits.ImportPieceBytes+1)); {
	case err != nil:
		return nil, 0, err
	case len(body) > limits.ImportPieceBytes:
		return nil, 0, errTooLarge
	case reply.StatusCode != http.StatusOK:
		return nil, wait.RetryAfter(reply.Header), &statusError{reply.StatusCode, gjson.GetBytes(body, "message").Str}
	}
	return body, 0, nil
}
