package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// guardedMailbox takes mail only over TLS, and from one who has signed in by its one mechanism.
type guardedMailbox struct {
	*received
	mechanism string
	signedIn  bool
	answers   []string
}

func (m *guardedMailbox) AuthMechanisms() []string { return []string{m.mechanism} }

func (m *guardedMailbox) signIn(_, user, password string) error {
	if m.signedIn = user == "ada@example.com" && password == "p/ss#1"; !m.signedIn {
		return smtp.ErrAuthFailed
	}
	return nil
}

func (m *guardedMailbox) Auth(mechanism string) (sasl.Server, error) {
	switch {
	case mechanism != m.mechanism:
		return nil, smtp.ErrAuthUnknownMechanism
	case mechanism == sasl.Login:
		return m, nil
	}
	return sasl.NewPlainServer(m.signIn), nil
}

// Next is the server's side of LOGIN.
func (m *guardedMailbox) Next(answer []byte) (challenge []byte, done bool, err error) {
	if m.answers = append(m.answers, string(answer)); len(m.answers) < 3 {
		return []byte([]string{"Username:", "Password:"}[len(m.answers)-1]), false, nil
	}
	return nil, true, m.signIn("", m.answers[1], m.answers[2])
}

func (m *guardedMailbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if !m.signedIn {
		return smtp.ErrAuthRequired
	} else if to == "gone@example.com" {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func TestMailWithTLSAndAPassword(t *testing.T) {
	if runtime.GOOS != "linux" {
		lenstest.Missing(t, "Linux, where SSL_CERT_FILE names whom to trust")
	}
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	trusted := writeTemp(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})))
	var mails received
	serve := func(scheme, mechanism string) (address string) {
		server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
			return &guardedMailbox{received: &mails, mechanism: mechanism}, nil
		}))
		listener := listenOnLoopback(t)
		if server.TLSConfig = (&tls.Config{Certificates: certified.TLS.Certificates}); scheme == "smtps" {
			listener = tls.NewListener(listener, server.TLSConfig)
		}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
		return listener.Addr().String()
	}
	s := lenstest.StartEnv(t, []string{"SSL_CERT_FILE=" + trusted}, "--allow-host", "127.0.0.1")
	c := newAPIClient(t, s, auth.DefaultInstance, s.Key)
	try := func(name, url, to string) (failure string) {
		c.ok(http.MethodPost, c.v1+"/destinations", `{"name":"`+name+`","kind":"email","url":"`+url+`","from":"lens@example.com","to":[`+to+`]}`)
		return gjson.GetBytes(c.ok(http.MethodPost, c.v1+"/destinations/"+name+"/test", nil), "error").Str
	}
	const ada, ops = "://ada%40example.com:p%2Fss%231@", `"ops@example.com"`
	for _, scheme := range []string{"smtp", "smtps"} {
		for _, mechanism := range []string{sasl.Plain, sasl.Login} {
			require.Empty(t, try(scheme+mechanism, scheme+ada+serve(scheme, mechanism), ops))
		}
	}
	require.Len(t, mails.list(), 4)
	address := serve("smtp", sasl.Plain)
	require.Contains(t, try("wrong", "smtp://ada:guess@"+address, ops), "Authentication failed")
	require.NotContains(t, string(c.ok(http.MethodGet, c.v1+"/destinations", nil))+s.Run("audit")+s.Output(), "guess")

	// One who has left is shown, and the others are told once.
	require.Contains(t, try("team", "smtp"+ada+address, `"gone@example.com",`+ops), "gone@example.com was refused")
	require.Equal(t, http.StatusOK, s.Do(http.MethodPost, s.OTLP+"/v1/traces", s.Key, failedTurns(1, 1, time.Now())).Status)
	c.ok(http.MethodPut, c.v1+"/alerts/failures", `{"metric":"failedTurns","above":0,"notify":["team"]}`)
	s.Await(func() bool {
		return gjson.GetBytes(c.ok(http.MethodGet, c.v1+"/alert-history", nil), "items.0.told.team").Exists()
	})
	require.Equal(t, []string{"[TEST] lenscol test", "[FIRING] failures"}, mails.list()[4:])

	s.Env = nil
	s.Restart()
	require.Contains(t, try("untrusted", "smtp"+ada+address, ops), "certificate")
}
