package alerts

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/mail"
	"net/smtp"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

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
		if err := sign(request.Header, d.Secret, n.ID, body); err != nil {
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

func sign(header http.Header, secret, id string, body []byte) error {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return err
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

func (k *Keeper) mail(ctx context.Context, server *url.URL, d *Destination, n *notice) error {
	from, badFrom := mail.ParseAddress(d.From)
	to, badTo := mail.ParseAddressList(strings.Join(d.To, ","))
	if err := cmp.Or(badFrom, badTo); err != nil {
		return err
	}
	host, port := server.Hostname(), cmp.Or(server.Port(), map[string]string{"smtp": "587", "smtps": "465"}[server.Scheme])
	conn, err := k.Guard.Transport().DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	client, err := greet(conn, server)
	if err == nil {
		err = client.Mail(from.Address)
	}
	for i := 0; i < len(to) && err == nil; i++ {
		err = client.Rcpt(to[i].Address)
	}
	if err != nil {
		return err
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	_, err = data.Write(message(from, to, n))
	if err = cmp.Or(err, data.Close()); err == nil {
		_ = client.Quit() // the message has been taken
	}
	return err
}

// greet encrypts wherever the server can, and signs in. net/smtp sends no password in the clear, but to localhost.
func greet(conn net.Conn, server *url.URL) (*smtp.Client, error) {
	secure := &tls.Config{ServerName: server.Hostname(), MinVersion: tls.VersionTLS12}
	if server.Scheme == "smtps" {
		conn = tls.Client(conn, secure)
	}
	client, err := smtp.NewClient(conn, server.Hostname())
	if err != nil {
		return nil, err
	}
	if offered, _ := client.Extension("STARTTLS"); offered {
		err = client.StartTLS(secure)
	}
	if password, has := server.User.Password(); has && err == nil {
		err = client.Auth(smtp.PlainAuth("", server.User.Username(), password, server.Hostname()))
	}
	return client, err
}

func message(from *mail.Address, to []*mail.Address, n *notice) []byte {
	recipients := make([]string, len(to))
	for i, address := range to {
		recipients[i] = address.String()
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, "From: %s\r\nTo: %s\r\nSubject: %s\r\nDate: %s\r\nMessage-ID: <%s@lenscol>\r\n",
		from, strings.Join(recipients, ",\r\n "), mime.QEncoding.Encode("utf-8", n.title()), time.Now().Format(time.RFC1123Z), n.ID)
	text.WriteString("MIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n")
	body := quotedprintable.NewWriter(&text)
	fmt.Fprintf(body, "%s\n\n%s\n", n.text(), n.Link)
	_ = body.Close() // it writes to memory
	return text.Bytes()
}
