// Package netguard makes the HTTP requests whose addresses a caller chose: webhooks, and pages that a
// task names. It keeps them away from the router's own machine and network.
package netguard

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// ErrRefused marks an address that is not public and that the operator has not allowed.
var ErrRefused = errors.New("not a public address, and not in the router's allow_hosts")

// Network is how a Guard reaches out. Members left nil are the system's.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	TLS     *tls.Config
}

// Guard checks each address as it is dialled, so that neither a redirect nor a second DNS answer gets past it.
type Guard struct {
	hosts     []string
	ranges    []netip.Prefix
	network   Network
	transport *http.Transport
}

// New returns a guard that also lets through the allowed host names, addresses and CIDR ranges.
func New(allowed []string, network Network) (*Guard, error) {
	if network.Resolve == nil {
		network.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if network.Dial == nil {
		network.Dial = func(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
			return (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address.String())
		}
	}
	g := &Guard{network: network}
	for _, entry := range allowed {
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			g.ranges = append(g.ranges, prefix)
		} else if addr, err := netip.ParseAddr(entry); err == nil {
			g.ranges = append(g.ranges, netip.PrefixFrom(addr, addr.BitLen()))
		} else if entry == "" || strings.ContainsAny(entry, "/:* ") {
			return nil, fmt.Errorf("allow_hosts: %q is not a host name, an address or a CIDR range; give no scheme or port", entry)
		} else {
			g.hosts = append(g.hosts, strings.ToLower(entry))
		}
	}
	// No proxy: it would dial on our behalf, unchecked.
	g.transport = &http.Transport{DialContext: g.dial, TLSClientConfig: network.TLS, IdleConnTimeout: time.Minute, MaxIdleConns: 64, MaxIdleConnsPerHost: 16}
	return g, nil
}

// Transport sends requests through the guard.
func (g *Guard) Transport() *http.Transport { return g.transport }

// Allows reports whether the operator named the host, or a range that holds it.
func (g *Guard) Allows(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return contains(g.ranges, addr)
	}
	return slices.Contains(g.hosts, strings.ToLower(host))
}

// CheckHost refuses a literal address early. A name can be judged only when it is dialled.
func (g *Guard) CheckHost(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil && !g.admits(host, addr) {
		return fmt.Errorf("%s is %w", host, ErrRefused)
	}
	return nil
}

func (g *Guard) admits(host string, addr netip.Addr) bool {
	return isPublic(addr) || g.Allows(host) || contains(g.ranges, addr)
}

func (g *Guard) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, portName, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", portName)
	if err != nil {
		return nil, err
	}
	addrs, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%s is %w", host, ErrRefused)
	for _, addr := range addrs {
		if !g.admits(host, addr) {
			continue
		}
		var conn net.Conn
		if conn, err = g.network.Dial(ctx, netip.AddrPortFrom(addr.Unmap(), uint16(port))); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (g *Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return g.network.Resolve(ctx, host)
}

// special lists what IsGlobalUnicast and IsPrivate leave in: shared, reserved and benchmarking ranges,
// and the IPv6 forms that carry an IPv4 address.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !contains(special, addr)
}

func contains(ranges []netip.Prefix, addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}
