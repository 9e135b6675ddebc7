package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
)

// sendsThrice sends a form twice at once, as a double click that the script did not catch would, and then as a visitor does.
func (b *browser) sendsThrice(button string) {
	b.t.Helper()
	evaluate[bool](b, `{
		const form = [...document.querySelectorAll("button")].find(e => e.textContent.includes(%s)).form;
		form.addEventListener("submit", async event => {
			event.preventDefault();
			const send = () => fetch(form.getAttribute("action"), {method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual"});
			await Promise.all([send(), send()]);
			form.submit();
		});
		true;
	}`, button)
	b.follow("button", button)
}

func (b *browser) value(selector string) string {
	return evaluate[string](b, `document.querySelector(%s).value`, selector)
}

func uiForms(t *testing.T, b *browser, c *apiClient) {
	keys := func() int { return len(getAs[struct{ Items []auth.Key }](c, c.v1+"/keys").Items) }
	long := strings.Repeat("the production agent of the warehouse ", 4)
	b.open("/settings/keys")
	b.fill("[name=name]", long+"in Oslo")
	b.sendsThrice("Make the key")
	c.withKey(b.texts("#secret .plain")[0]).ok(http.MethodGet, "/api/v1/key", nil)
	b.navigates(func() { b.do(chromedp.Reload()) })
	require.Empty(t, b.texts("#secret"))
	require.Equal(t, 1, keys())
	require.True(t, evaluate[bool](b, `[...document.querySelectorAll(".rows td")].every(cell => cell.scrollWidth <= cell.clientWidth)`), "a name is cut")
	b.click("summary", "Revoke")
	b.sees(".menu-form", "in Oslo")

	b.open("/settings/keys")
	b.fill("[name=name]", long+"in Oslo")
	b.follow("button", "Make the key")
	require.Equal(t, 2, keys(), "the same words on a new page are a new request")

	b.fill("[name=name]", long+long)
	b.choose("[name=scope]", string(auth.Read))
	b.follow("button", "Make the key")
	b.expectStatus(http.StatusBadRequest)
	require.Equal(t, []string{long + long, "read"}, []string{b.value("[name=name]"), b.value("[name=scope]")})

	b.open("/router")
	b.fill("[name=task]", "Summarize: It rained. It stopped.")
	_, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, struct{}{})
	require.NoError(t, err)
	b.follow("button", "Run the task")
	b.fill("[name=key]", c.key)
	b.follow("button", "Sign in")
	require.Equal(t, "Summarize: It rained. It stopped.", b.value("[name=task]"), "signing in again keeps what was typed")
	b.sendsThrice("Run the task")
	b.open("/router")
	require.Len(t, b.texts("[data-row]"), 1)
	require.Empty(t, b.value("[name=task]"))

	c.send(chatTurn(1, "gone", 0))
	b.open("/settings/erase?id=gone")
	b.click("[name=confirmed]", "")
	b.sendsThrice("Erase for good")
	b.sees("main", "Erased 1 turn.")

	b.open("/turns?q=%3F&minCostUsd=much")
	b.sees("[role=alert]", "“Search” must hold a word", "“Min. cost ($)” must be a number")
}
