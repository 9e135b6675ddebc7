package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/lenstest"
)

// browser is one tab of headless Chromium. Anything that a page logs as an error fails the test.
type browser struct {
	t    testing.TB
	ctx  context.Context
	base string
	// serve starts a server for a subtest, and returns the URL that the browser reaches it at.
	serve       func(t *testing.T, args ...string) (*lenstest.Server, string)
	skipsAudits bool

	mu     sync.Mutex
	logged []string
}

func newBrowser(t testing.TB) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(lenstest.NeedChromium(t)),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("lang", "en-US"), chromedp.WindowSize(1440, 900),
		chromedp.WSURLReadTimeout(lenstest.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		closeTab()
		release()
	})
	b := &browser{t: t, ctx: ctx, serve: func(t *testing.T, args ...string) (*lenstest.Server, string) {
		server := lenstest.Start(t, args...)
		return server, server.API
	}}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil && (message.Type == "error" || message.Type == "warning" || message.IsException()) {
				b.mu.Lock()
				b.logged = append(b.logged, message.String()+" "+message.URL)
				b.mu.Unlock()
			}
		}
	}()
	return b
}

// run gives a subtest the tab, with a server of its own.
func (b *browser) run(t *testing.T, name string, test func(*testing.T, *browser, *apiClient), args ...string) {
	t.Run(name, func(t *testing.T) {
		server, base := b.serve(t, args...)
		c := newAPIClient(t, server, auth.DefaultInstance, server.Key)
		b.t, b.base = t, base
		defer b.leave() // A live page would poll the stopped server.
		b.livesIn("UTC")
		b.open(strings.TrimPrefix(server.SignIn, server.API))
		b.leave()
		test(t, b, c)
		require.Empty(t, b.takeLog())
	})
}

func (b *browser) takeLog() (logged []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	logged, b.logged = b.logged, nil
	return logged
}

// expectStatus takes from the log what Chromium says of an error page, and nothing else.
func (b *browser) expectStatus(status int) {
	b.t.Helper()
	var logged []string
	lenstest.Await(b.t, "an error in the console", func() bool { logged = b.takeLog(); return logged != nil })
	require.Len(b.t, logged, 1)
	require.Contains(b.t, logged[0], fmt.Sprint("status of ", status))
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, lenstest.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, actions...))
}

func (b *browser) open(target string) {
	b.t.Helper()
	if strings.HasPrefix(target, "/") {
		target = b.base + target
	}
	b.do(chromedp.Navigate(target))
}

// leave closes the page. One that shows no data reloads when some comes, which would cancel a visit.
func (b *browser) leave() {
	b.t.Helper()
	b.open("about:blank")
}

// script formats JavaScript, with each argument as a literal.
func script(format string, args ...any) string {
	for i, arg := range args {
		literal, _ := json.Marshal(arg)
		args[i] = string(literal)
	}
	return fmt.Sprintf(format, args...)
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(format, args...), chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return value
}

// await waits, through any navigation, until a condition holds on a page that has finished loading.
func (b *browser) await(format string, args ...any) {
	b.t.Helper()
	condition := script(format, args...)
	settled := `document.readyState === "complete" && !document.querySelector("[aria-busy]") && Boolean(` + condition + ")"
	for deadline := time.Now().Add(lenstest.Patience); time.Now().Before(deadline); time.Sleep(15 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](settled)); holds {
			return
		}
	}
	b.t.Fatalf("never true: %s\nat %s\n%.3000s\n%q", condition, b.address(), evaluate[string](b, "document.body.innerText"), b.takeLog())
}

// sees waits until an element shows each of some texts.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll(%s)].some(e => %s.every(text => e.innerText.includes(text)))`, selector, append([]string{}, texts...))
}

func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(%s)].map(e => e.innerText.trim())`, selector)
}

func (b *browser) address() string { return evaluate[string](b, "location.pathname + location.search") }

// click presses the mouse on the first element that shows a text, so it fails if something covers that.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	const find = `[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && e.textContent.includes(%s))`
	b.await(find, selector, text)
	at := evaluate[[2]float64](b, `{
		const target = `+find+`;
		target.scrollIntoView({block: "center"});
		const box = target.getClientRects()[0];
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector, text)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// follow clicks what leads to another page, and waits for that.
func (b *browser) follow(selector, text string) {
	b.t.Helper()
	b.navigates(func() { b.click(selector, text) })
}

func (b *browser) navigates(act func()) {
	b.t.Helper()
	evaluate[bool](b, "window.left = true")
	act()
	b.await("!window.left")
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.click(selector, "")
	evaluate[bool](b, `document.activeElement.select(), document.execCommand("insertText", false, %s)`, text)
}

func (b *browser) choose(selector, value string) {
	b.t.Helper()
	evaluate[bool](b, `{
		const select = document.querySelector(%s);
		select.value = %s;
		select.dispatchEvent(new Event("change", {bubbles: true}));
	}`, selector, value)
}

// unfold opens every fold, and loads all that was held back.
func (b *browser) unfold() {
	b.t.Helper()
	b.await(`(() => {
		const shut = [...document.querySelectorAll("main details:not([open], .menu)")], held = [...document.querySelectorAll("main [data-more]")];
		shut.forEach(details => details.open = true);
		held.forEach(link => link.click());
		return shut.length + held.length === 0;
	})()`)
}

// livesIn moves the browser to a time zone, and lets the server learn of it.
func (b *browser) livesIn(zone string) *time.Location {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	require.NoError(b.t, err)
	b.open("/signin")
	b.await("true")
	location, err := time.LoadLocation(zone)
	require.NoError(b.t, err)
	return location
}

func (b *browser) prefer(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	require.NoError(b.t, err)
}

// onEveryPage runs a script before those of each page.
func (b *browser) onEveryPage(source string) {
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: source})
	require.NoError(b.t, err)
}

// audit holds the page to axe-core in both themes, and to the width of a phone.
func (b *browser) audit() {
	b.t.Helper()
	if b.skipsAudits {
		return
	}
	axe, err := os.ReadFile(filepath.Join(lenstest.NeedNodeModules(b.t), "axe-core", "axe.min.js"))
	require.NoError(b.t, err)
	if !evaluate[bool](b, `"axe" in window`) {
		b.do(chromedp.Evaluate[chromedp.Void](string(axe)))
	}
	const serious = `axe.run({preload: false, resultTypes: ["violations"], ...%s}).then(result => result.violations
		.filter(v => v.impact === "serious" || v.impact === "critical")
		.flatMap(v => v.nodes.slice(0, 3).map(node => v.id + ": " + node.html.slice(0, 200) + " " + node.failureSummary)))`
	b.prefer("dark")
	require.Empty(b.t, evaluate[[]string](b, serious, map[string]string{"runOnly": "color-contrast"}), "dark: %s", b.address())
	b.prefer("light")
	require.Empty(b.t, evaluate[[]string](b, serious, struct{}{}), b.address())

	const phone = 375
	b.do(chromedp.EmulateViewport(phone, 800))
	require.LessOrEqual(b.t, evaluate[int](b, "document.documentElement.scrollWidth"), phone, b.address())
	b.do(chromedp.EmulateViewport(1440, 900))
}
