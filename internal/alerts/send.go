package alerts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/signature"
	"github.com/lenscol/lenscol/router/netguard"
)

const sendTimeout = 10 * time.Second

// send makes one try. Its error holds no more of the destination's URL than the host.
func (k *Keeper) send(ctx context.Context, d *Destination, n *notice) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	address, err := url.Parse(d.URL)
	if err != nil {
		return err
	}
	switch d.Kind {
	case Email:
		err = k.mail(ctx, address, d, n)
	case Slack:
		err = k.post(ctx, address, d, n, map[string]string{"text": slackText(n)})
	case Alertmanager:
		if !strings.HasSuffix(address.Path, "/api/v2/alerts") {
			address = address.JoinPath("/api/v2/alerts")
		}
		err = k.post(ctx, address, d, n, forAlertmanager(n))
	default:
		err = k.post(ctx, address, d, n, n)
	}
	if errors.Is(err, netguard.ErrRefused) {
		return errors.New(address.Hostname() + " " + notAllowed)
	}
	return err
}

// post follows no redirect.
func (k *Keeper) post(ctx context.Context, address *url.URL, d *Destination, n *notice, value any) error {
	body, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "lenscol")
	if password, has := address.User.Password(); has {
		request.SetBasicAuth(address.User.Username(), password)
	}
	if d.Secret != "" {
		if err := signature.Add(request.Header, d.Secret, n.ID, time.Now(), body); err != nil {
			return err
		}
	}
	response, err := k.Guard.Transport().RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered HTTP %d", address.Host, response.StatusCode)
	}
	return nil
}

// slackText escapes what Slack reads as a mention or a link.
func slackText(n *notice) string {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	return fmt.Sprintf("*%s*\n%s\n<%s|Open in lenscol>", escape(n.title()), escape(n.text()), escape(n.Link))
}

// forAlertmanager keeps the group's name out of the labels, which identify an alert and so must outlive an erasure.
func forAlertmanager(n *notice) any {
	// Without an end, Alertmanager would resolve it while this server restarts.
	ends := cmp.Or(n.ClearedAt, time.Now().Add(24*time.Hour))
	if n.State == Test {
		ends = time.Now().Add(5 * time.Minute)
	}
	labels := map[string]string{"alertname": n.Alert, "source": "lenscol", "lenscol_instance": n.Instance}
	if n.digest != "" {
		labels["group_id"] = n.digest
	}
	return []map[string]any{{
		"labels": labels, "annotations": map[string]string{"summary": n.Summary, "description": n.text(), "group": n.Group},
		"startsAt": n.FiredAt, "endsAt": ends, "generatorURL": n.Link,
	}}
}
