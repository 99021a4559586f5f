// Package guard holds the rules that keep herdlab from harming a real service
// or leaking its credentials: which hosts may get traffic, how much, and what
// may be written down about them.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Rules say where traffic may go. The zero value allows only loopback.
type Rules struct {
	// AllowHosts names the hosts beyond loopback, each as a name or an
	// address, with a port to allow only that one.
	AllowHosts []string
	// MaxRate is the most requests a second for such a host, DefaultMaxRate if 0.
	MaxRate float64

	// Lookup and Dial stand in for the network in tests. Dial is only ever
	// given an IP address and a port.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// Target is a URL that the rules allow, and the only way to connect to it.
// It is safe for concurrent use.
type Target struct {
	// URL is as given, with any credentials. String has none.
	URL *url.URL
	// Loopback reports that the traffic stays on this machine, and so has no cap.
	Loopback bool

	rules      Rules
	host, port string
	limiter    limiter
}

// Target checks a URL against the rules, without touching the network.
func (r Rules) Target(rawURL string) (*Target, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		// The parser's own error would quote the credentials.
		return nil, errors.New("expected a URL that starts with http:// or https://, such as http://127.0.0.1:3000")
	}
	t := &Target{URL: u, rules: r, host: canonical(u.Hostname()), port: u.Port()}
	if t.port == "" {
		t.port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	if _, err := strconv.ParseUint(t.port, 10, 16); err != nil {
		return nil, errors.New("the URL's port is over 65535")
	}
	t.rules.MaxRate = cmp.Or(r.MaxRate, DefaultMaxRate)
	t.Loopback = IsLoopback(t.host)
	if !t.Loopback && !slices.ContainsFunc(r.AllowHosts, t.isNamedBy) {
		return nil, fmt.Errorf("%q is not loopback; if you may put load on it, say so with --allow-host %s", t.host, t.host)
	}
	return t, nil
}

// isNamedBy reports whether a host, with or without a port, is the target's.
func (t *Target) isNamedBy(allowed string) bool {
	host, port, err := net.SplitHostPort(allowed)
	if err != nil {
		host, port = strings.Trim(allowed, "[]"), t.port
	}
	return canonical(host) == t.host && port == t.port
}

func canonical(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(host), "."))
}

// IsLoopback reports whether a host, with no port, names this machine's loopback interface.
func IsLoopback(host string) bool {
	host = canonical(strings.Trim(host, "[]"))
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Addr returns the host and port.
func (t *Target) Addr() string { return net.JoinHostPort(t.host, t.port) }

// String returns the URL without its credentials.
func (t *Target) String() string { return URL(t.URL.String()) }

// DialContext connects to the target and to nothing else. A name that passed
// as loopback is dialled only at addresses that really are.
func (t *Target) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !t.isNamedBy(address) {
		return nil, fmt.Errorf("will not connect to %q: the target is %s", address, t.Addr())
	}
	addresses, err := t.resolve(ctx)
	if err != nil {
		return nil, err
	}
	dial := t.rules.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	var first error
	for _, ip := range addresses {
		ip = ip.Unmap()
		if t.Loopback && !ip.IsLoopback() {
			first = cmp.Or(first, fmt.Errorf("will not connect: %s leads to %s, which is not loopback", t.host, ip))
			continue
		}
		conn, err := dial(ctx, network, net.JoinHostPort(ip.String(), t.port))
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, fmt.Errorf("%s has no address", t.host))
}

func (t *Target) resolve(ctx context.Context) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(t.host); err == nil {
		return []netip.Addr{ip}, nil
	}
	if t.rules.Lookup != nil {
		return t.rules.Lookup(ctx, t.host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", t.host)
}

// Transport returns a new transport that reaches only the target, ignores
// proxy settings and leaves bodies as they are.
func (t *Target) Transport() *http.Transport {
	return &http.Transport{
		DialContext:         t.DialContext,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 4096,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: 10 * time.Second,
	}
}

// Client returns a new client over Transport that follows no redirect.
func (t *Target) Client() *http.Client {
	return &http.Client{
		Transport:     t.Transport(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
