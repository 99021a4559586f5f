package transport

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"sync"

	"github.com/herdlab/herdlab/internal/harness"
)

// Once returns base. It is not needed: [New] keeps any base from resending a request
// that may have been processed, whether the base is wrapped or not.
func Once(base *http.Transport) *http.Transport { return base }

// base is the RoundTripper that sends each attempt, and what is known of it.
type base struct {
	http.RoundTripper
	// owned says that nobody else uses its connections.
	owned bool
	// standard says that it is an *http.Transport with net/http's own TLS and proxy rule.
	// It then sends the headers that it is given, speaks HTTP/2 only where TLS has
	// agreed on it, and returns when a request's context ends.
	standard bool
	// addsNothing reports whether it is known to give no call credentials of its own.
	addsNothing func() bool
}

func newBase(given http.RoundTripper) base {
	if given == nil {
		return defaultBase()
	}
	b := base{RoundTripper: given}
	t, ok := given.(*http.Transport)
	if !ok {
		b.addsNothing = func() bool { return harness.IsDirect(given) }
		return b
	}
	cleartextHTTP2 := t.Protocols != nil && t.Protocols.UnencryptedHTTP2()
	ownTLS := t.DialTLSContext != nil || t.DialTLS != nil //nolint:staticcheck // net/http still calls it
	b.standard = !cleartextHTTP2 && !ownTLS && nilOr(t.Proxy, http.ProxyFromEnvironment)
	// A transport changes its own TLS settings on first use, so they are read from a clone.
	b.addsNothing = sync.OnceValue(func() bool { return ignoresCaller(t.Clone()) })
	return b
}

// defaultBase returns a copy of http.DefaultTransport, or that itself if a program has
// replaced it with something that cannot be copied.
func defaultBase() base {
	shared, ok := http.DefaultTransport.(*http.Transport)
	// A clone that does not force HTTP/2 may offer it and then not speak it.
	if !ok || !shared.ForceAttemptHTTP2 {
		return newBase(http.DefaultTransport)
	}
	own := shared.Clone()
	own.MaxIdleConnsPerHost = own.MaxIdleConns
	b := newBase(own)
	b.owned = true
	addsNothing := ignoresCaller(own) // before its dialer is wrapped
	b.addsNothing = func() bool { return addsNothing }
	if dial := own.DialContext; dial != nil {
		own.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return counted(conn), err
		}
	}
	return b
}

// ignoresCaller reports whether t has no callback that can tell one call from another.
func ignoresCaller(t *http.Transport) bool {
	return nilOr(t.Proxy, http.ProxyFromEnvironment) && nilOr(t.DialContext, new(net.Dialer).DialContext) &&
		t.DialTLSContext == nil && t.GetProxyConnectHeader == nil &&
		(t.TLSClientConfig == nil || t.TLSClientConfig.GetClientCertificate == nil)
}

// nilOr reports whether the function f is nil, or has the code of known.
func nilOr[F any](f, known F) bool {
	value := reflect.ValueOf(f)
	return value.IsNil() || value.Pointer() == reflect.ValueOf(known).Pointer()
}

func isHTTP(req *http.Request) bool { return req.URL.Scheme == "http" || req.URL.Scheme == "https" }
