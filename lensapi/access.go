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
	"github.com/lenscol/lenscol/internal/doors/httpkit"
	"github.com/lenscol/lenscol/internal/model/lens"
)

// ownInstance admits the keys of the instance in the path that cover a scope.
func ownInstance(needed auth.Scope) httpkit.Rule {
	covers := httpkit.Scope(needed)
	return func(r *http.Request, holder auth.Principal) error {
		if pathParam(r, "instanceId") != holder.Instance {
			return newProblem(lens.ProblemTypePermissions, fmt.Sprintf(
				"this key belongs to the instance %q. Each instance is opened by keys of its own, which `lenscol keys create --instance` makes", holder.Instance))
		}
		return covers(r, holder)
	}
}

// guardPages keeps other sites away from what a cookie opens. Their pages can send writes across
// origins, and can reach a loopback listener by pointing a name of their own at it. They have no key,
// so the routes that need one need no such guard.
func (s *server) guardPages(listening net.Addr, pages http.Handler) http.Handler {
	address, ok := listening.(*net.TCPAddr)
	loopback := ok && address.IP.IsLoopback()
	origins := http.NewCrossOriginProtection()
	return s.door.Serve(func(w http.ResponseWriter, r *http.Request) error {
		if loopback && !s.knowsHost(r.Host) {
			return newProblem(lens.ProblemTypePermissions,
				"these pages are served to localhost only: give the name as --public-url, list it in lensapi's allowed_hosts, or serve on an address that is not loopback")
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
	public, _ := url.Parse(s.app.PublicURL) // checked with the configuration
	return host == "localhost" || host != "" && strings.EqualFold(public.Hostname(), host) || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(s.config.AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}
