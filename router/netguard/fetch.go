package netguard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/html/charset"

	"github.com/lenscol/lenscol/internal/base/limits"
)

const (
	fetchTimeout = 30 * time.Second
	maxRedirects = 5
)

// Fetch returns the text at a URL. With allowedOnly, even a public host must have been allowed by
// name or range, because asking for an address already tells that host something.
func (g *Guard) Fetch(ctx context.Context, url string, allowedOnly bool) (string, error) {
	check := func(request *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		if allowedOnly && !g.Allows(request.URL.Hostname()) {
			return errors.New("a private task fetches only from the router's allow_hosts")
		}
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if err := check(request, nil); err != nil {
		return "", err
	}
	request.Header.Set("User-Agent", "lenscol-router")
	response, err := (&http.Client{Transport: g.transport, CheckRedirect: check, Timeout: fetchTimeout}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the page answered HTTP %d", response.StatusCode)
	}
	contentType := response.Header.Get("Content-Type")
	if kind, _, _ := mime.ParseMediaType(contentType); kind != "" && !strings.HasPrefix(kind, "text/") && !strings.HasSuffix(kind, "json") && !strings.HasSuffix(kind, "xml") {
		return "", fmt.Errorf("the page is %s, not text", kind)
	}
	text, err := charset.NewReader(http.MaxBytesReader(nil, response.Body, limits.BackendReplyBytes), contentType)
	if err != nil {
		return "", fmt.Errorf("reading the page: %w", err)
	}
	page, err := io.ReadAll(text)
	if err != nil {
		return "", fmt.Errorf("reading the page: %w", err)
	}
	return string(page), nil
}
