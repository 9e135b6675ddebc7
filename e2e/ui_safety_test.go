package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/lenscol/lenscol/internal/auth"
)

func jsonText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

type object = map[string]any

func textMessage(role, text string) object {
	return object{"role": role, "parts": []object{{"type": "text", "content": text}}}
}

// markedUp puts markup around a field's name. If a page ever took it for more than text, that page
// would have an element or an attribute called hostile.
func markedUp(field string) string {
	return `"'><hostile>` + field + `</hostile><script hostile>x()</script><b hostile=`
}

// sendMarkedUp sends a turn with markup in every field, and returns the names of those that a page must show.
func sendMarkedUp(t *testing.T, c *apiClient, turn int, remote string) (fields []string) {
	m := func(field string) string {
		fields = append(fields, field)
		return markedUp(field)
	}
	markdown := m("markdown") + "\n\n<img hostile src=" + remote + "/html>\n\n![remote](" + remote + "/markdown)\n\n" +
		"[run](javascript:x()) [own](/signout) ![svg](data:image/svg+xml;base64,PHN2Zy8+) [quote](<" + remote + `/"hostile=>)` +
		"\n\n```\" hostile=\"\n" + m("code") + "\n```\n\n| a |\n|:-:|\n| " + m("cell") + " |"
	prompt := []object{
		textMessage("system", m("system")), {"role": m("role"), "name": m("speaker"), "parts": []object{{"type": "text", "content": "x"}}},
		{"role": "user", "parts": []object{
			{"type": "text", "content": markdown},
			{"type": "uri", "modality": "image", "mime_type": m("mime"), "uri": remote + "/part"},
			{"type": "uri", "modality": "image", "uri": "javascript:x()"},
			{"type": "blob", "modality": "image", "mime_type": "image/svg+xml", "content": "PHN2Zy8+"},
			{"type": m("part type")},
		}},
	}
	reply := []object{{"role": "assistant", "finish_reason": markedUp("finish"), "parts": []object{
		{"type": "reasoning", "content": m("reasoning")}, {"type": "text", "content": m("reply")},
		{"type": "tool_call", "id": markedUp("call id"), "name": m("tool"), "arguments": object{m("argument"): []string{m("value")}}},
	}}}

	traces, logs, now := ptrace.NewTraces(), plog.NewLogs(), pcommon.NewTimestampFromTime(time.Now())
	resource := traces.ResourceSpans().AppendEmpty()
	require.NoError(t, resource.Resource().Attributes().FromRaw(object{"service.name": m("service"), m("resource key"): m("resource value")}))
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(m("scope"))
	traceID := pcommon.TraceID(bytesOfHex(turnNumbered(turn)))
	for i, attributes := range []object{
		{
			"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": m("agent"), "session.id": m("session"), "user.id": m("user"),
			"iris.thread.id": m("thread") + fmt.Sprint(turn), m("key"): []any{m("list value")},
		},
		{
			"gen_ai.operation.name": "retrieval", "gen_ai.data_source.id": m("source"), "gen_ai.retrieval.query.text": m("query"),
			"gen_ai.retrieval.documents": jsonText([]object{{"id": m("document id"), "content": m("document"), "score": 0.5}}),
		},
		{
			"gen_ai.operation.name": "chat", "gen_ai.request.model": m("model"), "gen_ai.provider.name": m("provider"), "gen_ai.usage.input_tokens": 9,
			"gen_ai.input.messages": jsonText(prompt), "gen_ai.output.messages": jsonText(reply),
			"gen_ai.tool.definitions": jsonText([]object{{"name": m("tool"), "description": m("description"), "parameters": object{m("schema"): 1}}}),
		},
		{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": m("tool"), "gen_ai.tool.call.result": m("result") + fmt.Sprint(turn)},
	} {
		span := scope.Spans().AppendEmpty()
		span.SetTraceID(traceID)
		span.SetSpanID(pcommon.SpanID{7: byte(i + 1)})
		span.SetParentSpanID(pcommon.SpanID{7: byte(min(i, 1))})
		span.SetName(m("name"))
		span.SetStartTimestamp(now + pcommon.Timestamp(i)*1e6)
		span.SetEndTimestamp(span.StartTimestamp() + 1e5)
		require.NoError(t, span.Attributes().FromRaw(attributes))
	}
	last := scope.Spans().At(3)
	last.Status().SetCode(ptrace.StatusCodeError)
	last.Status().SetMessage(m("status"))
	last.Links().AppendEmpty().Attributes().PutStr(m("link key"), m("link value"))
	event := last.Events().AppendEmpty()
	event.SetName(m("event"))
	event.Attributes().PutStr(m("event key"), m("event value"))
	c.sendTraces(traces)

	log := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	log.SetTraceID(traceID)
	log.SetSpanID(last.SpanID())
	log.SetEventName(m("log"))
	log.Body().SetStr(m("log body"))
	request, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	c.ingest("logs", otlpProtobuf, request)
	c.ok(http.MethodPost, c.v1+"/turns/"+turnNumbered(turn)+"/feedback", object{"name": m("score"), "value": m("label"), "comment": m("comment")})
	return fields
}

func uiMarkupStaysText(t *testing.T, b *browser, c *apiClient) {
	var fetched atomic.Int64
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer remote.Close()
	fields := sendMarkedUp(t, c, 1, remote.URL)
	sendMarkedUp(t, c, 2, remote.URL)
	c.ok(http.MethodPost, c.v1+"/keys", object{"name": markedUp("key name"), "scope": "read"})
	c.server.Do(http.MethodPost, c.server.Router+"/v1/tasks?wait=30", c.key,
		object{"task": "Summarize: " + markedUp("task"), "budget": object{"per_task_usd": 1, "per_day_usd": 1}})

	turn, session := "/turns/"+turnNumbered(1), url.QueryEscape(markedUp("session"))
	pages := []string{
		"/", "/sessions", "/turns", "/turns?q=hostile&sessionId=" + session, "/session?id=" + session, "/router",
		turn, turn + "?tab=context&find=" + session, turn + "?tab=feedback", turn + "?span=" + spanNumbered(4) + "&tab=events",
		"/compare?turn=" + turnNumbered(1) + "&turn=" + turnNumbered(2), "/settings", "/settings/keys", "/settings/prices", "/settings/erase?id=" + session,
	}
	for span := 1; span <= 4; span++ {
		pages = append(pages, turn+"?span="+spanNumbered(span))
	}
	var shown strings.Builder
	rendered := []string{turn, turn + "?tab=context", turn + "?span=" + spanNumbered(2)}
	for i, page := range slices.Concat(rendered, pages, []string{turn + "?tab=attributes&span=" + spanNumbered(4)}) {
		if b.open(page); i <= len(rendered) {
			b.setMarkdown(i < len(rendered))
			b.open(page)
		}
		b.unfold()
		const intruders = `hostile, [hostile], [style], style, body script, img, iframe, main a[href="/signout"], a:not([href^="/"], [href^="#"], [href^="http://"])`
		require.Empty(t, evaluate[[]string](b, `[...document.querySelectorAll(%s)].map(e => e.outerHTML)`, intruders), page)
		shown.WriteString(evaluate[string](b, `document.querySelector("main").textContent`))
	}
	for _, field := range append(fields, "key name", "task") {
		require.True(t, strings.Contains(shown.String(), markedUp(field)), "no page shows the %s as it was sent", field)
	}
	require.Zero(t, fetched.Load())

	// The policy is the second line of defence.
	evaluate[bool](b, `new Promise(done => Object.assign(new Image(), {onerror: () => done(true), src: %s}))`, remote.URL)
	evaluate[bool](b, `document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})), true`)
	require.False(t, evaluate[bool](b, `"ran" in window`))
	require.Zero(t, fetched.Load())
	var refusals []string
	c.server.Await(func() bool { refusals = append(refusals, b.takeLog()...); return len(refusals) >= 2 })
	require.Len(t, refusals, 2)
}

func uiAccess(t *testing.T, b *browser, c *apiClient) {
	c.send(chatTurn(1, "s", 0))
	turn := "/turns/" + turnNumbered(1)
	signIn := func(key string) {
		b.open("/signin?next=" + url.QueryEscape("//localhost:1/elsewhere"))
		b.fill("[name=key]", key)
		b.follow("button", "Sign in")
	}
	status := func(method, path string) int {
		defer b.expectStatus(http.StatusForbidden)
		return evaluate[int](b, `fetch(%s, {method: %s}).then(reply => reply.status)`, path, method)
	}

	jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{URLs: []string{b.base}})
	require.NoError(t, err)
	var session *network.Cookie
	for _, cookie := range jar.Cookies {
		if strings.HasSuffix(b.base, ":"+strings.TrimPrefix(cookie.Name, "lenscol")) {
			session = cookie
		}
	}
	require.True(t, session.HTTPOnly)
	require.Equal(t, network.CookieSameSiteLax, session.SameSite)
	require.NotContains(t, session.Value, c.key)

	// Another port is the same site, so its form is sent with the cookie.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><form method="post" action="%s/settings/erase?id=s"><button name="confirmed" value="on">Win</button></form>`, b.base)
	}))
	defer other.Close()
	b.open(other.URL)
	b.follow("button", "Win")
	b.sees("body", "another origin")
	c.session("s")
	b.open("/")
	b.takeLog() // the refusal, and the icon that Chromium asks of a page of JSON

	signIn(c.server.NewKey(auth.DefaultInstance, auth.Ingest))
	b.expectStatus(http.StatusUnauthorized)
	b.sees("[role=alert]", "may only send traces")

	signIn(c.server.NewKey(auth.DefaultInstance, auth.Read))
	require.Equal(t, "/", b.address())
	for _, page := range []string{"/", "/session?id=s", turn + "?tab=feedback", "/router", "/settings/storage"} {
		b.open(page)
		b.sees(".top", "read only")
		require.Empty(t, b.texts(`main form[method=post] :is(button, input):enabled, [href^="/settings/erase"], [href="/settings/keys"]`), page)
	}
	for _, path := range []string{"/demo", turn + "/feedback", "/router", "/settings/storage", "/settings/erase?id=s", "/settings/keys"} {
		require.Equal(t, http.StatusForbidden, status(http.MethodPost, path))
	}

	signIn(c.fresh(t).key)
	require.Equal(t, http.StatusForbidden, status(http.MethodGet, "/settings/keys"))
	b.open(turn)
	b.expectStatus(http.StatusNotFound)
}
