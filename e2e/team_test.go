package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/langfuseapi"
	"github.com/lenscol/lenscol/internal/lenstest"
	"github.com/lenscol/lenscol/lensapi/web"
	"github.com/lenscol/lenscol/router/engine"
	"github.com/lenscol/lenscol/router/httpapi"
)

func (c *apiClient) teamRequests() []apiRequest {
	return []apiRequest{
		{"", http.MethodPost, c.v1 + "/invitations", `{"email":"ada@example.com","role":"viewer"}`},
		{"", http.MethodPut, c.v1 + "/people/ada@example.com", `{"role":"admin"}`},
		{"", http.MethodGet, c.v1 + "/people", nil},
		{"", http.MethodDelete, c.v1 + "/people/ada@example.com", nil},
		{"", http.MethodPost, c.v1 + "/keys", `{"scope":"read","expiresIn":"90 days"}`},
		{"", http.MethodGet, c.v1 + "/audit", nil},
		{"", http.MethodGet, c.v1 + "/audit/export", nil},
	}
}

// visitor keeps cookies, and follows no redirect.
type visitor struct {
	t      *testing.T
	base   string
	client *http.Client
}

func newVisitor(t *testing.T, s *lenstest.Server) visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return visitor{t, s.API, &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

// do returns the status, and the page or where it redirects to.
func (v visitor) do(method, path, form string) (int, string) {
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	if to := response.Header.Get("Location"); to != "" {
		return response.StatusCode, to
	}
	page, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return response.StatusCode, string(page)
}

func (v visitor) expect(status int, method, path, form string) string {
	v.t.Helper()
	got, page := v.do(method, path, form)
	require.Equal(v.t, status, got, page)
	return page
}

// invitationOf returns the form that accepts a new invitation.
func invitationOf(s *lenstest.Server, instance, email string, role auth.Role) string {
	_, form, _ := strings.Cut(strings.TrimSpace(s.Run("people", "invite", email, string(role), "--instance", instance)), "?")
	return form
}

func (v visitor) accept(invitation string) visitor {
	v.expect(http.StatusOK, http.MethodGet, "/signin/invitation?"+invitation, "")
	v.expect(http.StatusSeeOther, http.MethodPost, "/signin/invitation", invitation)
	return v
}

func TestPeopleKeysAndTheAuditLog(t *testing.T) {
	t.Parallel()
	const get, post = http.MethodGet, http.MethodPost
	c := startAPI(t)
	s := c.server
	s.NewKey("shop", auth.Read)
	c.send(chatTurn(1, "session-of-bo", 0, "user.id", "bo-4711"))

	invitation := invitationOf(s, "default", "Ada@Example.com", auth.Admin)
	ada := newVisitor(t, s).accept(invitation)
	newVisitor(t, s).expect(http.StatusUnauthorized, post, "/signin/invitation", invitation)
	ada.expect(http.StatusSeeOther, post, "/turns/"+turnNumbered(1)+"/feedback", "helpful=yes&comment=fine")
	require.Contains(t, string(c.ok(get, c.v1+"/turns/"+turnNumbered(1), nil)), "ada@example.com")

	// An invitation by another instance proves nothing of this one.
	impostor := newVisitor(t, s).accept(invitationOf(s, "shop", "ada@example.com", auth.Viewer))
	impostor.expect(http.StatusForbidden, get, "/?instance=default", "")
	ada.accept(invitationOf(s, "shop", "ada@example.com", auth.Viewer))
	ada.expect(http.StatusNotFound, get, "/turns/"+turnNumbered(1), "")
	ada.expect(http.StatusForbidden, get, "/settings/people", "")
	require.Equal(t, "/turns?userId=x", ada.expect(http.StatusSeeOther, get, "/turns?instance=default&userId=x", ""))
	require.Equal(t, "/%5Cother.example", ada.expect(http.StatusSeeOther, get, "/%5Cother.example?instance=default", ""))
	ada.expect(http.StatusConflict, post, "/settings/erase?id=session-of-bo", "confirmed=on&shown=shop")
	ada.expect(http.StatusForbidden, post, "/settings/keys", "instance=shop&scope=read&name=k")

	makeKey := func(scope string) string {
		ada.expect(http.StatusSeeOther, post, "/settings/keys", "instance=default&name=k&scope="+scope)
		return regexp.MustCompile(`lens_[a-z2-7]{26}`).FindString(ada.expect(http.StatusOK, get, "/settings/keys", ""))
	}
	works := func(key string) bool { return s.Do(get, s.API+"/api/v1/key", key, nil).Status == http.StatusOK }
	full, read := makeKey("full"), makeKey("read")
	require.True(t, works(full))
	require.Equal(t, []any{true, false}, []any{
		gjson.GetBytes(c.ok(get, c.v1+"/keys", nil), `items.#(scope=="full").lastUsedAt`).Exists(),
		gjson.GetBytes(c.ok(get, c.v1+"/keys", nil), `items.#(scope=="read").lastUsedAt`).Exists(),
	})
	ada.expect(http.StatusSeeOther, post, "/settings/erase?kind=user&id=bo-4711", "confirmed=on")
	c.ok(http.MethodDelete, c.v1+"/sessions/session-of-bo", nil)
	ada.expect(http.StatusOK, get, "/export?userId=bo-4711", "")

	s.Run("people", "role", "ada@example.com", "developer")
	require.Equal(t, []bool{false, true}, []bool{works(full), works(read)})
	ada.expect(http.StatusForbidden, post, "/settings/keys", "instance=default&scope=full&name=other")
	s.Run("people", "remove", "ADA@example.com")
	require.False(t, works(read))
	s.Run("people", "role", "ada@example.com", "admin")
	ada.expect(http.StatusForbidden, get, "/?instance=default", "")
	s.Run("people", "remove", "ada@example.com", "--instance", "shop")
	require.Equal(t, "/signin", ada.expect(http.StatusSeeOther, get, "/", ""))

	brief := strings.TrimSpace(s.Run("keys", "create", "--expires-in", "1s"))
	s.Await(func() bool { return !works(brief) })

	s.Restart()
	log := string(c.ok(get, c.v1+"/audit/export", nil))
	for _, want := range []string{
		`"by":"ada@example.com","action":"signed in","detail":"by invitation"`, `"by":"ada@example.com","action":"turns exported"`,
		`"by":"ada@example.com","action":"erasure","detail":"of a user, with 1 turns","outcome":"done"`,
		`"by":"owner","action":"role set","detail":"ada@example.com developer"`, `"action":"key made","detail":"other full","outcome":"failed"`,
	} {
		require.Contains(t, log, want)
	}
	require.NotRegexp(t, "bo-4711|session-of-bo|lens_|"+turnNumbered(1), log)
	require.Contains(t, s.Run("audit"), "person removed")
	require.Contains(t, s.Run("people", "list"), "ada@example.com  admin")
}

func TestSignInBehindAProxy(t *testing.T) {
	t.Parallel()
	s := lenstest.Start(t, "--public-url", "https://lens.example", "--oidc-issuer", "http://"+lenstest.FreeAddress(t), "--oidc-client-id", "lenscol")
	require.Equal(t, http.StatusOK, s.Do(http.MethodGet, s.API+"/signin", "", nil, "Host", "lens.example").Status)
	require.Equal(t, http.StatusForbidden, s.Do(http.MethodGet, s.API+"/signin", "", nil, "Host", "other.example").Status)
	// A sign-in that began under another name would come back without its cookie.
	moved := newVisitor(t, s).expect(http.StatusSeeOther, http.MethodGet, "/signin/provider?next=/alerts", "")
	require.Equal(t, "https://lens.example/signin/provider?moved=1&next=%2Falerts", moved)
	require.Contains(t, newVisitor(t, s).expect(http.StatusUnauthorized, http.MethodGet, "/signin/provider?moved=1", ""), "provider cannot be used")
}

// patternsOf finds the routes of a ServeMux, which has no way to list them.
func patternsOf(t *testing.T, mux http.Handler) (patterns []string) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer && !v.IsNil():
			walk(v.Elem())
		case kind == reflect.Struct && v.Type().Name() == "pattern":
			patterns = append(patterns, v.FieldByName("str").String())
		case kind == reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case kind == reflect.Slice, kind == reflect.Map:
			for _, element := range v.Seq2() {
				walk(element)
			}
		}
	}
	walk(reflect.ValueOf(mux))
	require.NotEmpty(t, patterns)
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

var wildcard = regexp.MustCompile(`\{[a-zA-Z.]+\}`)

func methodAndPath(pattern string) (method, path string) {
	method, path, hasMethod := strings.Cut(pattern, " ")
	if !hasMethod {
		method, path = http.MethodPost, pattern
	}
	return method, wildcard.ReplaceAllString(strings.TrimSuffix(path, "{$}"), "x")
}

// pageRule returns who may use a page. Any other GET is everyone's, and any other POST is that of those who may write.
func pageRule(pattern string) (allowed string, open bool) {
	const admins = "owner admin"
	switch method, path := methodAndPath(pattern); {
	case strings.HasPrefix(path, "/signin"), path == "/signout", path == "/assets/":
		return "", true
	case strings.HasPrefix(path, "/settings/prices"):
		return "owner", false
	case strings.HasPrefix(path, "/settings/people"), strings.HasPrefix(path, "/settings/audit"):
		return admins, false
	case strings.HasPrefix(path, "/settings/keys"):
		return admins + " developer", false
	case path == "/settings/erase", pattern == "POST /settings/storage":
		return admins + " full", false
	case pattern == "POST /review", pattern == "POST /turns/{turn}/feedback":
		return admins + " full developer reviewer", false
	case method == http.MethodGet, pattern == "/":
		return admins + " full developer reviewer viewer read", false
	}
	return admins + " full developer", false
}

// langfuseRule says what a route must ask for, without asking the route. Any other GET reads, and all else is a change.
func langfuseRule(pattern string) (needed auth.Scope, audited bool) {
	method, path, _ := strings.Cut(strings.Replace(pattern, langfuseapi.Prefix, "", 1), " ")
	switch {
	case path == "health", path == "ready", path == "files/{ticket}":
		return langfuseapi.NoKey, false
	case path == "projects":
		return langfuseapi.AnyKey, false
	case method == http.MethodGet:
		return auth.Read, false
	case slices.Contains([]string{"otel/v1/traces", "ingestion", "media", "media/{id}", "scores"}, path):
		return auth.Ingest, false
	}
	return auth.Full, path != "dataset-run-items" // these come with each trace of a run
}

// The API's operations are walked by TestEveryOperationFitsItsSchemaAndChecksItsKey.
func TestEveryPageAndDoorChecksWhoAsks(t *testing.T) {
	t.Parallel()
	c := startAPI(t)
	s := c.server
	c.send(chatTurn(1, "s", 0))
	keys := map[string]string{"owner": s.Key, "stranger": s.NewKey("other", auth.Full)}
	for _, scope := range []auth.Scope{auth.Ingest, auth.Read, auth.Gateway, auth.Full} {
		keys[string(scope)] = s.NewKey(auth.DefaultInstance, scope)
	}

	visitors := map[string]visitor{}
	for name, key := range keys {
		visitors[name] = newVisitor(t, s)
		visitors[name].do(http.MethodPost, "/signin", "key="+url.QueryEscape(key))
	}
	for _, role := range auth.Roles {
		visitors[string(role)] = newVisitor(t, s).accept(invitationOf(s, "default", string(role)+"@example.com", role))
	}
	visitors["stranger"].expect(http.StatusNotFound, http.MethodGet, "/turns/"+turnNumbered(1), "")
	visitors["stranger"].expect(http.StatusForbidden, http.MethodGet, "/turns/"+turnNumbered(1)+"?instance=default", "")
	delete(visitors, "stranger")
	for _, pattern := range patternsOf(t, web.New(web.Options{})) {
		allowed, open := pageRule(pattern)
		method, path := methodAndPath(pattern)
		assert.True(t, open || pattern == "/" || audit.ActionOf(pattern) != pattern, "%s has no name in the audit log", pattern)
		for name, v := range visitors {
			isAllowed := slices.Contains(strings.Fields(allowed), name)
			if open || isAllowed && path == "/demo" { // loading the demo is slow, and another test's
				continue
			}
			status, page := v.do(method, path, "")
			if name == "ingest" || name == "gateway" { // they could not sign in
				assert.True(t, status == http.StatusSeeOther && strings.HasPrefix(page, "/signin"), "%s has no rule", pattern)
			} else {
				assert.Equal(t, !isAllowed, status == http.StatusForbidden, "%s as %s: %d", pattern, name, status)
				assert.NotEqual(t, http.StatusInternalServerError, status, "%s as %s", pattern, name)
			}
		}
	}

	doors := map[string]auth.Scope{"POST " + s.API + "/mcp": auth.Read, "POST " + s.OTLP + "/v1/traces": auth.Ingest, "POST " + s.OTLP + "/v1/logs": auth.Ingest}
	for _, path := range []string{"/v1/chat/completions", "/v1/responses", "/v1/embeddings", "/v1/messages"} {
		doors["POST "+s.Router+path] = auth.Gateway
	}
	for _, pattern := range patternsOf(t, httpapi.New(t.Context(), &engine.Engine{}, nil, nil)) {
		method, path := methodAndPath(pattern)
		doors[method+" "+s.Router+path] = map[string]auth.Scope{http.MethodGet: auth.Read, http.MethodPost: auth.Full}[method]
	}
	for _, route := range langfuseapi.Routes() {
		needed, audited := langfuseRule(route.Pattern)
		assert.Equal(t, audited, route.Action != "", "%s in the audit log", route.Pattern)
		if method, path := methodAndPath(route.Pattern); needed == langfuseapi.AnyKey {
			assert.Equal(t, http.StatusUnauthorized, s.Do(method, s.API+path, "wrong", nil).Status, route.Pattern)
		} else if needed != langfuseapi.NoKey {
			doors[method+" "+s.API+path], doors[method+" "+s.OTLP+path] = needed, needed
		}
	}
	for door, needed := range doors {
		method, address, _ := strings.Cut(door, " ")
		assert.Equal(t, http.StatusUnauthorized, s.Do(method, address, "wrong", "{}").Status, "%s has no rule", door)
		for name, key := range keys {
			isAllowed := name == string(needed) || name == "full" || name == "owner" || name == "stranger" // each within its own instance
			status := s.Do(method, address, key, "{}").Status
			assert.Equal(t, !isAllowed, status == http.StatusForbidden || status == http.StatusUnauthorized, "%s as %s: %d", door, name, status)
		}
	}
}

func TestABrowserSignsInThroughAProvider(t *testing.T) {
	t.Parallel()
	modules, b := lenstest.NeedNodeModules(t), newBrowser(t)
	issuer := "http://" + lenstest.FreeAddress(t)
	s := lenstest.StartEnv(t, []string{"LENS_OIDC_CLIENT_SECRET=the-secret"},
		"--oidc-issuer", issuer, "--oidc-client-id", "lenscol", "--oidc-domain", "example.com", "--oidc-group", "agents", "--oidc-role", "reviewer")
	provider := lenstest.Launch(t, nil, lenstest.NeedProgram(t, "node"), filepath.Join(filepath.Dir(modules), "provider.js"), issuer, s.API+"/signin/callback")
	provider.Await(func() bool { return strings.Contains(provider.Output(), "listening") })
	b.base = s.API
	signIn := func(email string) {
		_, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, chromedp.Void{})
		require.NoError(t, err)
		b.open("/settings/storage")
		b.follow("a", "single sign-on")
		b.fill("[name=login]", email)
		b.fill("[name=password]", "any")
		b.follow("button", "Sign-in")
		b.follow("button", "Continue")
	}
	for email, why := range map[string]string{"unverified@example.com": "not verified", "ada@example.org": "may not sign in", "guest@example.com": "none of the groups"} {
		signIn(email)
		b.sees("[role=alert]", why)
	}
	signIn("ada@example.com")
	require.Equal(t, "/settings/storage", b.address())
	b.sees(".top", "default", "reviewer")

	s.NewKey("shop", auth.Read)
	s.Run("people", "role", "ada@example.com", "admin", "--instance", "shop")
	b.open("/")
	b.audit()
	b.click(".top summary", "Switch")
	b.follow(".top .menu a", "shop")
	b.open("/settings/people")
	b.fill("[name=email]", "bo@example.com")
	b.follow("button", "Make the invitation")
	b.sees("#secret", s.API+"/signin/invitation?token=")
	b.audit()
	b.open("/settings/audit")
	b.audit()
	b.sees("main", "Person invited", "bo@example.com viewer", "from another instance")
	require.Contains(t, s.Run("audit"), "through the provider")

	s.Run("people", "remove", "ada@example.com")
	s.Run("people", "remove", "ada@example.com", "--instance", "shop")
	signIn("ada@example.com")
	b.sees("[role=alert]", "no role here")
}
