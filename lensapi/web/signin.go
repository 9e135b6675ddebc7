package web

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/auth"
)

// cookieName has the port in it because browsers share a host's cookies among its ports.
func (v *visit) cookieName() string { return "lenscol" + (&url.URL{Host: v.Host}).Port() }

func (v *visit) cookie(name string) string {
	if cookie, err := v.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) setSession(session string, lifetime time.Duration) {
	v.setCookie(v.cookieName(), "/", session, lifetime)
}

// setCookie is Lax so that a shared link opens signed in.
func (v *visit) setCookie(name, path, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: path, MaxAge: int(lifetime.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, Secure: v.TLS != nil || v.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (s *site) signedIn(allows func(auth.Principal) bool, handle handler) http.Handler {
	handle = audited(handle)
	return s.open(func(v *visit) (err error) {
		v.holder, err = s.App.Keyring.SessionIn(v.Context(), v.cookie(v.cookieName()), v.cookie(v.instanceCookie()))
		switch {
		case errors.Is(err, auth.ErrSignIn) && v.isFragment():
			return errStale
		case errors.Is(err, auth.ErrSignIn):
			next := v.URL.RequestURI()
			if v.Method == http.MethodPost {
				next = v.cameFrom()
			}
			if next == "/" {
				next = ""
			}
			return v.redirect(link("/signin", "next", next))
		case err != nil:
			return err
		}
		if v.Method == http.MethodGet && v.params.Has(instanceParam) {
			return v.switchInstance()
		}
		if v.queries = s.App.Queries.Instance(v.holder.Instance); !allows(v.holder) {
			return errForbidden
		}
		if shown := v.FormValue(shownField); shown != "" && shown != v.holder.Instance {
			return refusal{http.StatusConflict, "Nothing was changed", "This form is of the instance “" + shown + "”, and the browser has since switched to another."}
		}
		if v.Method == http.MethodPost && !isScripted(v.Request) {
			return s.submissions.once(v, handle)
		}
		if !v.isFragment() {
			// Without it the page is only refreshed once more than it need be.
			v.version, _ = v.dataVersion()
		}
		return handle(v)
	})
}

func (s *site) signInScreen(v *visit) error {
	token := v.params.Get("token")
	if token == "" {
		return v.show("Sign in", signInView(v.params.Get("next"), ""))
	}
	session, err := s.App.Keyring.Redeem(v.Context(), token)
	if errors.Is(err, auth.ErrSignIn) {
		if _, err := s.App.Keyring.Session(v.Context(), v.cookie(v.cookieName())); err == nil {
			return v.redirect("/")
		}
		return v.refuseSignIn("This link has expired or was already used. Sign in with a key instead.")
	} else if err != nil {
		return err
	}
	return v.enter(session, "by the printed link", "/")
}

// ownPath matches a path that a browser cannot take for another host.
var ownPath = regexp.MustCompile(`^/([a-z]+(/[0-9A-Za-z_]+)*)?(\?[!-~]*)?$`)

// cameFrom is the page that a form was on.
func (v *visit) cameFrom() string {
	if from, err := url.Parse(v.Referer()); err == nil && ownPath.MatchString(from.RequestURI()) {
		return from.RequestURI()
	}
	return "/"
}

func (s *site) signIn(v *visit) error {
	secret := strings.TrimSpace(v.PostFormValue("key"))
	holder, err := s.App.Keyring.Authenticate(v.Context(), secret)
	switch {
	case errors.Is(err, auth.ErrNoKey), errors.Is(err, auth.ErrWrongKey):
		return v.refuseSignIn("This key is not known, or was revoked.")
	case err != nil:
		return err
	case !mayRead(holder):
		return v.refuseSignIn("This key may only send traces. Use one with the scope read or full.")
	}
	session, err := s.App.Keyring.OpenSession(v.Context(), secret)
	if err != nil {
		return err
	}
	return v.enter(session, "with a key", v.PostFormValue("next"))
}

func (v *visit) refuseSignIn(why string) error {
	return v.render(http.StatusUnauthorized, "Sign in", signInView(v.PostFormValue("next"), why))
}

func (s *site) signOut(v *visit) error {
	if err := s.App.Keyring.CloseSession(v.Context(), v.cookie(v.cookieName())); err != nil {
		return err
	}
	v.setSession("", -time.Second)
	return v.redirect("/signin")
}
