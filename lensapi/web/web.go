// Package web serves the UI: pages rendered on the server over internal/query, with a little script
// to swap parts of them.
package web

//go:generate go tool templ generate -log-level warn

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/lenscol/lenscol/internal/app"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/model/lens"
	"github.com/lenscol/lenscol/internal/query"
)

// Options is what the UI needs of the server around it.
type Options struct {
	App *app.App
	// OTLPEndpoint is the URL that an empty instance tells people to send to.
	OTLPEndpoint string
	// Explain says what a visitor may know of an error.
	Explain func(*http.Request, error) lens.Problem
	// Stream serves what write writes. It returns only an error that came before the first byte.
	Stream func(w http.ResponseWriter, r *http.Request, mediaType string, write func(io.Writer) error) error
}

type site struct {
	Options
	submissions *submissions
}

const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// New returns the UI. It trusts a cookie, so whoever mounts it must refuse writes from other origins.
func New(options Options) http.Handler {
	s := &site{options, newSubmissions()}
	mux := http.NewServeMux()
	mux.Handle("GET /assets/", assetHandler())
	mux.Handle("GET /signin", s.open(s.signInScreen))
	mux.Handle("POST /signin", s.open(s.signIn))
	mux.Handle("POST /signout", s.open(s.signOut))
	for pattern, handle := range map[string]handler{
		"GET /{$}":               filtered(s.overview),
		"GET /top/{grouping}":    filtered(wholeRanking),
		"GET /changes":           changes,
		"GET /sessions":          filtered(sessions),
		"GET /session":           session,
		"GET /turns":             filtered(turns),
		"GET /export":            export,
		"GET /turns/{turn}":      showTurn,
		"GET /turns/{turn}/otlp": downloadTurn,
		"GET /compare":           compare,
		"GET /router":            routed(routerScreen),
		"GET /router/{task}":     routed(taskScreen),
		"GET /settings":          s.ingestScreen,
		"GET /settings/storage":  storageScreen,
		"/":                      func(*visit) error { return errNoPage },
	} {
		mux.Handle(pattern, s.signedIn(mayRead, handle))
	}
	for pattern, handle := range map[string]handler{
		"POST /demo":                 s.loadDemo,
		"POST /router":               routed(submitTask),
		"POST /router/{task}/cancel": routed(cancelTask),
	} {
		mux.Handle(pattern, s.signedIn(mayWrite, handle))
	}
	mux.Handle("POST /turns/{turn}/feedback", s.signedIn(mayScore, addFeedback))
	mux.Handle("POST /settings/storage", s.signedIn(mayErase, setRetention))
	mux.Handle("GET /settings/erase", s.signedIn(mayErase, eraseScreen))
	mux.Handle("POST /settings/erase", s.signedIn(mayErase, erase))
	mux.Handle("GET /settings/prices", s.signedIn(isOwner, pricesScreen))
	mux.Handle("POST /settings/prices", s.signedIn(isOwner, setPrice))
	mux.Handle("POST /settings/prices/remove", s.signedIn(isOwner, removePrice))
	s.routeAnalytics(mux)
	mux.Handle("GET /settings/keys", s.signedIn(mayMakeKeys, s.keysScreen))
	mux.Handle("POST /settings/keys", s.signedIn(mayMakeKeys, s.createKey))
	mux.Handle("POST /settings/keys/revoke", s.signedIn(mayMakeKeys, s.revokeKey))
	s.routeEvals(mux)
	s.routeLangfuse(mux)
	s.routePrompts(mux)
	s.alertRoutes(mux)
	s.teamRoutes(mux)
	return mux
}

func mayRead(p auth.Principal) bool  { return p.Can(auth.Read) }
func mayWrite(p auth.Principal) bool { return p.Can(auth.Full) }
func isOwner(p auth.Principal) bool  { return p.Owner }

type handler func(*visit) error

// visit is one request, with who made it. Templates find it through visitOf.
type visit struct {
	*http.Request
	w      http.ResponseWriter
	site   *site
	holder auth.Principal
	// queries is nil until the visitor is signed in.
	queries *query.Instance
	// params is the URL's query, less the part that is asked for.
	params url.Values
	part   string
	// version is the dataVersion that a whole page shows.
	version string
	// refused says that the page answers a form that was not acted on.
	refused bool
}

type visitKey struct{}

func visitOf(ctx context.Context) *visit { return ctx.Value(visitKey{}).(*visit) }

func canWrite(ctx context.Context) bool { return mayWrite(visitOf(ctx).holder) }

// open serves a handler to anyone, and shows its error as a page.
func (s *site) open(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", securityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, bodyLimit(r))
		v := &visit{Request: r, w: w, site: s, params: r.URL.Query()}
		v.part = v.params.Get(partParam)
		v.params.Del(partParam)
		err := r.ParseForm()
		if err != nil {
			err = refusal{http.StatusBadRequest, "The request cannot be read", err.Error()}
		} else {
			err = handle(v)
		}
		if errors.Is(err, errStale) && v.isFragment() {
			w.WriteHeader(http.StatusResetContent)
		} else if err != nil {
			refused := v.explain(err)
			v.part = ""
			_ = v.render(refused.status, refused.title, refusalView(refused)) // it queries nothing, so it cannot fail
		}
	})
}

// refusal is an error in the words of a page.
type refusal struct {
	status        int
	title, detail string
}

func (r refusal) Error() string { return r.detail }

var (
	errNoPage    = refusal{http.StatusNotFound, "Not found", "There is no page at this address."}
	errForbidden = refusal{http.StatusForbidden, "Not allowed", "Your role, or the key that you signed in with, may not do this."}
)

func (v *visit) explain(err error) refusal {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused
	}
	p := v.site.Explain(v.Request, err)
	if faults, ok := errors.AsType[query.Invalid](err); ok {
		p.Detail = inPageWords(faults)
	}
	return refusal{p.Status, p.Title, sentence(p.Detail)}
}

// inPageWords names each wrong parameter as its control is labelled.
func inPageWords(faults query.Invalid) string {
	sentences := make([]string, len(faults))
	for i, fault := range faults {
		name := fault.Parameter + strings.TrimPrefix(fault.Pointer, "/")
		if field := query.FieldOf(name); field != nil {
			name = field.Title
		}
		sentences[i] = sentence("“" + capital(name) + "” " + fault.Detail)
	}
	return strings.Join(sentences, " ")
}

// isFragment reports a request from the script, which wants no page around the answer.
func (v *visit) isFragment() bool { return v.Header.Get("Lens-Fragment") != "" }

func (v *visit) show(title string, body templ.Component) error {
	return v.render(http.StatusOK, title, body)
}

// render writes nothing unless all of the page renders, since parts of it query as they go.
func (v *visit) render(status int, title string, body templ.Component) error {
	ctx := context.WithValue(v.Context(), visitKey{}, v)
	v.refused = v.Method == http.MethodPost && status >= http.StatusBadRequest
	if v.part != "" {
		body = partOf(body, v.part)
	}
	if !v.isFragment() {
		body = document(title, body)
	}
	var page bytes.Buffer
	if err := body.Render(ctx, &page); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = page.WriteTo(v.w) // a visitor who has left needs no error page
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.Request, to, http.StatusSeeOther)
	return nil
}
