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
	"net/mail"
	"net/smtp"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"time"
)

var errSomeRefused = errors.New("the others got the notice")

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
	client, err := greet(conn, server, domainOf(from))
	if err == nil {
		err = client.Mail(from.Address)
	}
	if err != nil {
		return err
	}
	var refusals []error
	for _, address := range to {
		err := client.Rcpt(address.Address)
		// One who has left the team must not keep the notice from the rest. A passing refusal is worth another try.
		if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code >= 500 {
			refusals = append(refusals, fmt.Errorf("%s was refused: %w", address.Address, err))
		} else if err != nil {
			return err
		}
	}
	if len(refusals) == len(to) {
		return refusals[0]
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	_, err = data.Write(message(from, to, n))
	if err = cmp.Or(err, data.Close()); err != nil {
		return err
	}
	if _ = client.Quit(); refusals != nil { // the message has been taken, however that goes
		return fmt.Errorf("%w; %w", refusals[0], errSomeRefused)
	}
	return nil
}

func domainOf(a *mail.Address) string { return a.Address[strings.LastIndexByte(a.Address, '@')+1:] }

// greet encrypts wherever the server can, and signs in.
func greet(conn net.Conn, server *url.URL, ownName string) (*smtp.Client, error) {
	secure := &tls.Config{ServerName: server.Hostname(), MinVersion: tls.VersionTLS12}
	if server.Scheme == "smtps" {
		conn = tls.Client(conn, secure)
	}
	client, err := smtp.NewClient(conn, server.Hostname())
	if err == nil {
		err = client.Hello(ownName)
	}
	if err != nil {
		return nil, err
	}
	if offered, _ := client.Extension("STARTTLS"); offered {
		err = client.StartTLS(secure)
	}
	if password, has := server.User.Password(); has && err == nil {
		user := server.User.Username()
		err = client.Auth(&plainOrLogin{Auth: smtp.PlainAuth("", user, password, server.Hostname()), answers: []string{user, password}})
	}
	return client, err
}

// plainOrLogin signs in with PLAIN, which sends no password in the clear but to localhost. Under the same rule it
// uses LOGIN where only that is offered, as by Microsoft's servers.
type plainOrLogin struct {
	smtp.Auth
	answers []string
}

func (a *plainOrLogin) Start(server *smtp.ServerInfo) (string, []byte, error) {
	mechanism, first, err := a.Auth.Start(server)
	if err == nil && !slices.Contains(server.Auth, mechanism) && slices.Contains(server.Auth, "LOGIN") {
		return "LOGIN", nil, nil
	}
	a.answers = nil
	return mechanism, first, err
}

func (a *plainOrLogin) Next(challenge []byte, more bool) ([]byte, error) {
	if !more || len(a.answers) == 0 {
		return a.Auth.Next(challenge, more)
	}
	answer := a.answers[0]
	a.answers = a.answers[1:]
	return []byte(answer), nil
}

func message(from *mail.Address, to []*mail.Address, n *notice) []byte {
	recipients := make([]string, len(to))
	for i, address := range to {
		recipients[i] = address.String()
	}
	// A line has at most 998 bytes, and a letter may take twelve.
	subject := strings.ReplaceAll(mime.QEncoding.Encode("utf-8", n.title()), "?= =?", "?=\r\n =?")
	var text bytes.Buffer
	fmt.Fprintf(&text, "From: %s\r\nTo: %s\r\nSubject: %s\r\nDate: %s\r\nMessage-ID: <%s@%s>\r\n",
		from, strings.Join(recipients, ",\r\n "), subject, time.Now().Format(time.RFC1123Z), n.ID, domainOf(from))
	text.WriteString("MIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n")
	body := quotedprintable.NewWriter(&text)
	fmt.Fprintf(body, "%s\n\n%s\n", n.text(), n.Link)
	_ = body.Close() // it writes to memory
	return text.Bytes()
}
