package lensapi

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// rule says why a key may not make a request, or returns nil.
type rule func(r *http.Request, holder auth.Principal) error

// scope admits the keys of the instance in the path that cover a scope.
func scope(needed auth.Scope) rule {
	return func(r *http.Request, holder auth.Principal) error {
		if pathParam(r, "instanceId") != holder.Instance {
			return newProblem(lens.ProblemTypePermissions, fmt.Sprintf("this key belongs to the instance %q", holder.Instance))
		}
		return checkScope(holder, needed)
	}
}

func checkScope(holder auth.Principal, needed auth.Scope) error {
	if holder.Can(needed) {
		return nil
	}
	return newProblem(lens.ProblemTypePermissions, fmt.Sprintf("this needs a key of scope %s, and this key's is %s", needed, holder.Scope))
}

// reader admits the keys that can read their own instance, for a route whose path names none.
func reader(_ *http.Request, holder auth.Principal) error { return checkScope(holder, auth.Read) }

func anyKey(*http.Request, auth.Principal) error { return nil }

func owner(_ *http.Request, holder auth.Principal) error {
	if holder.Owner {
		return nil
	}
	return newProblem(lens.ProblemTypePermissions, "only the owner's key may do this")
}

// holderOf returns the holder of the key that admit accepted.
func holderOf(r *http.Request) auth.Principal {
	holder, _ := auth.PrincipalFrom(r.Context())
	return holder
}

func (s *server) authenticate(r *http.Request) (auth.Principal, error) {
	return s.store.Keyring().Authenticate(r.Context(), auth.SecretFrom(r.Header))
}

// admit runs a handler for the keys that a rule allows, once the path is known to be valid.
func (s *server) admit(allows rule, next handler) http.HandlerFunc {
	return s.serve(func(w http.ResponseWriter, r *http.Request) error {
		holder, err := s.authenticate(r)
		if err != nil {
			return err
		}
		if err := checkPath(r); err != nil {
			return err
		}
		if err := allows(r, holder); err != nil {
			return err
		}
		ctx := auth.WithInstance(auth.WithPrincipal(r.Context(), holder), holder.Instance)
		return next(w, r.WithContext(ctx))
	})
}

// guardPages keeps other sites away from what a cookie opens. Their pages can send writes across
// origins, and can reach a loopback listener by pointing a name of their own at it. They have no key,
// so the routes that need one need no such guard.
func (s *server) guardPages(listening net.Addr, pages http.Handler) http.Handler {
	address, ok := listening.(*net.TCPAddr)
	loopback := ok && address.IP.IsLoopback()
	origins := http.NewCrossOriginProtection()
	return s.serve(func(w http.ResponseWriter, r *http.Request) error {
		if loopback && !s.knowsHost(r.Host) {
			return newProblem(lens.ProblemTypePermissions,
				"these pages are served to localhost only: list any other name in lensapi's allowed_hosts, or serve on an address that is not loopback")
		}
		if origins.Check(r) != nil {
			return newProblem(lens.ProblemTypePermissions, "a page of another origin may not send this request")
		}
		pages.ServeHTTP(w, r)
		return nil
	})
}

func (s *server) knowsHost(hostport string) bool {
	host := strings.ToLower((&url.URL{Host: hostport}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil {
		return true // An address cannot be pointed elsewhere.
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(s.config.AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}
