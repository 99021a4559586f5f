package fakeprovider_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
)

var epoch = time.Date(2027, time.January, 2, 9, 0, 0, 250e6, time.UTC)

func TestRetryAfter(t *testing.T) {
	for _, c := range []struct {
		setting, text string
		valid         bool
		wait          time.Duration
		form          string
	}{
		{"computed", "3", true, 3 * sec, fp.Seconds},
		{"none", "", false, 0, fp.Seconds},
		{"0s", "0", true, 0, fp.Seconds},
		{"1200ms", "2", true, 2 * sec, fp.Seconds},
		{"{form: date}", "Sat, 02 Jan 2027 09:00:03 GMT", true, 2550 * ms, fp.Date},
		{"{wait: 5s, form: rfc850}", "Saturday, 02-Jan-27 09:00:06 GMT", true, 5550 * ms, "rfc850"},
		{"{wait: 5s, form: asctime}", "Sat Jan  2 09:00:06 2027", true, 5550 * ms, "asctime"},
		{"{literal: '7'}", "7", true, 7 * sec, fp.Seconds},
		{"{literal: '-1'}", "-1", false, 0, fp.Seconds},
		{"{literal: '1.5'}", "1.5", false, 0, fp.Seconds},
		{"{literal: 'Wed, 21 Oct 2015 07:28:00 GMT'}", "Wed, 21 Oct 2015 07:28:00 GMT", true, 0, fp.Date},
	} {
		r := newRigWith(t, "network: 100ms, limits: [{rate: 2/5s, burst: 1}], retry_after: "+c.setting, fp.Options{Epoch: epoch})
		trips := r.reads(2, 0, 0)
		r.expect("200@220ms 429@200ms", trips...)
		h := trips[1].Response.RetryAfter
		if h.Text(epoch) != c.text || h.Valid != c.valid || h.Wait != c.wait || h.Form() != c.form {
			t.Errorf("%s: got %q, valid %v, wait %v, %s", c.setting, h.Text(epoch), h.Valid, h.Wait, h.Form())
		}
	}
}

func TestComputedRetryAfterIsLongEnough(t *testing.T) {
	for _, limit := range []string{"rate: 1/2500ms, burst: 2", "algorithm: leaky-bucket, rate: 1/2500ms, burst: 1, delay: nodelay", "algorithm: fixed-window, limit: 2, window: 3s", "algorithm: sliding-window, limit: 2, window: 2500ms"} {
		r := limited(t, "{"+limit+"}")
		wait := r.reads(3, 100*ms, 0)[2].Response.RetryAfter.Wait
		equal(t, limit, wait, 3*sec)
		r.expect("429@2.1s 200@3.1s", r.read(100*ms+wait-sec), r.read(100*ms+wait))
	}
}

func TestHeaderDialects(t *testing.T) {
	for dialect, want := range map[string]string{
		"x-ratelimit":       "X-Ratelimit-Limit: 200|X-Ratelimit-Remaining: 37|X-Ratelimit-Reset: 12",
		"x-ratelimit-epoch": "X-Ratelimit-Limit: 200|X-Ratelimit-Remaining: 37|X-Ratelimit-Reset: 1798880461",
		"ietf-06":           "Ratelimit-Limit: 200|Ratelimit-Remaining: 37|Ratelimit-Reset: 12|Ratelimit-Policy: 200;w=60",
		"ietf-07":           "Ratelimit: limit=200, remaining=37, reset=12|Ratelimit-Policy: 200;w=60",
		"ietf-08":           `Ratelimit: "api";r=37;t=12|Ratelimit-Policy: "api";q=200;w=60`,
		"ietf-12":           `Ratelimit: "api";a=37;w=12|Ratelimit-Policy: "api";q=200;w=60`,
		"none":              "",
	} {
		r := newRigWith(t, "latency: 0s, headers: "+dialect+", limits: [{rate: 1000/s}, {name: api, algorithm: fixed-window, limit: 200, window: 1m}]", fp.Options{Epoch: epoch})
		quota := &r.reads(163, 48500*ms, 0)[162].Response.Quota
		r.drain()
		var lines []string
		quota.Headers(epoch, func(name, value string) {
			equal(t, "header name", name, http.CanonicalHeaderKey(name))
			lines = append(lines, name+": "+value)
		})
		equal(t, dialect, strings.Join(lines, "|"), want)
		if dialect == "x-ratelimit-epoch" {
			equal(t, "reset", quota.Reset, time.Unix(1798880461, 0).Sub(epoch.Add(48500*ms)))
		}
	}
}

func TestFaultCarriesQuotaWithoutSpendingIt(t *testing.T) {
	r := newRig(t, "limits: [{rate: 5/s}], faults: [{kind: outage}]")
	quota := r.reads(3, 0, 0)[2].Response.Quota
	equal(t, "valid", quota.Valid, true)
	equal(t, "remaining", quota.Remaining, 5)
}

func FuzzLiteralRetryAfter(f *testing.F) {
	for _, seed := range []string{"1", "-1", "1.5", "soon", strings.Repeat("9", 400), "Fri, 31 Dec 9999 23:59:59 GMT", "Sat Jan  2 09:05:00 0001"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, literal string) {
		cfg := fp.DefaultConfig()
		cfg.Faults = []fp.Fault{{Kind: fp.Outage, RetryAfter: &fp.RetryAfter{Literal: literal}}}
		var a fp.Attempt
		fp.New(cfg, 1, fp.Options{}).Arrive(sec, &a)
		if h := a.Response.RetryAfter; h.Wait < 0 || !h.Valid && h.Wait != 0 || h.Literal() != literal {
			t.Errorf("%q gave %+v", literal, h)
		}
	})
}
