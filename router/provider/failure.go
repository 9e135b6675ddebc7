package provider

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/lenscol/lenscol/internal/base/wait"
	"github.com/lenscol/lenscol/router/task"
)

// Failure is a call that gave no reply.
type Failure struct {
	Status task.Status
	Detail string
	// HTTPStatus is 0 if no response came. Body is the provider's own error.
	HTTPStatus int
	Body       string
	RetryAfter time.Duration
	// Billed is set when the provider may have done the work.
	Billed bool
	// RequestFault is set when the request was the cause, which says nothing of the backend's health.
	RequestFault bool
	// AccountFault is set when the backend's key or credit was the cause, so that every call will fail.
	AccountFault bool
}

func (f *Failure) Error() string { return f.Detail }

// Backoff is how long to leave a backend alone after a passing failure of the nth attempt.
func (f *Failure) Backoff(attempt int) time.Duration {
	const first = 200 * time.Millisecond
	backoff := first << min(attempt-1, 3)
	return max(min(f.RetryAfter, time.Hour), backoff+rand.N(backoff))
}

// Log tells the operator of a failure that is theirs to mend. A provider's words may quote the prompt, and are left out.
func (f *Failure) Log(logger *zap.Logger, backend string) {
	switch {
	case f.AccountFault:
		logger.Warn("A backend's key is wrong or its account has no credit, so it is rested", zap.String("backend", backend), zap.Int("status", f.HTTPStatus))
	case f.Status == task.Refused && !f.RequestFault:
		logger.Warn("A backend refused a call", zap.String("backend", backend), zap.Int("status", f.HTTPStatus))
	}
}

// Unreachable is a failed round trip. Only a request that was never sent is surely unbilled.
func Unreachable(err error, sent bool) *Failure {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		// The URL may hold a key.
		err = urlErr.Err
	}
	return &Failure{Status: task.Unavailable, Detail: err.Error(), Billed: sent}
}

// Providers report an empty account or a wrong key under 400 and 429 too.
var (
	noCredit = regexp.MustCompile(`(?i)insufficient_quota|credit.balance|specified (?:workspace )?API usage limits|billing_error|billing_hard_limit`)
	wrongKey = regexp.MustCompile(`API_KEY_INVALID|API key not valid|valid API key|Incorrect API key`)
)

// Refusal sorts an HTTP error into those worth a retry and the rest.
func Refusal(code int, header http.Header, body string) *Failure {
	failure := &Failure{Status: task.Refused, HTTPStatus: code, Body: body, Detail: "HTTP " + strconv.Itoa(code), RetryAfter: wait.RetryAfter(header)}
	message := ErrorMessage(body)
	const cloudflareTimeout = 524
	switch {
	case code == http.StatusUnauthorized, code == http.StatusBadRequest && wrongKey.MatchString(body):
		// Providers quote parts of a wrong key.
		message, failure.Body, failure.AccountFault = "the backend's key is missing or wrong", "", true
	case code == http.StatusPaymentRequired, code < 500 && noCredit.MatchString(body):
		failure.AccountFault = true
	case code == http.StatusGatewayTimeout, code == cloudflareTimeout:
		// The model behind the gateway may have run to the end.
		failure.Status, failure.Billed = task.Unavailable, true
	case code == http.StatusRequestTimeout, code == http.StatusConflict, code == http.StatusTooManyRequests, code >= 500:
		failure.Status = task.Unavailable
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		failure.RequestFault = true
	}
	if header.Get("X-Should-Retry") == "false" {
		failure.Status = task.Refused
	}
	if message != "" {
		failure.Detail += ": " + message
	}
	return failure
}

// errorStatuses gives the status that a type of error has when it comes as an HTTP error.
var errorStatuses = map[string]int{
	"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402, "permission_error": 403, "not_found_error": 404,
	"request_too_large": 413, "rate_limit_error": 429, "rate_limit_exceeded": 429, "overloaded_error": 529,
}

// Reported is an error that came in the body of a 200, as OpenRouter's do, or as an event of a stream.
func Reported(body string) *Failure {
	code := http.StatusBadGateway
	for _, said := range gjson.GetMany(body, "error.type", "code", "error.code") {
		if said.Int() >= 400 && said.Int() < 600 {
			code = int(said.Int())
		} else if known := errorStatuses[said.Str]; known != 0 {
			code = known
		}
	}
	return Refusal(code, nil, body)
}

// ErrorMessage finds the text of an error, wherever the provider puts it. Gemini sends a list of one.
func ErrorMessage(body string) string {
	for _, result := range gjson.GetMany(body, "error.message", "0.error.message", "error.detail", "detail.error", "error", "message", "detail", "detail.0.msg") {
		if result.Type == gjson.String {
			return result.Str
		}
	}
	return ""
}
