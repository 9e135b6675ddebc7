package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

func (c *apiClient) alertRequests() []apiRequest {
	const rule = `{"metric":"turns","groupBy":"user","window":"1h","above":0}`
	// The name is the machine's own, so the guard refuses it without a connection.
	c.ok(http.MethodPost, c.v1+"/destinations", `{"name":"chat","kind":"slack","url":"https://localhost/hook"}`)
	return []apiRequest{
		{auth.Full, http.MethodPut, c.v1 + "/alerts/busy", rule},
		{auth.Read, http.MethodGet, c.v1 + "/alerts", nil},
		{auth.Read, http.MethodGet, c.v1 + "/alerts/busy", nil},
		{auth.Full, http.MethodPut, c.v1 + "/alerts/busy/silence", `{"for":"2h"}`},
		{auth.Full, http.MethodDelete, c.v1 + "/alerts/busy/silence", nil},
		{auth.Read, http.MethodPost, c.v1 + "/alert-backtest", rule},
		{auth.Read, http.MethodGet, c.v1 + "/alert-history?alert=busy", nil},
		{auth.Full, http.MethodPost, c.v1 + "/alerts", `{"name":"made","noData":true}`},
		{auth.Full, http.MethodDelete, c.v1 + "/alerts/made", nil},
		{auth.Full, http.MethodPost, c.v1 + "/destinations/chat/test", nil},
		{auth.Read, http.MethodGet, c.v1 + "/destinations", nil},
		{auth.Full, http.MethodPost, c.v1 + "/destinations", madeDestination},
		{auth.Full, http.MethodDelete, c.v1 + "/destinations/made", nil},
	}
}

const madeDestination = `{"name":"made","kind":"webhook","url":"https://localhost/hook"}`

// readyAlerts lets a request that adds or deletes succeed again.
func (c *apiClient) readyAlerts(r apiRequest) {
	for path, body := range map[string]string{c.v1 + "/alerts": `{"name":"made","noData":true}`, c.v1 + "/destinations": madeDestination} {
		if r.method == http.MethodPost && r.target == path {
			c.server.Do(http.MethodDelete, c.server.API+path+"/made", c.key, nil)
		} else if r.target == path+"/made" {
			c.server.Do(http.MethodPost, c.server.API+path, c.key, body)
		}
	}
}

// received keeps the subjects of e-mails and the bodies of requests.
type received struct {
	mu  sync.Mutex
	all []string
}

func (r *received) add(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, text)
}

func (r *received) list() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.all)
}

func (r *received) Mail(string, *smtp.MailOptions) error { return nil }
func (r *received) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (r *received) Reset()                               {}
func (r *received) Logout() error                        { return nil }
func (r *received) Data(data io.Reader) error {
	message, err := mail.ReadMessage(data)
	if err == nil {
		r.add(message.Header.Get("Subject"))
	}
	return err
}

func (r *received) serveHTTP(t *testing.T, path string) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.add(gjson.GetBytes(body, path).String())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func listenOnLoopback(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

// startAlertmanager runs one that passes each change on to a webhook at once.
func startAlertmanager(t *testing.T, webhook string) string {
	program, dir, address := lenstest.NeedProgram(t, "prometheus-alertmanager", "alertmanager"), t.TempDir(), lenstest.FreeAddress(t)
	config := fmt.Sprintf("route: {receiver: r, group_wait: 0s, group_interval: 1s}\nreceivers: [{name: r, webhook_configs: [{url: %q}]}]\n", webhook)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600))
	lenstest.Launch(t, nil, program, "--config.file", filepath.Join(dir, "config.yml"), "--storage.path", dir,
		"--web.listen-address", address, "--cluster.listen-address=").Await(func() bool {
		status, _ := attempt(t.Context(), http.MethodGet, "http://"+address+"/-/ready", "", nil)
		return status == http.StatusOK
	})
	return "http://" + address
}

func failedTurns(first, count int, at time.Time) string {
	spans := make([]string, count)
	for i := range spans {
		spans[i] = fmt.Sprintf(`{"traceId":"%032x","spanId":"0000000000000001","name":"chat","startTimeUnixNano":"%d","endTimeUnixNano":"%[2]d","status":{"code":2},
			"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}}]}`, first+i, at.UnixNano())
	}
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`
}

func TestAnAlertFiresOnceAndClearsOnceAcrossKills(t *testing.T) {
	t.Parallel()
	t.Run("Badger", func(t *testing.T) {
		t.Parallel()
		fireAndClear(t, lenstest.Start(t, "--allow-host", "127.0.0.1"))
	})
	t.Run("two processes on MongoDB", func(t *testing.T) {
		t.Parallel()
		uri := startMongoDB(t, 1).URI("alerts")
		first := serveMongoDB(t, uri, "--allow-host", "127.0.0.1")
		serveMongoDB(t, uri, "--allow-host", "127.0.0.1", "--public-url", first.API)
		fireAndClear(t, first)
	})
}

func fireAndClear(t *testing.T, s *lenstest.Server) {
	var mails, pages, chat received
	listener := listenOnLoopback(t)
	mailServer := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mails, nil }))
	go func() { _ = mailServer.Serve(listener) }()
	t.Cleanup(func() { _ = mailServer.Close() })
	alertmanager := startAlertmanager(t, pages.serveHTTP(t, "status"))

	c := newAPIClient(t, s, auth.DefaultInstance, s.Key)
	for _, destination := range []string{
		`{"name":"mail","kind":"email","url":"smtp://` + listener.Addr().String() + `","from":"lens@example.com","to":["Ops <ops@example.com>"]}`,
		`{"name":"pager","kind":"alertmanager","url":"` + alertmanager + `"}`,
		`{"name":"chat","kind":"slack","url":"` + chat.serveHTTP(t, "text") + `"}`,
	} {
		c.ok(http.MethodPost, c.v1+"/destinations", destination)
	}
	c.ok(http.MethodPost, c.v1+"/alerts", `{"name":"failures","metric":"failedTurns","window":"1m","above":3}`)
	awaitTold := func(state string) {
		s.Await(func() bool {
			told := gjson.GetBytes(c.ok(http.MethodGet, c.v1+"/alert-history", nil), "items.0.told|@values").Array()
			return len(told) == 3 && !slices.ContainsFunc(told, func(got gjson.Result) bool { return got.String() != state })
		})
	}
	began := time.Now().Add(-40 * time.Second)
	require.Equal(t, http.StatusOK, s.Do(http.MethodPost, s.OTLP+"/v1/traces", s.Key, failedTurns(1, 4, began)).Status)
	awaitTold("firing")
	require.Equal(t, "firing", gjson.GetBytes(c.ok(http.MethodGet, c.v1+"/alerts", nil), "items.0.state").String())
	for tool, want := range map[string]string{
		`"list_alerts","arguments":{}`: "alerts.0.firing.0.value", `"get_alert_history","arguments":{"alert":"failures"}`: "items.0.value",
		`"backtest_alert","arguments":{"metric":"failedTurns","window":"1d","above":0}`: "items.0.value",
	} {
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":` + tool + `}}`
		reply := s.Do(http.MethodPost, s.API+"/mcp", s.Key, call, "Accept", "application/json, text/event-stream").Body
		require.EqualValues(t, 4, gjson.GetBytes(reply, "result.content.0.text|@fromstr|"+want).Int(), "%s", reply)
	}
	s.Restart()
	require.Equal(t, http.StatusOK, s.Do(http.MethodPost, s.OTLP+"/v1/traces", s.Key, failedTurns(5, 4, began)).Status)
	s.Restart()
	awaitTold("cleared")
	s.Await(func() bool { return len(pages.list()) >= 2 })

	require.Equal(t, []string{"[FIRING] failures", "[CLEARED] failures"}, mails.list())
	require.Equal(t, []string{"firing", "resolved"}, pages.list())
	require.Len(t, chat.list(), 2)
	require.Contains(t, chat.list()[0], "Failed turns above 3 in 1m: 4\n<"+s.API+"/turns?")
}

func uiAlerts(t *testing.T, b *browser, c *apiClient) {
	var notices received
	require.Equal(t, http.StatusOK, c.server.Do(http.MethodPost, c.server.OTLP+"/v1/traces", c.key, failedTurns(1, 4, time.Now().Add(-time.Minute))).Status)
	b.open("/alerts/destinations")
	b.fill("[name=name]", "on <call>")
	b.choose("[name=kind]", "webhook")
	b.fill("[name=url]", notices.serveHTTP(t, "state"))
	b.follow("button", "Add it")
	b.sees("#secret", "whsec_")
	b.follow("button", "Send a test")
	b.sees("[data-destination]", "on <call>", "Last delivered")
	b.audit()

	b.open("/?outcome=FAILED")
	b.follow("a[aria-label='Make an alert on Turns']", "")
	b.fill("[name=name]", "failures")
	b.fill("[name=bound]", "3")
	b.fill("[name=window]", "1h")
	b.follow("button", "See when it would have fired")
	b.sees("#backtest", "fired 1 time")
	b.audit()
	b.follow("button", "Save the alert")
	c.server.Await(func() bool { return len(notices.list()) == 2 })
	require.Equal(t, []string{"test", "firing"}, notices.list())
	b.open("/alerts")
	b.follow("button", "Silence for an hour")
	b.sees("[data-alert]", "Firing", "Silenced until", "outcome=FAILED")
	b.audit()
	b.follow("[data-alert] p a", "Failed turns above 3")
	require.Contains(t, b.address(), "/turns?")
}
