package netguard

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeNetwork resolves names from a table, notes each address dialled, and connects it to a local server.
func fakeNetwork(t *testing.T, names map[string][]string, dialled *[]string) Network {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=iso-8859-1")
		fmt.Fprint(w, "caf\xe9")
	}))
	t.Cleanup(server.Close)
	return Network{
		Resolve: func(_ context.Context, host string) (addrs []netip.Addr, _ error) {
			for _, addr := range names[host] {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, address netip.AddrPort) (net.Conn, error) {
			*dialled = append(*dialled, address.Addr().String())
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
}

const public = "203.0.113.7"

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	for _, inside := range []string{
		"127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1",
		"::1", "::", "fe80::1", "fd00::1", "::ffff:127.0.0.1", "64:ff9b::a01:203", "2002:a01:203::",
	} {
		var dialled []string
		names := map[string][]string{"inside.test": {inside}, "public.test": {public}, "mixed.test": {inside, public}}
		guard, err := New(nil, fakeNetwork(t, names, &dialled))
		require.NoError(t, err)
		for _, url := range []string{"http://inside.test/", "http://" + net.JoinHostPort(inside, "80"), "http://public.test/?to=http://inside.test/"} {
			_, err := guard.Fetch(t.Context(), url, false)
			assert.ErrorIs(t, err, ErrRefused, "%s as %s", inside, url)
		}
		page, err := guard.Fetch(t.Context(), "http://mixed.test/", false)
		require.NoError(t, err)
		assert.Equal(t, "café", page)
		assert.Equal(t, []string{public, public}, dialled, inside)
		assert.ErrorIs(t, guard.CheckHost(inside), ErrRefused)
	}
}

func TestTheOperatorCanAllowHosts(t *testing.T) {
	var dialled []string
	names := map[string][]string{"wiki.test": {"192.168.0.9"}, "ranged.test": {"10.1.2.3"}, "other.test": {"10.2.0.1"}, "public.test": {public}}
	guard, err := New([]string{"Wiki.test", "10.1.0.0/16"}, fakeNetwork(t, names, &dialled))
	require.NoError(t, err)
	fetch := func(url string, allowedOnly bool) error {
		_, err := guard.Fetch(t.Context(), url, allowedOnly)
		return err
	}
	assert.NoError(t, fetch("http://wiki.test/", true))
	assert.NoError(t, fetch("http://ranged.test/", false))
	assert.ErrorIs(t, fetch("http://other.test/", false), ErrRefused)
	assert.ErrorContains(t, fetch("http://public.test/", true), "private task")
	assert.ErrorContains(t, fetch("http://wiki.test/?to=http://public.test/", true), "private task")
	assert.NotContains(t, dialled, public)

	_, err = New([]string{"https://wiki.test"}, Network{})
	assert.ErrorContains(t, err, "no scheme or port")
}
