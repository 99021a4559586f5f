package transport_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/client/transport"
)

type userKey struct{}

func userOf(req *http.Request) string {
	user, _ := req.Context().Value(userKey{}).(string)
	return user
}

func getAs(user string, rt http.RoundTripper) outcome {
	return do(context.WithValue(context.Background(), userKey{}, user), rt, http.MethodGet, address, nil)
}

func replyWith(body string, header ...string) *http.Response {
	resp := reply(200, header...)
	resp.ContentLength = int64(len(body))
	resp.Body = io.NopCloser(strings.NewReader(body))
	return resp
}

// numbered answers with the number of the request.
func numbered(header ...string) answerFunc {
	return func(n int, _ *http.Request) (*http.Response, error) {
		return replyWith(strconv.Itoa(n), header...), nil
	}
}

func TestCredentialsThatTheBaseAddsNeverCrossUsers(t *testing.T) {
	for _, c := range []struct {
		name     string
		caller   func(*http.Request) string
		attempts int
	}{{"no Caller", nil, 8}, {"a Caller that does not know", func(*http.Request) string { return "" }, 8}, {"a Caller", userOf, 2}} {
		synctest.Test(t, func(t *testing.T) {
			var down atomic.Bool
			base := &script{answer: after(time.Second, func(_ int, req *http.Request) (*http.Response, error) {
				if down.Load() {
					return reply(503), nil
				}
				return replyWith(userOf(req), "Vary", "Authorization"), nil
			})}
			tr := build(t, "{cache: {ttl: 1m, stale: 1h}}, dedupe", transport.Options{Base: base, Caller: c.caller})
			for range 2 {
				together(4, func(i int) {
					user := []string{"ann", "bob"}[i%2]
					want(t, "answer with "+c.name, getAs(user, tr).body, user)
				})
			}
			want(t, "attempts with "+c.name, len(base.sent()), c.attempts)
			down.Store(true)
			time.Sleep(2 * time.Minute)
			want(t, "status of a new user in an outage", getAs("cy", tr).status, 503)
			want(t, "a stale answer with "+c.name, getAs("ann", tr).body == "ann", c.attempts == 2)
		})
	}
}

func TestACallWithUnknownCredentialsIsStillHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := &script{answer: after(time.Second, always(200))}
		get(build(t, "{hedge: 100ms}", transport.Options{Base: base}))
		want(t, "attempts", len(base.sent()), 2)
	})
}

func TestOnlyATransportWithNoCallbacksShares(t *testing.T) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	certificate := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(tls.Certificate), nil }
	connectHeader := func(context.Context, *url.URL, string) (http.Header, error) { return nil, nil }
	for name, c := range map[string]struct {
		base     http.RoundTripper
		requests int32
	}{
		"none":           {nil, 1},
		"plain":          {new(http.Transport), 1},
		"default":        {http.DefaultTransport, 1},
		"a dialer":       {&http.Transport{DialContext: (&net.Dialer{Timeout: time.Minute}).DialContext}, 1},
		"wrapped":        {wrapped(new(http.Transport)), 2},
		"Proxy":          {&http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, nil }}, 2},
		"DialContext":    {&http.Transport{DialContext: dial}, 2},
		"DialTLSContext": {&http.Transport{DialTLSContext: dial}, 2},
		"CONNECT header": {&http.Transport{GetProxyConnectHeader: connectHeader}, 2},
		"certificate":    {&http.Transport{TLSClientConfig: &tls.Config{GetClientCertificate: certificate}}, 2},
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		tr := build(t, "cache", transport.Options{Base: c.base})
		for range 2 {
			do(t.Context(), tr, http.MethodGet, server.URL, nil)
		}
		want(t, "requests over "+name, requests.Load(), c.requests)
		server.Close()
	}
}

func TestARegisteredProtocolNeverCrossesUsers(t *testing.T) {
	base := new(http.Transport)
	base.RegisterProtocol("http", wrapped(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req.Header.Set("Authorization", userOf(req))
		resp := replyWith(userOf(req))
		resp.Request = req
		return resp, nil
	})))
	tr := build(t, "cache", transport.Options{Base: base})
	for _, user := range []string{"ann", "bob"} {
		want(t, "answer", getAs(user, tr).body, user)
	}
}

func TestVary(t *testing.T) {
	for _, c := range []struct {
		vary, own, added string // the headers that the caller sets, and that the base does
		attempts         int
	}{
		{"Accept-Encoding, Origin", "Traceparent", "X-Other", 1},
		{"*", "Traceparent", "X-Other", 2},
		{"Origin, traceparent", "Traceparent", "X-Other", 2},
		{"Baggage", "Baggage", "X-Other", 2},
		{"Baggage", "Traceparent", "X-Other", 2},
		{"Accept-Language", "Traceparent", "Accept-Language", 2},
		{"Authorization", "Traceparent", "Authorization", 1},
	} {
		for layer, gap := range map[string]time.Duration{"cache": 2 * time.Second, "dedupe": 1} {
			synctest.Test(t, func(t *testing.T) {
				base := &script{answer: after(time.Second, func(n int, req *http.Request) (*http.Response, error) {
					resp := reply(200, "Vary", c.vary)
					resp.Request = req.Clone(req.Context())
					resp.Request.Header.Set(c.added, strconv.Itoa(n))
					return resp, nil
				})}
				tr := build(t, layer, transport.Options{Base: base, Caller: oneCaller})
				together(2, func(i int) {
					time.Sleep(time.Duration(i) * gap)
					do(t.Context(), tr, http.MethodGet, address, nil, c.own, strconv.Itoa(i))
				})
				want(t, fmt.Sprint("attempts under ", layer, " with ", c), len(base.sent()), c.attempts)
			})
		}
	}
}

func TestFreshness(t *testing.T) {
	const s = time.Second
	const start, before = "Sat, 01 Jan 2000 00:00:00 GMT", "Fri, 31 Dec 1999 23:59:40 GMT"
	for _, c := range []struct {
		header []string
		fresh  time.Duration
	}{
		{nil, 60 * s},
		{[]string{"Cache-Control", "private"}, 60 * s},
		{[]string{"Cache-Control", `private="a, no-store", s-maxage=1`}, 60 * s},
		{[]string{"Date", before}, 60 * s},
		{[]string{"Age", "45"}, 15 * s},
		{[]string{"Cache-Control", "max-age=10"}, 10 * s},
		{[]string{"Cache-Control", `public, MAX-AGE="600"`}, 600 * s},
		{[]string{"Cache-Control", "max-age=600, max-age=5"}, 5 * s},
		{[]string{"Cache-Control", "max-age=30, must-revalidate"}, 30 * s},
		{[]string{"Cache-Control", "max-age=30", "Age", "25"}, 5 * s},
		{[]string{"Cache-Control", "max-age=30", "Date", before}, 10 * s},
		{[]string{"Cache-Control", "max-age=30", "Expires", "0"}, 30 * s},
		{[]string{"Expires", "Sat, 01 Jan 2000 00:00:20 GMT", "Date", start}, 20 * s},
		{[]string{"Expires", "Sat, 01 Jan 2000 01:00:20 GMT", "Date", "Sat, 01 Jan 2000 01:00:00 GMT"}, 20 * s},
		{[]string{"Cache-Control", "max-age=0"}, 0},
		{[]string{"Cache-Control", "max-age=-1"}, 0},
		{[]string{"Cache-Control", "max-age=soon"}, 0},
		{[]string{"Cache-Control", "must-revalidate"}, 0},
		{[]string{"Cache-Control", "max-age=30, no-cache"}, 0},
		{[]string{"Cache-Control", "max-age=30, no-store"}, 0},
		{[]string{"Cache-Control", "max-age=30", "Age", "99999999999999999999"}, 0},
		{[]string{"Pragma", "no-cache"}, 0},
		{[]string{"Expires", "0"}, 0},
		{[]string{"Expires", before}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := scripted(t, "cache", numbered(c.header...))
			get(tr)
			if c.fresh > 0 {
				time.Sleep(c.fresh - 1)
				want(t, fmt.Sprint("answer while fresh with ", c.header), get(tr).body, "1")
				time.Sleep(time.Nanosecond)
			}
			want(t, fmt.Sprint("answer once stale with ", c.header), get(tr).body, "2")
		})
	}
}

func TestACachedAnswerStatesItsAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _ := scripted(t, "cache", after(2*time.Second, numbered("Age", "5")))
		want(t, "Age from the wire", get(tr).header.Get("Age"), "5")
		time.Sleep(10 * time.Second)
		want(t, "Age from the cache", get(tr).header.Get("Age"), "17")
	})
}

func TestRequestDirectives(t *testing.T) {
	for _, c := range []struct {
		name, value  string
		age          int    // of the kept answer, whose ttl is 60 s
		answer, next string // to this request, and to a plain one after it
	}{
		{"Cache-Control", "no-cache", 10, "2", "2"}, {"Pragma", "no-cache", 10, "2", "2"}, {"Cache-Control", "no-store", 10, "2", "1"},
		{"Cache-Control", "max-age=0", 0, "2", "2"}, {"Cache-Control", "max-age=5", 10, "2", "2"}, {"Cache-Control", "max-age=20", 10, "1", "1"},
		{"Cache-Control", "min-fresh=40", 10, "1", "1"}, {"Cache-Control", "min-fresh=55", 10, "2", "2"},
		{"Cache-Control", "max-stale", 99, "1", "2"}, {"Cache-Control", "max-stale=20", 70, "1", "2"}, {"Cache-Control", "max-stale=5", 70, "2", "2"},
		{"Cache-Control", "only-if-cached", 10, "1", "1"}, {"Range", "bytes=0-0", 10, "2", "1"}, {"If-None-Match", `"a"`, 10, "2", "1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := scripted(t, "cache", numbered())
			get(tr)
			time.Sleep(time.Duration(c.age) * time.Second)
			want(t, "answer to "+c.value, do(t.Context(), tr, http.MethodGet, address, nil, c.name, c.value).body, c.answer)
			want(t, "answer after "+c.value, get(tr).body, c.next)
		})
	}
}

func TestWhichStatusesAreCached(t *testing.T) {
	for status, attempts := range map[int][2]int{ // with no lifetime stated, and with one
		200: {1, 1}, 203: {1, 1}, 204: {1, 1}, 201: {2, 1}, 202: {2, 2}, 206: {2, 2}, 302: {2, 2}, 304: {2, 2}, 404: {2, 2}, 500: {2, 2},
	} {
		for i, control := range []string{"public", "max-age=60"} {
			tr, base := scripted(t, "cache", always(status, "Cache-Control", control))
			get(tr)
			get(tr)
			want(t, fmt.Sprint("attempts for ", status, " with ", control), len(base.sent()), attempts[i])
		}
	}
}

func TestANewerAnswerThatIsNotKeptRemovesTheOld(t *testing.T) {
	for _, newer := range []answerFunc{always(404), always(200, "Cache-Control", "no-store")} {
		tr, base := scripted(t, "cache", func(n int, req *http.Request) (*http.Response, error) {
			if n == 1 {
				return reply(200), nil
			}
			return newer(n, req)
		})
		get(tr)
		do(t.Context(), tr, http.MethodGet, address, nil, "Cache-Control", "no-cache")
		get(tr)
		want(t, "attempts", len(base.sent()), 3)
	}
}

func TestStaleAnswersHonourDirectives(t *testing.T) {
	for _, c := range []struct {
		response, request string
		status            int
	}{
		{"max-age=1", "", 200}, {"max-age=0", "", 200}, {"max-age=1, must-revalidate", "", 503}, {"max-age=1, must-revalidate", "max-stale", 503},
		{"no-cache", "", 503}, {"max-age=1", "no-cache", 503}, {"max-age=1", "max-age=60", 503},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := scripted(t, "{cache: {stale: 1h}}", func(n int, _ *http.Request) (*http.Response, error) {
				if n == 1 {
					return reply(200, "Cache-Control", c.response), nil
				}
				return reply(503), nil
			})
			get(tr)
			time.Sleep(5 * time.Second)
			want(t, fmt.Sprint("status with ", c), do(t.Context(), tr, http.MethodGet, address, nil, "Cache-Control", c.request).status, c.status)
		})
	}
}

func TestAWriteClearsWhatItChanges(t *testing.T) {
	const host = "http://provider.test"
	for _, c := range []struct {
		method, url string
		answer      answerFunc
		clears      bool
	}{
		{"PUT", address, always(200), true}, {"DELETE", address, always(204), true}, {"PURGE", address, always(200), true},
		{"PATCH", "http://PROVIDER.test:80/v1/validate?force=1", always(200), true},
		{"POST", host + "/other", always(303, "Location", "v1/validate"), true},
		{"POST", host + "/other", always(200, "Content-Location", address), true},
		{"PUT", address, always(500), true}, {"PUT", address, after(time.Hour, always(200)), true},
		{"PUT", address, always(403), false}, {"PUT", address, always(503), false}, {"OPTIONS", address, always(200), false},
		{"POST", host + "/other", always(200), false}, {"POST", "http://other.test/", always(201, "Location", address), false},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := scripted(t, "cache, {timeout: 1s}", func(n int, req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodGet {
					return numbered()(n, req)
				}
				return c.answer(n, req)
			})
			get(tr)
			do(t.Context(), tr, c.method, c.url, nil, "Authorization", "another user's")
			want(t, "cleared by "+c.method+" "+c.url, get(tr).body != "1", c.clears)
		})
	}
}

func TestAReadInFlightDoesNotOutliveAWriteOrARefresh(t *testing.T) {
	for name, overtake := range map[string]func(http.RoundTripper){
		"a write": func(rt http.RoundTripper) { do(context.Background(), rt, http.MethodPut, address, nil) },
		"a refresh": func(rt http.RoundTripper) {
			do(context.Background(), rt, http.MethodGet, address, nil, "Cache-Control", "no-cache")
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := scripted(t, "cache, dedupe", func(n int, _ *http.Request) (*http.Response, error) {
				if n == 1 {
					time.Sleep(10 * time.Second)
					return replyWith("old"), nil
				}
				return replyWith("new"), nil
			})
			go get(tr)
			time.Sleep(time.Second)
			overtake(tr)
			want(t, "answer just after "+name, get(tr).body, "new")
			time.Sleep(20 * time.Second)
			want(t, "answer once the old read has ended, after "+name, get(tr).body, "new")
		})
	}
}

func TestAnAnswerInUseOutlastsManyOtherPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _ := scripted(t, "cache", numbered())
		get(tr)
		for i := range 21_000 {
			do(t.Context(), tr, http.MethodGet, "http://provider.test/"+strconv.Itoa(i), nil)
			if i%5000 == 0 {
				want(t, "answer", get(tr).body, "1")
			}
		}
		do(t.Context(), tr, http.MethodDelete, address, nil)
		want(t, "cleared", get(tr).body != "1", true)
	})
}
