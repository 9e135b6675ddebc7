package web

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lenscol/lenscol/internal/audit"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/openid"
)

const (
	invitationPath = "/signin/invitation"
	providerPath   = "/signin/provider"
	callbackPath   = "/signin/callback"
	// instanceParam, on any page, switches to that instance.
	instanceParam = "instance"
	// shownField is the instance that a form's page showed. Another tab may have switched since.
	shownField = "shown"
)

// InvitationLink is where an invitation is accepted.
func InvitationLink(base, token string) string { return base + link(invitationPath, "token", token) }

func (v *visit) instanceCookie() string { return v.cookieName() + "-instance" }
func (v *visit) attemptCookie() string  { return v.cookieName() + "-attempt" }

// enter gives the browser a new session, and records that in each instance that it reaches.
func (v *visit) enter(session, means, next string) error {
	holder, err := v.site.App.Keyring.Session(v.Context(), session)
	if err != nil {
		return err
	}
	for _, instance := range slices.Compact(append([]string{holder.Instance}, holder.Instances...)) {
		if err := v.site.App.Audit.Record(instance, holder.Name(), audit.SignedIn, means); err != nil {
			return err
		}
	}
	if v.setSession(session, auth.SessionFor); !ownPath.MatchString(next) {
		next = "/"
	}
	return v.redirect(next)
}

func (v *visit) switchInstance() error {
	instance := v.params.Get(instanceParam)
	if instance != v.holder.Instance && !slices.Contains(v.holder.Instances, instance) {
		return refusal{http.StatusForbidden, "Not allowed", "This link is to the instance “" + instance + "”, which your sign-in does not reach."}
	}
	if instance != v.holder.Instance { // it may have added the person since they signed in
		if err := v.site.App.Audit.Record(instance, v.holder.Name(), audit.SignedIn, "from another instance"); err != nil {
			return err
		}
	}
	v.setCookie(v.instanceCookie(), "/", instance, auth.SessionFor)
	v.params.Del(instanceParam)
	return v.redirect(linkWith(v.URL.Path, v.params))
}

// invitationScreen spends nothing, since chat programs open the links that are pasted into them.
func invitationScreen(v *visit) error { return v.show("Join", invitationView(v.params.Get("token"))) }

func acceptInvitation(v *visit) error {
	session, instance, err := v.site.App.Keyring.Accept(v.PostFormValue("token"), v.cookie(v.cookieName()))
	if errors.Is(err, auth.ErrSignIn) {
		return v.refuseSignIn("This invitation has expired or was already used. Ask an admin for a new one.")
	} else if err != nil {
		return err
	}
	v.setCookie(v.instanceCookie(), "/", instance, auth.SessionFor)
	return v.enter(session, "by invitation", "/")
}

func (v *visit) provider() *openid.Client {
	if v.site.App.OpenID.Issuer == "" {
		return nil
	}
	return &openid.Client{Config: v.site.App.OpenID, Callback: v.site.App.PublicURL + callbackPath}
}

func goToProvider(v *visit) error {
	if v.provider() == nil {
		return errNoPage
	}
	// The attempt's cookie must be set under the name to which the provider returns, and not, say, localhost.
	if public, _ := url.Parse(v.site.App.PublicURL); !strings.EqualFold(public.Host, v.Host) && !v.params.Has("moved") {
		return v.redirect(v.site.App.PublicURL + link(providerPath, "moved", "1", "next", v.params.Get("next")))
	}
	address, attempt, err := v.provider().Begin(v.Context())
	if err != nil {
		return v.refuseSignIn(sentence(err.Error()))
	}
	kept := url.Values{"state": {attempt.State}, "nonce": {attempt.Nonce}, "verifier": {attempt.Verifier}, "next": {v.params.Get("next")}}
	v.setCookie(v.attemptCookie(), callbackPath, kept.Encode(), auth.SignInFor)
	return v.redirect(address)
}

func backFromProvider(v *visit) error {
	if v.provider() == nil {
		return errNoPage
	}
	kept, _ := url.ParseQuery(v.cookie(v.attemptCookie()))
	v.setCookie(v.attemptCookie(), callbackPath, "", -time.Second)
	email, err := v.provider().Finish(v.Context(), openid.Attempt{State: kept.Get("state"), Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}, v.params)
	if err != nil {
		return v.refuseSignIn(sentence(err.Error()))
	}
	session, err := v.site.App.Keyring.OpenPersonSession(v.Context(), email, v.provider().JoinAs())
	if errors.Is(err, auth.ErrNoRole) {
		return v.refuseSignIn(sentence(err.Error()))
	} else if err != nil {
		return err
	}
	return v.enter(session, "through the provider", kept.Get("next"))
}
